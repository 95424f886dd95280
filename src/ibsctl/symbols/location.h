/*
 * What the resolver answers with. Objects, symbols, locations and frames last until
 * symbols_free(), and equal ones are equal pointers, so they serve as hash keys. Names are users'
 * bytes: escape them on the way out.
 */
#pragma once

#include "base/macro.h"

enum object_kind {
	OBJECT_UNKNOWN,   /* no mapping holds the address */
	OBJECT_FILE,      /* a program or a library */
	OBJECT_ANONYMOUS, /* memory without a file: "[heap]", "[vdso]", JIT code */
	OBJECT_KERNEL,
};

/* What a mapping holds. All the processes that map it share one. */
struct object {
	enum object_kind kind;
	const char *path;     /* as the process saw it; or "[kernel]", "[xfs]", "[unknown]" */
	const char *name;     /* the last part of the path */
	const char *build_id; /* as recorded, or NULL */
	unsigned id; /* its number in the records that store names; see symbols_stored_object() */
};

struct object_mapping {
	uint64_t start, end, offset;
	const struct object *object;
	bool data;
};

/* A function or a variable. */
struct symbol {
	const char *name;         /* demangled; with its parameter types if it is overloaded */
	const char *linkage_name; /* as in the file */
	const struct object *object;
	/* In the terms of location.address. Both are 0 for a function that is only ever inlined. */
	uint64_t start, end;
	bool unnamed; /* a function known only by its unwind entry, and called "object+0xstart" */
	/* A JIT compiler makes a function again and again, and in each process. NULL for others. */
	const struct symbol *first_copy;
};

/* An address in an object: the same location in every process that maps the object. */
struct location {
	const struct object *object;
	/*
	 * The ELF virtual address, by way of the program headers. In a file that can't be read it
	 * is the file offset, and outside files and the vDSO the address in the process.
	 */
	uint64_t address;
	const struct symbol *function; /* or NULL; the offset is address - function->start */
};

struct source_line {
	const char *file; /* NULL if unknown */
	unsigned line;
};

/* One of the functions that are active at a location, and the line that it has reached. */
struct source_frame {
	const struct symbol *function; /* NULL only in the last frame, if the location has none */
	struct source_line source;
	unsigned first_line; /* where the function is declared; 0 if that is unknown */
};

/* Innermost first. The last is the location's own function, and any others are inlined in it. */
struct source_frames {
	size_t count; /* at least 1 */
	struct source_frame frame[];
};

/* A location and its function side by side, which spares a cache miss. */
struct located {
	const struct location *location;
	const struct symbol *function;
};
