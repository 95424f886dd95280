/* Ranges of addresses, each with a value. A new range replaces what it overlaps, as mmap does. */
#pragma once

#include "base/macro.h"

struct interval {
	uint64_t start, end;
	void *value; /* not owned: a range that was split holds it twice */
};

GTree *intervals_new(void);
void intervals_put(GTree *intervals, uint64_t start, uint64_t end, void *value);
/* The value of the range that holds @address, or NULL. */
void *intervals_get(GTree *intervals, uint64_t address);
/* The last range that starts at or below @address, or NULL. */
struct interval *intervals_floor(GTree *intervals, uint64_t address);
