/* From flags to the parameters of a subscription. Each does nothing when @text is NULL. */
#pragma once

#include "base/json.h"
#include "base/reason.h"

/* They return -EINVAL with a reason that names the flag: @name with "--" and '-' for '_'. */
int parameter_number(json_t *parameters, const char *name, const char *text, struct reason *why);
int parameter_seconds(json_t *parameters, const char *name, const char *text, struct reason *why);
int parameter_cpus(json_t *parameters, const char *text, struct reason *why);

void parameter_text(json_t *parameters, const char *name, const char *text);
void parameter_switch(json_t *parameters, const char *name, bool on);
