/* Register fields, and variables that clean up after themselves. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#define BIT32(n)          (UINT32_C(1) << (n))
#define BIT64(n)          (UINT64_C(1) << (n))
#define BITS64(high, low) ((UINT64_MAX >> (63 - (high))) & (UINT64_MAX << (low)))

#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define UNUSED __attribute__((unused))

/* CLEANUP(foo_free) on a variable calls foo_free() on every way out of its scope. */
#define CLEANUP(release) __attribute__((cleanup(release##_indirect), unused))
#define DEFINE_CLEANUP(type, release)                         \
	UNUSED static inline void release##_indirect(type *p) \
	{                                                     \
		if (*p)                                       \
			(void)release(*p);                    \
	}                                                     \
	struct ibsd_allow_semicolon

/* For CLEANUP(close) int fd = -1; */
static inline void close_indirect(const int *fd)
{
	if (*fd >= 0)
		(void)close(*fd);
}

static inline uint64_t field_get(uint64_t mask, uint64_t value)
{
	return (value & mask) >> __builtin_ctzll(mask);
}

static inline uint64_t field_put(uint64_t mask, uint64_t field)
{
	return (field << __builtin_ctzll(mask)) & mask;
}

/* Keeps the low @width bits and copies the highest of them upwards. */
static inline uint64_t sign_extend(uint64_t value, unsigned width)
{
	uint64_t sign = BIT64(width - 1);

	return ((value & BITS64(width - 1, 0)) ^ sign) - sign;
}

static inline bool is_kernel_address(uint64_t address)
{
	return address & BIT64(63);
}
