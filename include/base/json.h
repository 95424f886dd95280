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

static inline json_t *json_count(uint64_t value)
{
	return json_integer((json_int_t)value);
}

/* A member's text, or @fallback where it has none. */
static inline const char *json_text_at(const json_t *object, const char *key, const char *fallback)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : fallback;
}

/* A member's number; 0 where it has none. */
static inline uint64_t json_count_at(const json_t *object, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(object, key));
}

/* Appends @record to @text as one line, and drops the reference to it. */
void json_append_line(GString *text, json_t *record);
