#include "test.h"

#include "base/clock.h"
#include "base/text.h"

TEST(durations_read_as_people_type_them)
{
	static const struct {
		const char *text;
		uint64_t ms;
	} cases[] = { { "500ms", 500 }, { "10s", 10000 },   { "2m", 120000 }, { "3", 3000 },
		      { "1.5", 1500 },  { " 2 S\r", 2000 }, { "1h", 3600000 } };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		uint64_t ns = 0;

		assert_int_equal(parse_duration(cases[i].text, &ns), 0);
		assert_int_equal(ns, cases[i].ms * NS_PER_MS);
	}
}

TEST(what_is_no_duration_is_refused)
{
	static const char *const cases[] = {
		"", "s", "0", "-1", "nan", "inf", "1e30", "1,5", "2d"
	};
	uint64_t ns;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		if (parse_duration(cases[i], &ns) == 0)
			fail_msg("'%s' passed for a duration", cases[i]);
}

TEST(numbers_are_decimal_unless_marked)
{
	uint64_t value = 0;

	assert_int_equal(parse_u64(" 010 ", &value), 0);
	assert_int_equal(value, 10);
	assert_int_equal(parse_u64("0XfF", &value), 0);
	assert_int_equal(value, 255);
	assert_int_equal(parse_u64("18446744073709551616", &value), -ERANGE);
	assert_int_equal(parse_u64("-1", &value), -EINVAL);
	assert_int_equal(parse_u64("1k", &value), -EINVAL);
}

TEST(names_ignore_case_space_and_underscores)
{
	static const char *const names[] = { NULL, "ibs-op", "lbr" };

	assert_int_equal(parse_name(" IBS_OP\r", names, 3), 1);
	assert_int_equal(parse_name("ibs", names, 3), -ENOENT);
}

TEST(no_escape_reaches_a_terminal)
{
	g_autofree char *text = text_printable("a\033[2J\n\xe2\x80\x8f\xc3\xa9\xff");

	assert_string_equal(text, "a?[2J??\xc3\xa9\xef\xbf\xbd");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_read_as_people_type_them),
		cmocka_unit_test(what_is_no_duration_is_refused),
		cmocka_unit_test(numbers_are_decimal_unless_marked),
		cmocka_unit_test(names_ignore_case_space_and_underscores),
		cmocka_unit_test(no_escape_reaches_a_terminal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
