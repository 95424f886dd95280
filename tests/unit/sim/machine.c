#include "rig.h"

#include <pthread.h>

TEST(every_model_opens_in_any_case_and_names_itself_simulated)
{
	static const char *const specs[] = { "zen2", "ZEN3", " Zen4 , CPUS = 4",
					     "zen5", "ctl2", "hsw",
					     "skx",  "clx",  "icx",
					     "spr",  "emr",  "gnr",
					     "adl," };

	for (size_t i = 0; i < G_N_ELEMENTS(specs); i++) {
		SIM(sim, specs[i]);
		struct cpuid_leaf leaf;

		assert_int_equal(sim->origin, ORIGIN_SIMULATED);
		assert_int_equal(cpuset_count(&sim->cpus), 4);
		assert_int_equal(sim->ops->cpuid(sim, 3, 0x80000002, 0, &leaf), 0);
		assert_memory_equal(&leaf, "Simulated ", 10);

		uint64_t before = get(sim, 0xe8);
		sim_advance(sim, 1000);
		assert_int_equal(get(sim, 0xe8) - before, 3000);
		assert_true(is_absent(sim, 0x12345678));
	}
}

TEST(mistakes_in_a_specification_are_named)
{
	static const char *const cases[][2] = {
		{ "", "zen2, zen3" },
		{ "zen9", "\"zen9\"" },
		{ "zen4,cpus=0", "1 to 4096" },
		{ "zen4,cpus", "1 to 4096" },
		{ "zen4,boxes=2", "doesn't apply" },
		{ "skx,boxes=29", "1 to 28" },
		{ "zen4,packages=5", "raise cpus" },
		{ "zen4,xapci", "\"xapci\"" },
		{ "zen4,-resume", "\"-resume\"" },
		{ "zen4,idle=4", "0 to 3" },
		{ "zen4,idle=x", "x" },
		{ "zen4,branches=/no/such", "/no/such" },
		{ "/no/such.json", "/no/such.json" },
		{ "/dev/null", "line 1" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct msr_backend *sim = NULL;
		struct reason why;

		assert_true(sim_open(cases[i][0], &sim, &why) < 0);
		assert_null(sim);
		assert_contains(why.text, cases[i][1]);
	}
}

TEST(a_list_with_a_mistake_changes_nothing)
{
	SIM(sim, "zen4");
	struct cpuset online;

	assert_int_equal(sim_configure(sim, "offline=1,nonsense", NULL), -EINVAL);
	assert_int_equal(sim_configure(sim, "offline=1,cpus=2", NULL), -EINVAL);
	msr_online(sim, &online);
	assert_int_equal(cpuset_count(&online), 4);
}

TEST(a_dump_decides_which_registers_exist)
{
	static const struct {
		const char *name;
		uint32_t present, absent;
	} cases[] = {
		{ "cpuid/k10-istanbul.json", OP_CTL, 0xc001103b },
		{ "cpuid/zen1-naples.json", 0x1b, OP_CTL },
		{ "cpuid/zen3-milan.json", 0xc001103c, 0xc000010f },
		{ "cpuid/zen4-genoa.json", 0xc001031f, 0xc0010320 },
		{ "cpuid/haswell.json", 0x68f, 0x690 },
		{ "cpuid/tigerlake.json", 0x329, 0xe00 },
		{ "cpuid/alderlake.json", 0x14ce, 0x329 },
		{ "cpuid/vm-qemu.json", 0x1b, 0x38d },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *path = data_path(cases[i].name);
		SIM(sim, path);

		assert_false(is_absent(sim, cases[i].present));
		assert_true(is_absent(sim, cases[i].absent));
	}
}

TEST(packages_and_core_types_share_the_cpus_in_order)
{
	SIM(sim, "adl,cpus=6,packages=2");

	for (unsigned cpu = 0; cpu < 6; cpu++) {
		struct cpuid_leaf leaf;

		assert_int_equal(msr_fact(sim, cpu, FACT_PACKAGE, 9), cpu / 3);
		assert_int_equal(msr_fact(sim, cpu, FACT_CORE, 9), cpu % 3);
		assert_int_equal(sim->ops->cpuid(sim, cpu, 0x1a, 0, &leaf), 0);
		assert_int_equal(leaf.eax >> 24, cpu < 3 ? 0x40 : 0x20);
	}
}

TEST(a_hostile_machine_gives_the_errors_of_the_msr_driver)
{
	SIM(sim, "zen4,offline=1,read-only=2,io-error=3,swallow-writes=0");
	uint64_t value;

	assert_int_equal(msr_read(sim, 1, OP_CTL, &value), -ENXIO);
	assert_int_equal(msr_read(sim, 2, OP_CTL, &value), 0);
	assert_int_equal(msr_write(sim, 2, OP_CTL, 0), -EPERM);
	assert_int_equal(msr_gate(sim, 2, RISK_WRITE, NULL), -EPERM);
	assert_int_equal(msr_read(sim, 3, OP_CTL, &value), -EIO);
	put(sim, OP_CTL, 0x1000);
	assert_int_equal(get(sim, OP_CTL), 0);

	configure(sim, "online=1,-read-only,-io-error");
	for (unsigned cpu = 1; cpu < 4; cpu++)
		assert_int_equal(msr_write(sim, cpu, OP_CTL, 0), 0);
}

TEST(the_whole_host_may_be_asked_about_interrupts)
{
	SIM(sim, "zen4");

	assert_int_equal(msr_gate(sim, ANY_CPU, RISK_INTERRUPT, NULL), 0);
	configure(sim, "panic-on-nmi=2");
	assert_int_equal(msr_gate(sim, ANY_CPU, RISK_INTERRUPT, NULL), -EPERM);
	assert_int_equal(msr_gate(sim, 2, RISK_INTERRUPT, NULL), -EPERM);
	assert_int_equal(msr_gate(sim, 1, RISK_INTERRUPT, NULL), 0);
	assert_int_equal(msr_gate(sim, 2, RISK_WRITE, NULL), 0);
}

static int refuse_writes(const struct sim_access *access, void *userdata)
{
	*(struct sim_access *)userdata = *access;
	return access->write ? -ENOSPC : 0;
}

TEST(the_hook_sees_each_access_and_can_fail_it)
{
	SIM(sim, "zen4");
	struct sim_access last;

	sim_set_hook(sim, refuse_writes, &last);
	assert_int_equal(msr_write(sim, 2, OP_CTL, 0x1000), -ENOSPC);
	assert_int_equal(sim_peek(sim, 2, OP_CTL), 0);
	assert_int_equal(last.cpu, 2);
	assert_int_equal(last.value, 0x1000);
	assert_int_equal(get(sim, LVT), 0x400);
	assert_int_equal(counters(sim).accesses, 1);
}

TEST(a_dump_shows_each_control_register_and_nothing_that_moves)
{
	static const struct {
		const char *spec;
		uint32_t reg;
		uint64_t value;
	} cases[] = {
		{ "ctl2", OP_CTL, 0x100 },  { "ctl2", FETCH_CTL, 0x100 }, { "ctl2", OP_CTL2, 1 },
		{ "ctl2", 0xc001103f, 1 },  { "ctl2", LVT, 0x10400 },     { "ctl2", 0xc000010e, 1 },
		{ "ctl2", 0xc000010f, 64 }, { "icx", 0x1d9, 1 },          { "icx", 0x1c8, 1 },
		{ "spr", 0x14ce, 1 },       { "spr", 0x14cf, 32 },        { "spr", 0x38d, 0x30b0 },
		{ "spr", 0x38f, 0 },        { "spr", 0x23b0, 1 },         { "spr", 0x23b5, 1 },
		{ "spr", 0x23be, 1 },       { "skx", 0xe06, 1 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *spec = g_strconcat(cases[i].spec, ",busy=3", NULL);
		SIM(sim, spec);
		g_autofree char *found = sim_dump(sim);

		sim_advance(sim, NS_PER_MS + 7);
		g_autofree char *later = sim_dump(sim);
		assert_string_equal(found, later);

		sim_poke(sim, 0, cases[i].reg, cases[i].value);
		g_autofree char *changed = sim_dump(sim);
		assert_string_not_equal(found, changed);
	}
}

#define THREADS 4U
#define ROUNDS  2000U

static void *meddle(void *sim)
{
	uint64_t value;

	for (unsigned i = 0; i < ROUNDS; i++) {
		sim_run_on(sim, (i + 1) % THREADS);
		(void)msr_write(sim, i % THREADS, 0x14ce, 0x3f0005);
		(void)msr_read(sim, i % THREADS, 0x2008, &value);
		sim_advance(sim, 100);
	}
	return NULL;
}

TEST(threads_may_share_cpus_and_packages)
{
	SIM(sim, "spr,boxes=2");
	pthread_t threads[THREADS];

	put(sim, 0x2002, 1);
	for (size_t i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, meddle, sim), 0);
	for (size_t i = 0; i < THREADS; i++)
		assert_int_equal(pthread_join(threads[i], NULL), 0);
	assert_int_equal(counters(sim).accesses, 1 + 2 * THREADS * ROUNDS);
	assert_int_equal(sim_cha_counted(sim, 0, 0, 0), 2 * 100 * THREADS * ROUNDS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_model_opens_in_any_case_and_names_itself_simulated),
		cmocka_unit_test(mistakes_in_a_specification_are_named),
		cmocka_unit_test(a_list_with_a_mistake_changes_nothing),
		cmocka_unit_test(a_dump_decides_which_registers_exist),
		cmocka_unit_test(packages_and_core_types_share_the_cpus_in_order),
		cmocka_unit_test(a_hostile_machine_gives_the_errors_of_the_msr_driver),
		cmocka_unit_test(the_whole_host_may_be_asked_about_interrupts),
		cmocka_unit_test(the_hook_sees_each_access_and_can_fail_it),
		cmocka_unit_test(a_dump_shows_each_control_register_and_nothing_that_moves),
		cmocka_unit_test(threads_may_share_cpus_and_packages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
