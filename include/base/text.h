/* Numbers, durations and names as people type them, and their text as terminals may see it. */
#pragma once

#include "base/macro.h"

/* A copy in valid UTF-8 with '?' for each control or format character. The caller frees it. */
char *text_printable(const char *text);

/* Decimal, or hexadecimal after 0x. Spaces around it are ignored. -EINVAL or -ERANGE. */
int parse_u64(const char *text, uint64_t *ret);

/* "500ms", "10s", "2m", "1h" or bare seconds, above zero. */
int parse_duration(const char *text, uint64_t *ret_ns);

/* The index of @text in @names, ignoring case, spaces around it and '_' for '-'; or -ENOENT. */
int parse_name(const char *text, const char *const *names, size_t count);

/* "a, b, c", leaving out NULL entries. The caller frees it. */
char *join_names(const char *const *names, size_t count);
