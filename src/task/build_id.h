/* The only look that the daemon takes into a user's file. */
#pragma once

#include "base/macro.h"

/*
 * The GNU build id of the ELF file at @path in lower-case hex, which the caller frees. NULL if it
 * has none, or is anything but the regular file with the number @inode.
 */
char *build_id_read(const char *path, uint64_t inode);
