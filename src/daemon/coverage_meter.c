/*
 * The kernel splits CPU time into modes only by counting ticks, which is too rough for a short
 * recording. So we take its exact total, and split that as the samples themselves are split.
 */
#include "coverage_meter.h"

#include <math.h>

#include "base/clock.h"

#define FOLLOW_INTERVAL_NS (100 * NS_PER_MS)

struct cpu_pause {
	uint64_t since; /* 0 while it is armed */
	uint64_t ns;    /* in this interval, but for the pause that goes on */
};

struct coverage_meter *coverage_meter_new(const struct coverage_rules *rules)
{
	struct coverage_meter *meter = g_new0(struct coverage_meter, 1);
	const struct task_filter *filter = rules->filter;
	unsigned cpu_limit = 0;

	meter->cpus = *rules->cpus;
	meter->weights_are_time = rules->weights_are_time;
	meter->tasks = rules->cpus_named ? NULL : task_time_new(filter, rules->weights_are_time);
	if (!meter->tasks && rules->sees_only_named) {
		g_free(meter);
		return NULL;
	}
	meter->sees_only_user_mode = rules->sees_only_user_mode;
	meter->takes_all = !filter->named.count && !*filter->cgroup && !filter->owned;
	/*
	 * Until there are samples, take all the time as wanted if the account covers only the
	 * wanted tasks.
	 */
	meter->share = meter->tasks || meter->takes_all;

	CPUSET_FOREACH(cpu, &meter->cpus)
		cpu_limit = cpu + 1;
	busy_times_init(&meter->busy, cpu_limit);
	meter->interval_began = meter->busy.read_at;
	meter->pauses = g_new0(struct cpu_pause, cpu_limit);
	CPUSET_FOREACH(cpu, &meter->cpus)
		coverage_meter_set_paused(meter, cpu, !cpuset_has(rules->sampled, cpu), 0);
	return meter;
}

void coverage_meter_free(struct coverage_meter *meter)
{
	if (!meter)
		return;
	task_time_free(meter->tasks);
	busy_times_clear(&meter->busy);
	g_free(meter->pauses);
	g_free(meter);
}

void coverage_meter_set_paused(struct coverage_meter *meter, unsigned cpu, bool paused,
			       uint64_t time)
{
	struct cpu_pause *pause = &meter->pauses[cpu];

	time = MAX(time, meter->interval_began);
	if (pause->since && time > pause->since)
		pause->ns += time - pause->since;
	pause->since = paused ? time : 0;
}

void coverage_meter_add_unarmed(struct coverage_meter *meter, unsigned cpu, uint64_t ns)
{
	meter->pauses[cpu].ns += ns;
}

void coverage_meter_follow(struct coverage_meter *meter, uint64_t now)
{
	if (!meter->tasks || now - meter->tasks_read_at < FOLLOW_INTERVAL_NS)
		return;
	task_time_follow(meter->tasks);
	if (meter->sees_only_user_mode)
		(void)task_time_user_share(meter->tasks);
	meter->tasks_read_at = now;
}

static double ratio(double part, double whole, double fallback)
{
	return whole > 0 ? part / whole : fallback;
}

double coverage_meter_wanted_part(const struct coverage_meter *meter)
{
	const struct coverage_weights *weights = &meter->weights;

	return ratio((double)weights->wanted_samples, (double)weights->seen, meter->wanted_part);
}

/* The share of the busy time in which the unit was armed. Also gives that time. */
static double armed_share(struct coverage_meter *meter, uint64_t now, double *ret_busy_ns)
{
	g_autofree int64_t *busy = g_new(int64_t, meter->busy.cpu_limit);
	double length = (double)(now - meter->interval_began), all = 0, unarmed = 0;

	*ret_busy_ns = 0;
	busy_times_advance(&meter->busy, busy);
	CPUSET_FOREACH(cpu, &meter->cpus) {
		struct cpu_pause *pause = &meter->pauses[cpu];
		double weight = (double)MAX(busy[cpu], 0);

		coverage_meter_set_paused(meter, cpu, pause->since, now);
		unarmed += weight * MIN(ratio((double)pause->ns, length, 0), 1);
		all += weight;
		pause->ns = 0;
		*ret_busy_ns += (double)busy[cpu];
	}
	return 1 - ratio(unarmed, all, 0);
}

/* What /proc/stat can't resolve is no sign of missing samples. The CPUs' errors are independent. */
static double uncertainty_of(const struct coverage_meter *meter)
{
	if (meter->tasks)
		return 0;
	return meter->share * (double)BUSY_TIME_RESOLUTION_NS * sqrt(cpuset_count(&meter->cpus));
}

/* The increment that brings *@sent up to @total. */
static uint64_t unsent(uint64_t *sent, double total)
{
	uint64_t before = *sent;

	*sent = MAX(before, (uint64_t)MAX(total, 0));
	return *sent - before;
}

struct coverage_interval coverage_meter_account(struct coverage_meter *meter, double charged_ns,
						double armed)
{
	const struct coverage_weights *weights = &meter->weights;
	double wanted = (double)weights->wanted, delivered = (double)weights->delivered;
	uint64_t burst_ns = weights->in_bursts;

	meter->share = ratio(wanted, wanted + (double)weights->unwanted, meter->share);
	meter->wanted_part = coverage_meter_wanted_part(meter);
	charged_ns *= meter->share;
	meter->charged_ns += charged_ns;
	if (meter->weights_are_time) {
		meter->wanted_ns += wanted;
		meter->sampled_ns += delivered;
	} else {
		double seen =
			ratio((double)weights->seen, (double)(weights->seen + weights->lost), 1);

		meter->sampled_ns += charged_ns * armed * seen * ratio(delivered, wanted, 1);
	}
	meter->weights = (struct coverage_weights){ 0 };

	double cpu_ns = meter->charged_ns, sampled_ns = meter->sampled_ns;
	if (meter->sees_only_user_mode && meter->tasks) {
		cpu_ns *= task_time_user_share(meter->tasks);
		sampled_ns *= meter->weights_are_time ? 1 : task_time_user_share(meter->tasks);
	}
	/* The account lacks what a privileged exec ran, and what ended before a reading. */
	if (meter->weights_are_time)
		cpu_ns = MAX(cpu_ns - uncertainty_of(meter), meter->wanted_ns);

	struct coverage_interval interval = {
		.cpu_ns = unsent(&meter->sent_cpu_ns, cpu_ns),
		.sampled_ns = unsent(&meter->sent_sampled_ns, sampled_ns),
	};
	/* A held sample counts as of a burst before it is known whether it will be dropped. */
	interval.burst_ns = MIN(burst_ns, interval.sampled_ns);
	return interval;
}

struct coverage_interval coverage_meter_advance(struct coverage_meter *meter, uint64_t now)
{
	double charged_ns, armed = armed_share(meter, now, &charged_ns);

	if (meter->tasks) {
		uint64_t before = meter->tasks_ns;

		meter->tasks_ns = task_time_read(meter->tasks);
		charged_ns = (double)(meter->tasks_ns - before);
	}

	struct coverage_interval interval = coverage_meter_account(meter, charged_ns, armed);
	interval.length_ns = now - meter->interval_began;
	meter->interval_began = now;
	return interval;
}
