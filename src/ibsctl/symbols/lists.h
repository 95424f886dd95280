/* Symbols that come as lines of text: the kernel's, and those of JIT compilers. */
#pragma once

#include <sys/types.h>

#include "symtab.h"

/* Paths come from recordings and may name a pipe or a device. Returns a descriptor or -1. */
int open_regular(const char *path);

/* -ENOENT: it can't be read. -EACCES: the kernel hid the addresses. */
int read_kallsyms(const char *path, struct symtab *symtab);

/* Reads on from *position, since the file grows while its process runs. */
int read_perf_map(const char *path, off_t *position, struct symtab *symtab);
