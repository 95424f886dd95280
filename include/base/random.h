/*
 * SplitMix64 (Steele, Lea and Flood, 2014). A trace stores only the seed, so the sequence is part
 * of strict replay and can't come from a library.
 */
#pragma once

#include <stdint.h>

struct random {
	uint64_t state;
};

static inline uint64_t random_next(struct random *random)
{
	uint64_t z = random->state += UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
	return z ^ (z >> 31);
}

/* Uniform in [0, bound). */
static inline uint64_t random_below(struct random *random, uint64_t bound)
{
	return (uint64_t)((__uint128_t)random_next(random) * bound >> 64);
}
