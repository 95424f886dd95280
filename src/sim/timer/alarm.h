/* One sample of one CPU at a chosen moment, from the kernel's cpu-clock event. */
#pragma once

#include "msr/backend.h"
#include "perf/ring.h"

struct alarm_sample {
	uint64_t ip;
	struct msr_task task;
	bool idle;
};

struct alarm {
	struct perf_ring *ring; /* NULL while closed */
	bool one_shot;          /* the kernel stops the event after each sample */
	bool running;
	unsigned cpu;
	unsigned silent_rounds;

	uint64_t due, earliest;
	/* From our call to the interrupt, beyond the period; for a stopped and a running event. */
	uint64_t lags[2];
	uint64_t *lag; /* the one that this round measures, or NULL */

	bool fired;
	struct alarm_sample sample;
};

/* Whether the kernel of this release, as uname(2) gives it, survives a one-shot alarm. */
bool alarm_one_shot_is_safe(const char *release);

int alarm_open(struct alarm *alarm, unsigned cpu, bool one_shot);
void alarm_close(struct alarm *alarm);

/* Forgets the last sample, and takes one @delay after @now. Two system calls, or one. */
int alarm_set(struct alarm *alarm, uint64_t now, uint64_t delay);

/* Whether alarm->sample has been taken. No system call. */
bool alarm_has_fired(struct alarm *alarm);
