/* From the address of an instruction to its object, its function and its line. */
#include <inttypes.h>
#include <string.h>

#include "state.h"

#define CODE_BLOCK 128U /* addresses that look for their function in the same slot */

static guint hash_place(const void *key)
{
	const struct location *location = key;

	return (guint)((location->address + (uintptr_t)location->object) * GOLDEN_RATIO >> 32);
}

static gboolean same_place(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct location)) == 0;
}

GHashTable *places_new(void)
{
	return g_hash_table_new_full(hash_place, same_place, g_free, NULL);
}

const struct mapping *symbols_mapping(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	const struct process *process = find_process(symbols, pid);

	return process && !is_kernel_address(address) ? intervals_get(process->mappings, address)
						      : NULL;
}

const struct object *object_at(const struct symbols *symbols, const struct mapping *mapping,
			       uint64_t address)
{
	if (mapping)
		return mapping->object;
	return is_kernel_address(address) ? &symbols->kernel->object : &symbols->unknown->object;
}

const struct label *label_at(const struct symbols *symbols, uint32_t pid, uint64_t address,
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

struct source_line symbols_line(const struct location *location)
{
	const struct place *place = CONTAINER_OF(location, const struct place, location);

	if (place->label)
		return place->label->line;
	if (!place->translated)
		return (struct source_line){ 0 };
	return binary_line(image_of(location->object)->binary, location->address);
}

bool symbols_layout(const struct object *object, struct object_layout *ret)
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
