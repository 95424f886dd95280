/* Cursors over parts of a file, which is not aligned or terminated as the kernel's rings are. */
#pragma once

#include "perf/cursor.h"

static inline struct perf_cursor cursor_of(const void *data, size_t size)
{
	return (struct perf_cursor){ .next = data, .left = size };
}

/* The next @count items of @size bytes, or nothing if they aren't all there. */
static inline struct perf_cursor take_part(struct perf_cursor *cursor, uint64_t count, size_t size)
{
	const void *items = perf_take(cursor, count, size);

	if (!items)
		return (struct perf_cursor){ .next = (const uint8_t *)"", .overrun = true };
	return cursor_of(items, count * size);
}

/* The text up to a NUL or the end. The caller frees it. */
static inline char *cursor_text(struct perf_cursor cursor)
{
	const char *text = (const char *)cursor.next;

	return g_strndup(text, strnlen(text, cursor.left));
}
