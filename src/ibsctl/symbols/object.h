/* The names of one object. They come from the recording where it stores them, else from a file. */
#pragma once

#include "elf_names.h"
#include "object_search.h"

/* What the recording that is being read stores of an object. */
struct stored_names {
	struct symtab *symbols, *bounds; /* as in elf_names.h */
	GHashTable *symbols_by_number;
	GHashTable *frames; /* struct source_frames, by address */
	bool stripped;
	bool complete; /* no file could add anything */
};

/* A struct object, with what has been found out about it. */
struct object_state {
	struct object object;
	struct object_clues clues;
	struct stored_names *stored; /* or NULL */
	struct segments *segments;

	/* What the search found, each on first use. */
	bool searched;
	enum search_problem problem;
	struct elf_file *file;
	struct elf_names *names;
	struct symtab *kallsyms;
	bool kallsyms_is_old; /* it was read for an earlier piece */

	/* For the warnings. */
	bool needed;       /* a sample would have had a name but for the problem */
	unsigned nameless; /* counts the addresses that had no name, since it is stripped */

	GHashTable *pids;    /* that mapped it, if it has no build id and names are to be stored */
	GHashTable *modules; /* the kernel's: struct object_state, by name */
	GHashTable *symbols; /* every struct symbol that was handed out */
	GHashTable *first_copies; /* of JIT functions, by name */
	GStringChunk *texts;
};

static inline struct object_state *object_state_of(const struct object *object)
{
	return CONTAINER_OF(object, struct object_state, object);
}

/* Copies the texts. */
struct object_state *object_new(enum object_kind kind, const char *path, const char *build_id);
void object_free(struct object_state *state);
/* A copy that lasts as long as the object. @text may be NULL. */
const char *object_keep_text(struct object_state *state, const char *text);

/* Gives it empty stored names, or takes them away. */
void object_begin_stored_names(struct object_state *state);
void object_drop_stored_names(struct object_state *state);

/* Both are NULL if the object is no ELF file, or if the file is needed but missing or changed. */
struct elf_file *object_elf_file(struct object_state *state);
const struct segments *object_segments(struct object_state *state);

/* The one symbol like @wanted, whose texts are copied. It need not have a readable name yet. */
const struct symbol *object_intern_symbol(struct object_state *state, struct symbol wanted);
/* The same for @entry of a JIT table, which may be NULL. Entries of one name are copies. */
const struct symbol *object_jit_symbol_of(struct object_state *state, struct symtab_entry *entry);
/* The object for a module of the kernel, or the kernel itself for NULL. */
const struct object *object_module_named(struct object_state *kernel, const char *name);

/* @address is in the terms of location.address. For @span see symtab_find(). */
const struct symbol *object_function_at(struct object_state *state, uint64_t address,
					struct address_span *span);
const struct symbol *object_variable_at(struct object_state *state, uint64_t address);

/* The caller frees what each of these returns. */

/* Zeroed. */
struct source_frames *source_frames_new(size_t count);
struct source_frames *single_frame(const struct symbol *function, struct source_line source);
/* @location holds a virtual address of this object. NULL where only the file could tell. */
struct source_frames *object_stored_frames(struct object_state *state,
					   const struct location *location);
struct source_frames *object_frames(struct object_state *state, const struct location *location);
