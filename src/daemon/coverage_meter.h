/*
 * How much of the CPU time that a subscription asked for its samples stand for. The time comes from
 * the kernel's own accounts, so that samples which went missing for any reason show.
 */
#pragma once

#include "task/cpu_time.h"

/* Sums of weights since the last interval, of the samples that the account takes in. */
struct coverage_weights {
	uint64_t unwanted;  /* of other modes, or of other tasks in the account of whole CPUs */
	uint64_t wanted;    /* delivered or not */
	int64_t delivered;  /* less those of an earlier interval that were dropped after all */
	uint64_t in_bursts; /* of the delivered; see thread_bursts.h */
	/* Numbers of samples: of any task, the wanted of those, and lost before we saw them. */
	uint64_t seen, wanted_samples, lost;
};

struct coverage_rules {
	const struct task_filter *filter;
	const struct cpuset *cpus; /* that were asked for */
	const struct cpuset *sampled;
	bool cpus_named;
	bool weights_are_time;
	bool sees_only_user_mode; /* the kernel gives us no sample of kernel mode */
	bool sees_only_named;     /* nor of other tasks */
};

struct coverage_meter {
	struct coverage_weights weights;
	struct task_time *tasks; /* the account; or NULL for that of the CPUs */

	struct cpuset cpus;
	struct busy_times busy;
	struct cpu_pause *pauses; /* by CPU */
	bool weights_are_time, sees_only_user_mode, takes_all;
	uint64_t interval_began, tasks_read_at, tasks_ns;

	/* Since the start. */
	double charged_ns, wanted_ns, sampled_ns;
	double share, wanted_part; /* of the account, and of all samples, as last seen */
	uint64_t sent_cpu_ns, sent_sampled_ns;
};

/* NULL if the kernel has no account that the samples can be measured against. */
struct coverage_meter *coverage_meter_new(const struct coverage_rules *rules);
void coverage_meter_free(struct coverage_meter *meter);

void coverage_meter_set_paused(struct coverage_meter *meter, unsigned cpu, bool paused,
			       uint64_t time);
void coverage_meter_add_unarmed(struct coverage_meter *meter, unsigned cpu, uint64_t ns);

/* Called at each drain: a process's clock can't be read once that has ended. */
void coverage_meter_follow(struct coverage_meter *meter, uint64_t now);

/* The part of the samples of the CPUs that was wanted, lately. */
double coverage_meter_wanted_part(const struct coverage_meter *meter);

struct coverage_interval {
	uint64_t length_ns, cpu_ns, sampled_ns, burst_ns;
};

/* Ends the interval, after a drain. */
struct coverage_interval coverage_meter_advance(struct coverage_meter *meter, uint64_t now);

/* Pure: what the kernel charged in an interval, and the share of it in which the unit was armed. */
struct coverage_interval coverage_meter_account(struct coverage_meter *meter, double charged_ns,
						double armed);
