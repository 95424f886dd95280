#include "object.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "mapped_path.h"

static guint hash_symbol(const void *key)
{
	const struct symbol *symbol = key;

	return (guint)(symbol->start * GOLDEN_RATIO >> 32) ^ g_str_hash(symbol->linkage_name);
}

static gboolean same_symbol(const void *first, const void *second)
{
	const struct symbol *a = first, *b = second;

	return a->start == b->start && a->end == b->end &&
	       strcmp(a->linkage_name, b->linkage_name) == 0;
}

const char *object_keep_text(struct object_state *state, const char *text)
{
	return text ? g_string_chunk_insert_const(state->texts, text) : NULL;
}

static const char *short_name(enum object_kind kind, const char *path)
{
	if (kind == OBJECT_FILE)
		return strrchr(path, '/') + 1;
	return !*path || strcmp(path, "//anon") == 0 ? "[anon]" : path;
}

struct object_state *object_new(enum object_kind kind, const char *path, const char *build_id)
{
	struct object_state *state = g_new0(struct object_state, 1);

	state->texts = g_string_chunk_new(256);
	state->symbols = g_hash_table_new_full(hash_symbol, same_symbol, g_free, NULL);
	state->object.kind = kind;
	state->object.path = object_keep_text(state, path);
	state->object.name = short_name(kind, state->object.path);
	state->object.build_id = object_keep_text(state, build_id);
	return state;
}

void object_begin_stored_names(struct object_state *state)
{
	if (state->stored)
		return;
	state->stored = g_new0(struct stored_names, 1);
	state->stored->symbols = symtab_new();
	state->stored->bounds = symtab_new();
	state->stored->symbols_by_number = g_hash_table_new(NULL, NULL);
	state->stored->frames = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void object_drop_stored_names(struct object_state *state)
{
	g_autofree struct stored_names *stored = g_steal_pointer(&state->stored);

	if (!stored)
		return;
	symtab_free(stored->symbols);
	symtab_free(stored->bounds);
	g_hash_table_unref(stored->symbols_by_number);
	g_hash_table_unref(stored->frames);
}

/* A held file has a path only for as long as it is unchanged, so what was parsed of it is good. */
static bool may_share_file(const struct object_state *state)
{
	return state->object.kind == OBJECT_FILE && state->object.build_id &&
	       *state->clues.held.path && state->clues.options->parsed;
}

static bool take_parsed_file(struct object_state *state)
{
	if (!may_share_file(state))
		return false;

	struct parsed_file parsed = parsed_files_take(
		state->clues.options->parsed, state->object.build_id, state->clues.held.path);

	state->file = parsed.file;
	state->names = parsed.names;
	return parsed.file;
}

static bool may_share_kallsyms(const struct object_state *state)
{
	return state->clues.boot == BOOT_THIS && state->clues.options->parsed;
}

static void find_kallsyms(struct object_state *state)
{
	if (may_share_kallsyms(state))
		state->kallsyms = parsed_files_take_kallsyms(state->clues.options->parsed);
	state->kallsyms_is_old = state->kallsyms;
	if (!state->kallsyms)
		state->problem = search_kallsyms(&state->clues, &state->kallsyms);
}

/* BPF programs and trampolines come and go, and take each other's addresses. */
static void renew_kallsyms_for(struct object_state *state, uint64_t address)
{
	const struct symtab_entry *entry = symtab_find(state->kallsyms, address, NULL);
	const char *module = entry && entry->module ? entry->module : "";

	if (entry && !g_str_equal(module, "[bpf]") && !g_str_has_prefix(module, "[__builtin_"))
		return;
	g_clear_pointer(&state->kallsyms, symtab_free);
	find_kallsyms(state);
}

void object_free(struct object_state *state)
{
	if (state->kallsyms && may_share_kallsyms(state))
		parsed_files_put_kallsyms(state->clues.options->parsed,
					  g_steal_pointer(&state->kallsyms));
	if (state->names && may_share_file(state))
		parsed_files_put(state->clues.options->parsed, state->object.build_id,
				 (struct parsed_file){ g_steal_pointer(&state->file),
						       g_steal_pointer(&state->names) });
	object_drop_stored_names(state);
	g_clear_pointer(&state->pids, g_hash_table_unref);
	g_clear_pointer(&state->first_copies, g_hash_table_unref);
	g_clear_pointer(&state->modules, g_hash_table_unref);
	symtab_free(state->kallsyms);
	elf_names_free(state->names);
	elf_file_free(state->file);
	g_hash_table_unref(state->symbols);
	g_string_chunk_free(state->texts);
	g_free(state->clues.root);
	g_free(state->segments);
	g_free(state);
}

static void search(struct object_state *state)
{
	if (state->searched)
		return;
	state->searched = true;

	if (state->object.kind == OBJECT_KERNEL)
		find_kallsyms(state);
	else if (take_parsed_file(state))
		state->problem = PROBLEM_NONE;
	else if (state->object.kind == OBJECT_FILE)
		state->problem = search_file(&state->object, &state->clues, &state->file);
	else if (is_vdso_path(state->object.path))
		state->file = search_vdso(&state->object, &state->clues);
	if (state->file && !state->segments)
		state->segments = elf_file_segments(state->file);
}

const struct segments *object_segments(struct object_state *state)
{
	if (!state->stored)
		search(state);
	return state->segments;
}

struct elf_file *object_elf_file(struct object_state *state)
{
	search(state);
	return state->file;
}

static struct elf_names *names_in_file(struct object_state *state)
{
	if (!state->names && object_elf_file(state) && elf_file_module(state->file))
		state->names = elf_names_new(elf_file_module(state->file));
	return state->names;
}

/* Stored names make the file needless, unless its debug file has been installed since. */
static bool file_may_help(const struct object_state *state)
{
	return !state->stored || !state->stored->complete;
}

static struct symtab *symtab_in_file(struct object_state *state, uint64_t address)
{
	if (!file_may_help(state))
		return NULL;
	state->needed |= !state->stored;
	if (names_in_file(state))
		return elf_names_symbols(state->names);
	if (state->kallsyms_is_old)
		renew_kallsyms_for(state, address);
	return state->kallsyms;
}

const struct object *object_module_named(struct object_state *kernel, const char *name)
{
	if (!name)
		return &kernel->object;
	if (!kernel->modules)
		kernel->modules = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
							(GDestroyNotify)object_free);

	struct object_state *module = g_hash_table_lookup(kernel->modules, name);
	if (!module) {
		module = object_new(OBJECT_KERNEL, name, NULL);
		module->searched = true;
		g_hash_table_insert(kernel->modules, (void *)module->object.path, module);
	}
	return &module->object;
}

/* A stub is "NAME@plt", of which only NAME is mangled. */
static char *readable_name(struct object_state *state, const char *linkage_name)
{
	const char *suffix = g_str_has_suffix(linkage_name, "@plt") ? "@plt" : "";
	g_autofree char *mangled = g_strndup(linkage_name, strlen(linkage_name) - strlen(suffix));
	g_autofree char *name = symtab_readable_name(
		state->names ? elf_names_symbols(state->names) : NULL, mangled);

	return g_strconcat(name, suffix, NULL);
}

const struct symbol *object_intern_symbol(struct object_state *state, struct symbol wanted)
{
	struct symbol *symbol = g_hash_table_lookup(state->symbols, &wanted);

	if (symbol)
		return symbol;

	g_autofree char *name =
		wanted.name ? g_strdup(wanted.name) : readable_name(state, wanted.linkage_name);
	symbol = g_memdup2(&wanted, sizeof(wanted));
	symbol->name = object_keep_text(state, name);
	symbol->linkage_name = object_keep_text(state, wanted.linkage_name);
	g_hash_table_add(state->symbols, symbol);
	return symbol;
}

static const struct symbol *symbol_of(struct object_state *state, struct symtab_entry *entry)
{
	if (!entry || entry->symbol)
		return entry ? entry->symbol : NULL;

	g_autofree char *offset =
		*entry->name ? NULL
			     : g_strdup_printf("%s+0x%" PRIx64, state->object.name, entry->start);
	struct symbol wanted = {
		.name = offset,
		.linkage_name = offset ? offset : entry->name,
		.object = object_module_named(state, entry->module),
		.start = entry->start,
		.end = entry->end,
		.unnamed = offset != NULL,
	};
	entry->symbol = object_intern_symbol(state, wanted);
	return entry->symbol;
}

const struct symbol *object_jit_symbol_of(struct object_state *state, struct symtab_entry *entry)
{
	struct symbol *symbol = (struct symbol *)symbol_of(state, entry);

	if (!symbol || symbol->first_copy)
		return symbol;
	if (!state->first_copies)
		state->first_copies = g_hash_table_new(g_str_hash, g_str_equal);
	if (!g_hash_table_contains(state->first_copies, symbol->linkage_name))
		g_hash_table_insert(state->first_copies, (void *)symbol->linkage_name, symbol);
	symbol->first_copy = g_hash_table_lookup(state->first_copies, symbol->linkage_name);
	return symbol;
}

static const struct symbol *find_in(struct object_state *state, struct symtab *symtab,
				    uint64_t address, struct address_span *span)
{
	return symtab ? symbol_of(state, symtab_find(symtab, address, span)) : NULL;
}

static const struct symbol *find_named(struct object_state *state, uint64_t address,
				       struct address_span *span)
{
	const struct symbol *symbol =
		state->stored ? find_in(state, state->stored->symbols, address, span) : NULL;

	return symbol ? symbol : find_in(state, symtab_in_file(state, address), address, span);
}

static bool is_stripped(struct object_state *state)
{
	if (state->names && file_may_help(state))
		return elf_names_stripped(state->names);
	return state->stored && state->stored->stripped;
}

const struct symbol *object_function_at(struct object_state *state, uint64_t address,
					struct address_span *span)
{
	const struct symbol *function = find_named(state, address, span);

	if (function)
		return function;
	state->nameless += is_stripped(state);
	if (state->stored)
		function = find_in(state, state->stored->bounds, address, span);
	if (!function && state->names && file_may_help(state))
		function = find_in(state, elf_names_bounds(state->names), address, span);
	return function;
}

const struct symbol *object_variable_at(struct object_state *state, uint64_t address)
{
	return find_named(state, address, NULL);
}

/* A function that is inlined in some places and called in others is one symbol. */
static const struct symbol *inlined_function(struct object_state *state, const char *linkage_name)
{
	g_autofree char *name = g_strndup(linkage_name, strnlen(linkage_name, MAX_SYMBOL_NAME));
	struct symtab_entry *called = symtab_find_name(elf_names_symbols(state->names), name);

	if (called)
		return symbol_of(state, called);
	return object_intern_symbol(
		state, (struct symbol){ .linkage_name = name, .object = &state->object });
}

struct source_frames *source_frames_new(size_t count)
{
	struct source_frames *frames = g_malloc0(sizeof(*frames) + count * sizeof(*frames->frame));

	frames->count = count;
	return frames;
}

struct source_frames *single_frame(const struct symbol *function, struct source_line source)
{
	struct source_frames *frames = source_frames_new(1);

	frames->frame[0] = (struct source_frame){ .function = function, .source = source };
	return frames;
}

struct source_frames *object_stored_frames(struct object_state *state,
					   const struct location *location)
{
	const struct source_frames *stored =
		state->stored ? g_hash_table_lookup(state->stored->frames,
						    GSIZE_TO_POINTER(location->address))
			      : NULL;

	if (!stored)
		return file_may_help(state)
			       ? NULL
			       : single_frame(location->function, (struct source_line){ 0 });

	struct source_frames *frames = source_frames_new(stored->count);
	memcpy(frames->frame, stored->frame, stored->count * sizeof(*stored->frame));
	frames->frame[frames->count - 1].function = location->function;
	return frames;
}

struct source_frames *object_frames(struct object_state *state, const struct location *location)
{
	struct named_frame found[MAX_INLINE_DEPTH];

	if (!names_in_file(state))
		return single_frame(location->function, (struct source_line){ 0 });

	struct source_frames *frames =
		source_frames_new(elf_names_frames(state->names, location->address, found));
	for (size_t i = 0; i < frames->count; i++)
		frames->frame[i] = (struct source_frame){
			found[i].inlined ? inlined_function(state, found[i].inlined)
					 : location->function,
			found[i].source,
			found[i].first_line,
		};
	return frames;
}
