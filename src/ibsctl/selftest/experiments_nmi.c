/* Whether the mask keeps every NMI of an IBS unit from the kernel. */
#include "experiments.h"
#include "ibs_bench.h"

#define NMI_ROUNDS 3U

typedef void (*nmi_trial)(struct bench *bench, unsigned number);

static uint64_t count_nmis(struct bench *bench)
{
	uint64_t count = 0;
	struct reason why;

	if (bench->stage->ops->count_nmis(bench->stage, &count, &why) < 0)
		bench_upset(bench, GRADE_SKIPPED, why.text);
	return count;
}

/*
 * The watchdog raises an NMI now and then, so one round without any is enough. A round ends at its
 * first, since each that is ours goes unclaimed.
 */
static bool has_quiet_round(struct bench *bench, nmi_trial trial)
{
	for (unsigned round = 0; round < NMI_ROUNDS; round++) {
		uint64_t before = count_nmis(bench);
		unsigned number = 0;

		do
			trial(bench, number);
		while (count_nmis(bench) == before && ++number < TRIALS);
		if (number == TRIALS)
			return true;
	}
	return false;
}

static void only_work(struct bench *bench, unsigned number UNUSED)
{
	bench_work(bench, WINDOW_NS);
}

static enum grade expect_no_nmi(struct bench *bench, nmi_trial trial, const char *occasion,
				struct reason *detail)
{
	if (has_quiet_round(bench, trial))
		return conclude(detail, GRADE_PASS, "no NMI in %u times that %s", TRIALS, occasion);

	bench_release(bench);
	bench_work(bench, 4 * WINDOW_NS);
	if (!has_quiet_round(bench, only_work))
		return conclude(
			detail, GRADE_SKIPPED,
			"NMIs arrive even with IBS off; stop perf, or whatever raises them");
	return conclude(detail, GRADE_FAIL, "an NMI arrives when %s; use only the kernel backend",
			occasion);
}

static void latch_again(struct bench *bench, unsigned number UNUSED)
{
	(void)bench_poll(bench);
	if (!work_until_latched(bench))
		bench_upset(bench, GRADE_FAIL, "the unit latches once, but not again");
}

enum grade no_nmi_while_masked(struct bench *bench, struct reason *detail)
{
	hold_short(bench);
	return expect_no_nmi(bench, latch_again, "a sample latches behind the mask", detail);
}

static void latch_and_release(struct bench *bench, unsigned number UNUSED)
{
	hold_latched(bench);
	bench_release(bench);
	bench_work(bench, WINDOW_NS);
}

enum grade no_nmi_pending(struct bench *bench, struct reason *detail)
{
	return expect_no_nmi(bench, latch_and_release, "the mask is lifted after a sample", detail);
}

/* Some of these periods end just as the unit is stopped, with the tagged op still in flight. */
static void release_at_once(struct bench *bench, unsigned number)
{
	bench_hold(bench, (struct setting){ .period = (number + 1) * (SHORT_PERIOD / 32) });
	bench_release(bench);
	bench_work(bench, 2 * WINDOW_NS);
}

enum grade no_nmi_late(struct bench *bench, struct reason *detail)
{
	return expect_no_nmi(bench, release_at_once, "the unit is stopped in mid-count", detail);
}
