#include "thread_bursts.h"

#include <math.h>

#include "base/clock.h"

/* An interrupt is some microseconds late, which is under 2% of a longer run. */
#define LONGEST_MISSED_RUN_NS (200 * NS_PER_US)
#define SIGMAS                3

/*
 * A CPU's timer misses a thread only if that CPU often idles, which leaves many gaps among its
 * samples. A hypervisor that stops a busy CPU leaves one gap, and no reason to add a timer.
 */
#define FEWEST_GAPS     3U
#define SAMPLES_FOR_GAP 8U /* at most */

/* Up to this length, the context switch and the interrupt are a tenth of a run or more. */
#define LONGEST_BURST_NS (50 * NS_PER_US)

/*
 * A thread's account is read at its first sample, and again each time that its samples have
 * grown by half. After the last look all begins anew, since the thread's behaviour may change.
 * Where no timer can be added, the many threads that get only a few samples aren't looked at.
 */
#define LATE_FIRST_LOOK 16U
#define SHORTEST_STEP   4U
#define LAST_LOOK       4096U

#define MOST_TALLIES 4096U /* past this, all are forgotten */

struct thread_tally {
	struct thread_runs first; /* zero until the first look */
	struct thread_samples samples;
	uint64_t next_look;
	bool runs_in_bursts;
};

void thread_bursts_clear(struct thread_bursts *bursts)
{
	g_clear_pointer(&bursts->tallies, g_hash_table_unref);
	g_clear_pointer(&bursts->due, g_array_unref);
}

static struct thread_tally *tally_of(struct thread_bursts *bursts, uint32_t tid)
{
	if (bursts->tallies && g_hash_table_size(bursts->tallies) > MOST_TALLIES)
		thread_bursts_clear(bursts);
	if (!bursts->tallies) {
		bursts->tallies = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		bursts->due = g_array_new(false, false, sizeof(tid));
	}

	struct thread_tally *tally = g_hash_table_lookup(bursts->tallies, GUINT_TO_POINTER(tid));

	if (!tally) {
		tally = g_new0(struct thread_tally, 1);
		tally->next_look = bursts->may_add_timers ? 1 : LATE_FIRST_LOOK;
		g_hash_table_insert(bursts->tallies, GUINT_TO_POINTER(tid), tally);
	}
	return tally;
}

bool thread_bursts_add_sample(struct thread_bursts *bursts, uint32_t tid, uint64_t weight_ns,
			      bool after_gap)
{
	struct thread_tally *tally = tally_of(bursts, tid);

	tally->samples.weight_ns += weight_ns;
	tally->samples.after_gaps += after_gap;
	if (++tally->samples.count == tally->next_look)
		g_array_append_val(bursts->due, tid);
	return tally->runs_in_bursts;
}

static bool are_shorter_than(struct thread_runs runs, uint64_t length_ns)
{
	return runs.ns < runs.count * length_ns;
}

bool thread_is_missed(struct thread_runs runs, struct thread_samples samples)
{
	double period_ns = (double)samples.weight_ns / (double)samples.count;
	double expected = (double)runs.ns / period_ns;

	return are_shorter_than(runs, LONGEST_MISSED_RUN_NS) &&
	       samples.after_gaps >= MAX(FEWEST_GAPS, samples.count / SAMPLES_FOR_GAP) &&
	       (double)samples.count < expected - SIGMAS * sqrt(expected);
}

static bool look_at(struct thread_tally *tally, struct thread_runs now)
{
	const struct thread_runs since = { now.ns - tally->first.ns,
					   now.count - tally->first.count };
	/* An account that has gone back is of the tid's next user, or of none. */
	bool goes_on = tally->first.ns && now.ns >= tally->first.ns;
	bool is_missed = goes_on && thread_is_missed(since, tally->samples);

	if (!goes_on || is_missed || tally->samples.count >= LAST_LOOK)
		*tally = (struct thread_tally){ .first = now };
	tally->runs_in_bursts = goes_on && are_shorter_than(since, LONGEST_BURST_NS);
	tally->next_look = tally->samples.count + MAX(tally->samples.count / 2, SHORTEST_STEP);
	return is_missed;
}

uint32_t thread_bursts_next_missed(struct thread_bursts *bursts)
{
	while (bursts->due && bursts->due->len > 0) {
		uint32_t tid = g_array_index(bursts->due, uint32_t, bursts->due->len - 1);

		g_array_set_size(bursts->due, bursts->due->len - 1);
		if (look_at(g_hash_table_lookup(bursts->tallies, GUINT_TO_POINTER(tid)),
			    thread_runs_read(tid)) &&
		    bursts->may_add_timers)
			return tid;
	}
	return 0;
}
