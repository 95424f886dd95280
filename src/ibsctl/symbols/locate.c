/* From an address in a process to its object, and to its function or variable. */
#include <inttypes.h>
#include <string.h>

#include "mangling.h"
#include "resolver.h"
#include "symbols.h"

#define CODE_BLOCK 128U /* addresses that look for their function in the same slot */

/* What a code address was found to be. */
struct code_lookup {
	struct location location;
	bool translated;
	const struct label *label;
	struct address_span span; /* of the process's addresses that are in the same function */
};

static struct recorded_process *process_of(struct symbols *symbols, uint32_t pid)
{
	if (symbols->recent->pid != pid) {
		struct recorded_process *process =
			g_hash_table_lookup(symbols->processes, GUINT_TO_POINTER(pid));

		symbols->recent = process ? process : symbols->nobody;
	}
	return symbols->recent;
}

/* All processes share the kernel's cache entries, but for the simulator's, which have labels. */
static struct recorded_process *owner_of(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	struct recorded_process *process = process_of(symbols, pid);

	if (is_kernel_address(address) && !process->labels)
		return symbols->nobody;
	if (process->jit && jit_update(process->jit, symbols->time))
		void_cache_entries(symbols, process);
	return process;
}

static const struct object_mapping *mapping_at(const struct recorded_process *process,
					       uint64_t address)
{
	return is_kernel_address(address) ? NULL : intervals_get(process->mappings, address);
}

const struct object_mapping *symbols_mapping(struct symbols *symbols, uint32_t pid,
					     uint64_t address)
{
	const struct object_mapping *mapping = mapping_at(process_of(symbols, pid), address);
	void *kept = mapping ? g_hash_table_lookup(symbols->mappings, mapping) : NULL;

	if (mapping && !kept) {
		kept = g_memdup2(mapping, sizeof(*mapping));
		g_hash_table_add(symbols->mappings, kept);
	}
	return kept;
}

const struct object *symbols_program(struct symbols *symbols, uint32_t pid)
{
	GTree *mappings = process_of(symbols, pid)->mappings;

	for (GTreeNode *node = g_tree_node_first(mappings); node; node = g_tree_node_next(node)) {
		const struct interval *range = g_tree_node_key(node);
		const struct object_mapping *mapping = range->value;

		if (!mapping->data && mapping->object->kind == OBJECT_FILE)
			return mapping->object;
	}
	return NULL;
}

static const struct object *object_at(const struct symbols *symbols,
				      const struct object_mapping *mapping, uint64_t address)
{
	if (mapping)
		return mapping->object;
	return is_kernel_address(address) ? &symbols->kernel->object : &symbols->unknown->object;
}

static const struct label *label_at(const struct recorded_process *process, uint64_t address,
				    const struct object *object)
{
	const struct label *label =
		process->labels ? intervals_get(process->labels, address) : NULL;

	/* Its map may have come after it. */
	if (label && !label->symbol->object)
		label->symbol->object = object;
	return label;
}

/* @found holds the address in its object's terms, and @address is the same in the process. */
static void find_function(struct code_lookup *found, uint64_t address)
{
	struct location *location = &found->location;
	struct address_span span = ALL_ADDRESSES;

	location->function =
		object_function_at(object_state_of(location->object), location->address, &span);
	if (!location->function)
		return;
	/* This is how an address in the kernel comes to belong to a module. */
	location->object = location->function->object;
	found->span = (struct address_span){
		address - MIN(address, location->address - span.first),
		address + MIN(UINT64_MAX - address, span.last - location->address),
	};
}

/* The same as object_segments(), but the user is told if there are none. */
static const struct segments *needed_segments(const struct object *object)
{
	struct object_state *state = object_state_of(object);
	const struct segments *segments = object_segments(state);

	state->needed |= !segments;
	return segments;
}

static void find_in_file(struct code_lookup *found, const struct object_mapping *mapping,
			 uint64_t address)
{
	struct location *location = &found->location;
	/* A broken stack can point into any file, which is then not worth a warning. */
	const struct segments *segments = mapping->data ? NULL : needed_segments(mapping->object);

	location->address = address - mapping->start + mapping->offset;
	found->translated =
		segments && segments_address(segments, location->address, &location->address);
	if (found->translated)
		find_function(found, address);
}

/*
 * A program may copy its code to huge pages and map those in its place. For a library that can't
 * be told from JIT code that has taken its place after dlclose(), as no record tells of unmapping.
 */
static bool find_in_moved_code(struct code_lookup *found, const struct recorded_process *process,
			       uint64_t address)
{
	const struct interval *below = intervals_floor(process->file_code, address);
	const struct object_mapping *file = below ? below->value : NULL;
	const struct segments *segments =
		file ? object_segments(object_state_of(file->object)) : NULL;
	uint64_t bias;

	if (!segments || !segments->program || !segments_load_bias(segments, file, &bias))
		return false;

	const struct load_segment *segment = segments_find(segments, address - bias);
	if (!segment || !segment->code)
		return false;
	found->location = (struct location){ file->object, address - bias, NULL };
	found->translated = true;
	find_function(found, address);
	return true;
}

static void find_in_jit_code(struct code_lookup *found, struct symbols *symbols,
			     struct recorded_process *process, const struct object_mapping *mapping)
{
	struct object_state *memory = object_state_of(mapping->object);
	struct jit *jit = resolver_jit(symbols, process);
	const char *path = mapping->object->path;

	(void)jit_update(jit, symbols->time);
	found->location.function =
		object_jit_symbol_of(memory, jit_find(jit, found->location.address));
	if (!found->location.function && !mapping->data &&
	    (path[0] != '[' || g_str_has_prefix(path, "[anon")))
		process->ran_unnamed_code = true;
}

static void find_in_kernel(struct code_lookup *found, struct symbols *symbols, uint64_t address)
{
	find_function(found, address);
	if (!found->location.function)
		found->location.object = object_module_named(
			symbols->kernel, intervals_get(symbols->modules, address));
}

static bool is_elf_image(const struct object *object)
{
	return object->kind == OBJECT_FILE || is_vdso_path(object->path);
}

/* Later mappings may have replaced part of a function, and labels may lie within one. */
static void narrow_span(struct address_span *span, const struct recorded_process *process,
			uint64_t address)
{
	const struct interval *mapped = intervals_floor(process->mappings, address);

	if (process->labels) {
		*span = (struct address_span){ address, address };
	} else if (mapped && address < mapped->end) {
		span->first = MAX(span->first, mapped->start);
		span->last = MIN(span->last, mapped->end - 1);
	}
}

static struct code_lookup look_up_code(struct symbols *symbols, struct recorded_process *process,
				       uint64_t address)
{
	const struct object_mapping *mapping = mapping_at(process, address);
	const struct object *object = object_at(symbols, mapping, address);
	struct code_lookup found = {
		.location = { object, address, NULL },
		.label = label_at(process, address, object),
		.span = { address, address },
	};

	if (found.label)
		found.location.function = found.label->symbol;
	else if (is_kernel_address(address))
		find_in_kernel(&found, symbols, address);
	else if (is_elf_image(object))
		find_in_file(&found, mapping, address);
	else if (mapping && !find_in_moved_code(&found, process, address))
		find_in_jit_code(&found, symbols, process, mapping);
	narrow_span(&found.span, process, address);
	return found;
}

static struct located intern_location(struct symbols *symbols, const struct code_lookup *found)
{
	struct location_state *state = g_hash_table_lookup(symbols->locations, &found->location);

	if (!state) {
		state = g_new0(struct location_state, 1);
		state->location = found->location;
		state->translated = found->translated;
		if (found->label)
			state->frames = single_frame(found->label->symbol, found->label->line);
		/* Now, because the next recording of a joined file has stored names of its own. */
		else if (found->translated)
			state->frames = object_stored_frames(
				object_state_of(found->location.object), &found->location);
		g_hash_table_add(symbols->locations, state);
	}
	state->in_use = true;
	return (struct located){ &state->location, state->location.function };
}

static gboolean is_idle(void *key, void *value UNUSED, void *userdata UNUSED)
{
	struct location_state *state = key;
	bool was_in_use = state->in_use;

	state->in_use = false;
	return !was_in_use;
}

void symbols_forget_idle_locations(struct symbols *symbols)
{
	(void)g_hash_table_foreach_remove(symbols->locations, is_idle, NULL);
	/* A hit in a cache doesn't mark its location. */
	memset(&symbols->by_address, 0, sizeof(symbols->by_address));
	memset(&symbols->by_function, 0, sizeof(symbols->by_function));
}

static struct located locate_guest(struct symbols *symbols)
{
	const struct code_lookup found = { .location = { symbols->guest.object, 0,
							 &symbols->guest } };

	return intern_location(symbols, &found);
}

const struct location *symbols_locate(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	if (pid == GUEST_PID)
		return locate_guest(symbols).location;

	struct recorded_process *process = owner_of(symbols, pid, address);
	struct cache_entry *entry;

	if (!cache_find(&symbols->by_address, process->version, address, address, &entry)) {
		struct code_lookup found = look_up_code(symbols, process, address);

		*entry = (struct cache_entry){ address, address, process->version,
					       intern_location(symbols, &found) };
	}
	return entry->located.location;
}

void symbols_prefetch_function(struct symbols *symbols, uint64_t address)
{
	const struct cache_entry *slot =
		cache_slot(&symbols->by_function, symbols->recent->version, address / CODE_BLOCK);

	__builtin_prefetch(slot);
	__builtin_prefetch(slot + 1);
}

struct located symbols_locate_function(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	if (pid == GUEST_PID)
		return locate_guest(symbols);

	struct recorded_process *process = owner_of(symbols, pid, address);
	struct cache_entry *entry, *exact;

	if (cache_find(&symbols->by_function, process->version, address / CODE_BLOCK, address,
		       &entry))
		return entry->located;
	if (cache_find(&symbols->by_address, process->version, address, address, &exact))
		return exact->located;

	struct code_lookup found = look_up_code(symbols, process, address);
	if (found.span.first == found.span.last)
		entry = exact;
	*entry = (struct cache_entry){ found.span.first, found.span.last, process->version,
				       intern_location(symbols, &found) };
	return entry->located;
}

/* @address is in the terms of location.address. */
static void find_variable(struct datum *datum, const struct object *object, uint64_t address)
{
	const struct symbol *variable = object_variable_at(object_state_of(object), address);

	if (variable)
		*datum = (struct datum){ variable->object, variable, address - variable->start };
}

static void find_file_variable(struct datum *datum, const struct recorded_process *process,
			       uint64_t address)
{
	const struct object_mapping *file = recorded_process_nearest_file(process, address);
	const struct segments *segments = file ? needed_segments(file->object) : NULL;
	uint64_t bias;

	if (segments && segments_load_bias(segments, file, &bias))
		find_variable(datum, file->object, address - bias);
}

struct datum symbols_datum(struct symbols *symbols, uint32_t pid, uint64_t address)
{
	if (pid == GUEST_PID)
		return (struct datum){ .object = symbols->guest.object };

	const struct recorded_process *process = process_of(symbols, pid);
	struct datum datum = { .object =
				       object_at(symbols, mapping_at(process, address), address) };
	const struct label *label = label_at(process, address, datum.object);

	if (label) {
		datum.variable = label->symbol;
		datum.offset = address - label->symbol->start;
	} else if (is_kernel_address(address)) {
		find_variable(&datum, datum.object, address);
	} else if (!process->labels) {
		find_file_variable(&datum, process, address);
	}
	return datum;
}

const struct source_frames *location_frames(const struct location *location)
{
	struct location_state *state = CONTAINER_OF(location, struct location_state, location);

	if (!state->frames && state->translated)
		state->frames = object_frames(object_state_of(location->object), location);
	else if (!state->frames)
		state->frames = single_frame(location->function, (struct source_line){ 0 });
	return state->frames;
}

bool symbols_layout(const struct object *object, struct object_layout *ret)
{
	const struct segments *segments = object_segments(object_state_of(object));

	if (!segments)
		return false;
	ret->load_base = segments->count ? segments->segment[0].address & ~PAGE_OFFSET_MASK : 0;
	ret->position_independent = segments->position_independent;
	return true;
}

char *location_name(const struct location *location)
{
	if (location->function)
		return g_strdup(location->function->name);
	return g_strdup_printf("%s+0x%" PRIx64, location->object->name, location->address);
}

char *location_place(const struct location *location)
{
	const struct symbol *function = location->function;

	if (!function || function->unnamed)
		return g_strdup_printf("%s+0x%" PRIx64, location->object->name, location->address);
	return g_strdup_printf("%s+0x%" PRIx64, function->name,
			       location->address - function->start);
}

char *symbol_key(const struct symbol *symbol)
{
	g_autofree char *signature = demangle_signature(symbol->linkage_name);
	const char *object = symbol->object->name;
	const char *version = strstr(object, ".so.");
	size_t length = version ? (size_t)(version - object) + strlen(".so") : strlen(object);

	return g_strdup_printf("%.*s\t%s", (int)length, object,
			       signature ? signature : symbol->linkage_name);
}
