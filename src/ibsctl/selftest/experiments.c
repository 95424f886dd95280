#include "experiments.h"

#include <errno.h>

#include "base/clock.h"
#include "veil.h"

#define MSR_APIC_BASE UINT32_C(0x1b) /* any CPU has it, and reading it does nothing */

/* Long enough for what one experiment left in flight not to be blamed on the next. */
#define COOL_DOWN_NS (2 * NS_PER_MS)

/* Past these, a poll of a dozen accesses takes a fifth of the default window. */
#define SLOWEST_LOCAL_NS  (20 * NS_PER_US)
#define SLOWEST_REMOTE_NS (200 * NS_PER_US)
#define COST_TRIALS       16U

enum grade experiment_start(struct bench *bench, struct reason *detail)
{
	bench_hold(bench, (struct setting){ 0 });
	return conclude(detail, GRADE_PASS, "%s what is written",
			unit_driver_of(bench->source)->guard
				? "the interrupt's mask and the control register keep"
				: "the control registers keep");
}

struct timing {
	struct bench *bench;
	uint64_t least_ns;
};

static void time_access(void *argument)
{
	struct timing *timing = argument;
	uint64_t start = bench_now(timing->bench);

	(void)bench_peek(timing->bench, MSR_APIC_BASE);

	uint64_t ns = bench_now(timing->bench) - start;
	timing->least_ns = MIN(timing->least_ns, ns);
}

static void time_poll(struct timing *timing)
{
	if (timing->bench->source == SOURCE_LBR)
		bench_freeze(timing->bench);
	else
		bench_work(timing->bench, NS_PER_MS);

	uint64_t start = bench_now(timing->bench);
	bool full = bench_poll(timing->bench);
	uint64_t ns = bench_now(timing->bench) - start;

	if (full)
		timing->least_ns = MIN(timing->least_ns, ns);
}

/* The least of several is the cost itself; the rest is whatever else ran meanwhile. */
enum grade experiment_cost(struct bench *bench, struct reason *detail)
{
	struct timing local = { bench, NEVER }, remote = local, poll = local;
	g_autoptr(GString) text = g_string_new(NULL);

	bench_hold(bench, (struct setting){ 0 });
	for (unsigned trial = 0; trial < COST_TRIALS; trial++) {
		time_access(&local);
		(void)bench->stage->ops->from_afar(bench->stage, time_access, &remote);
		time_poll(&poll);
	}

	g_string_printf(text, "an access takes %.1f us", (double)local.least_ns / NS_PER_US);
	if (remote.least_ns != NEVER)
		g_string_append_printf(text, ", from another CPU %.1f us",
				       (double)remote.least_ns / NS_PER_US);
	if (poll.least_ns != NEVER)
		g_string_append_printf(text, ", a poll %.1f us", (double)poll.least_ns / NS_PER_US);
	return conclude(detail,
			pass_if(local.least_ns <= SLOWEST_LOCAL_NS &&
				(remote.least_ns == NEVER || remote.least_ns <= SLOWEST_REMOTE_NS)),
			"%s", text->str);
}

static enum grade perform(struct stage *stage, const struct journal *journal, enum source_id source,
			  const struct experiment *experiment, struct reason *detail)
{
	/* The veil also has the LBR driver keep the branches of our own loop. */
	CLEANUP(msr_backend_free) struct msr_backend *veil = veil_new(stage->machine);
	CLEANUP(bench_free) struct bench *bench = bench_new(stage, veil, journal, source);
	enum grade grade = bench->upset ? bench->upset : experiment->run(bench, detail);

	bench_release(bench);
	stage->ops->work(stage, COOL_DOWN_NS);
	if (!bench->upset)
		return grade;
	*detail = bench->upset_detail;
	return bench->upset;
}

static void run_one(struct stage *stage, const struct journal *journal, enum source_id source,
		    const struct experiment *experiment, struct sheet *sheet)
{
	enum grade grade = GRADE_SKIPPED;
	struct reason detail;

	if (stage->ops->enter(stage, &detail) == 0) {
		grade = perform(stage, journal, source, experiment, &detail);
		stage->ops->leave(stage);
	}
	sheet_mark(sheet, source, experiment->name, grade, detail.text);

	if (grade == GRADE_FAIL && experiment->consequence != BARS_NOTHING)
		sheet_bar(sheet, source, source, experiment->name);
	if (grade == GRADE_FAIL && experiment->consequence == BARS_IBS) {
		sheet_bar(sheet, SOURCE_IBS_OP, source, experiment->name);
		sheet_bar(sheet, SOURCE_IBS_FETCH, source, experiment->name);
	}
}

void experiments_run(struct stage *stage, const struct journal *journal, enum source_id source,
		     struct sheet *sheet)
{
	static const struct experiment *const lists[] = { ibs_experiments, lbr_experiments,
							  counter_experiments };

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		for (const struct experiment *next = lists[i]; next->name; next++)
			if ((next->sources & BIT32(source)) &&
			    (next->on_timer || !stage->machine->is_timer) &&
			    !sheet_skips(sheet, source, next->name))
				run_one(stage, journal, source, next, sheet);
}

int experiments_probe(struct stage *stage, enum source_id source, struct reason *why)
{
	int r = stage->ops->enter(stage, why);

	if (r < 0)
		return r;

	struct bench *bench = bench_new(stage, stage->machine, NULL, source);
	r = bench->upset ? refuse(why, -EOPNOTSUPP, "%s", bench->upset_detail.text) : 0;
	bench_free(bench);
	stage->ops->leave(stage);
	return r;
}
