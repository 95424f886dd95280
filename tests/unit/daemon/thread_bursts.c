#include "daemon/thread_bursts.h"

#include "base/clock.h"
#include "test.h"

static bool is_missed_with(uint64_t run_us, uint64_t runs, uint64_t samples, uint64_t gaps)
{
	return thread_is_missed((struct thread_runs){ run_us * NS_PER_US * runs, runs },
				(struct thread_samples){ samples, samples * NS_PER_MS, gaps });
}

static bool is_missed(uint64_t run_us, uint64_t runs, uint64_t samples)
{
	return is_missed_with(run_us, runs, samples, samples);
}

TEST(short_runs_with_too_few_samples_are_missed)
{
	assert_true(is_missed(10, 100000, 700));
	assert_true(is_missed(10, 100000, 900));
	assert_true(is_missed(10, 2000, 4));
}

TEST(a_shortfall_that_chance_explains_is_none)
{
	assert_false(is_missed(10, 100000, 920));
	assert_false(is_missed(10, 2500, 16));
	assert_false(is_missed(10, 100000, 1100));
}

TEST(a_thread_with_long_runs_lacks_samples_for_another_reason)
{
	assert_false(is_missed(1000, 1000, 500));
}

TEST(a_stall_of_a_cpu_that_never_idles_is_no_reason_for_a_timer)
{
	assert_false(is_missed_with(10, 2000, 4, 2));
	assert_false(is_missed_with(10, 100000, 700, 20));
	assert_true(is_missed_with(10, 100000, 700, 300));
}

struct outcome {
	bool missed, in_burst;
};

/* This thread takes short naps, with far fewer samples than their weights promise. */
static struct outcome nap(bool may_add_timers, unsigned samples)
{
	struct thread_bursts bursts = { .may_add_timers = may_add_timers };
	struct outcome outcome = { 0 };
	uint32_t tid = (uint32_t)gettid();

	if (thread_runs_read(tid).count == 0)
		skip(); /* a kernel without CONFIG_SCHED_INFO */
	for (unsigned i = 0; i < samples; i++) {
		for (unsigned naps = 0; naps < 100; naps++)
			g_usleep(20);
		outcome.in_burst |= thread_bursts_add_sample(&bursts, tid, 1, true);
		outcome.missed |= thread_bursts_next_missed(&bursts) == tid;
	}
	thread_bursts_clear(&bursts);
	return outcome;
}

TEST(a_thread_that_was_asked_for_gets_a_timer_after_a_few_samples)
{
	assert_true(nap(true, 6).missed);
}

TEST(another_is_looked_at_later_and_gets_none)
{
	struct outcome late = nap(false, 40);

	assert_false(nap(false, 6).in_burst);
	assert_true(late.in_burst);
	assert_false(late.missed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_runs_with_too_few_samples_are_missed),
		cmocka_unit_test(a_shortfall_that_chance_explains_is_none),
		cmocka_unit_test(a_thread_with_long_runs_lacks_samples_for_another_reason),
		cmocka_unit_test(a_stall_of_a_cpu_that_never_idles_is_no_reason_for_a_timer),
		cmocka_unit_test(a_thread_that_was_asked_for_gets_a_timer_after_a_few_samples),
		cmocka_unit_test(another_is_looked_at_later_and_gets_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
