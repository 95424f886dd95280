/* Spends the given milliseconds of CPU time under main, outer, middle and inner. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void inner(void)
{
	for (unsigned long i = 0; i < 1000000; i++)
		sink += i;
}

__attribute__((noinline)) static void middle(void)
{
	inner();
}

__attribute__((noinline)) static void outer(void)
{
	middle();
}

int main(int count, char **arguments)
{
	long ms = count > 1 ? strtol(arguments[1], NULL, 10) : 0;

	while (clock() < ms * (CLOCKS_PER_SEC / 1000))
		outer();
	return 0;
}
