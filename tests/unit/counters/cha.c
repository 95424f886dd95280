/* The CHA driver on the simulator. */
#include "bench.h"

#define LATENCY "tor_occupancy.ia_miss_drd,tor_inserts.ia_miss_drd,clockticks"

/* The driver waits this long before each reading, to see the counters move. */
#define FREEZE_CHECK_NS (10 * NS_PER_US)

/* clang-format off */
static const struct model {
	const char *name;
	unsigned boxes;
	uint32_t control, filter; /* the first of box 0 */
	uint64_t enable;
} models[] = {
	{ "skx", 28,  0xe01,  0xe05,  BIT64(22) },
	{ "clx", 28,  0xe01,  0xe05,  BIT64(22) },
	{ "icx", 40,  0xe01,  0xe05,  BIT64(22) },
	{ "spr", 60,  0x2002, 0x200e, 0 },
	{ "emr", 60,  0x2002, 0x200e, 0 },
	{ "gnr", 126, 0x2002, 0x200e, 0 },
};
/* clang-format on */

#define EACH_MODEL(model)                        \
	const struct model *model = models;      \
	(model) < models + G_N_ELEMENTS(models); \
	(model)++

static struct testbed *started(const char *model, const char *options, const char *events)
{
	struct testbed *testbed = bench_new(model, options);

	if (bench_start(testbed, events) < 0)
		fail_msg("%s: %s", model, testbed->why->str);
	return testbed;
}

/* Every box and counter of a reading over @ns must be what the simulator counted meanwhile. */
static const struct counter_reading *read_exactly(struct testbed *testbed, unsigned boxes,
						  uint64_t ns)
{
	uint64_t before[MAX_UNIT_BOXES][CHA_COUNTERS];

	assert_non_null(bench_read(testbed, NS_PER_MS));
	for (unsigned box = 0; box < boxes; box++)
		for (unsigned i = 0; i < CHA_COUNTERS; i++)
			before[box][i] = sim_cha_counted(testbed->sim, 0, box, i);
	assert_non_null(bench_read(testbed, ns - FREEZE_CHECK_NS));

	const struct counter_reading *reading = &testbed_sample(testbed, 0)->reading.counters;
	assert_int_equal(reading->box_count, boxes);
	for (unsigned box = 0; box < boxes; box++)
		for (unsigned i = 0; i < CHA_COUNTERS; i++)
			assert_int_equal(BOX_COUNTS(reading, box)[i],
					 sim_cha_counted(testbed->sim, 0, box, i) - before[box][i]);
	return reading;
}

TEST(every_box_of_the_largest_part_counts_through_a_wrap)
{
	for (EACH_MODEL(model)) {
		g_autofree char *options = g_strdup_printf("boxes=%u,cha-near-wrap", model->boxes);
		CLEANUP(testbed_free)
		struct testbed *testbed = started(model->name, options, LATENCY);

		assert_non_null(bench_read(testbed, NS_PER_MS));
		for (unsigned box = 0; box < model->boxes; box++)
			for (unsigned i = 0; i < 3; i++) {
				uint64_t counted = sim_cha_counted(testbed->sim, 0, box, i);

				assert_true(counted > 0xff);
				assert_int_equal(
					BOX_COUNTS(&testbed_sample(testbed, 0)->reading.counters,
						   box)[i],
					counted);
			}

		const struct counter_reading *reading =
			read_exactly(testbed, model->boxes, NS_PER_S);
		const uint64_t *counts = BOX_COUNTS(reading, model->boxes - 1);
		assert_int_equal(reading->elapsed_ns, NS_PER_S);
		assert_true(counts[1] > 0);
		assert_int_equal(counts[0], 225 * counts[1]);
		assert_int_equal(counts[2], SIM_CHA_CLOCKS_PER_NS * NS_PER_S);
		bench_release(testbed);
	}
}

/* Clockticks wrap every 39 hours here. */
TEST(counters_are_read_often_enough_for_any_interval)
{
	CLEANUP(testbed_free) struct testbed *testbed = started("spr", "boxes=1", "clockticks");
	uint64_t due = cpu_units_due(testbed->units);

	assert_in_range(due - cpu_units_time(testbed->units), 1, NS_PER_S);
	for (unsigned i = 0; i < 3; i++)
		assert_int_equal(read_exactly(testbed, 1, BIT64(47) - 1)->counts[0], BIT64(48) - 2);
}

TEST(what_perf_left_behind_is_no_owner_and_is_put_back)
{
	CLEANUP(testbed_free)
	struct testbed *testbed = started("icx", "boxes=2,cha-stale", LATENCY);

	(void)read_exactly(testbed, 2, NS_PER_S);
	bench_release(testbed);
}

TEST(the_box_count_falls_back_and_is_never_guessed)
{
	CLEANUP(testbed_free)
	struct testbed *testbed = started("emr", "boxes=7,no-cha-count", LATENCY);

	(void)read_exactly(testbed, 7, NS_PER_S);

	CLEANUP(testbed_free)
	struct testbed *unknown = bench_new("emr", "no-cha-count,no-cha-fact");
	assert_int_equal(bench_start(unknown, LATENCY), -EOPNOTSUPP);
	assert_contains(unknown->why->str, "how many CHA boxes");
	assert_int_equal(bench_counters(unknown).accesses, 1);
}

/* The simulator objects to a filter that changes under a running event, at either end. */
TEST(the_tid_filter_comes_before_its_event_and_goes_after_it)
{
	for (EACH_MODEL(model)) {
		CLEANUP(testbed_free)
		struct testbed *testbed = started(model->name, "boxes=2",
						  "requests.reads,requests.reads,filter_tid=3");
		const struct counter_reading *reading = read_exactly(testbed, 2, NS_PER_S);

		/* It lets through one request in 2 + TID. */
		assert_int_equal(sim_peek(testbed->sim, 0, model->filter), 3);
		assert_true(BOX_COUNTS(reading, 1)[1] > 0);
		assert_int_equal(BOX_COUNTS(reading, 1)[1], BOX_COUNTS(reading, 1)[0] / 5);

		assert_int_equal(bench_start(testbed, "requests.reads,filter_tid=4"), 0);
		assert_int_equal(sim_peek(testbed->sim, 0, model->filter), 4);
		bench_release(testbed);
	}
}

TEST(a_box_of_another_owner_is_left_alone)
{
	for (EACH_MODEL(model)) {
		CLEANUP(testbed_free) struct testbed *testbed = bench_new(model->name, "boxes=2");
		uint32_t stride = strcmp(model->name, "icx") == 0 ? 0xe : 0x10;

		/* The last counter of the last box, which we don't even need. */
		sim_poke(testbed->sim, 0, model->control + stride + 3, 0x350 | model->enable);
		assert_int_equal(bench_start(testbed, LATENCY), -EBUSY);
		assert_contains(testbed->why->str, "using CHA box 1 of package 0");
		assert_int_equal(bench_counters(testbed).writes, 0);
	}
}

TEST(an_owner_who_comes_during_the_claim_is_not_written_over)
{
	CLEANUP(testbed_free) struct testbed *testbed = bench_new("spr", "boxes=2");

	/* After the count, and the four controls and the freeze bit of box 0. */
	testbed_do(testbed, "after 7 then perf-cha");
	assert_int_equal(bench_start(testbed, LATENCY), -EBUSY);
	assert_int_equal(bench_counters(testbed).writes, 0);
}

TEST(a_later_owner_gets_the_boxes_and_spoils_no_count)
{
	for (EACH_MODEL(model)) {
		CLEANUP(testbed_free)
		struct testbed *testbed = started(model->name, "boxes=2", LATENCY);

		testbed_do(testbed, "then perf-cha");
		assert_null(bench_read(testbed, NS_PER_S));
		assert_string_equal(testbed->states->str, "cha other-owner");
		assert_int_equal(sim_peek(testbed->sim, 0, model->control), 0xf37 | model->enable);
		assert_int_equal(sim_peek(testbed->sim, 0, model->control + 1), 0);

		testbed_do(testbed, "then -perf-cha");
		bench_await_resume(testbed);
		assert_int_equal(read_exactly(testbed, 2, NS_PER_S)->elapsed_ns, NS_PER_S);
		bench_stop(testbed);
	}
}

TEST(a_later_owner_keeps_the_filter_and_clockticks_that_look_like_ours)
{
	CLEANUP(testbed_free)
	struct testbed *testbed = started("skx", "boxes=1", "tor_inserts.ia_miss_drd");

	sim_poke(testbed->sim, 0, 0xe01, 0x402136);
	sim_poke(testbed->sim, 0, 0xe04, 0x400000);
	g_autofree char *theirs = sim_dump(testbed->sim);
	assert_contains(theirs, "FILTER1 0x40433");

	assert_null(bench_read(testbed, NS_PER_S));
	bench_stop(testbed);
	g_autofree char *left = sim_dump(testbed->sim);
	assert_string_equal(left, theirs);
}

TEST(zeros_are_told_from_a_freeze)
{
	CLEANUP(testbed_free)
	struct testbed *testbed = started("spr", "boxes=2,cha-quiet", "requests.reads");

	assert_non_null(bench_read(testbed, NS_PER_S));
	assert_int_equal(BOX_COUNTS(&testbed_sample(testbed, 0)->reading.counters, 0)[0], 0);

	testbed_do(testbed, "then cha-frozen");
	assert_null(bench_read(testbed, NS_PER_S));
	assert_string_equal(testbed->states->str, "cha other-owner");
	bench_release(testbed);
}

TEST(the_reading_in_which_a_freeze_begins_is_not_passed_on)
{
	for (EACH_MODEL(model)) {
		CLEANUP(testbed_free)
		struct testbed *testbed = started(model->name, "boxes=2", LATENCY);

		assert_non_null(bench_read(testbed, NS_PER_S));
		sim_advance(testbed->sim, NS_PER_S / 2);
		testbed_do(testbed, "then cha-frozen");
		assert_null(bench_read(testbed, NS_PER_S / 2));
		assert_string_equal(testbed->states->str, "cha other-owner");
		bench_release(testbed);
	}
}

TEST(the_borrowed_counter_adds_nothing_to_its_event)
{
	CLEANUP(testbed_free)
	struct testbed *testbed = started("spr", "boxes=1,cha-quiet",
					  "requests.reads,requests.writes,tor_inserts.ia_hit,"
					  "tor_inserts.ia_miss");

	for (unsigned i = 0; i < 2; i++) {
		assert_non_null(bench_read(testbed, NS_PER_S));
		assert_int_equal(BOX_COUNTS(&testbed_sample(testbed, 0)->reading.counters, 0)[3],
				 0);
	}
	bench_release(testbed);
}

TEST(boxes_that_cannot_count_are_refused_with_the_cause)
{
	static const struct {
		const char *options;
		int error;
		const char *reason;
	} cases[] = {
		{ "cha-frozen", -EBUSY, "are frozen" },
		{ "cha-locked", -EOPNOTSUPP, "firmware may have locked" },
		{ "hypervisor", -EOPNOTSUPP, "virtual machine" },
		{ "perf-cha", -EBUSY, "another tool" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		for (EACH_MODEL(model)) {
			CLEANUP(testbed_free)
			struct testbed *testbed = bench_new(model->name, cases[i].options);

			assert_int_equal(bench_start(testbed, LATENCY), cases[i].error);
			assert_contains(testbed->why->str, cases[i].reason);
			bench_release(testbed);
		}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_box_of_the_largest_part_counts_through_a_wrap),
		cmocka_unit_test(counters_are_read_often_enough_for_any_interval),
		cmocka_unit_test(what_perf_left_behind_is_no_owner_and_is_put_back),
		cmocka_unit_test(the_box_count_falls_back_and_is_never_guessed),
		cmocka_unit_test(the_tid_filter_comes_before_its_event_and_goes_after_it),
		cmocka_unit_test(a_box_of_another_owner_is_left_alone),
		cmocka_unit_test(an_owner_who_comes_during_the_claim_is_not_written_over),
		cmocka_unit_test(a_later_owner_gets_the_boxes_and_spoils_no_count),
		cmocka_unit_test(a_later_owner_keeps_the_filter_and_clockticks_that_look_like_ours),
		cmocka_unit_test(zeros_are_told_from_a_freeze),
		cmocka_unit_test(the_reading_in_which_a_freeze_begins_is_not_passed_on),
		cmocka_unit_test(the_borrowed_counter_adds_nothing_to_its_event),
		cmocka_unit_test(boxes_that_cannot_count_are_refused_with_the_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
