/*
 * Finds the threads that run for only microseconds at a time, which a timer samples badly.
 *
 * The CPUs' timers may miss much of their time. Those threads can get timers of their own, which
 * get the total right. No timer gets the places right: its interrupt is late by a good part of
 * such a run, and a thread's timer that falls due at a switch fires 10 µs into a later run (see
 * perf_swevent_start_hrtimer() in Linux). So these samples are counted, and the views warn of them.
 */
#pragma once

#include "task/cpu_time.h"

/* Zeroed, it knows no thread. */
struct thread_bursts {
	GHashTable *tallies; /* by tid */
	GArray *due;         /* uint32_t: the threads that have enough new samples for a look */
	bool may_add_timers;
};

void thread_bursts_clear(struct thread_bursts *bursts);

/* A thread's samples since some reading of its account. */
struct thread_samples {
	uint64_t count, weight_ns;
	uint64_t after_gaps; /* how many came when their CPU's timer had just given none */
};

/* Returns whether the thread's runs were too short for a timer, at the last look. */
bool thread_bursts_add_sample(struct thread_bursts *bursts, uint32_t tid, uint64_t weight_ns,
			      bool after_gap);
/* Call it after a drain, until it returns 0. Otherwise it returns a thread that needs a timer. */
uint32_t thread_bursts_next_missed(struct thread_bursts *bursts);

/* Pure: whether @runs are short, lie between idle spells, and have too few samples for chance. */
bool thread_is_missed(struct thread_runs runs, struct thread_samples samples);
