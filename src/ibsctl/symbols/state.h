/* What symbols.c collects, and locate.c and data.c look addresses up in. */
#pragma once

#include "cache.h"
#include "intervals.h"
#include "objects.h"

struct process {
	GTree *mappings;     /* struct mapping */
	GTree *labels;       /* struct label */
	uint32_t located_in; /* the last generation in which the cache got one of its addresses */
};

/* A "symbol" record. Those that share a name are the lines of one function. */
struct label {
	struct symbol *symbol;
	struct source_line line;
};

struct place {
	struct location location;
	const struct label *label;
	bool translated; /* the address is the file's own */
};

struct symbols {
	const char *symfs;
	const char *boot_id;
	enum boot boot;
	unsigned recording; /* counts those that were joined */
	uint64_t start_time;
	int64_t start_unix_seconds;

	GHashTable *processes; /* by pid */
	GHashTable *images;    /* by a text that tells them apart */
	GPtrArray *images_in_order;
	GHashTable *labelled; /* struct symbol, by pid and name */
	GHashTable *places;
	GPtrArray *owned; /* mappings and labels, which outlive their replacement */
	GStringChunk *texts;
	struct image *kernel, *unknown;

	uint32_t generation; /* of the maps; older cache entries are void */
	bool has_labels;
	struct cache by_address;
	struct cache by_function; /* a program has few, so this one stays in the CPU's cache */
};

static inline struct process *find_process(const struct symbols *symbols, uint32_t pid)
{
	return g_hash_table_lookup(symbols->processes, GUINT_TO_POINTER(pid));
}

/* Makes the process if it is new. */
struct process *process_for(struct symbols *symbols, uint32_t pid);

/* A set of struct place. */
GHashTable *places_new(void);
/* @mapping is the one that holds @address, or NULL. */
const struct object *object_at(const struct symbols *symbols, const struct mapping *mapping,
			       uint64_t address);
const struct label *label_at(const struct symbols *symbols, uint32_t pid, uint64_t address,
			     const struct object *object);
