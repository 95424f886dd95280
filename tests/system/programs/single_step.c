/*
 * Runs work() with the trap flag set, and prints its own maps and then the address of every
 * instruction that ran: a true record of branches, for machines that have no LBR.
 */
#define _GNU_SOURCE 1
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

#define TRAP_FLAG 0x100
#define ROUNDS    600
#define MAX_STEPS 100000

static unsigned long steps[MAX_STEPS];
static size_t step_count;
static volatile sig_atomic_t stepping;
static volatile unsigned sink;

/* SIGUSR1 sets the flag, and the first trap after stepping has ended clears it. */
static void on_signal(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	(void)info;
	if (stepping)
		registers[REG_EFL] |= TRAP_FLAG;
	else
		registers[REG_EFL] &= ~TRAP_FLAG;
	if (number == SIGTRAP && step_count < MAX_STEPS)
		steps[step_count++] = (unsigned long)registers[REG_RIP];
}

__attribute__((noinline)) void often(unsigned i)
{
	sink += i;
}

__attribute__((noinline)) void seldom(unsigned i)
{
	sink ^= i;
}

__attribute__((noinline)) void work(void)
{
	for (unsigned i = 0; i < ROUNDS; i++) {
		if (i % 8 == 0)
			seldom(i);
		else
			often(i);
	}
}

int main(void)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
	FILE *maps = fopen("/proc/self/maps", "re");

	if (!maps || sigaction(SIGTRAP, &action, NULL) < 0 || sigaction(SIGUSR1, &action, NULL) < 0)
		return 1;
	stepping = 1;
	raise(SIGUSR1);
	work();
	stepping = 0;

	for (int c; (c = getc(maps)) != EOF;)
		putchar(c);
	for (size_t i = 0; i < step_count; i++)
		printf("step %lx\n", steps[i]);
	return 0;
}
