/* Messages on standard error. Only the top of a program logs; libraries return a reason. */
#pragma once

#include "base/macro.h"

/* Prints "program: message" as one line that is safe for a terminal. */
void log_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

#define log_warning(...) log_line("warning: " __VA_ARGS__)
