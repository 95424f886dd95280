#include "bench.h"

#define AMD    16, 0xc000010f, 0x40, 0xc000010e
#define LEGACY 0x1d9, 0x1, 0x1c8
#define ARCH   32, 0x14ce, 0x1, 0x14ce

const struct model models[] = {
	{ "zen4", AMD },
	{ "zen5", AMD },
	{ "hsw,lbr-format=3", 16, LEGACY },
	{ "hsw", 16, LEGACY },
	{ "skx", 32, LEGACY },
	{ "skx,lbr-format=6", 32, LEGACY },
	{ "icx,lbr-format=7", 32, LEGACY },
	{ "spr", ARCH },
	{ "adl", ARCH },
};
const struct model *const models_end = models + G_N_ELEMENTS(models);

struct bench *bench_new(const char *model, const char *options)
{
	g_autofree char *spec =
		g_strdup_printf("%s,cpus=2,virtual%s%s", model, *options ? "," : "", options);
	struct bench *bench = g_new0(struct bench, 1);

	if (sim_open(spec, &bench->sim, &bench->why) < 0)
		fail_msg("%s", bench->why.text);
	assert_int_equal(cpu_info_read(bench->sim, 0, &bench->info), 0);
	bench->unit = (struct unit){
		.driver = &lbr_driver,
		.backend = bench->sim,
		.info = &bench->info,
		.state = g_malloc0(lbr_driver.state_size),
	};
	sim_run_on(bench->sim, 0);
	return bench;
}

void bench_free(struct bench *bench)
{
	undo_plan_clear(&bench->plan);
	msr_backend_free(bench->sim);
	g_free(bench->unit.state);
	g_free(bench->found);
	g_free(bench);
}

int bench_take(struct bench *bench, uint32_t branches)
{
	struct unit *unit = &bench->unit;
	uint64_t writes = bench_writes(bench);

	g_free(bench->found);
	bench->found = sim_dump(bench->sim);
	undo_plan_clear(&bench->plan);
	unit->setting = (struct setting){ .rate = 1000, .branches = branches };

	int r = lbr_driver.check(&bench->info, &unit->setting, &bench->why);
	if (r == 0)
		r = lbr_driver.probe(unit, &bench->why);
	if (r == 0)
		r = lbr_driver.claim(unit, &bench->plan, &bench->why);
	assert_int_equal(bench_writes(bench), writes);
	if (r == 0)
		r = lbr_driver.start(unit, &bench->why);
	return r < 0 ? r : bench_arm(bench);
}

int bench_freeze(struct bench *bench)
{
	sim_run_on(bench->sim, 1);
	int r = lbr_driver.freeze(&bench->unit);
	sim_run_on(bench->sim, 0);
	return r;
}

int bench_read(struct bench *bench, struct reading *ret)
{
	memset(ret, 0xa5, sizeof(*ret));
	memset(ret, 0, offsetof(struct reading, lbr));
	return lbr_driver.read(&bench->unit, false, ret);
}

int bench_arm(struct bench *bench)
{
	return lbr_driver.arm(&bench->unit, 0);
}

struct reading bench_poll(struct bench *bench)
{
	struct reading reading;

	assert_int_equal(bench_freeze(bench), 0);
	assert_int_equal(bench_read(bench, &reading), 0);
	assert_int_equal(bench_arm(bench), 0);
	return reading;
}

struct reading bench_sample(struct bench *bench)
{
	sim_advance(bench->sim, WINDOW_NS);
	return bench_poll(bench);
}

void bench_release(struct bench *bench)
{
	assert_int_equal(unit_undo(&bench->unit, &bench->plan), 0);

	g_autofree char *left = sim_dump(bench->sim);
	g_autofree char *violations = sim_violations(bench->sim);

	assert_string_equal(left, bench->found);
	assert_string_equal(violations, "");
	assert_int_equal(sim_counters(bench->sim, SIM_ALL_CPUS).faults, 0);
}

uint64_t bench_writes(struct bench *bench)
{
	return sim_counters(bench->sim, SIM_ALL_CPUS).writes;
}
