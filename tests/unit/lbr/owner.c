/* The ring is taken only when free, yielded to perf at once, and left as found. */
#include "bench.h"

#define MSR_DEBUGCTL  0x1d9
#define FREEZE_ON_PMI BIT64(11)

TEST(a_ring_in_use_is_busy_unless_we_use_it)
{
	for (EACH_MODEL(model)) {
		CLEANUP(bench_free) struct bench *bench = bench_new(model->spec, "perf-lbr");

		assert_int_equal(bench_take(bench, BRANCHES_ANY), -EBUSY);
		assert_contains(bench->why.text, "perf");
		assert_int_equal(bench_writes(bench), 0);

		sim_perf(bench->sim, 0, SOURCE_LBR, SIM_PERF_STOP);
		assert_int_equal(bench_take(bench, BRANCHES_ANY), 0);
		assert_int_equal(lbr_driver.probe(&bench->unit, NULL), 0);
		assert_true(bench_sample(bench).valid);
		assert_int_equal(bench_freeze(bench), 0);
		assert_int_equal(lbr_driver.probe(&bench->unit, NULL), 0);
		bench_release(bench);
	}
}

TEST(perf_may_arrive_between_the_probe_and_the_first_write)
{
	for (EACH_MODEL(model)) {
		CLEANUP(bench_free) struct bench *bench = bench_new(model->spec, "");
		struct undo_plan refused = { 0 };

		assert_int_equal(lbr_driver.probe(&bench->unit, NULL), 0);
		assert_int_equal(lbr_driver.claim(&bench->unit, &bench->plan, NULL), 0);
		sim_perf(bench->sim, 0, SOURCE_LBR, SIM_PERF_START);
		assert_int_equal(lbr_driver.start(&bench->unit, NULL), -EBUSY);
		assert_int_equal(unit_undo(&bench->unit, &bench->plan), 0);
		assert_int_equal(lbr_driver.claim(&bench->unit, &refused, NULL), -EBUSY);
		assert_null(refused.steps);
		assert_int_equal(bench_writes(bench), 0);
	}
}

TEST(registers_that_are_announced_but_absent_are_unsupported)
{
	for (EACH_MODEL(model)) {
		CLEANUP(bench_free)
		struct bench *bench = bench_new(model->spec, "hypervisor,no-lbr-registers");

		assert_int_equal(bench_take(bench, BRANCHES_ANY), -EOPNOTSUPP);
		assert_contains(bench->why.text, "hypervisor");
		assert_int_equal(bench_writes(bench), 0);
	}
}

TEST(registers_that_ignore_writes_are_unsupported)
{
	for (EACH_MODEL(model)) {
		CLEANUP(bench_free) struct bench *fake = bench_new(model->spec, "swallow-writes");
		CLEANUP(bench_free)
		struct bench *stuck = bench_new(model->spec, "lbr-stale,lbr-unclearable");

		assert_int_equal(bench_take(fake, BRANCHES_ANY), -EOPNOTSUPP);
		assert_int_equal(bench_take(stuck, BRANCHES_ANY), -EOPNOTSUPP);
		assert_contains(stuck->why.text, "can't be cleared");
		bench_release(stuck);
	}
}

TEST(an_unknown_format_is_unsupported)
{
	static const char *const cases[][2] = {
		{ "lbr-format=0", "format 0" },
		{ "lbr-format=8", "format 8" },
		{ "lbr-format=0,hypervisor", "hypervisor" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		CLEANUP(bench_free) struct bench *bench = bench_new("skx", cases[i][0]);

		assert_int_equal(bench_take(bench, BRANCHES_ANY), -EOPNOTSUPP);
		assert_contains(bench->why.text, cases[i][1]);
	}
}

TEST(the_other_bits_of_shared_registers_are_kept)
{
	for (EACH_MODEL(model)) {
		CLEANUP(bench_free) struct bench *bench = bench_new(model->spec, "debug-bits");
		uint32_t shared = model->enable_reg == 0x14ce ? MSR_DEBUGCTL : model->enable_reg;
		uint64_t theirs = sim_peek(bench->sim, 0, shared);

		assert_int_not_equal(theirs, 0);
		assert_int_equal(bench_take(bench, BRANCHES_ANY), 0);
		assert_true(bench_sample(bench).valid);
		assert_int_equal(sim_peek(bench->sim, 0, shared) & ~model->enable_bit, theirs);
		bench_release(bench);
	}
}

TEST(bits_that_the_kernel_changes_meanwhile_are_kept)
{
	CLEANUP(bench_free) struct bench *bench = bench_new("skx", "");

	assert_int_equal(bench_take(bench, BRANCHES_ANY), 0);
	assert_int_equal(sim_configure(bench->sim, "debug-bits", NULL), 0);

	uint64_t running = sim_peek(bench->sim, 0, MSR_DEBUGCTL);
	assert_true(running > 1 && bench_sample(bench).valid);
	assert_int_equal(sim_peek(bench->sim, 0, MSR_DEBUGCTL), running);
	assert_int_equal(unit_undo(&bench->unit, &bench->plan), 0);
	assert_int_equal(sim_peek(bench->sim, 0, MSR_DEBUGCTL), running - 1);
}

TEST(the_architectural_depth_is_put_back)
{
	CLEANUP(bench_free) struct bench *bench = bench_new("spr", "");

	sim_poke(bench->sim, 0, 0x14cf, 8);
	assert_int_equal(bench_take(bench, BRANCHES_ANY), 0);
	assert_int_equal(sim_peek(bench->sim, 0, 0x14cf), 32);
	bench_release(bench);
	assert_int_equal(sim_peek(bench->sim, 0, 0x14cf), 8);
}

static int die_at_write(const struct sim_access *access, void *userdata)
{
	int *writes_left = userdata;

	if (access->write)
		--*writes_left;
	return *writes_left < 0 ? -ECANCELED : 0;
}

/* A whole life: take, poll, freeze and give back. */
static int live(struct bench *bench)
{
	struct reading reading;
	int r = bench_take(bench, BRANCHES_CALL);

	if (r == 0)
		r = bench_freeze(bench);
	if (r == 0)
		r = bench_read(bench, &reading);
	if (r == 0)
		r = bench_arm(bench);
	return r < 0 ? r : unit_undo(&bench->unit, &bench->plan);
}

TEST(the_plan_restores_all_after_a_kill_at_any_write)
{
	for (EACH_MODEL(model)) {
		CLEANUP(bench_free)
		struct bench *bench = bench_new(model->spec, "debug-bits,task-perf-lbr");
		int r = -ECANCELED;

		for (int writes = 0; r == -ECANCELED; writes++) {
			int writes_left = writes;

			sim_set_hook(bench->sim, die_at_write, &writes_left);
			r = live(bench);
			sim_set_hook(bench->sim, NULL, NULL);
			assert_true(r == -ECANCELED || (r == 0 && writes > 4));
			bench_release(bench);

			uint64_t written = bench_writes(bench);
			bench_release(bench);
			assert_int_equal(bench_writes(bench), written);
		}
	}
}

enum step {
	FREEZE,
	READ,
	ARM,
	STEPS,
};

static int take_step(struct bench *bench, enum step step)
{
	struct reading reading;

	if (step == FREEZE)
		return bench_freeze(bench);
	if (step == ARM)
		return bench_arm(bench);

	int r = bench_read(bench, &reading);
	assert_int_equal(reading.valid, r == 0);
	return r;
}

static void run_up_to(struct bench *bench, enum step step)
{
	assert_int_equal(bench_take(bench, BRANCHES_COND), 0);
	sim_advance(bench->sim, WINDOW_NS);
	for (enum step earlier = 0; earlier < step; earlier++)
		assert_int_equal(take_step(bench, earlier), 0);
}

static void assert_yields(struct bench *bench, enum step step)
{
	uint64_t writes = bench_writes(bench);

	assert_int_equal(take_step(bench, step), -EBUSY);
	assert_int_equal(unit_undo(&bench->unit, &bench->plan), 0);
	assert_int_equal(bench_writes(bench), writes);
}

TEST(perf_is_noticed_at_every_step_and_nothing_of_its_is_written)
{
	for (EACH_MODEL(model)) {
		for (enum step step = 0; step < STEPS; step++) {
			CLEANUP(bench_free) struct bench *wide = bench_new(model->spec, "");
			CLEANUP(bench_free) struct bench *task = bench_new(model->spec, "");

			run_up_to(wide, step);
			sim_perf(wide->sim, 0, SOURCE_LBR, SIM_PERF_START);
			assert_yields(wide, step);
			assert_int_equal(lbr_driver.probe(&wide->unit, NULL), -EBUSY);

			run_up_to(task, step);
			sim_perf(task->sim, 0, SOURCE_LBR, SIM_PERF_PER_TASK);
			assert_yields(task, step);
			assert_int_equal(bench_take(task, BRANCHES_COND), 0);
		}
	}
}

/* perf record -j cond,u programs the filter that we do. */
TEST(perf_with_our_own_filter_is_told_by_the_freeze_bit)
{
	for (EACH_MODEL(model)) {
		if (model->enable_reg == model->filter_reg)
			continue;
		for (enum step step = 0; step < STEPS; step++) {
			CLEANUP(bench_free) struct bench *bench = bench_new(model->spec, "");

			run_up_to(bench, step);
			sim_poke(bench->sim, 0, model->enable_reg, model->enable_bit);
			sim_poke(bench->sim, 0, MSR_DEBUGCTL,
				 sim_peek(bench->sim, 0, MSR_DEBUGCTL) | FREEZE_ON_PMI);
			assert_yields(bench, step);
		}
	}
}

TEST(a_ring_that_kvm_restarts_costs_one_sample_and_stays_ours)
{
	for (EACH_MODEL(model)) {
		if (model->enable_reg != MSR_DEBUGCTL)
			continue;

		CLEANUP(bench_free) struct bench *bench = bench_new(model->spec, "");
		struct reading reading;

		run_up_to(bench, FREEZE);

		uint64_t kept_by_kvm = sim_peek(bench->sim, 0, MSR_DEBUGCTL);
		assert_int_equal(bench_freeze(bench), 0);
		sim_poke(bench->sim, 0, MSR_DEBUGCTL, kept_by_kvm);
		assert_int_equal(lbr_driver.probe(&bench->unit, NULL), 0);
		assert_int_equal(bench_read(bench, &reading), 0);
		assert_false(reading.valid);
		assert_int_equal(bench_arm(bench), 0);
		assert_true(bench_sample(bench).valid);
		bench_release(bench);
	}
}

TEST(a_ring_that_was_switched_off_is_lost_and_put_back)
{
	for (EACH_MODEL(model)) {
		CLEANUP(bench_free) struct bench *bench = bench_new(model->spec, "");

		assert_int_equal(bench_take(bench, BRANCHES_ANY), 0);
		assert_int_equal(sim_configure(bench->sim, "lbr-disable", NULL), 0);
		assert_int_equal(bench_freeze(bench), -EBUSY);
		bench_release(bench);
	}
}

/* Each access is a system call, and each of freeze's an interrupt. ibsd-lbr(7) gives these. */
TEST(a_poll_makes_no_more_accesses_than_documented)
{
	static const struct {
		const char *model;
		uint64_t remote, local;
	} cases[] = {
		{ "zen4", 4, 57 },
		{ "hsw", 3, 55 },
		{ "skx", 3, 136 },
		{ "spr", 2, 102 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		CLEANUP(bench_free) struct bench *bench = bench_new(cases[i].model, "");

		run_up_to(bench, FREEZE);

		uint64_t before = sim_counters(bench->sim, 0).accesses;
		assert_int_equal(take_step(bench, FREEZE), 0);

		uint64_t frozen = sim_counters(bench->sim, 0).accesses;
		assert_int_equal(take_step(bench, READ), 0);
		assert_int_equal(take_step(bench, ARM), 0);
		assert_in_range(frozen - before, 2, cases[i].remote);
		assert_in_range(sim_counters(bench->sim, 0).accesses - frozen, 16, cases[i].local);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_ring_in_use_is_busy_unless_we_use_it),
		cmocka_unit_test(perf_may_arrive_between_the_probe_and_the_first_write),
		cmocka_unit_test(registers_that_are_announced_but_absent_are_unsupported),
		cmocka_unit_test(registers_that_ignore_writes_are_unsupported),
		cmocka_unit_test(an_unknown_format_is_unsupported),
		cmocka_unit_test(the_other_bits_of_shared_registers_are_kept),
		cmocka_unit_test(bits_that_the_kernel_changes_meanwhile_are_kept),
		cmocka_unit_test(the_architectural_depth_is_put_back),
		cmocka_unit_test(the_plan_restores_all_after_a_kill_at_any_write),
		cmocka_unit_test(perf_is_noticed_at_every_step_and_nothing_of_its_is_written),
		cmocka_unit_test(perf_with_our_own_filter_is_told_by_the_freeze_bit),
		cmocka_unit_test(a_ring_that_kvm_restarts_costs_one_sample_and_stays_ours),
		cmocka_unit_test(a_ring_that_was_switched_off_is_lost_and_put_back),
		cmocka_unit_test(a_poll_makes_no_more_accesses_than_documented),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
