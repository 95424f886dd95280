/* Functions return 0 or a negative errno. Those whose failure a user will read also say why. */
#pragma once

#include "base/macro.h"

/* One line for a person: the cause and, where there is one, the cure. No full stop. */
struct reason {
	char text[512];
};

/* Fills in @why, which may be NULL or among the arguments, and returns @error. */
int refuse(struct reason *why, int error, const char *format, ...) G_GNUC_PRINTF(3, 4);
