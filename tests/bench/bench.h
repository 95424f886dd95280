/* What the benchmarks' programs share. Each prints one JSON object. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "base/reason.h"

static inline void need(int result, const struct reason *why)
{
	if (result >= 0)
		return;
	log_line("%s", why ? why->text : g_strerror(-result));
	exit(EXIT_FAILURE);
}

static inline unsigned number_in(const char *argument)
{
	return (unsigned)strtoul(argument, NULL, 10);
}

static inline int print_result(json_t *result)
{
	json_auto_t *owned = result;

	return json_dumpf(owned, stdout, 0) < 0 || puts("") < 0;
}
