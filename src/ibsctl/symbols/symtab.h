/* The symbols of one object, by address. */
#pragma once

#include "intervals.h"
#include "symbols.h"

struct symtab;

struct symtab *symtab_new(const struct object *object);
void symtab_free(struct symtab *symtab);

/* Copies @name. It replaces the symbols that it overlaps. */
void symtab_add(struct symtab *symtab, uint64_t start, uint64_t end, const char *name);
/* The same, but of several names for one range the plainest stays: "malloc", not "__libc_malloc".
 */
void symtab_add_alias(struct symtab *symtab, uint64_t start, uint64_t end, const char *name);
/* The stretch of one symbol that holds @address, unbroken by others; or NULL. */
const struct interval *symtab_interval(struct symtab *symtab, uint64_t address);
/* NULL between symbols. */
const struct symbol *symtab_find(struct symtab *symtab, uint64_t address);
