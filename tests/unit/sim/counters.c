/* The CHA and TopDown models. Register numbers are those of Sapphire Rapids, unless a case says. */
#include "rig.h"

#define BOX_CTL     0x2000U
#define CTL0        0x2002U
#define CTR0        0x2008U
#define CLOCKTICKS  1U
#define MISSES      UINT64_C(0xc817fe00000135)
#define PENDING     UINT64_C(0xc817fe00000136)
#define SLOTS       0x30cU
#define METRICS     0x329U
#define FIXED_CTRL  0x38dU
#define GLOBAL_CTRL 0x38fU

/* What a counter gains in a millisecond. */
static uint64_t gain(struct msr_backend *sim, uint32_t counter)
{
	uint64_t before = get(sim, counter);

	sim_advance(sim, NS_PER_MS);
	return (get(sim, counter) - before) & BITS64(47, 0);
}

TEST(each_generation_has_its_boxes_at_its_own_addresses)
{
	static const struct {
		const char *spec;
		uint32_t control, counter;
		uint64_t clockticks;
	} last_boxes[] = {
		{ "skx", 0xfb1, 0xfb8, BIT64(22) },    { "icx,boxes=19", 0xf0b, 0xf12, BIT64(22) },
		{ "icx", 0xba7, 0xbae, BIT64(22) },    { "spr", 0x23b2, 0x23b8, CLOCKTICKS },
		{ "gnr", 0x27d2, 0x27d8, CLOCKTICKS },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(last_boxes); i++) {
		SIM(sim, last_boxes[i].spec);

		assert_int_equal(gain(sim, last_boxes[i].counter), 0);
		put(sim, last_boxes[i].control, last_boxes[i].clockticks);
		assert_int_equal(gain(sim, last_boxes[i].counter), 2000000);
		assert_true(is_absent(sim, last_boxes[i].counter + 0x10));
	}
}

TEST(a_miss_stays_225_cycles)
{
	SIM(sim, "spr");

	put(sim, CTL0, PENDING);
	put(sim, CTL0 + 1, MISSES);
	assert_int_equal(gain(sim, CTR0 + 1), 800);
	assert_int_equal(gain(sim, CTR0), 225 * 800);
	assert_blameless(sim);
}

TEST(a_counter_wraps_at_48_bits_and_stands_still_while_frozen)
{
	SIM(sim, "spr,cha-near-wrap");

	put(sim, CTL0, CLOCKTICKS);
	sim_advance(sim, 1000);
	assert_int_equal(get(sim, CTR0), 2000 - 256);
	assert_int_equal(sim_cha_counted(sim, 0, 0, 0), 2000);
	configure(sim, "cha-frozen");
	assert_int_equal(gain(sim, CTR0), 0);
	configure(sim, "-cha-frozen");
	assert_int_equal(gain(sim, CTR0), 2000000);
}

TEST(boxes_belong_to_a_package_and_are_reset_when_its_first_cpu_returns)
{
	SIM(sim, "spr,packages=2");

	put(sim, CTL0, CLOCKTICKS);
	assert_int_equal(sim_peek(sim, 2, CTL0), 0);
	configure(sim, "offline=0,online=0");
	assert_int_equal(sim_peek(sim, 1, CTL0), CLOCKTICKS);
	configure(sim, "offline=0-1,online=1");
	assert_int_equal(sim_peek(sim, 1, CTL0), 0);
}

static void start_topdown(struct msr_backend *sim)
{
	put(sim, SLOTS, 0);
	put(sim, METRICS, 0);
	put(sim, FIXED_CTRL, 0x30b0);
}

TEST(metrics_are_shares_of_the_slots_since_the_reset)
{
	static const unsigned all_retiring[8] = { 1000 };
	SIM(sim, "spr");

	start_topdown(sim);
	assert_int_equal(gain(sim, SLOTS), 18000000);
	assert_int_equal(get(sim, METRICS), 0x4d1f140d66331a4d);
	sim_set_topdown(sim, 0, all_retiring);
	sim_advance(sim, NS_PER_MS);
	assert_int_equal(get(sim, METRICS) & 0xff, 166);
	assert_blameless(sim);
}

TEST(linux_wipes_the_slots_counter_when_it_rewrites_the_controls)
{
	static const char *const events[] = { "watchdog-toggle", "task-perf-topdown",
					      "global-ctrl-clear" };

	for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
		SIM(sim, "icx");

		start_topdown(sim);
		assert_int_equal(gain(sim, SLOTS), 15000000);
		configure(sim, events[i]);
		assert_int_equal(gain(sim, SLOTS), 0);
	}
}

TEST(metrics_read_without_a_reset_are_a_breach)
{
	SIM(sim, "spr");

	put(sim, FIXED_CTRL, 0x30b0);
	(void)get(sim, METRICS);
	assert_violation(sim, "did not start from 0");
}

TEST(each_breach_of_the_rules_is_named)
{
	static const struct {
		const char *spec;
		uint32_t reg;
		uint64_t value;
		const char *words;
	} cases[] = {
		{ "spr", BOX_CTL, BIT64(9), "was reset" },
		{ "spr", 0x2ff0, 0, "other uncore units" },
		{ "spr", CTL0 + 1, PENDING, "occupancy event" },
		{ "spr,perf-cha", CTL0, 0, "was perf's" },
		{ "spr", METRICS, 0, "without the slots" },
		{ "spr", FIXED_CTRL, 0x3000, "those counters are Linux's" },
		{ "spr", FIXED_CTRL, 0xb0b0, "an interrupt" },
		{ "spr", GLOBAL_CTRL, 0, "other bits" },
		{ "spr", GLOBAL_CTRL, 0xf000000ff, "switched apart" },
		{ "spr,perf-topdown", SLOTS, 0, "was perf's" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		SIM(sim, cases[i].spec);

		put(sim, cases[i].reg, cases[i].value);
		assert_violation(sim, cases[i].words);
	}
}

TEST(a_filter_may_not_change_under_a_counter_that_uses_it)
{
	SIM(sim, "skx");

	put(sim, 0xe06, 0x40433);
	put(sim, 0xe01, BIT64(22) | 0x2135);
	assert_int_equal(gain(sim, 0xe08), 800);
	assert_blameless(sim);
	put(sim, 0xe06, 0x40432);
	assert_violation(sim, "filter changed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_generation_has_its_boxes_at_its_own_addresses),
		cmocka_unit_test(a_miss_stays_225_cycles),
		cmocka_unit_test(a_counter_wraps_at_48_bits_and_stands_still_while_frozen),
		cmocka_unit_test(
			boxes_belong_to_a_package_and_are_reset_when_its_first_cpu_returns),
		cmocka_unit_test(metrics_are_shares_of_the_slots_since_the_reset),
		cmocka_unit_test(linux_wipes_the_slots_counter_when_it_rewrites_the_controls),
		cmocka_unit_test(metrics_read_without_a_reset_are_a_breach),
		cmocka_unit_test(each_breach_of_the_rules_is_named),
		cmocka_unit_test(a_filter_may_not_change_under_a_counter_that_uses_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
