/* The arithmetic, for the sources whose weights aren't time and so can't be run here. */
#include "daemon/coverage_meter.h"

#include <sched.h>

#include "base/clock.h"
#include "test.h"

#define SECOND 1e9

static double coverage_of(struct coverage_weights weights, bool weights_are_time, double armed,
			  uint64_t expected_cpu_ms)
{
	struct coverage_meter coverage = { .weights = weights,
					   .weights_are_time = weights_are_time,
					   .share = 1 };
	struct coverage_interval interval = coverage_meter_account(&coverage, SECOND, armed);

	assert_int_equal(interval.cpu_ns / 1000000, expected_cpu_ms);
	return (double)interval.sampled_ns / (double)interval.cpu_ns;
}

TEST(cycles_cover_the_time_that_was_armed_and_delivered)
{
	struct coverage_weights all = { .wanted = 800, .delivered = 800, .seen = 80 };
	struct coverage_weights dropped = all, lost = all;

	dropped.delivered = 200;
	lost.lost = 240;
	assert_float_equal(coverage_of(all, false, 1, 1000), 1, 1e-6);
	assert_float_equal(coverage_of(all, false, 0.3, 1000), 0.3, 1e-6);
	assert_float_equal(coverage_of(dropped, false, 1, 1000), 0.25, 1e-6);
	assert_float_equal(coverage_of(lost, false, 0.5, 1000), 0.125, 1e-6);
}

TEST(time_in_other_modes_is_not_asked_for)
{
	struct coverage_weights half_seen = { .wanted = 125000000,
					      .delivered = 125000000,
					      .unwanted = 375000000 };

	assert_float_equal(coverage_of(half_seen, true, 1, 250), 0.5, 1e-6);
}

TEST(bursts_are_a_part_of_what_was_delivered)
{
	/* Three quarters were held for their stacks, and then dropped. */
	struct coverage_meter coverage = {
		.weights = { .wanted = 800, .delivered = 200, .in_bursts = 800 },
		.weights_are_time = true,
	};
	struct coverage_interval interval = coverage_meter_account(&coverage, 800, 1);

	assert_int_equal(interval.sampled_ns, 200);
	assert_int_equal(interval.burst_ns, 200);
}

TEST(time_without_any_sample_is_uncovered)
{
	assert_float_equal(coverage_of((struct coverage_weights){ 0 }, true, 1, 1000), 0, 1e-6);
}

TEST(throttled_time_is_not_armed)
{
	struct cpuset cpus = { 0 };

	cpuset_add(&cpus, (unsigned)sched_getcpu());
	assert_int_equal(pin_to_cpu(cpuset_next(&cpus, 0)), 0);

	struct coverage_meter *coverage = coverage_meter_new(&(struct coverage_rules){
		&(struct task_filter){ .children = false }, &cpus, &cpus, .cpus_named = true });
	uint64_t began = coverage->interval_began;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < 60 * NS_PER_MS)
		continue;

	uint64_t now = monotonic_ns();
	coverage_meter_add_unarmed(coverage, cpuset_next(&cpus, 0), (now - began) / 4);

	struct coverage_interval interval = coverage_meter_advance(coverage, now);
	assert_float_equal((double)interval.sampled_ns / (double)interval.cpu_ns, 0.75, 1e-3);
	coverage_meter_free(coverage);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cycles_cover_the_time_that_was_armed_and_delivered),
		cmocka_unit_test(time_in_other_modes_is_not_asked_for),
		cmocka_unit_test(bursts_are_a_part_of_what_was_delivered),
		cmocka_unit_test(time_without_any_sample_is_uncovered),
		cmocka_unit_test(throttled_time_is_not_armed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
