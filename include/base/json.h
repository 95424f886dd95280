/* jansson, with the two conversions that every user of it here needs. */
#pragma once

#include <jansson.h>

#include "base/macro.h"

/* A string from any bytes: what is not UTF-8 becomes U+FFFD. */
static inline json_t *json_text(const char *bytes)
{
	g_autofree char *valid = g_utf8_make_valid(bytes, -1);

	return json_string(valid);
}

/* Addresses and registers are strings, since JSON numbers lose bits past 2^53. */
static inline json_t *json_hex(uint64_t value)
{
	return json_sprintf("0x%" G_GINT64_MODIFIER "x", value);
}
