#include "sim/timer/alarm.h"

#include <sched.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "test.h"

TEST(kernels_that_deadlock_get_no_one_shot)
{
	assert_false(alarm_one_shot_is_safe("6.16.9-200.fc42.x86_64"));
	assert_false(alarm_one_shot_is_safe("6.17.1-300.fc43.x86_64"));
	assert_true(alarm_one_shot_is_safe("6.1.0-18-amd64"));
	assert_true(alarm_one_shot_is_safe("6.1.170"));
	assert_true(alarm_one_shot_is_safe("6.18.0"));
}

static void wait_until_fired(struct alarm *alarm)
{
	for (uint64_t limit = monotonic_ns() + 20 * NS_PER_S; !alarm_has_fired(alarm);)
		assert_true(monotonic_ns() < limit);
}

/* Some rounds are cut short, at any point, so that old samples race with new periods. */
static void fires_in_every_round(bool one_shot)
{
	unsigned cpu = (unsigned)sched_getcpu();
	struct alarm alarm;

	assert_int_equal(pin_to_cpu(cpu), 0);
	if (alarm_open(&alarm, cpu, one_shot) < 0)
		skip();
	for (uint64_t round = 0; round < 500; round++) {
		assert_int_equal(alarm_set(&alarm, monotonic_ns(), 50 * NS_PER_US), 0);
		for (uint64_t end = alarm.due - 25 * NS_PER_US + round * 100; monotonic_ns() < end;)
			continue;

		uint64_t now = monotonic_ns();
		assert_int_equal(alarm_set(&alarm, now, 300 * NS_PER_US), 0);
		wait_until_fired(&alarm);
		assert_true(alarm.sample.task.time >= now + 250 * NS_PER_US);
		assert_int_equal(alarm.running, !one_shot);
	}

	/* The first sample stays, whatever follows it. */
	uint64_t first = alarm.sample.task.time;
	g_usleep(2000);
	assert_true(alarm_has_fired(&alarm));
	assert_int_equal(alarm.sample.task.time, first);
	alarm_close(&alarm);
}

TEST(a_one_shot_alarm_fires_in_every_round)
{
	struct utsname kernel;

	if (uname(&kernel) < 0 || !alarm_one_shot_is_safe(kernel.release))
		skip();
	fires_in_every_round(true);
}

TEST(a_periodic_alarm_fires_in_every_round)
{
	fires_in_every_round(false);
}

TEST(an_event_that_has_fallen_silent_is_replaced)
{
	struct alarm alarm;
	unsigned rounds = 0;

	if (alarm_open(&alarm, (unsigned)sched_getcpu(), false) < 0)
		skip();
	alarm.running = true; /* though the kernel has it stopped */
	for (; !alarm_has_fired(&alarm); rounds++) {
		assert_true(rounds < 1000);
		assert_int_equal(alarm_set(&alarm, monotonic_ns(), 100 * NS_PER_US), 0);
		g_usleep(500);
	}
	assert_true(rounds > 10);
	alarm_close(&alarm);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_that_deadlock_get_no_one_shot),
		cmocka_unit_test(a_one_shot_alarm_fires_in_every_round),
		cmocka_unit_test(a_periodic_alarm_fires_in_every_round),
		cmocka_unit_test(an_event_that_has_fallen_silent_is_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
