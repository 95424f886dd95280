/*
 * The bounds are wide. They are there to tell a field that means what we think from one that
 * doesn't, on any CPU and beside any other load, and not to measure it.
 */
#include "judge.h"

#include <inttypes.h>
#include <math.h>

#define FEWEST_CASES 20U

#define OP       BIT32(SOURCE_IBS_OP)
#define IBS      (OP | BIT32(SOURCE_IBS_FETCH))
#define LBR      BIT32(SOURCE_LBR)
#define SAMPLERS (IBS | LBR)

static enum grade expect_share(struct ratio ratio, double least, const char *cases,
			       const char *hits, struct reason *detail)
{
	if (ratio.cases < FEWEST_CASES)
		return conclude(detail, GRADE_SKIPPED, "only %" PRIu64 " %s", ratio.cases, cases);
	return conclude(detail, pass_if(ratio_share(ratio) >= least), "%.1f%% of %" PRIu64 " %s %s",
			100 * ratio_share(ratio), ratio.cases, cases, hits);
}

static enum grade check_ip(const struct evidence *evidence, struct reason *detail)
{
	if (evidence->ip.cases >= FEWEST_CASES)
		return expect_share(evidence->ip, 0.75, "samples of the workloads",
				    "lie in their code", detail);
	return conclude(detail, pass_if(evidence->in_code >= FEWEST_CASES),
			"%" PRIu64 " of %" PRIu64 " samples lie in the workloads' code",
			evidence->in_code, evidence->samples);
}

static enum grade check_task(const struct evidence *evidence, struct reason *detail)
{
	const char *right = "name the right process";
	struct reason all;

	if (expect_share(evidence->exact_task, 0.99, "exact attributions", right, detail) ==
	    GRADE_FAIL)
		return GRADE_FAIL;

	enum grade grade = expect_share(evidence->task, 0.75, "attributed samples", right, &all);
	return conclude(detail, grade, "%s; %" PRIu64 " more landed in the daemon", all.text,
			evidence->own_samples);
}

static enum grade check_address(const struct evidence *evidence, struct reason *detail)
{
	return expect_share(evidence->address, 0.9, "data addresses", "lie in the workloads' data",
			    detail);
}

static enum grade check_dram(const struct evidence *evidence, struct reason *detail)
{
	return expect_share(evidence->dram, 0.25, "loads of the pointer chase", "come from memory",
			    detail);
}

static double dram_cycles(const struct evidence *evidence)
{
	return evidence->dram_latencies < FEWEST_CASES
		       ? NAN
		       : (double)evidence->dram_cycles / (double)evidence->dram_latencies;
}

static enum grade check_latency(const struct evidence *evidence, struct reason *detail)
{
	double cycles = dram_cycles(evidence);

	if (isnan(cycles))
		return conclude(detail, GRADE_SKIPPED, "only %" PRIu64 " loads from memory",
				evidence->dram_latencies);
	return conclude(detail, pass_if(cycles >= 50 && cycles <= 10000),
			"a load from memory takes %.0f cycles", cycles);
}

static enum grade check_sharing(const struct evidence *evidence, struct reason *detail)
{
	if (!evidence->cast.has_rival)
		return conclude(detail, GRADE_SKIPPED, "it takes a second core to share a line");
	return expect_share(evidence->peer_cache, 0.02, "accesses to the falsely shared line",
			    "come from another core's cache", detail);
}

/* The chase's one branch is always taken, which shows a bit that is simply stuck. */
static enum grade check_mispredicts(const struct evidence *evidence, struct reason *detail)
{
	struct ratio random = evidence->mispredicts[ROLE_BRANCH];
	struct ratio steady = evidence->mispredicts[ROLE_CHASE];

	if (ratio_share(random) > 0.9 && random.cases >= FEWEST_CASES &&
	    steady.cases >= FEWEST_CASES && ratio_share(steady) > 0.5)
		return conclude(detail, GRADE_FAIL,
				"even a branch that is always taken is mispredicted");
	return expect_share(random, 0.05, "branches in the unpredictable loop", "are mispredicted",
			    detail);
}

static enum grade check_order(const struct evidence *evidence, struct reason *detail)
{
	return expect_share(evidence->order, 0.9, "branches", "start where the one before led",
			    detail);
}

static enum grade check_icache(const struct evidence *evidence, struct reason *detail)
{
	return expect_share(evidence->icache_hits, 0.75, "fetches in the small loops",
			    "hit the instruction cache", detail);
}

static enum grade check_registers(const struct evidence *evidence, struct reason *detail)
{
	return expect_share(evidence->registers, 1, "raw records",
			    "hold every register that CPUID announces", detail);
}

static double mean(const struct evidence *evidence, double sum)
{
	return evidence->intervals ? sum / evidence->intervals : NAN;
}

static enum grade check_miss_latency(const struct evidence *evidence, struct reason *detail)
{
	double ns = mean(evidence, evidence->miss_ns);

	if (isnan(ns))
		return conclude(detail, GRADE_FAIL, "no miss was counted during the pointer chase");
	return conclude(detail, pass_if(ns >= 30 && ns <= 2000), "a miss of the LLC takes %.0f ns",
			ns);
}

/* Two of the three loops wait for memory, and the third guesses wrong. */
static enum grade check_bottleneck(const struct evidence *evidence, struct reason *detail)
{
	double backend = mean(evidence, evidence->parts[TOPDOWN_BACKEND_BOUND]);
	double wasted = mean(evidence, evidence->parts[TOPDOWN_BAD_SPECULATION]);

	if (isnan(backend))
		return conclude(detail, GRADE_FAIL, "no slot was counted during the workloads");
	return conclude(detail, pass_if(backend >= 0.25 && wasted >= 0.02),
			"%.0f%% of the slots are back-end bound, and %.0f%% bad speculation",
			100 * backend, 100 * wasted);
}

static const struct check {
	const char *name;
	uint32_t sources;
	bool on_timer;
	enum grade (*run)(const struct evidence *evidence, struct reason *detail);
} checks[] = {
	{ "ip", SAMPLERS, true, check_ip },
	{ "task", SAMPLERS, true, check_task },
	{ "address", OP, false, check_address },
	{ "dram", OP, false, check_dram },
	{ "latency", OP, false, check_latency },
	{ "sharing", OP, false, check_sharing },
	{ "mispredict", OP | LBR, false, check_mispredicts },
	{ "order", LBR, false, check_order },
	{ "icache", BIT32(SOURCE_IBS_FETCH), false, check_icache },
	{ "raw", IBS, false, check_registers },
	{ "latency", BIT32(SOURCE_CHA), false, check_miss_latency },
	{ "bottleneck", BIT32(SOURCE_TOPDOWN), false, check_bottleneck },
};

void judge_evidence(const struct evidence *evidence, struct sheet *sheet)
{
	struct reason detail;

	for (const struct check *check = checks; check < checks + G_N_ELEMENTS(checks); check++)
		if ((check->sources & BIT32(evidence->source)) &&
		    (check->on_timer || sheet->origin != ORIGIN_TIMER))
			sheet_mark(sheet, evidence->source, check->name,
				   check->run(evidence, &detail), detail.text);
}

/* Comparing two backends */

struct figure {
	const char *name;
	double value; /* NAN if there is too little to say */
	double slack; /* by how much another run may differ */
};

#define FIGURE_COUNT 9U

struct figures {
	struct figure of[FIGURE_COUNT];
};

static struct figure percentage(const char *name, double share)
{
	return (struct figure){ name, 100 * share, 20 };
}

static double share_of(struct ratio ratio)
{
	return ratio.cases < FEWEST_CASES ? NAN : ratio_share(ratio);
}

/* The polled weights of fetches and of branch stacks are only approximate. */
static double share_of_time(const struct evidence *evidence, enum role_id role)
{
	const double *weights = evidence->weights;
	double all = weights[ROLE_CHASE] + weights[ROLE_SHARE] + weights[ROLE_BRANCH];

	return evidence->source == SOURCE_IBS_OP && all > 0 ? weights[role] / all : NAN;
}

static struct figures figures_of(const struct evidence *evidence)
{
	double cycles = dram_cycles(evidence);
	double ns = evidence->source == SOURCE_CHA ? mean(evidence, evidence->miss_ns) : NAN;
	double intervals = evidence->source == SOURCE_TOPDOWN ? (double)evidence->intervals : NAN;

	return (struct figures){ {
		percentage("% of time in the chase", share_of_time(evidence, ROLE_CHASE)),
		percentage("% of time branching", share_of_time(evidence, ROLE_BRANCH)),
		percentage("% from memory", share_of(evidence->dram)),
		percentage("% mispredicted", share_of(evidence->mispredicts[ROLE_BRANCH])),
		percentage("% cache hits", share_of(evidence->icache_hits)),
		percentage("% retiring", evidence->parts[TOPDOWN_RETIRING] / intervals),
		percentage("% back-end bound", evidence->parts[TOPDOWN_BACKEND_BOUND] / intervals),
		{ "cycles a load", cycles, cycles / 3 },
		{ "ns a miss", ns, ns / 3 },
	} };
}

enum grade judge_agreement(const struct evidence *a, const struct evidence *b,
			   struct reason *detail)
{
	struct figures ours = figures_of(a), theirs = figures_of(b);
	g_autoptr(GString) agreed = g_string_new(NULL);

	for (size_t i = 0; i < FIGURE_COUNT; i++) {
		const struct figure *one = &ours.of[i], *other = &theirs.of[i];

		if (isnan(one->value) || isnan(other->value))
			continue;

		g_autofree char *pair =
			g_strdup_printf("%.0f and %.0f%s%s", one->value, other->value,
					*one->name == '%' ? "" : " ", one->name);
		if (fabs(one->value - other->value) > MAX(one->slack, other->slack))
			return conclude(detail, GRADE_FAIL, "they differ: %s", pair);
		g_string_append_printf(agreed, "%s%s", agreed->len ? ", " : "", pair);
	}
	if (!agreed->len)
		return conclude(detail, GRADE_SKIPPED, "too few samples to compare");
	return conclude(detail, GRADE_PASS, "%s", agreed->str);
}
