#include "test.h"

#include "base/cpuset.h"

TEST(lists_read_as_people_type_them)
{
	static const char *const cases[][2] = {
		{ "3", "3" },       { "0-3,8", "0-3,8" },           { " 8, 0 - 3 ,\r\n", "0-3,8" },
		{ "1 2 3", "1-3" }, { "63,64,4095", "63-64,4095" }, { "", "" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct cpuset set;

		assert_int_equal(cpuset_parse(cases[i][0], &set, NULL), 0);
		g_autofree char *list = cpuset_format(&set);
		assert_string_equal(list, cases[i][1]);
	}
}

TEST(wrong_lists_are_named_and_change_nothing)
{
	static const char *const cases[] = { "3-1", "-1", "1-", "x", "1,,2", "1.5", "0-4096" };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct cpuset set = { { 5 } };
		struct reason why;

		assert_true(cpuset_parse(cases[i], &set, &why) < 0);
		assert_contains(why.text, cases[i]);
		assert_int_equal(set.words[0], 5);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_read_as_people_type_them),
		cmocka_unit_test(wrong_lists_are_named_and_change_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
