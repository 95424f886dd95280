/* ibsctl selftest: which backends are examined, in which order. See ibsctl-selftest(1). */
#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

#include "../command.h"
#include "../flags.h"
#include "base/text.h"
#include "capture.h"
#include "experiments.h"
#include "judge.h"
#include "msr/host.h"
#include "observe.h"
#include "pmu/ibs_decode.h"
#include "sampler/backends.h"
#include "sampler/kernel.h"
#include "sim/sim.h"

#define REPORT_NAME "selftest.txt"

struct selftest {
	uint32_t sources; /* a bit for each */
	struct number cpu;
	const char *folder;
	bool may_disrupt;
	struct scorecard card;
};

/* One backend under examination. */
struct subject {
	struct sheet sheet;
	struct viewpoint viewpoint;
	uint32_t sources; /* those that it has */
	uint32_t observed;
	struct evidence evidence[SOURCE_COUNT];
};

/* A machine, as its registers show it and as the kernel's drivers do. Either may be left out. */
struct examination {
	struct selftest *test;
	struct stage *stage;
	struct cpu_info info;
	struct subject polled, kernel;
};

#define SOURCES_FOREACH(source, bits) \
	SOURCE_FOREACH(source)        \
		if ((bits)&BIT32(source))

/* CPU 0 takes most interrupts, and can seldom go offline. */
static int choose_cpus(const struct selftest *test, struct msr_backend *machine, unsigned *ret_cpu,
		       unsigned *ret_partner, struct reason *why)
{
	struct cpuset usable, allowed = msr_is_sim(machine) ? machine->cpus : host_allowed_cpus();

	msr_online(machine, &usable);
	cpuset_intersect(&usable, &allowed);

	unsigned cpu = cpuset_next(&usable, cpuset_count(&usable) > 1);
	if (test->cpu.present)
		cpu = (unsigned)MIN(test->cpu.value, MAX_CPUS);
	if (!cpuset_has(&usable, cpu)) {
		g_autofree char *list = cpuset_format(&usable);

		return refuse(why, -EINVAL, "--cpu must be one that is online and ours to use: %s",
			      *list ? list : "there is none");
	}

	cpuset_remove(&usable, cpu);
	*ret_cpu = cpu;
	*ret_partner = cpuset_next(&usable, 0);
	CPUSET_FOREACH(other, &usable) {
		if (on_other_cores(machine, cpu, other)) {
			*ret_partner = other;
			break;
		}
	}
	return 0;
}

static void admit(struct subject *subject, enum source_id source, int probed,
		  const struct reason *why)
{
	if (probed < 0)
		sheet_mark(&subject->sheet, source, NULL, GRADE_SKIPPED, why->text);
	else
		subject->sources |= BIT32(source);
}

static void probe(struct examination *exam)
{
	bool is_timer = exam->stage->machine->is_timer;
	uint32_t sources = exam->test->sources & (is_timer ? BIT32(SOURCE_IBS_OP) : UINT32_MAX);
	struct reason why;

	SOURCES_FOREACH(source, exam->polled.viewpoint.backend ? sources : 0)
	admit(&exam->polled, source, experiments_probe(exam->stage, source, &why), &why);
	if (!exam->kernel.viewpoint.backend)
		return;

	CLEANUP(provider_free)
	struct provider *kernel =
		is_timer ? kernel_clock_provider_new("") : kernel_provider_new("");
	SOURCES_FOREACH(source, sources)
	admit(&exam->kernel, source, kernel->ops->probe(kernel, source, &why), &why);
}

static void save_traces(struct examination *exam, const struct journal *journal)
{
	struct sheet *sheet = &exam->polled.sheet;
	struct reason detail;

	SOURCES_FOREACH(source, exam->polled.sources)
	{
		g_autofree char *path = g_strdup_printf(
			"%s/%s-%02x-%02x-%s.trace", exam->test->folder, origin_names[sheet->origin],
			exam->info.family, exam->info.model, source_names[source]);

		if (!sheet_skips(sheet, source, "trace"))
			sheet_mark(sheet, source, "trace",
				   capture_trace(exam->stage, journal, source, path, &detail),
				   detail.text);
	}
}

/* The lock is held only this long, since the private daemons need it next. */
static int examine_registers(struct examination *exam, struct cast *ret_cast, struct reason *why)
{
	CLEANUP(journal_free) struct journal *journal = NULL;
	struct msr_backend *machine = exam->stage->machine;
	int r = machine->identity && exam->polled.sources
			? journal_open(DEFAULT_STATE_DIR, machine, &journal, why)
			: 0;

	if (r == -EBUSY)
		return refuse(why, r,
			      "another ibsd drives the registers; run 'systemctl stop ibsd.socket "
			      "ibsd' first, or check only '--backend kernel'");
	if (r < 0)
		return r;
	SOURCES_FOREACH(source, exam->polled.sources)
	experiments_run(exam->stage, journal, source, &exam->polled.sheet);

	r = exam->stage->ops->raise_curtain(exam->stage, ret_cast, why);
	if (r == 0 && exam->test->folder)
		save_traces(exam, journal);
	return r;
}

static uint32_t announced_registers(const struct examination *exam, enum source_id source)
{
	if (exam->stage->machine->is_timer || source > SOURCE_IBS_FETCH)
		return 0;
	return ibs_registers_of(&exam->info, source);
}

static void examine_workloads(const struct examination *exam, struct subject *subject,
			      enum source_id source, const struct cast *cast)
{
	struct evidence *evidence = &subject->evidence[source];
	struct reason why;

	if (!(subject->sources & BIT32(source)) || sheet_skips(&subject->sheet, source, "record"))
		return;
	*evidence = (struct evidence){ .source = source,
				       .cast = *cast,
				       .wanted_registers = announced_registers(exam, source) };

	int r = observe(&subject->viewpoint, evidence, &why);
	if (r < 0) {
		sheet_mark(&subject->sheet, source, "record",
			   r == -EBUSY || r == -EOPNOTSUPP ? GRADE_SKIPPED : GRADE_FAIL, why.text);
		return;
	}
	subject->observed |= BIT32(source);
	judge_evidence(evidence, &subject->sheet);
}

static int examine_stage(struct examination *exam, struct reason *why)
{
	struct reason detail;
	struct cast cast;

	probe(exam);
	if (!exam->polled.sources && !exam->kernel.sources)
		return 0;

	int r = examine_registers(exam, &cast, why);
	if (r < 0)
		return r;
	SOURCE_FOREACH(source) {
		examine_workloads(exam, &exam->polled, source, &cast);
		examine_workloads(exam, &exam->kernel, source, &cast);
		if (exam->polled.observed & exam->kernel.observed & BIT32(source))
			sheet_mark(&exam->kernel.sheet, source, "agree",
				   judge_agreement(&exam->polled.evidence[source],
						   &exam->kernel.evidence[source], &detail),
				   detail.text);
	}
	return 0;
}

static void print_heading(const struct examination *exam)
{
	const struct cpu_info *info = &exam->info;
	struct scorecard *card = &exam->test->card;

	if (exam->stage->machine->is_timer)
		scorecard_print(card, "# CPU %u, with the kernel's timer in place of IBS",
				exam->stage->cpu);
	else
		scorecard_print(card, "# CPU %u of %s (family 0x%x, model 0x%x, stepping %u)",
				exam->stage->cpu, *info->name ? info->name : info->vendor_id,
				info->family, info->model, info->stepping);
}

/* @polled and @kernel are the backends' names, or NULL. */
static int examine(struct selftest *test, struct msr_backend *machine, const char *polled,
		   const char *kernel, struct reason *why)
{
	bool is_timer = machine->is_timer;
	enum origin origin = is_timer ? ORIGIN_TIMER : polled ? machine->origin : ORIGIN_HARDWARE;
	unsigned cpu = 0, partner = 0;
	int r = choose_cpus(test, machine, &cpu, &partner, why);

	if (r < 0)
		return r;

	CLEANUP(stage_free)
	struct stage *stage = msr_is_sim(machine)
				      ? sim_stage_new(machine, cpu, partner)
				      : host_stage_new(machine, cpu, partner, test->may_disrupt);
	struct examination exam = {
		.test = test,
		.stage = stage,
		.polled = { .sheet = { &test->card, machine->name, origin, { "" } },
			    .viewpoint = { polled, cpu, is_timer, false } },
		/* Only the kernel's own timer takes call stacks, so asking for them selects it. */
		.kernel = { .sheet = { &test->card,
				       is_timer ? "cpu-clock" : "kernel",
				       origin,
				       { "" } },
			    .viewpoint = { kernel, cpu, is_timer, is_timer } },
	};

	(void)cpu_info_read(machine, cpu, &exam.info);
	print_heading(&exam);
	return examine_stage(&exam, why);
}

/* On its own clock the simulator takes no time, and a loaded host can't disturb it. */
static int examine_simulator(struct selftest *test, const char *name, struct reason *why)
{
	CLEANUP(msr_backend_free) struct msr_backend *sim = NULL;
	g_autofree char *timeless = g_strconcat(name, ",virtual", NULL);
	int r = msr_backend_open(timeless, &sim, why);

	return r < 0 ? r : examine(test, sim, name, NULL, why);
}

static int examine_registers_of(struct selftest *test, const char *name, const char *kernel,
				struct reason *why)
{
	CLEANUP(msr_backend_free) struct msr_backend *machine = NULL;
	int r = msr_backend_open(name, &machine, why);

	if (r < 0)
		return r;
	if (msr_is_sim(machine))
		return examine_simulator(test, name, why);
	if (machine->is_timer)
		return examine(test, machine, name, name, why);
	if (machine->origin == ORIGIN_HARDWARE)
		return examine(test, machine, name, kernel, why);
	return refuse(
		why, -EINVAL,
		"no workload can run on '%s'; selftest takes auto, dev, kernel, timer or sim:CPU",
		name);
}

static int examine_backend(struct selftest *test, const char *name, struct reason *why)
{
	static const char *const automatic = "auto", *const kernel = "kernel";

	if (parse_name(name, &kernel, 1) == 0) {
		CLEANUP(msr_backend_free) struct msr_backend *host = msr_host_new("");

		return examine(test, host, NULL, kernel, why);
	}
	if (parse_name(name, &automatic, 1) != 0)
		return examine_registers_of(test, name, NULL, why);

	int r = examine_registers_of(test, "dev", kernel, why);
	if (r < 0 || !(test->sources & BIT32(SOURCE_IBS_OP)))
		return r;
	return examine_registers_of(test, "timer", NULL, why);
}

static int read_sources(const char *list, uint32_t *ret, struct reason *why)
{
	g_auto(GStrv) words = split_words(list ? list : "");
	uint32_t sources = 0;

	for (char **word = words; *word; word++) {
		int source = parse_name(*word, source_names, SOURCE_COUNT);

		if (source < 0) {
			g_autofree char *names = join_names(source_names, SOURCE_COUNT);

			return refuse(why, -EINVAL, "--source takes %s; not '%s'", names, *word);
		}
		sources |= BIT32(source);
	}
	*ret = sources ? sources : UINT32_MAX;
	return 0;
}

static int prepare(struct selftest *test, const struct invocation *invocation, const char *sources,
		   const char *cpu, struct reason *why)
{
	if (invocation->socket || invocation->trace || invocation->event_files)
		return refuse(
			why, -EINVAL,
			"selftest runs daemons of its own, so leave out --socket, --trace and "
			"--events; -o saves traces");
	test->cpu.present = cpu;
	if (cpu && parse_u64(cpu, &test->cpu.value) < 0)
		return refuse(why, -EINVAL, "--cpu takes the number of one CPU, not '%s'", cpu);

	int r = read_sources(sources, &test->sources, why);
	if (r == 0 && test->folder &&
	    (g_mkdir_with_parents(test->folder, 0777) < 0 || access(test->folder, W_OK) < 0))
		return refuse(why, -EIO, "can't write in '%s': %s", test->folder,
			      g_strerror(errno));
	return r;
}

/* The kernel's version alone: the rest of its release may name the site that built it. */
static void print_title(struct scorecard *card)
{
	struct utsname system = { 0 };

	(void)uname(&system);
	scorecard_print(card, "# ibsctl selftest " IBSD_VERSION " on Linux %.*s",
			(int)strspn(system.release, "0123456789."), system.release);
}

static int save_report(const struct selftest *test, struct reason *why)
{
	g_autofree char *path = g_build_filename(test->folder, REPORT_NAME, NULL);
	g_autoptr(GError) error = NULL;

	if (g_file_set_contents(path, test->card.text->str, -1, &error))
		return 0;
	return refuse(why, -EIO, "can't save the report: %s", error->message);
}

int command_selftest(struct invocation *invocation)
{
	static const struct usage usage = {
		.summary =
			"Checks this machine against what the drivers assume, with small workloads "
			"on one CPU.",
		.examples = "  sudo ibsctl selftest -o results\n"
			    "  sudo ibsctl --backend kernel selftest --source ibs-op\n"
			    "  ibsctl --backend sim:zen4,never-latches selftest",
	};
	g_autofree char *folder = NULL, *sources = NULL, *cpu = NULL;
	gboolean may_disrupt = FALSE;
	const GOptionEntry flags[] = {
		TEXT_FLAG("output", 'o', &folder, "DIR",
			  "save the report, and traces with no personal data"),
		TEXT_FLAG("source", 0, &sources, "LIST", "check only these sources"),
		TEXT_FLAG("cpu", 0, &cpu, "N", "the CPU to test, best an idle one"),
		SWITCH_FLAG("disruptive", &may_disrupt,
			    "also take that CPU offline, and toggle the NMI watchdog"),
		{ 0 },
	};
	struct reason why;

	if (!parse_flags(invocation, &usage, flags))
		return EXIT_USAGE;

	g_autoptr(GString) text = g_string_new(NULL);
	struct selftest test = { .folder = folder, .may_disrupt = may_disrupt, .card.text = text };
	int r = prepare(&test, invocation, sources, cpu, &why);

	if (r == 0) {
		print_title(&test.card);
		r = examine_backend(&test, invocation->backend ? invocation->backend : "auto",
				    &why);
	}
	if (r < 0)
		return fail(r, &why);

	bool passed = scorecard_finish(&test.card);
	if (folder && (r = save_report(&test, &why)) < 0)
		return fail(r, &why);
	return passed ? EXIT_DONE : EXIT_FAILED;
}
