#include "sim/rig.h"

#include <glib/gstdio.h>

#include "msr/trace.h"

#define HEADING "ibsd-trace 1\norigin simulated\ncpus 0-1\n"

static char *scratch_file(const char *text)
{
	char *path = NULL;

	(void)close(g_file_open_tmp("ibsd-XXXXXX.trace", &path, NULL));
	assert_true(g_file_set_contents(path, text, -1, NULL));
	return path;
}

static int open_text(const char *text, struct msr_backend **ret, struct reason *why)
{
	g_autofree char *path = scratch_file(text);
	int r = msr_replay_open(path, ret, why);

	(void)g_unlink(path);
	return r;
}

/* Everything that a driver can observe, folded into text. */
static char *observe(struct msr_backend *backend)
{
	struct cpuid_leaf leaf = { 0 };
	uint64_t control = 0, none = 0;
	int written = msr_write(backend, 1, OP_CTL, 0x1234);
	int was_read = msr_read(backend, 1, OP_CTL, &control);
	int faulted = msr_read(backend, 0, 0x12345, &none);
	int gate = msr_gate(backend, 0, RISK_INTERRUPT, NULL);

	(void)backend->ops->cpuid(backend, 1, 0x8000001b, 0, &leaf);
	return g_strdup_printf("%d %d %#lx %d %d %#x %lu %lu", written, was_read, control, faulted,
			       gate, leaf.eax, msr_now_ns(backend, 1),
			       msr_fact(backend, 1, FACT_SEED, 0));
}

TEST(a_replay_shows_a_driver_what_the_traced_backend_did)
{
	CLEANUP(msr_backend_free) struct msr_backend *replay = NULL;
	g_autofree char *path = scratch_file("");
	struct msr_backend *trace;

	assert_int_equal(msr_trace_open(open_sim("zen4"), path, &trace, NULL), 0);
	g_autofree char *live = observe(trace);
	msr_backend_free(trace);
	assert_int_equal(msr_replay_open(path, &replay, NULL), 0);
	(void)g_unlink(path);

	g_autofree char *replayed = observe(replay);
	assert_true(g_str_has_prefix(live, "0 0 0x1234 -5 0 0x"));
	assert_string_equal(replayed, live);
	assert_int_equal(replay->origin, ORIGIN_REPLAYED);
	assert_int_equal(msr_health(replay, NULL), 0);
}

TEST(a_driver_that_strays_is_told_the_line_and_both_accesses)
{
	CLEANUP(msr_backend_free) struct msr_backend *replay = NULL;
	struct reason why;

	assert_int_equal(open_text(HEADING "0 write 0x850 0x10400\nend\n", &replay, NULL), 0);
	assert_int_equal(msr_write(replay, 0, LVT, 0x400), -EPROTO);
	assert_int_equal(msr_health(replay, &why), -EPROTO);
	assert_contains(why.text,
			"line 4: expected '0 write 0x850 0x10400', but got '0 write 0x850 0x400'");
}

TEST(a_driver_that_stops_early_has_strayed)
{
	CLEANUP(msr_backend_free) struct msr_backend *replay = NULL;

	assert_int_equal(open_text(HEADING "0 read 0x850 0x400\nend\n", &replay, NULL), 0);
	msr_replay_expect_end(replay, 1);
	assert_int_equal(msr_health(replay, NULL), 0);
	msr_replay_expect_end(replay, 0);
	assert_int_equal(msr_health(replay, NULL), -EPROTO);
}

TEST(a_trace_that_an_editor_saved_still_reads)
{
	CLEANUP(msr_backend_free) struct msr_backend *replay = NULL;

	assert_int_equal(open_text("\xef\xbb\xbfIBSD-TRACE 1\r\n\r\n# why\r\ncpus 0, 1\r\n  0  "
				   "READ\t0X850 0x4A0 \r\nend",
				   &replay, NULL),
			 0);
	assert_int_equal(get(replay, LVT), 0x4a0);
}

TEST(half_a_last_line_is_not_taken_for_a_value)
{
	CLEANUP(msr_backend_free) struct msr_backend *replay = NULL;
	uint64_t value;

	assert_int_equal(open_text(HEADING "0 read 0x850 0x400\n0 read 0x850 0x10", &replay, NULL),
			 0);
	assert_int_equal(get(replay, LVT), 0x400);
	assert_int_equal(msr_read(replay, 0, LVT, &value), -ENODATA);
}

TEST(what_can_not_be_read_says_why)
{
	static const char *const cases[][2] = {
		{ "ibsd-trace 2\n", "upgrade ibsd" },
		{ "{\"type\":\"hello\"}\n", "it is no trace" },
		{ HEADING "0 read 0x850\n", "line 4" },
		{ HEADING "2 read 0x850 0x0\n", "line 4" },
	};
	struct msr_backend *replay;
	struct reason why;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_true(open_text(cases[i][0], &replay, &why) < 0);
		assert_contains(why.text, cases[i][1]);
	}
}

TEST(a_full_disk_fails_the_trace_but_no_access)
{
	CLEANUP(msr_backend_free) struct msr_backend *trace = NULL;
	struct reason why;

	assert_int_equal(msr_trace_open(open_sim("zen4"), "/dev/full", &trace, NULL), 0);
	assert_int_equal(msr_health(trace, &why), -EIO);
	assert_contains(why.text, "No space left");
	put(trace, LVT, 0x10400);
	assert_int_equal(get(trace, LVT), 0x10400);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_replay_shows_a_driver_what_the_traced_backend_did),
		cmocka_unit_test(a_driver_that_strays_is_told_the_line_and_both_accesses),
		cmocka_unit_test(a_driver_that_stops_early_has_strayed),
		cmocka_unit_test(a_trace_that_an_editor_saved_still_reads),
		cmocka_unit_test(half_a_last_line_is_not_taken_for_a_value),
		cmocka_unit_test(what_can_not_be_read_says_why),
		cmocka_unit_test(a_full_disk_fails_the_trace_but_no_access),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
