/* Finds the names of each object, and makes sure that they are those of what was recorded. */
#pragma once

#include "binary.h"

#define VDSO_PATH "[vdso]"

enum boot {
	BOOT_UNKNOWN,
	BOOT_THIS,
	BOOT_OTHER
};

/* A struct object, with what has been found out about it. */
struct image {
	struct object object;
	const char *symfs; /* or NULL */
	const char *root;  /* of a process in a container, or NULL */
	enum boot boot;
	uint32_t pid;      /* of an anonymous object */
	int64_t mapped_at; /* in seconds since 1970, or 0 if that is unknown */

	bool searched;
	struct binary *binary;
	struct symtab *symtab;
	char *warning; /* why it has no names, until that has been told */

	off_t perf_map_position;
	uint64_t perf_map_due_ns;
};

static inline struct image *image_of(const struct object *object)
{
	return CONTAINER_OF(object, struct image, object);
}

void image_free(struct image *image);

/* NULL if the object is no file, or the file is missing or has changed. */
struct binary *image_binary(struct image *image);
/* @address is in the terms of location.address. */
const struct symbol *image_symbol(struct image *image, uint64_t address);
