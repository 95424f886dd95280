/*
 * The machine under test, as far as it is not registers: making its CPU work or sleep, counting its
 * NMIs, playing perf. The checks are the same whether that is this host or the simulator.
 */
#pragma once

#include "workloads.h"

struct stage;

struct stage_ops {
	/* From enter to leave the calling thread is on the CPU, and no signal stops it. */
	int (*enter)(struct stage *stage, struct reason *why);
	void (*leave)(struct stage *stage);

	/* These need enter. */
	void (*work)(struct stage *stage, uint64_t ns);
	/* Leaves the CPU idle. True if it reached the deepest sleep state that it may use. */
	bool (*rest)(struct stage *stage, uint64_t ns);
	int (*count_nmis)(struct stage *stage, uint64_t *ret, struct reason *why);
	/* Calls @action from the partner, while the CPU works. False if the partner can't be had.
	 */
	bool (*from_afar)(struct stage *stage, void (*action)(void *argument), void *argument);
	/* Runs a perf session on the op unit, and calls @action after each of its @turns. */
	int (*play_perf)(struct stage *stage, unsigned turns, void (*action)(void *argument),
			 void *argument, uint64_t *ret_samples, struct reason *why);
	/* Takes the CPU offline and brings it back. */
	int (*replug)(struct stage *stage, struct reason *why);
	int (*toggle_watchdog)(struct stage *stage, struct reason *why);

	/* Sets the workloads going, until the stage is freed. */
	int (*raise_curtain)(struct stage *stage, struct cast *ret, struct reason *why);
	void (*destroy)(struct stage *stage);
};

struct stage {
	const struct stage_ops *ops;
	struct msr_backend *machine; /* borrowed */
	unsigned cpu;
	unsigned partner; /* another CPU, on another core if there is one; or MAX_CPUS */
};

/* Without @may_disrupt, it refuses to replug and to toggle. */
struct stage *host_stage_new(struct msr_backend *machine, unsigned cpu, unsigned partner,
			     bool may_disrupt);
/* The CPUs that this thread may run on. */
struct cpuset host_allowed_cpus(void);

struct stage *sim_stage_new(struct msr_backend *sim, unsigned cpu, unsigned partner);

static inline bool on_other_cores(struct msr_backend *machine, unsigned a, unsigned b)
{
	return msr_fact(machine, a, FACT_CORE, a) != msr_fact(machine, b, FACT_CORE, b) ||
	       msr_fact(machine, a, FACT_PACKAGE, 0) != msr_fact(machine, b, FACT_PACKAGE, 0);
}

static inline void stage_free(struct stage *stage)
{
	if (stage)
		stage->ops->destroy(stage);
}
DEFINE_CLEANUP(struct stage *, stage_free);

#define PERF_TURN_NS (5 * NS_PER_MS)
#define AFAR_WORK_NS (200 * NS_PER_US)
