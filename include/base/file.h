/* Small files, such as those of /proc and /sys. */
#pragma once

#include "base/macro.h"

/* The file's text without the space around it, or NULL. The caller frees it. */
char *read_text(const char *path_format, ...) G_GNUC_PRINTF(1, 2);

/* A file that holds one number. -ENOENT if it can't be read. */
int read_number(uint64_t *ret, const char *path_format, ...) G_GNUC_PRINTF(2, 3);

/* Writes all of @data to a blocking descriptor. */
int write_all(int fd, const void *data, size_t size);
