#include "rig.h"

#include <glib/gstdio.h>

#define DEBUGCTL    0x1d9U
#define SELECT      0x1c8U
#define TOP         0x1c9U
#define ARCH_CTL    0x14ceU
#define ARCH_DEPTH  0x14cfU
#define ARCH_FROM   0x1500U
#define ARCH_TO     0x1600U
#define ARCH_INFO   0x1200U
#define ARCH_USER   UINT64_C(0x7f0005)
#define ARCH_ALL    UINT64_C(0x7f0007)
#define AMD_ENTRIES 0xc0010300U
#define DEPTH       8U /* as the architectural ring comes out of reset */

static const struct branch missed_call = { .from = 0x1000,
					   .to = 0x2000,
					   .cycles = 9,
					   .has_cycles = true,
					   .mispredicted = FLAG_YES,
					   .type = BRANCH_TYPE_CALL };

TEST(each_kind_of_ring_encodes_a_branch_in_its_own_way)
{
	static const struct {
		const char *spec;
		uint32_t reg;
		uint64_t value;
	} cases[] = {
		{ "hsw", 0x681, 0x8000000000001000 },
		{ "skx", TOP, 1 },
		{ "skx", 0x681, 0x1000 },
		{ "skx", 0xdc1, 0x8000000000000009 },
		{ "skx,lbr-format=6", 0x6c1, 0x0009000000002000 },
		{ "spr", ARCH_TO, 0x2000 },
		{ "spr", ARCH_INFO, 0x9400000000000009 },
		{ "zen4", AMD_ENTRIES, 0x8000000000001000 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		SIM(sim, cases[i].spec);

		sim_load_branches(sim, 0, &missed_call, 1);
		assert_int_equal(get(sim, cases[i].reg), cases[i].value);
	}
}

static unsigned count_kernel_targets(struct msr_backend *sim)
{
	unsigned count = 0;

	for (unsigned i = 0; i < DEPTH; i++)
		count += is_kernel_address(sim_peek(sim, 0, ARCH_TO + i));
	return count;
}

TEST(stopping_the_ring_floods_it_unless_the_kernel_is_filtered_out)
{
	static const struct {
		uint64_t control;
		unsigned kernel_targets;
	} cases[] = { { ARCH_ALL, DEPTH }, { ARCH_USER, 0 } };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		SIM(sim, "spr");

		sim_run_on(sim, 1);
		put(sim, ARCH_CTL, cases[i].control);
		sim_advance(sim, NS_PER_MS);
		put(sim, ARCH_CTL, 0);
		assert_int_equal(count_kernel_targets(sim), cases[i].kernel_targets);
		assert_int_not_equal(get(sim, ARCH_TO + DEPTH - 1), 0);
	}
}

TEST(a_thread_that_stops_its_own_ring_leaves_its_branches_on_top)
{
	for (unsigned stopper = 0; stopper < 2; stopper++) {
		SIM(sim, "spr");

		put(sim, ARCH_CTL, ARCH_USER);
		sim_advance(sim, NS_PER_MS);
		sim_run_on(sim, stopper);
		put(sim, ARCH_CTL, 0);
		assert_int_equal(msr_is_own_code(sim, get(sim, ARCH_FROM)), stopper == 0);
	}
}

TEST(a_filter_keeps_only_its_kind)
{
	SIM(sim, "spr");

	sim_run_on(sim, 1);
	put(sim, ARCH_CTL, BIT64(21) | 5);
	sim_advance(sim, NS_PER_MS);
	for (unsigned i = 0; i < DEPTH; i++)
		assert_int_equal(field_get(BITS64(59, 56), get(sim, ARCH_INFO + i)), 5);
}

TEST(only_announced_depths_exist_and_setting_one_empties_the_ring)
{
	SIM(sim, "spr");

	sim_load_branches(sim, 0, &missed_call, 1);
	assert_true(is_absent(sim, ARCH_FROM + DEPTH));
	assert_int_equal(msr_write(sim, 0, ARCH_DEPTH, 24), -EIO);
	put(sim, ARCH_DEPTH, 32);
	for (unsigned i = 0; i < 32; i++)
		assert_int_equal(get(sim, ARCH_FROM + i), 0);
}

TEST(deep_sleep_empties_the_ring_on_intel)
{
	SIM(intel, "spr,idle");
	SIM(amd, "zen4,idle");

	sim_load_branches(intel, 0, &missed_call, 1);
	sim_load_branches(amd, 0, &missed_call, 1);
	sim_advance(intel, NS_PER_MS);
	sim_advance(amd, NS_PER_MS);
	assert_int_equal(get(intel, ARCH_FROM), 0);
	assert_int_not_equal(get(amd, AMD_ENTRIES), 0);
}

TEST(a_frozen_ring_records_again_once_the_status_is_cleared)
{
	SIM(sim, "zen4,lbr-frozen");

	put(sim, 0xc000010f, BIT64(6));
	sim_advance(sim, NS_PER_MS);
	assert_int_equal(get(sim, AMD_ENTRIES), 0);
	put(sim, 0xc0000302, BIT64(58));
	sim_advance(sim, NS_PER_MS);
	assert_int_not_equal(get(sim, AMD_ENTRIES), 0);
	assert_blameless(sim);
}

TEST(each_breach_of_the_rules_is_named)
{
	static const struct {
		const char *spec;
		uint32_t reg;
		uint64_t value;
		const char *words;
	} cases[] = {
		{ "skx,debug-bits", DEBUGCTL, 1, "those bits are Linux's" },
		{ "zen4,debug-bits", 0xc000010f, BIT64(6), "those bits are Linux's" },
		{ "zen4", 0xc0000302, 1, "overflow status" },
		{ "skx,perf-lbr", SELECT, 1, "was perf's" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		SIM(sim, cases[i].spec);

		put(sim, cases[i].reg, cases[i].value);
		assert_violation(sim, cases[i].words);
	}
}

TEST(a_recording_from_any_system_plays_its_stacks_in_turn)
{
	static const char text[] = "\ufeff{\"type\":\"hello\"}\r\n\r\n"
				   "{\"branches\":[{\"from\":\"0x10\",\"to\":\"0x20\"}]}\r\n"
				   "{\"branches\":[{\"from\":\"0x30\",\"to\":\"0x40\"}]}";
	static const uint64_t expected[] = { 0x10, 0x30, 0x10 };
	g_autofree char *path = NULL;

	close(g_file_open_tmp(NULL, &path, NULL));
	assert_true(g_file_set_contents(path, text, -1, NULL));
	g_autofree char *spec = g_strconcat("spr,branches=", path, NULL);
	SIM(sim, spec);
	g_unlink(path);

	sim_run_on(sim, 1);
	for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
		put(sim, ARCH_CTL, ARCH_USER);
		sim_advance(sim, NS_PER_MS);
		put(sim, ARCH_CTL, 0);
		assert_int_equal(get(sim, ARCH_FROM), expected[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_of_ring_encodes_a_branch_in_its_own_way),
		cmocka_unit_test(stopping_the_ring_floods_it_unless_the_kernel_is_filtered_out),
		cmocka_unit_test(a_thread_that_stops_its_own_ring_leaves_its_branches_on_top),
		cmocka_unit_test(a_filter_keeps_only_its_kind),
		cmocka_unit_test(only_announced_depths_exist_and_setting_one_empties_the_ring),
		cmocka_unit_test(deep_sleep_empties_the_ring_on_intel),
		cmocka_unit_test(a_frozen_ring_records_again_once_the_status_is_cleared),
		cmocka_unit_test(each_breach_of_the_rules_is_named),
		cmocka_unit_test(a_recording_from_any_system_plays_its_stacks_in_turn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
