/*
 * Something to profile: two pairs of functions, where both of a pair do the same work and the
 * hardware makes one of them slow. Columns miss the cache, and shuffled data defeats the branch
 * predictor.
 */
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define SIDE    ((size_t)2048)
#define VALUES  ((size_t)1 << 21)
#define SECONDS 2

/* Each function keeps its own name in the profile. */
#define PROFILED __attribute__((noinline)) static

static volatile uint32_t matrix[SIDE][SIDE];
static uint8_t sorted[VALUES], shuffled[VALUES];
static volatile uint64_t total;

PROFILED void sum_by_rows(void)
{
	uint64_t sum = 0;

	for (size_t row = 0; row < SIDE; row++)
		for (size_t column = 0; column < SIDE; column++)
			sum += matrix[row][column];
	total = sum;
}

PROFILED void sum_by_columns(void)
{
	uint64_t sum = 0;

	for (size_t column = 0; column < SIDE; column++)
		for (size_t row = 0; row < SIDE; row++)
			sum += matrix[row][column];
	total = sum;
}

PROFILED void filter_sorted(void)
{
	for (size_t i = 0; i < VALUES; i++)
		if (sorted[i] > UINT8_MAX / 2)
			total = i;
}

PROFILED void filter_shuffled(void)
{
	for (size_t i = 0; i < VALUES; i++)
		if (shuffled[i] > UINT8_MAX / 2)
			total = i;
}

static void fill(void)
{
	uint64_t state = 1;

	for (size_t i = 0; i < VALUES; i++) {
		state = state * 6364136223846793005U +
			1; /* Knuth's linear congruential generator */
		shuffled[i] = (uint8_t)(state >> 56);
		sorted[i] = (uint8_t)(i * 256 / VALUES);
	}
	for (size_t row = 0; row < SIDE; row++)
		for (size_t column = 0; column < SIDE; column++)
			matrix[row][column] = (uint32_t)(row + column);
}

int main(void)
{
	fill();
	while (clock() < SECONDS * CLOCKS_PER_SEC) {
		sum_by_rows();
		sum_by_columns();
		filter_sorted();
		filter_shuffled();
	}
	return 0;
}
