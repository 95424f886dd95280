/* The events of the counting sources, as numbers, against the sysfs of each kind of machine. */
#include "msr/host.h"
#include "providers/perf/stream.h"
#include "sim/sim.h"
#include "sources/counters.h"

#include "test.h"
#include "tree.h"

#define ZEN2_L3 CORE_FORMATS "format/slicemask=config:48-51 format/threadmask=config:56-63 "
#define ZEN3_L3                                                                 \
	CORE_FORMATS "format/coreid=config:42-44 format/enallslices=config:46 " \
		     "format/enallcores=config:47 format/sliceid=config:48-50 " \
		     "format/threadmask=config:56-57 "
#define ZEN2_DF "format/event=config:0-7,32-35,59-60 format/umask=config:8-15 cpumask=0,2"
#define ZEN4_DF "format/event=config:0-7,32-37 format/umask=config:8-15,24-27 cpumask=0,2"
#define UMC     "format/event=config:0-7 format/rdwrmask=config:8-9 "

struct machine {
	struct cpu_info info;
	struct perf_host host;
	struct setting setting;
};

static void close_machine(struct machine *machine)
{
	msr_backend_free(machine->host.machine);
}

#define MACHINE(name) __attribute__((cleanup(close_machine))) struct machine name = { 0 }

/* @events is as people write them, or NULL. */
static void open_machine(struct machine *machine, const char *root, const char *model,
			 enum source_id source, const char *events)
{
	CLEANUP(msr_backend_free) struct msr_backend *sim = NULL;

	assert_int_equal(sim_open(model, &sim, NULL), 0);
	assert_int_equal(msr_cpu_info(sim, 0, &machine->info), 0);
	machine->host = (struct perf_host){ root, msr_host_new(root), &machine->info, NULL };
	machine->setting.rate = 1;
	if (events)
		assert_int_equal(counter_place_named(source, &machine->info, events,
						     machine->setting.events, NULL),
				 0);
}

/* As "type:config,config type:config", a word for each group. Every other field must be as here. */
static void describe_plan(const struct event_plan *plan, GString *text)
{
	for (unsigned i = 0; i < plan->group_count * plan->group_size; i++) {
		const struct perf_event_attr *attr = &plan->events[i];
		bool leads = i % plan->group_size == 0;
		const struct perf_event_attr plain = {
			.type = attr[-(int)(i % plan->group_size)].type,
			.size = sizeof(plain),
			.config = attr->config,
			.read_format = 0xb,
			.disabled = leads
		};

		assert_memory_equal(attr, &plain, sizeof(plain));
		if (leads)
			g_string_append_printf(text, "%s%u:", text->len ? " " : "", attr->type);
		g_string_append_printf(text, "%s%llx", leads ? "" : ",", attr->config);
	}
}

/* The plan, or else the reason. It lasts until the next call. */
static const char *plan_of(const char *root, const char *model, enum source_id source, unsigned cpu,
			   const char *events)
{
	CLEANUP(plan_free) struct event_plan *plan = NULL;
	g_autoptr(GString) text = g_string_new(NULL);
	static struct reason why;
	struct cpuset cpus;
	MACHINE(machine);

	open_machine(&machine, root, model, source, events);
	if (plan_find_cpus(&machine.host, source, &cpus, &why) < 0 ||
	    plan_new(&machine.host, source, cpu, &machine.setting, &plan, &why) < 0)
		return why.text;
	describe_plan(plan, text);
	(void)refuse(&why, 0, "%s", text->str);
	return why.text;
}

#define ASSERT_PLAN(model, source, cpu, events, wanted) \
	assert_string_equal(plan_of(*state, model, source, cpu, events), wanted)
#define ASSERT_REFUSED(model, source, cpu, events, words) \
	assert_contains(plan_of(*state, model, source, cpu, events), words)

TEST(zen2_l3_counts_all_slices_and_threads)
{
	ASSERT_REFUSED("zen2", SOURCE_L3, 0, "", "modprobe amd-uncore");
	tree_add_pmu(*state, "amd_l3", 12, ZEN2_L3 "cpumask=0,2");
	ASSERT_PLAN("zen2", SOURCE_L3, 2, "",
		    "12:ff0f000000000104,ff0f00000000ff04,ff0f000000000090,ff0f000000003f9a");
	/* The kernel would move it to CPU 0, and that L3 would be counted twice. */
	ASSERT_REFUSED("zen2", SOURCE_L3, 1, "", "no PMU");
}

TEST(later_l3s_keep_the_slice_id_of_sampled_latency)
{
	const char *sampled = "12:300c00000000104,300c0000000ff04,303c00000003fac,303c00000003fad";

	/* A kernel that doesn't know the slice id would count nothing. */
	tree_add_pmu(*state, "amd_l3", 12, CORE_FORMATS "cpumask=0");
	ASSERT_REFUSED("zen4", SOURCE_L3, 0, "", "would drop bits");

	tree_add_pmu(*state, "amd_l3", 12, ZEN3_L3);
	ASSERT_PLAN("zen3", SOURCE_L3, 0, "",
		    "12:300c00000000104,300c0000000ff04,300c00000000090,300c0000000ff9a");
	ASSERT_PLAN("zen4", SOURCE_L3, 0, "", sampled);
	ASSERT_PLAN("zen5", SOURCE_L3, 0, "", sampled);
}

TEST(each_channel_and_link_of_the_fabric_takes_its_own_turn)
{
	const char *old = "13:3807 13:3847 13:3887 13:38c7 13:100003807 13:100003847 13:100003887 "
			  "13:1000038c7 13:7000002c7 13:800000207 13:800000247 13:800000287";

	tree_add_pmu(*state, "amd_df", 13, ZEN2_DF);
	ASSERT_PLAN("zen2", SOURCE_DF, 0, "", old);
	ASSERT_PLAN("zen3", SOURCE_DF, 2, "", old);
	ASSERT_REFUSED("zen4", SOURCE_DF, 0, "dram_reads_local", "would drop bits");

	tree_add_pmu(*state, "amd_df", 13, ZEN4_DF);
	ASSERT_PLAN(
		"zen4", SOURCE_DF, 0, "dram_writes_remote",
		"13:b00ff1f 13:b00ff5f 13:b00ff9f 13:b00ffdf 13:10b00ff1f 13:10b00ff5f "
		"13:10b00ff9f 13:10b00ffdf 13:20b00ff1f 13:20b00ff5f 13:20b00ff9f 13:20b00ffdf");
	ASSERT_PLAN("zen4", SOURCE_DF, 0, "link_out_64_bytes",
		    "13:b0f003e5f 13:b0f003e9f 13:b0f003edf 13:c0f003e1f 13:c0f003e5f 13:c0f003e9f "
		    "13:c0f003edf 13:d0f003e1f");
	ASSERT_PLAN(
		"zen5", SOURCE_DF, 0, "link_out_64_bytes",
		"13:d0f003e5f 13:d0f003e9f 13:d0f003edf 13:e0f003e1f 13:e0f003e5f 13:e0f003e9f");
}

TEST(a_package_gets_only_its_own_memory_controllers)
{
	ASSERT_REFUSED("zen3", SOURCE_UMC, 0, NULL, "came with Zen 4");
	ASSERT_REFUSED("zen4", SOURCE_UMC, 0, "", "Linux 6.7");
	tree_add_pmu(*state, "amd_umc_0", 20, UMC "cpumask=0");
	tree_add_pmu(*state, "amd_umc_1", 21, UMC "cpumask=0");
	tree_add_pmu(*state, "amd_umc_2", 22, UMC "cpumask=2");
	ASSERT_PLAN("zen4", SOURCE_UMC, 0, "", "20:10a,20a 21:10a,20a");
	ASSERT_PLAN("zen5", SOURCE_UMC, 2, "", "22:10a,20a");
}

/* The NMI watchdog leaves five counters. */
TEST(amd_topdown_is_three_groups_of_five)
{
	tree_add_pmu(*state, "cpu", 4, CORE_FORMATS);
	ASSERT_PLAN("zen4", SOURCE_TOPDOWN, 1, NULL,
		    "4:76,7aa,c1,c3,96 4:76,100001ea0,2d6,a2d6,1000060a0 "
		    "4:76,1000001a0,1060001a0,c1,1000000c2");
	ASSERT_PLAN("zen5", SOURCE_TOPDOWN, 1, NULL,
		    "4:76,7aa,c1,c3,19f 4:76,100001ea0,2d6,a2d6,1000060a0 "
		    "4:76,1000001a0,1080001a0,c1,1000000c2");
	ASSERT_REFUSED("zen3", SOURCE_TOPDOWN, 1, NULL, "Zen 4");
	ASSERT_REFUSED("zen4,hypervisor", SOURCE_TOPDOWN, 1, NULL, "run on the host");
}

TEST(core_is_the_same_generic_events_everywhere)
{
	static const char *const models[] = { "hsw", "skx",  "icx",  "spr",  "gnr",
					      "dmr", "zen2", "zen3", "zen4", "zen5" };

	ASSERT_REFUSED("spr,hypervisor", SOURCE_CORE, 0, NULL, "no virtual PMU");
	tree_add_pmu(*state, "cpu", 4, CORE_FORMATS);
	for (size_t i = 0; i < G_N_ELEMENTS(models); i++)
		ASSERT_PLAN(models[i], SOURCE_CORE, 3, NULL, "0:0,1 0:4,5");
}

TEST(a_hybrid_cpu_names_the_type_of_core_and_a_task_gets_both)
{
	g_autoptr(GPtrArray) plans = NULL;
	g_autoptr(GString) text = g_string_new(NULL);
	MACHINE(machine);

	tree_add_pmu(*state, "cpu_core", 4, "cpus=0-1");
	tree_add_pmu(*state, "cpu_atom", 10, "cpus=2-3");
	ASSERT_PLAN("adl", SOURCE_CORE, 1, NULL, "0:400000000,400000001 0:400000004,400000005");
	ASSERT_PLAN("adl", SOURCE_CORE, 2, NULL, "0:a00000000,a00000001 0:a00000004,a00000005");

	open_machine(&machine, *state, "adl", SOURCE_CORE, NULL);
	assert_int_equal(
		plan_for_each_pmu(&machine.host, SOURCE_CORE, &machine.setting, &plans, NULL), 0);
	for (unsigned i = 0; i < plans->len; i++)
		describe_plan(plans->pdata[i], text);
	assert_string_equal(text->str, "0:400000000,400000001 0:400000004,400000005 "
				       "0:a00000000,a00000001 0:a00000004,a00000005");
}

static void count_reading(const struct snapshot *snapshot, void *userdata)
{
	*(unsigned *)userdata += snapshot->kind == SNAPSHOT_READING && snapshot->reading.valid;
}

/*
 * The box has the type of software events. Event 8 of those, emulation faults, stays 0 on x86, and
 * event 1 is a clock. The format decides which of them the CHA's clockticks become.
 */
#define RUNNING_CLOCK "format/event=config:0-7 format/umask=config:8-10"
#define STOPPED_CLOCK "format/event=config:3-10 format/umask=config:0-2"

static unsigned readings_of(const char *root, const char *formats, const char *event,
			    struct reason *ret_frozen)
{
	g_autofree char *files = g_strdup_printf("%s cpumask=0", formats);
	CLEANUP(stream_free) struct stream *stream = NULL;
	unsigned readings = 0;
	struct reason why;
	MACHINE(machine);

	tree_add_pmu(root, "uncore_cha_0", PERF_TYPE_SOFTWARE, files);
	open_machine(&machine, root, "spr", SOURCE_CHA, event);
	assert_int_equal(pin_to_cpu(0), 0);
	if (stream_open(&machine.host, SOURCE_CHA, 0, &machine.setting, &stream, &why) < 0) {
		print_message("%s\n", why.text);
		close_machine(&machine);
		skip();
	}
	stream_start(stream, -1);
	g_usleep(1000);
	stream_flush(stream);
	stream_drain(stream, count_reading, &readings);
	(void)refuse(ret_frozen, 0, "%s",
		     stream_why_frozen(stream) ? stream_why_frozen(stream) : "");
	return readings;
}

TEST(zeros_are_passed_on_only_while_the_uncore_clock_runs)
{
	struct reason frozen;

	assert_int_equal(readings_of(*state, RUNNING_CLOCK, "event=8", &frozen), 1);
	assert_string_equal(frozen.text, "");
	assert_int_equal(readings_of(*state, STOPPED_CLOCK, "event=8", &frozen), 0);
	assert_contains(frozen.text, "frozen");
	assert_contains(frozen.text, "wrmsr -p 0 0x2ff0 0");
}

/*
 * Event 3 counts context switches. It moves while this test sleeps, and then stands still, unless
 * the test is preempted. Event 1 is a clock, and never stands still.
 */
TEST(the_reading_in_which_a_freeze_begins_is_not_passed_on)
{
	struct reason frozen;

	assert_int_equal(readings_of(*state, RUNNING_CLOCK, "event=3", &frozen), 1);
	assert_int_equal(readings_of(*state, STOPPED_CLOCK, "event=1", &frozen), 1);
	for (unsigned tries = 1; readings_of(*state, STOPPED_CLOCK, "event=3", &frozen); tries++)
		assert_true(tries < 100);
	assert_contains(frozen.text, "frozen");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(zen2_l3_counts_all_slices_and_threads),
		TREE_TEST(later_l3s_keep_the_slice_id_of_sampled_latency),
		TREE_TEST(each_channel_and_link_of_the_fabric_takes_its_own_turn),
		TREE_TEST(a_package_gets_only_its_own_memory_controllers),
		TREE_TEST(amd_topdown_is_three_groups_of_five),
		TREE_TEST(core_is_the_same_generic_events_everywhere),
		TREE_TEST(a_hybrid_cpu_names_the_type_of_core_and_a_task_gets_both),
		TREE_TEST(zeros_are_passed_on_only_while_the_uncore_clock_runs),
		TREE_TEST(the_reading_in_which_a_freeze_begins_is_not_passed_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
