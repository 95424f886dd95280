/* Keeps each process's mappings, and takes an address through them to an object. */
#include "symbols.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cache.h"
#include "intervals.h"
#include "objects.h"

#define CODE_BLOCK        128U /* addresses that look for their function in the same slot */
#define MAX_WARNINGS      10U
#define MAPPINGS_PER_FILE 8U /* more than a loader makes of one file and its bss */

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

static void process_free(void *data)
{
	struct process *process = data;

	g_tree_unref(process->mappings);
	g_tree_unref(process->labels);
	g_free(process);
}

static guint hash_place(const void *key)
{
	const struct location *location = key;

	return (guint)((location->address + (uintptr_t)location->object) * GOLDEN_RATIO >> 32);
}

static gboolean same_place(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct location)) == 0;
}

static const char *keep_text(struct symbols *symbols, const char *text)
{
	return text ? g_string_chunk_insert_const(symbols->texts, text) : NULL;
}

static void *keep(struct symbols *symbols, const void *data, size_t size)
{
	void *copy = g_memdup2(data, size);

	g_ptr_array_add(symbols->owned, copy);
	return copy;
}

/* Takes over @key. */
static struct image *image_for(struct symbols *symbols, char *key, enum object_kind kind,
			       const char *path)
{
	struct image *image = g_hash_table_lookup(symbols->images, key);

	if (image) {
		g_free(key);
		return image;
	}
	image = g_new0(struct image, 1);
	image->object.kind = kind;
	image->object.path = keep_text(symbols, path);
	image->object.name =
		keep_text(symbols, kind == OBJECT_FILE ? strrchr(path, '/') + 1 : path);
	image->symfs = symbols->symfs;
	image->boot = symbols->boot;
	image->pid = UNKNOWN_PID;
	g_hash_table_insert(symbols->images, key, image);
	g_ptr_array_add(symbols->images_in_order, image);
	return image;
}

int check_symfs(const char *symfs, struct reason *why)
{
	if (symfs && !g_file_test(symfs, G_FILE_TEST_IS_DIR))
		return refuse(why, -EINVAL, "--symfs takes a folder, and '%s' is none", symfs);
	return 0;
}

struct symbols *symbols_new(const char *symfs)
{
	struct symbols *symbols = g_new0(struct symbols, 1);

	symbols->texts = g_string_chunk_new(4096);
	symbols->symfs = keep_text(symbols, symfs);
	symbols->processes = g_hash_table_new_full(NULL, NULL, NULL, process_free);
	symbols->images = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	symbols->images_in_order = g_ptr_array_new();
	symbols->labelled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	symbols->places = g_hash_table_new_full(hash_place, same_place, g_free, NULL);
	symbols->owned = g_ptr_array_new_with_free_func(g_free);
	symbols->unknown = image_for(symbols, g_strdup("unknown"), OBJECT_UNKNOWN, "[unknown]");
	symbols_set_boot_id(symbols, NULL);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	for (guint i = 0; i < symbols->images_in_order->len; i++)
		image_free(symbols->images_in_order->pdata[i]);
	g_ptr_array_unref(symbols->images_in_order);
	g_hash_table_unref(symbols->images);
	g_hash_table_unref(symbols->processes);
	g_hash_table_unref(symbols->labelled);
	g_hash_table_unref(symbols->places);
	g_ptr_array_unref(symbols->owned);
	g_string_chunk_free(symbols->texts);
	g_free(symbols);
}

void symbols_set_boot_id(struct symbols *symbols, const char *boot_id)
{
	g_autofree char *ours = boot_id ? read_text("/proc/sys/kernel/random/boot_id") : NULL;

	symbols->boot_id = keep_text(symbols, boot_id ? boot_id : "");
	symbols->boot = BOOT_UNKNOWN;
	if (ours)
		symbols->boot = strcmp(ours, boot_id) == 0 ? BOOT_THIS : BOOT_OTHER;
	symbols->kernel = image_for(symbols, g_strconcat("kernel ", symbols->boot_id, NULL),
				    OBJECT_KERNEL, "[kernel]");
	symbols->generation++;
}

void symbols_set_clock(struct symbols *symbols, uint64_t time, int64_t unix_seconds)
{
	symbols->start_time = time;
	symbols->start_unix_seconds = unix_seconds;
}

void symbols_forget_host(struct symbols *symbols)
{
	g_hash_table_remove_all(symbols->processes);
	symbols->recording++;
	symbols_set_clock(symbols, 0, 0);
	symbols_set_boot_id(symbols, NULL);
}

static struct process *find_process(const struct symbols *symbols, uint32_t pid)
{
	return g_hash_table_lookup(symbols->processes, GUINT_TO_POINTER(pid));
}

static struct process *process_for(struct symbols *symbols, uint32_t pid)
{
	struct process *process = find_process(symbols, pid);

	if (!process) {
		process = g_new0(struct process, 1);
		process->mappings = intervals_new();
		process->labels = intervals_new();
		g_hash_table_insert(symbols->processes, GUINT_TO_POINTER(pid), process);
	}
	return process;
}

static bool names_a_file(const char *path)
{
	static const char *const memory[] = { "//", "/memfd:", "/dev/zero", "/anon_hugepage",
					      "/SYSV" };

	for (size_t i = 0; i < G_N_ELEMENTS(memory); i++)
		if (g_str_has_prefix(path, memory[i]))
			return false;
	return path[0] == '/';
}

static int64_t unix_seconds_at(const struct symbols *symbols, uint64_t time)
{
	if (!symbols->start_unix_seconds || time < symbols->start_time)
		return symbols->start_unix_seconds;
	return symbols->start_unix_seconds + (int64_t)((time - symbols->start_time) / NS_PER_S);
}

static struct image *file_image(struct symbols *symbols, const struct map *map)
{
	const char *build_id = map->build_id && *map->build_id ? map->build_id : NULL;
	char *key = build_id ? g_strdup_printf("file %s %s", build_id, map->path)
			     : g_strdup_printf("path %u %s %s", symbols->recording,
					       map->root ? map->root : "", map->path);
	struct image *image = image_for(symbols, key, OBJECT_FILE, map->path);
	const char *root = keep_text(symbols, map->root);

	image->object.build_id = keep_text(symbols, build_id);
	if (!image->mapped_at)
		image->mapped_at = unix_seconds_at(symbols, map->time);
	/* A root goes with its process. Another process of the container may still be there. */
	if (root && root != image->root && !image->binary) {
		image->root = root;
		image->searched = false;
	}
	return image;
}

static struct image *anonymous_image(struct symbols *symbols, const struct map *map)
{
	/* A 32-bit process has another vDSO than ours. */
	if (strcmp(map->path, VDSO_PATH) == 0)
		return map->start > UINT32_MAX
			       ? image_for(symbols, g_strconcat("vdso ", symbols->boot_id, NULL),
					   OBJECT_ANONYMOUS, VDSO_PATH)
			       : image_for(symbols, g_strdup("vdso32"), OBJECT_ANONYMOUS,
					   "[vdso32]");

	char *key = g_strdup_printf("memory %u %u %s", symbols->recording, map->pid, map->path);
	struct image *image = image_for(symbols, key, OBJECT_ANONYMOUS, map->path);
	if (!*map->path || strcmp(map->path, "//anon") == 0)
		image->object.name = keep_text(symbols, "[anon]");
	image->pid = map->pid;
	image->root = keep_text(symbols, map->root);
	return image;
}

void symbols_add_map(struct symbols *symbols, const struct map *map)
{
	struct image *image =
		names_a_file(map->path) ? file_image(symbols, map) : anonymous_image(symbols, map);
	struct mapping mapping = { map->start, map->end, map->offset, &image->object, map->data };
	struct process *process = process_for(symbols, map->pid);

	intervals_put(process->mappings, map->start, map->end,
		      keep(symbols, &mapping, sizeof(mapping)));
	if (!map->data && process->located_in == symbols->generation)
		symbols->generation++;
}

void symbols_add_range(struct symbols *symbols, const struct named_range *range)
{
	char *key = g_strdup_printf("%u %s", range->pid, range->name);
	struct symbol *symbol = g_hash_table_lookup(symbols->labelled, key);

	if (symbol) {
		g_free(key);
	} else {
		symbol = g_new0(struct symbol, 1);
		symbol->name = symbol->linkage_name = keep_text(symbols, range->name);
		symbol->start = range->start;
		g_hash_table_insert(symbols->labelled, key, symbol);
	}
	symbol->start = MIN(symbol->start, range->start);
	symbol->end = MAX(symbol->end, range->end);

	struct label label = { symbol, { keep_text(symbols, range->file), range->line } };
	intervals_put(process_for(symbols, range->pid)->labels, range->start, range->end,
		      keep(symbols, &label, sizeof(label)));
	symbols->has_labels = true;
	symbols->generation++;
}

const struct mapping *symbols_mapping(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	const struct process *process = find_process(symbols, pid);

	return process && !is_kernel_address(address) ? intervals_get(process->mappings, address)
						      : NULL;
}

static const struct object *object_at(const struct symbols *symbols, const struct mapping *mapping,
				      uint64_t address)
{
	if (mapping)
		return mapping->object;
	return is_kernel_address(address) ? &symbols->kernel->object : &symbols->unknown->object;
}

static const struct label *label_at(const struct symbols *symbols, uint32_t pid, uint64_t address,
				    const struct object *object)
{
	const struct process *process = find_process(symbols, pid);
	const struct label *label = process ? intervals_get(process->labels, address) : NULL;

	/* Its map may have come after it. */
	if (label && !label->symbol->object)
		label->symbol->object = object;
	return label;
}

static struct place resolve(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	const struct mapping *mapping = symbols_mapping(symbols, pid, address);
	const struct object *object = object_at(symbols, mapping, address);
	struct place place = { { object, address, NULL },
			       label_at(symbols, pid, address, object),
			       false };
	struct location *location = &place.location;
	struct image *image = image_of(object);

	if (place.label) {
		location->function = place.label->symbol;
	} else if (!mapping || image->pid != UNKNOWN_PID) {
		location->function = image_symbol(image, address);
	} else {
		/* A broken stack can point into any file, which is then not worth a warning. */
		const struct binary *binary = mapping->data ? NULL : image_binary(image);

		location->address = address - mapping->start + mapping->offset;
		place.translated = binary && binary_code_address(binary, location->address,
								 &location->address);
		if (place.translated)
			location->function = image_symbol(image, location->address);
	}
	return place;
}

/* All processes can share the kernel's cache entries. */
static uint32_t owner_of(const struct symbols *symbols, uint32_t pid, uint64_t address)
{
	return is_kernel_address(address) && !symbols->has_labels ? UNKNOWN_PID : pid;
}

const struct location *symbols_locate(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	struct cache_entry *entry;

	pid = owner_of(symbols, pid, address);
	if (cache_find(&symbols->by_address, symbols->generation, pid, address, address, &entry))
		return entry->located.location;

	struct place wanted = resolve(symbols, pid, address);
	struct place *place = g_hash_table_lookup(symbols->places, &wanted);
	if (!place) {
		place = g_memdup2(&wanted, sizeof(wanted));
		g_hash_table_add(symbols->places, place);
	}
	process_for(symbols, pid)->located_in = symbols->generation;
	*entry = (struct cache_entry){ address,
				       address,
				       pid,
				       symbols->generation,
				       { &place->location, place->location.function } };
	return &place->location;
}

/* Widens @entry from one address to all around it that are sure to be in the same function. */
static bool widen(const struct symbols *symbols, struct cache_entry *entry)
{
	const struct location *location = entry->located.location;
	uint64_t address = entry->first;

	if (!location->function || symbols->has_labels)
		return false;

	const struct interval *code =
		symtab_interval(image_of(location->object)->symtab, location->address);
	if (!code || code->value != location->function)
		return false;

	uint64_t before = location->address - code->start;
	uint64_t after = code->end - 1 - location->address;
	if (!is_kernel_address(address)) {
		const struct interval *mapped =
			intervals_floor(find_process(symbols, entry->pid)->mappings, address);

		before = MIN(before, address - mapped->start);
		after = MIN(after, mapped->end - 1 - address);
	}
	entry->first -= before;
	entry->last += after;
	return true;
}

struct located symbols_locate_function(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	struct cache_entry *entry;

	pid = owner_of(symbols, pid, address);
	if (cache_find(&symbols->by_function, symbols->generation, pid, address / CODE_BLOCK,
		       address, &entry))
		return entry->located;

	const struct location *location = symbols_locate(symbols, pid, address);
	struct cache_entry found = {
		address, address, pid, symbols->generation, { location, location->function }
	};
	if (widen(symbols, &found))
		*entry = found;
	return found.located;
}

/*
 * The mapping that tells where the file at or before @address was loaded. Before, because the bss
 * goes on in anonymous memory. The code's mapping is best: it has a build id, and is one segment.
 */
static const struct mapping *nearest_file(const struct process *process, uint64_t address)
{
	const struct mapping *found = NULL;

	for (unsigned i = 0; i < MAPPINGS_PER_FILE; i++) {
		const struct interval *interval = intervals_floor(process->mappings, address);

		if (!interval || interval->start == 0)
			break;
		address = interval->start - 1;

		const struct mapping *mapping = interval->value;
		if (mapping->object->kind != OBJECT_FILE)
			continue;
		if (found && found->object->path != mapping->object->path)
			break;
		if (!mapping->data)
			return mapping;
		found = found ? found : mapping;
	}
	return found && found->object->build_id ? found : NULL;
}

static void find_variable(const struct process *process, uint64_t address, struct datum *datum)
{
	const struct mapping *file = nearest_file(process, address);
	const struct binary *binary = file ? image_binary(image_of(file->object)) : NULL;
	uint64_t bias;

	if (!binary || !binary_load_bias(binary, file, &bias))
		return;
	datum->variable = image_symbol(image_of(file->object), address - bias);
	if (datum->variable) {
		datum->object = file->object;
		datum->offset = address - bias - datum->variable->start;
	}
}

struct datum symbols_datum(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	const struct process *process = find_process(symbols, pid);
	struct datum datum = { object_at(symbols, symbols_mapping(symbols, pid, address), address),
			       NULL, 0 };
	const struct label *label = label_at(symbols, pid, address, datum.object);

	if (label)
		datum.variable = label->symbol;
	else if (is_kernel_address(address))
		datum.variable = image_symbol(symbols->kernel, address);

	if (datum.variable)
		datum.offset = address - datum.variable->start;
	else if (process && !is_kernel_address(address) && g_tree_nnodes(process->labels) == 0)
		find_variable(process, address, &datum);
	return datum;
}

struct source_line symbols_line(const struct location *location)
{
	const struct place *place = CONTAINER_OF(location, const struct place, location);

	if (place->label)
		return place->label->line;
	if (!place->translated)
		return (struct source_line){ 0 };
	return binary_line(image_of(location->object)->binary, location->address);
}

bool symbols_layout(struct symbols *symbols UNUSED, const struct object *object,
		    struct object_layout *ret)
{
	const struct binary *binary = image_binary(image_of(object));

	if (binary)
		*ret = binary_layout(binary);
	return binary;
}

char *location_name(const struct location *location)
{
	const struct object *object = location->object;

	if (location->function)
		return g_strdup(location->function->name);
	return g_strdup_printf("%s+0x%" PRIx64, object->name, location->address);
}

char *location_place(const struct location *location)
{
	const struct symbol *function = location->function;

	if (!function)
		return location_name(location);
	return g_strdup_printf("%s+0x%" PRIx64, function->name,
			       location->address - function->start);
}

void symbols_print_warnings(struct symbols *symbols)
{
	unsigned count = 0;

	for (guint i = 0; i < symbols->images_in_order->len; i++) {
		struct image *image = symbols->images_in_order->pdata[i];
		g_autofree char *warning = g_steal_pointer(&image->warning);

		if (warning && count++ < MAX_WARNINGS)
			log_warning("%s", warning);
	}
	if (count > MAX_WARNINGS)
		log_warning("%u more files are missing or have changed", count - MAX_WARNINGS);
}
