#include "symtab.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

struct symtab {
	const struct object *object;
	GTree *by_address;
	GPtrArray *symbols;
	GStringChunk *names;
};

struct symtab *symtab_new(const struct object *object)
{
	struct symtab *symtab = g_new(struct symtab, 1);

	symtab->object = object;
	symtab->by_address = intervals_new();
	symtab->symbols = g_ptr_array_new_with_free_func(g_free);
	symtab->names = g_string_chunk_new(1024);
	return symtab;
}

void symtab_free(struct symtab *symtab)
{
	if (!symtab)
		return;
	g_tree_unref(symtab->by_address);
	g_ptr_array_unref(symtab->symbols);
	g_string_chunk_free(symtab->names);
	g_free(symtab);
}

void symtab_add(struct symtab *symtab, uint64_t start, uint64_t end, const char *name)
{
	struct symbol *symbol = g_new(struct symbol, 1);

	*symbol = (struct symbol){
		.linkage_name = g_string_chunk_insert(symtab->names, name),
		.object = symtab->object,
		.start = start,
		.end = end,
	};
	g_ptr_array_add(symtab->symbols, symbol);
	intervals_put(symtab->by_address, start, end, symbol);
}

static bool is_plainer(const char *name, const char *other)
{
	size_t underscores = strspn(name, "_");
	size_t other_underscores = strspn(other, "_");

	if (underscores != other_underscores)
		return underscores < other_underscores;
	return strlen(name) < strlen(other);
}

void symtab_add_alias(struct symtab *symtab, uint64_t start, uint64_t end, const char *name)
{
	const struct symbol *old = intervals_get(symtab->by_address, start);

	if (!old || old->start != start || old->end != end || is_plainer(name, old->linkage_name))
		symtab_add(symtab, start, end, name);
}

/* C++ and both of Rust's schemes. Parameter lists and hashes would not fit on a line. */
static const char *readable_name(struct symtab *symtab, const char *linkage_name)
{
	char *demangled = cplus_demangle(linkage_name, DMGL_AUTO);

	if (!demangled)
		return linkage_name;

	const char *name = g_string_chunk_insert(symtab->names, demangled);
	free(demangled);
	return name;
}

const struct interval *symtab_interval(struct symtab *symtab, uint64_t address)
{
	const struct interval *interval = intervals_floor(symtab->by_address, address);

	return interval && address < interval->end ? interval : NULL;
}

const struct symbol *symtab_find(struct symtab *symtab, uint64_t address)
{
	struct symbol *symbol = intervals_get(symtab->by_address, address);

	if (symbol && !symbol->name)
		symbol->name = readable_name(symtab, symbol->linkage_name);
	return symbol;
}
