/* An ELF file and its separate debug file. Nothing is ever fetched from a network. */
#pragma once

#include "symtab.h"

struct binary;

/* NULL if it is missing, or is no ELF file. */
struct binary *binary_open(const char *path);
/* The vDSO of this process, or NULL. */
struct binary *binary_open_vdso(void);
void binary_free(struct binary *binary);
DEFINE_CLEANUP(struct binary *, binary_free);

/* Lower-case hex, or NULL. */
const char *binary_build_id(const struct binary *binary);
/* In seconds since 1970. */
int64_t binary_modified(const struct binary *binary);
struct object_layout binary_layout(const struct binary *binary);

/*
 * Looks where GDB would for the debug file of a binary that was installed as @path, in the file
 * system under @root. It must match by build id, or else by the checksum in the debug link.
 */
void binary_find_debug_file(struct binary *binary, const char *root, const char *path);
void binary_read_symbols(const struct binary *binary, struct symtab *symtab);

/* From the file offset of an instruction to its virtual address. */
bool binary_code_address(const struct binary *binary, uint64_t offset, uint64_t *ret);
/* What the loader added to virtual addresses, if @mapping can be only one of the segments. */
bool binary_load_bias(const struct binary *binary, const struct mapping *mapping, uint64_t *ret);

struct source_line binary_line(struct binary *binary, uint64_t address);
