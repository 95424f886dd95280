#include "bench.h"

#include "daemon/counters/selection.h"

static bool take_snapshot(const struct snapshot *snapshot, void *userdata)
{
	struct bench *bench = userdata;

	if (snapshot->kind == SNAPSHOT_STATE) {
		bench->condition = snapshot->condition;
	} else if (snapshot->reading.valid) {
		bench->last = snapshot->reading;
		bench->readings++;
	}
	return true;
}

static int count_down(const struct sim_access *access UNUSED, void *userdata)
{
	struct bench *bench = userdata;

	if (bench->looming && bench->accesses_left-- == 0)
		bench_befall(bench, g_steal_pointer(&bench->looming));
	return 0;
}

struct bench *bench_new(enum source_id source, const char *model, const char *options)
{
	g_autofree char *spec = g_strconcat(model, ",virtual", *options ? "," : "", options, NULL);
	struct bench *bench = g_new0(struct bench, 1);

	if (sim_open(spec, &bench->sim, &bench->why) < 0)
		fail_msg("%s", bench->why.text);
	sim_set_hook(bench->sim, count_down, bench);
	bench->source = source;
	bench->station = station_new(bench->sim, 0, take_snapshot, bench);
	bench->found = sim_dump(bench->sim);
	return bench;
}

void bench_free(struct bench *bench)
{
	station_free(bench->station);
	msr_backend_free(bench->sim);
	g_free(bench->found);
	g_free(bench);
}

void bench_befall(struct bench *bench, const char *options)
{
	if (sim_configure(bench->sim, options, &bench->why) < 0)
		fail_msg("%s", bench->why.text);
}

void bench_befall_after(struct bench *bench, unsigned accesses, const char *options)
{
	bench->accesses_left = accesses;
	bench->looming = options;
}

static void select_events(struct bench *bench, const char *events, struct setting *setting)
{
	CLEANUP(cha_catalog_free) struct cha_catalog *catalog = NULL;
	json_auto_t *lists = json_pack("[s]", events);
	struct selection selection;
	struct cpu_info info;

	assert_int_equal(cpu_info_read(bench->sim, 0, &info), 0);
	assert_int_equal(cha_catalog_new(&info, NULL, &catalog, NULL), 0);
	if (selection_init(&selection, catalog, lists, NULL, &bench->why) < 0)
		fail_msg("%s", bench->why.text);
	memcpy(setting->events, selection.placed, sizeof(setting->events));
	selection_clear(&selection);
	assert_int_equal(cha_driver.check(&info, setting, NULL), 0);
}

int bench_start(struct bench *bench, const char *events)
{
	struct setting setting = { .rate = 1 };

	if (events)
		select_events(bench, events, &setting);
	return station_configure(bench->station, bench->source, &setting, &bench->why);
}

const struct reading *bench_read(struct bench *bench, uint64_t ns)
{
	unsigned before = bench->readings;

	sim_advance(bench->sim, ns);
	station_flush(bench->station, bench->source);
	return bench->readings == before ? NULL : &bench->last;
}

void bench_await_resume(struct bench *bench)
{
	for (unsigned second = 0; second < 5 && bench->condition != CONDITION_RUNNING; second++) {
		sim_advance(bench->sim, NS_PER_S);
		station_poll(bench->station);
	}
	assert_int_equal(bench->condition, CONDITION_RUNNING);
}

void bench_stop(struct bench *bench)
{
	assert_int_equal(
		station_configure(bench->station, bench->source, &(struct setting){ 0 }, NULL), 0);
	assert_false(station_owes_undo(bench->station));

	g_autofree char *violations = sim_violations(bench->sim);
	assert_string_equal(violations, "");
	assert_int_equal(bench_counters(bench).faults, 0);
}

void bench_release(struct bench *bench)
{
	bench_stop(bench);

	g_autofree char *left = sim_dump(bench->sim);
	assert_string_equal(left, bench->found);
}

struct sim_counters bench_counters(const struct bench *bench)
{
	return sim_counters(bench->sim, SIM_ALL_CPUS);
}
