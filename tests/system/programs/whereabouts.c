/*
 * Prints where its functions and variables lie, then its mappings. With -DLIBRARY it is the shared
 * library that the program calls.
 */
#include <stdio.h>

void *in_library(void);

#ifdef LIBRARY

static __attribute__((noinline)) void *hidden_in_library(void)
{
	return hidden_in_library;
}

void *in_library(void)
{
	return hidden_in_library();
}

#else

long counters[4] = { 1 };
long zeroes[1 << 16]; /* reaches past the file's last page, into anonymous memory */

static __attribute__((noinline)) void *in_program(void)
{
	return in_program;
}

int main(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");

	printf("%p %p %p %p %p\n", in_program(), in_library(), (void *)fopen, (void *)&counters[2],
	       (void *)&zeroes[60000]);
	for (int c; maps && (c = getc(maps)) != EOF;)
		putchar(c);
	return !maps;
}

#endif
