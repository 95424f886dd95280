/* The parts of selftest that no simulated defect reaches. */
#include "test.h"

#include "ibsctl/selftest/interrupts.h"
#include "ibsctl/selftest/judge.h"

#define CODE(role) (UINT64_C(0x400000) + (role)*0x100)
#define POOL       UINT64_C(0x7f0000000000)
#define PID(role)  (100U + (role))

static struct evidence evidence_of(enum source_id source)
{
	struct evidence evidence = { .source = source };

	for (unsigned role = 0; role < ROLE_COUNT; role++)
		evidence.cast.roles[role] = (struct role){ PID(role),
							   { CODE(role), CODE(role + 1) },
							   { POOL, POOL + 4096 } };
	return evidence;
}

static struct sample sample_in(enum role_id role)
{
	return (struct sample){ .ip = number_of(CODE(role)),
				.pid = number_of(PID(role)),
				.attribution = ATTRIBUTION_EXACT,
				.weight = number_of(1000) };
}

static void add(struct evidence *evidence, unsigned times, struct sample sample)
{
	while (times-- > 0)
		evidence_add_sample(evidence, &sample);
}

static void assert_line(const struct evidence *evidence, const char *grade, const char *check)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct scorecard card = { .text = text };
	struct sheet sheet = { .card = &card, .label = "dev", .origin = ORIGIN_HARDWARE };
	g_autofree char *pattern = g_strdup_printf("^%s +dev +%s ", grade, check);

	judge_evidence(evidence, &sheet);
	assert_true(g_regex_match_simple(pattern, text->str, G_REGEX_MULTILINE, 0));
}

TEST(a_raw_record_that_lacks_a_register_fails)
{
	struct evidence evidence = evidence_of(SOURCE_IBS_OP);
	struct sample sample = sample_in(ROLE_CHASE);

	evidence.wanted_registers = 0xff;
	sample.raw = &(struct ibs_registers){ .present = 0x1ff };
	add(&evidence, 100, sample);
	assert_line(&evidence, "pass", "ibs-op/raw");

	sample.raw = &(struct ibs_registers){ .present = 0x7f };
	add(&evidence, 1, sample);
	assert_line(&evidence, "fail", "ibs-op/raw");
}

TEST(an_estimate_may_miss_more_often_than_an_exact_attribution)
{
	struct evidence evidence = evidence_of(SOURCE_IBS_OP);
	struct sample stray = sample_in(ROLE_CHASE);

	add(&evidence, 100, stray);
	stray.pid = number_of(PID(ROLE_BRANCH));
	stray.attribution = ATTRIBUTION_ESTIMATED;
	add(&evidence, 10, stray);
	assert_line(&evidence, "pass", "ibs-op/task");

	stray.attribution = ATTRIBUTION_EXACT;
	add(&evidence, 2, stray);
	assert_line(&evidence, "fail", "ibs-op/task");
}

TEST(no_samples_are_no_pass)
{
	struct evidence op = evidence_of(SOURCE_IBS_OP), cha = evidence_of(SOURCE_CHA);
	struct evidence topdown = evidence_of(SOURCE_TOPDOWN);
	struct reason detail;

	assert_line(&op, "fail", "ibs-op/ip");
	assert_line(&op, "skipped", "ibs-op/dram");
	assert_line(&cha, "fail", "cha/latency");
	assert_line(&topdown, "fail", "topdown/bottleneck");
	assert_int_equal(judge_agreement(&op, &op, &detail), GRADE_SKIPPED);
}

TEST(a_ring_that_is_read_backwards_fails)
{
	const struct branch newest_first[] = {
		{ .from = CODE(0) + 0x50, .to = CODE(0) + 0x60 },
		{ .from = CODE(0) + 0x30, .to = CODE(0) + 0x40 },
	};
	const struct branch oldest_first[] = { newest_first[1], newest_first[0] };
	struct evidence evidence = evidence_of(SOURCE_LBR);
	struct sample sample = sample_in(ROLE_CHASE);

	sample.branch_count = 2;
	sample.branches = newest_first;
	add(&evidence, 50, sample);
	assert_line(&evidence, "pass", "lbr/order");

	sample.branches = oldest_first;
	add(&evidence, 50, sample);
	assert_line(&evidence, "fail", "lbr/order");
}

TEST(a_mispredict_bit_that_is_always_set_fails)
{
	struct evidence evidence = evidence_of(SOURCE_IBS_OP);

	for (enum role_id role = 0; role < ROLE_COUNT; role++) {
		struct sample sample = sample_in(role);

		sample.branch.mispredicted = FLAG_YES;
		add(&evidence, 50, sample);
	}
	assert_line(&evidence, "fail", "ibs-op/mispredict");
}

static struct evidence profile(unsigned loads, unsigned branches, uint64_t latency)
{
	struct evidence evidence = evidence_of(SOURCE_IBS_OP);
	struct sample load = sample_in(ROLE_CHASE);

	load.mem = (struct sample_mem){ .level = LEVEL_DRAM, .latency = number_of(latency) };
	add(&evidence, loads, load);
	add(&evidence, branches, sample_in(ROLE_BRANCH));
	return evidence;
}

TEST(backends_must_agree_on_time_and_on_latency)
{
	struct evidence dev = profile(50, 50, 300), close = profile(55, 45, 330);
	struct evidence biased = profile(90, 10, 300), slow = profile(50, 50, 900);
	struct reason detail;

	assert_int_equal(judge_agreement(&dev, &close, &detail), GRADE_PASS);
	assert_contains(detail.text, "300 and 330 cycles a load");
	assert_int_equal(judge_agreement(&dev, &biased, &detail), GRADE_FAIL);
	assert_contains(detail.text, "50 and 90% of time in the chase");
	assert_int_equal(judge_agreement(&dev, &slow, &detail), GRADE_FAIL);
	assert_contains(detail.text, "300 and 900 cycles a load");
}

TEST(nmis_are_found_by_column_when_a_cpu_is_offline)
{
	const char *table = "           CPU0       CPU2       CPU21\n"
			    "  0:         44          0          1   IO-APIC   2-edge      timer\n"
			    "NMI:          7 4000000000          9   Non-maskable interrupts\n"
			    "ERR:          0\n";
	uint64_t count = 0;

	assert_true(interrupts_find(table, "NMI", 2, &count));
	assert_int_equal(count, 4000000000);
	assert_true(interrupts_find(table, "NMI", 21, &count));
	assert_int_equal(count, 9);
	assert_false(interrupts_find(table, "NMI", 1, &count));
	assert_false(interrupts_find(table, "ERR", 2, &count));
	assert_false(interrupts_find("", "NMI", 0, &count));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_raw_record_that_lacks_a_register_fails),
		cmocka_unit_test(an_estimate_may_miss_more_often_than_an_exact_attribution),
		cmocka_unit_test(no_samples_are_no_pass),
		cmocka_unit_test(a_ring_that_is_read_backwards_fails),
		cmocka_unit_test(a_mispredict_bit_that_is_always_set_fails),
		cmocka_unit_test(backends_must_agree_on_time_and_on_latency),
		cmocka_unit_test(nmis_are_found_by_column_when_a_cpu_is_offline),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
