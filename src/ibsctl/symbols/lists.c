#include "lists.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

#define PAGE_MASK             BITS64(11, 0)
#define LARGEST_KERNEL_SYMBOL (UINT64_C(1) << 20)

int open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static FILE *open_list(const char *path)
{
	int fd = open_regular(path);

	return fd < 0 ? NULL : fdopen(fd, "r");
}

struct kernel_symbol {
	uint64_t address;
	const char *name;
	const char *module; /* "" in the kernel proper */
};

static int compare_addresses(const void *a, const void *b)
{
	const struct kernel_symbol *left = a;
	const struct kernel_symbol *right = b;

	return (left->address > right->address) - (left->address < right->address);
}

/* "ffffffffc0a01000 t name\t[module]" */
static bool parse_kallsyms_line(char *line, GStringChunk *names, struct kernel_symbol *ret)
{
	char *rest;

	ret->address = g_ascii_strtoull(g_strchomp(line), &rest, 16);
	if (!is_kernel_address(ret->address) || strlen(rest) <= strlen(" t "))
		return false;
	rest += strlen(" t ");
	ret->name = g_string_chunk_insert(names, strsep(&rest, "\t "));
	ret->module = g_string_chunk_insert_const(names, rest ? rest : "");
	return true;
}

/*
 * kallsyms gives no sizes. A symbol reaches to the next, unless a gap follows it, where code that
 * has no symbol or has since been unloaded may have run. Then only its own page is certain.
 */
static uint64_t end_of(const struct kernel_symbol *symbol, const struct kernel_symbol *next)
{
	uint64_t page_end = (symbol->address | PAGE_MASK) + 1;

	if (!next)
		return page_end;
	if (next->module == symbol->module &&
	    next->address - symbol->address <= LARGEST_KERNEL_SYMBOL)
		return next->address;
	return MIN(page_end, next->address);
}

static void add_kernel_symbols(GArray *list, struct symtab *symtab)
{
	const struct kernel_symbol *symbols = (void *)list->data;
	size_t next = 0;

	g_array_sort(list, compare_addresses);
	for (size_t i = 0; i < list->len; i++) {
		while (next < list->len && symbols[next].address <= symbols[i].address)
			next++;
		symtab_add_alias(symtab, symbols[i].address,
				 end_of(&symbols[i], next < list->len ? &symbols[next] : NULL),
				 symbols[i].name);
	}
}

int read_kallsyms(const char *path, struct symtab *symtab)
{
	CLEANUP(fclose) FILE *file = open_list(path);
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(struct kernel_symbol));
	g_autoptr(GStringChunk) names = g_string_chunk_new(4096);
	g_autofree char *line = NULL;
	size_t room = 0;
	struct kernel_symbol symbol;

	if (!file)
		return -ENOENT;
	while (getline(&line, &room, file) > 0)
		if (parse_kallsyms_line(line, names, &symbol))
			g_array_append_val(list, symbol);
	add_kernel_symbols(list, symtab);
	return list->len > 0 ? 0 : -EACCES;
}

/* "START SIZE name", in hexadecimal: tools/perf/Documentation/jit-interface.txt in Linux. */
static void add_perf_map_line(char *line, struct symtab *symtab)
{
	char *rest;
	uint64_t start = g_ascii_strtoull(line, &rest, 16);
	uint64_t size = g_ascii_strtoull(rest, &rest, 16);

	if (g_ascii_isspace(*rest) && *g_strstrip(rest))
		symtab_add(symtab, start, start + size, rest);
}

int read_perf_map(const char *path, off_t *position, struct symtab *symtab)
{
	CLEANUP(fclose) FILE *file = open_list(path);
	g_autofree char *line = NULL;
	size_t room = 0;
	ssize_t length;

	if (!file || fseeko(file, *position, SEEK_SET) < 0)
		return -ENOENT;
	while ((length = getline(&line, &room, file)) > 0) {
		/* A line that is still being written will be read again. */
		if (line[length - 1] == '\n')
			*position += length;
		add_perf_map_line(line, symtab);
	}
	return 0;
}
