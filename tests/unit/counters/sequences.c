/*
 * What the CHA and TopDown traces must show. The writes are spelled out here from the register
 * maps, so that remaking a trace can't change them unnoticed.
 */
#include "testbed.h"

#include <inttypes.h>

#include "sources/topdown.h"

#define REPLAY(name) CLEANUP(testbed_free) struct testbed *testbed = testbed_replay(name)

/* As "2002=350 2002=0", in hexadecimal. */
static void assert_writes(const struct testbed *testbed, unsigned cpu, const char *wanted)
{
	g_autoptr(GString) writes = g_string_new(NULL);

	for (unsigned i = 0; i < testbed->trace->events->len; i++) {
		const struct trace_event *event =
			&g_array_index(testbed->trace->events, struct trace_event, i);

		if (event->verb == TRACE_WRITE && event->cpu == cpu)
			g_string_append_printf(writes, "%s%" PRIx32 "=%" PRIx64,
					       writes->len ? " " : "", event->key, event->value[0]);
	}
	assert_string_equal(writes->str, wanted);
}

static const struct counter_reading *cha_sample(const struct testbed *testbed, unsigned index)
{
	return &testbed_sample(testbed, index)->reading.counters;
}

#define SKYLAKE_BOX0  "e06=40433 e01=402136 e02=402135 e03=400000 "
#define SKYLAKE_CLOCK "e04=400000 e04=0 "
#define RAPIDS_BOX0   "2002=c817fe00000136 2003=c817fe00000135 2004=1 "
#define RAPIDS_CLOCK  "2005=1 2005=0 "

TEST(each_generation_gets_its_own_encoding)
{
	static const char *const cases[][2] = {
		{ "cha-skx",
		  SKYLAKE_BOX0 "e16=40433 e11=402136 e12=402135 e13=400000 " SKYLAKE_CLOCK
			       "e01=0 e02=0 e03=0 e06=0 e11=0 e12=0 e13=0 e16=0" },
		{ "cha-clx", SKYLAKE_BOX0 SKYLAKE_CLOCK "e01=0 e02=0 e03=0 e06=0" },
		{ "cha-icx", "e01=c817fe00400136 e02=c817fe00400135 e03=400000 "
			     "e0f=c817fe00400136 e10=c817fe00400135 e11=400000 " SKYLAKE_CLOCK
			     "e01=0 e02=0 e03=0 e0f=0 e10=0 e11=0" },
		{ "cha-spr",
		  RAPIDS_BOX0 "2012=c817fe00000136 2013=c817fe00000135 2014=1 " RAPIDS_CLOCK
			      "2002=0 2003=0 2004=0 2012=0 2013=0 2014=0" },
		{ "cha-emr", RAPIDS_BOX0 RAPIDS_CLOCK "2002=0 2003=0 2004=0" },
		{ "cha-gnr", RAPIDS_BOX0 RAPIDS_CLOCK "2002=0 2003=0 2004=0" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		REPLAY(cases[i][0]);
		const struct counter_reading *reading = cha_sample(testbed, 0);
		const uint64_t *counts = BOX_COUNTS(reading, reading->box_count - 1);

		assert_writes(testbed, 0, cases[i][1]);
		assert_true(counts[1] > 0);
		assert_int_equal(counts[0], 225 * counts[1]);
		assert_int_equal(counts[2], SIM_CHA_CLOCKS_PER_NS * reading->elapsed_ns);
	}
}

TEST(two_packages_count_apart)
{
	REPLAY("cha-two-packages");

	for (unsigned package = 0; package < 2; package++) {
		assert_writes(testbed, package, "2002=350 " RAPIDS_CLOCK "2002=0");
		assert_int_equal(cha_sample(testbed, package)->package, package);
	}
	assert_int_equal(
		BOX_COUNTS(cha_sample(testbed, 1), 0)[0] * cha_sample(testbed, 0)->elapsed_ns,
		2 * BOX_COUNTS(cha_sample(testbed, 0), 0)[0] * cha_sample(testbed, 1)->elapsed_ns);
}

TEST(a_wrap_leaves_no_glitch)
{
	REPLAY("cha-wrap");

	assert_writes(testbed, 0, "2002=1 " RAPIDS_CLOCK "2002=0");
	assert_int_equal(BOX_COUNTS(cha_sample(testbed, 0), 0)[0], 0x100 + 0x1f1fc0);
}

TEST(the_tid_filter_encloses_its_event)
{
	static const char *const cases[][2] = {
		{ "cha-tid-spr", "200e=3 2002=10350 " RAPIDS_CLOCK "2002=0 200e=0" },
		{ "cha-tid-icx", "e05=3 e01=480350 " SKYLAKE_CLOCK "e01=0 e05=0" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		REPLAY(cases[i][0]);

		assert_writes(testbed, 0, cases[i][1]);
	}
}

TEST(another_owners_registers_are_not_written)
{
	static const char *const cases[][2] = {
		{ "cha-owner-before", "" },
		{ "cha-owner-arrives", "2002=350 2003=c50 " RAPIDS_CLOCK "2003=0" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		REPLAY(cases[i][0]);

		assert_writes(testbed, 0, cases[i][1]);
		assert_string_equal(testbed->states->str, "cha other-owner");
		assert_int_equal(testbed->samples->len, 0);
	}
}

#define PAUSE_AND_RESET "38f=7000000ff 30c=0 329=0 "
#define RESUME          "38f=1000f000000ff "
#define START(fixed)    PAUSE_AND_RESET "38d=" fixed " " RESUME
#define READ            PAUSE_AND_RESET RESUME

TEST(topdown_changes_only_its_own_bits)
{
	static const char *const names[] = { "topdown-icx", "topdown-spr", "topdown-emr",
					     "topdown-gnr" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		REPLAY(names[i]);
		const struct counter_reading *reading =
			&testbed_sample(testbed, 0)->reading.counters;

		assert_writes(testbed, 0, START("30b0") READ "38d=b0");
		assert_int_equal(reading->counts[TOPDOWN_SLOTS], i == 0 ? 15000000 : 18000000);
		assert_int_equal(reading->counts[TOPDOWN_BACKEND_BOUND],
				 reading->counts[TOPDOWN_SLOTS] * 102 / 255);
		assert_int_equal(reading->counts[TOPDOWN_MEMORY_BOUND],
				 i == 0 ? 0 : reading->counts[TOPDOWN_SLOTS] * 77 / 255);
	}
}

TEST(a_watchdog_that_was_switched_off_stays_off)
{
	REPLAY("topdown-watchdog");

	assert_writes(testbed, 0, START("30b0") START("3000") READ "38d=0");
	assert_string_equal(testbed->states->str, "topdown other-owner, topdown running");
	assert_int_equal(testbed->samples->len, 1);
}

TEST(a_cpu_without_perf_metrics_is_found_by_reading)
{
	REPLAY("topdown-no-metrics");

	for (unsigned cpu = 0; cpu < 2; cpu++) {
		assert_writes(testbed, cpu, "");
		assert_int_equal(cpu_units_probe_result(testbed->cpus[cpu], SOURCE_TOPDOWN)->error,
				 cpu == 1 ? -EOPNOTSUPP : 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_generation_gets_its_own_encoding),
		cmocka_unit_test(two_packages_count_apart),
		cmocka_unit_test(a_wrap_leaves_no_glitch),
		cmocka_unit_test(the_tid_filter_encloses_its_event),
		cmocka_unit_test(another_owners_registers_are_not_written),
		cmocka_unit_test(topdown_changes_only_its_own_bits),
		cmocka_unit_test(a_watchdog_that_was_switched_off_stays_off),
		cmocka_unit_test(a_cpu_without_perf_metrics_is_found_by_reading),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
