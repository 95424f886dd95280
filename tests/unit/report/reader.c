/* What the direct writer writes, the reader reads back, however the stream is cut up. */
#include "format/reader.h"

#include "base/random.h"
#include "format/fields.h"
#include "format/reader/direct.h"
#include "format/writer.h"
#include "pieces.h"
#include "test.h"

#define SAMPLES 2000U

/* Numbers of every length, up to the largest that jansson holds exactly. */
static uint64_t any_number(struct random *random)
{
	uint64_t shift = 1 + random_below(random, 63);

	return random_next(random) >> shift;
}

static void fill_fields(struct random *random, const struct field_table *table,
			struct sample *sample)
{
	for (const struct field *field = table->fields; field < table->fields + table->count;
	     field++) {
		void *member = (char *)sample + field->offset;

		if (field->kind == FIELD_FLAG)
			*(enum flag *)member = (enum flag)random_below(random, FLAG_YES + 1);
		else if (field->kind == FIELD_WORD)
			*(uint8_t *)member = (uint8_t)random_below(random, field->word_count);
		else if (random_below(random, 4) > 0)
			*(struct number *)member = number_of(any_number(random));
	}
}

static void append_sample(GString *text, const struct sample *sample)
{
	char line[SAMPLE_LINE_MAX];

	g_string_append_len(text, line, sample_write(line, sample) - line);
}

static struct branch any_branch(struct random *random)
{
	struct branch branch = { .from = any_number(random) };

	branch.to = any_number(random);
	branch.has_cycles = random_below(random, 2);
	branch.cycles = (uint16_t)any_number(random);
	branch.mispredicted = (enum flag)random_below(random, FLAG_YES + 1);
	branch.type = (enum branch_type)random_below(random, BRANCH_TYPE_COUNT);
	return branch;
}

static enum source_id any_sampling_source(struct random *random)
{
	enum source_id source;

	do
		source = (enum source_id)random_below(random, SOURCE_COUNT);
	while (source_counts(source));
	return source;
}

static void append_any_sample(GString *text, struct random *random)
{
	static const char *const comms[] = { NULL, "", "postgres", "a\"b\\c\n\033", "漢字" };
	struct branch branches[MAX_BRANCHES];
	uint64_t stack[MAX_STACK_DEPTH];
	struct ibs_registers raw = { 0 };
	struct sample sample = { .source = any_sampling_source(random) };

	fill_fields(random, &common_fields, &sample);
	sample.comm = comms[random_below(random, G_N_ELEMENTS(comms))];
	sample.weight = number_of(any_number(random));
	sample.stack_depth = random_below(random, MAX_STACK_DEPTH + 1);
	sample.stack = sample.stack_depth ? stack : NULL;
	for (size_t i = 0; i < sample.stack_depth; i++)
		stack[i] = any_number(random);
	fill_fields(random, &stack_fields, &sample);

	if (source_provides(sample.source, PROVIDES_MEMORY)) {
		fill_fields(random, &op_fields, &sample);
		fill_fields(random, &mem_fields, &sample);
		fill_fields(random, &branch_fields, &sample);
		for (enum ibs_register which = 0; which < RAW_COUNT; which++)
			if (random_below(random, 2))
				ibs_registers_set(&raw, which, any_number(random));
		sample.raw = raw.present ? &raw : NULL;
	} else if (source_provides(sample.source, PROVIDES_FETCH)) {
		fill_fields(random, &fetch_fields, &sample);
	} else {
		sample.branches = branches;
		sample.branch_count = random_below(random, MAX_BRANCHES + 1);
		for (size_t i = 0; i < sample.branch_count; i++)
			branches[i] = any_branch(random);
	}
	append_sample(text, &sample);
}

static int rewrite_sample(const struct sample *sample, void *text, struct reason *why UNUSED)
{
	append_sample(text, sample);
	return 0;
}

static int rewrite_map(const struct map *map, void *text, struct reason *why UNUSED)
{
	json_append_line(text, map_to_json(map));
	return 0;
}

static int rewrite_symbol(const struct named_range *range, void *text, struct reason *why UNUSED)
{
	json_append_line(text, named_range_to_json(range));
	return 0;
}

/* Each piece has an allocation of its own, so that a sanitizer sees a read past its end. */
static char *rewrite(const char *text, size_t size, size_t largest_piece, bool *ret_cut_short)
{
	static const struct record_handlers handlers = { .sample = rewrite_sample,
							 .map = rewrite_map,
							 .symbol = rewrite_symbol,
							 .other = NULL };
	GString *out = g_string_new(NULL);
	CLEANUP(record_parser_free)
	struct record_parser *parser = record_parser_new(&handlers, out);
	struct random random = { largest_piece };
	struct reason why;

	while (size > 0) {
		size_t length = 1 + random_below(&random, MIN(largest_piece, size));
		g_autofree char *piece = g_memdup2(text, length);

		if (record_parser_feed(parser, piece, length, &why) < 0)
			fail_msg("%s", why.text);
		text += length;
		size -= length;
	}
	assert_int_equal(record_parser_finish(parser, ret_cut_short, &why), 0);
	return g_string_free(out, FALSE);
}

static void assert_round_trip(const GString *text, size_t largest_piece)
{
	bool cut_short = true;
	g_autofree char *again = rewrite(text->str, text->len, largest_piece, &cut_short);

	assert_int_equal(strlen(again), text->len);
	assert_memory_equal(again, text->str, text->len);
	assert_false(cut_short);
}

TEST(test_samples_survive_in_pieces_of_any_size)
{
	g_autoptr(GString) text = g_string_new(NULL);
	struct random random = { 1 };

	for (unsigned i = 0; i < SAMPLES; i++)
		append_any_sample(text, &random);
	for (size_t largest_piece = 50; largest_piece < text->len; largest_piece *= 30)
		assert_round_trip(text, largest_piece);
}

/* What the direct reader makes of @line, written again; or NULL if it declines. */
static char *rewrite_directly(const char *line)
{
	static struct record_storage storage;
	size_t size = strlen(line);
	g_autofree char *padded = memcpy(g_malloc0(size + DIRECT_PADDING), line, size + 1);
	GString *text = g_string_new(NULL);
	struct sample sample;
	struct map map;

	if (size > 0 && read_sample_directly(&storage, padded, &sample) == size)
		append_sample(text, &sample);
	else if (read_map_directly(&storage, padded, size, &map))
		json_append_line(text, map_to_json(&map));
	return g_string_free(text, text->len == 0);
}

/* Whether the direct reader takes @line. If so, it must read what jansson reads. */
static bool direct_reader_agrees(const char *line)
{
	g_autofree char *found = rewrite_directly(line);
	json_auto_t *exact = found ? json_loads(found, 0, NULL) : NULL;
	bool cut_short;

	if (!found)
		return false;

	/* A leading space makes the direct reader decline. */
	g_autofree char *indented = g_strconcat(" ", line, "\n", NULL);
	g_autofree char *expected = rewrite(indented, strlen(indented), SIZE_MAX, &cut_short);
	if (exact) /* or else the damage has made a number that jansson rounds */
		assert_string_equal(found, expected);
	return true;
}

static void try_damaged(const GString *text, struct random *random, unsigned times)
{
	static const char damage[] = "0019afux\"\\,:{}[] .e-\x80";

	for (unsigned i = 0; i < times; i++) {
		g_autoptr(GString) broken = g_string_new(text->str);
		uint64_t near_an_end = random_below(random, MIN(text->len, 600));
		gssize at = (gssize)(i % 2 ? near_an_end : text->len - 1 - near_an_end);

		g_string_erase(broken, at, (gssize)random_below(random, 2));
		g_string_insert_len(broken, at, &damage[random_below(random, strlen(damage))],
				    (gssize)random_below(random, 2));
		(void)direct_reader_agrees(broken->str);
	}
}

/* As Python's json.dumps() spells a line, and then as ibsd does. */
static void assert_taken_with_and_without_spaces(GString *text, struct random *random,
						 unsigned damages)
{
	g_string_truncate(text, text->len - 1);

	g_autoptr(GString) spaced = g_string_new(text->str);
	g_string_replace(spaced, ",", ", ", 0);
	g_string_replace(spaced, ":", ": ", 0);
	assert_true(direct_reader_agrees(spaced->str));
	assert_true(direct_reader_agrees(text->str));
	try_damaged(spaced, random, damages);
	try_damaged(text, random, damages);
}

TEST(test_direct_reader_takes_what_was_written_and_never_misreads)
{
	const struct map map = {
		7, 99, 0x1000, UINT64_MAX, 0, "/漢字", "00ff", "/proc/7/root", true
	};
	g_autoptr(GString) text = g_string_new(NULL);
	struct random random = { 2 };

	json_append_line(text, map_to_json(&map));
	assert_taken_with_and_without_spaces(text, &random, 2000);
	for (unsigned i = 0; i < SAMPLES / 4; i++) {
		g_string_truncate(text, 0);
		append_any_sample(text, &random);
		assert_taken_with_and_without_spaces(text, &random, 10);
	}
}

TEST(test_both_readers_take_the_largest_number)
{
	static const char line[] = " {\"type\":\"ibs-op\",\"weight\":18446744073709551615}\n";
	bool cut_short;
	g_autofree char *general = rewrite(line, strlen(line), SIZE_MAX, &cut_short);
	g_autofree char *bare = g_strstrip(g_strdup(line));
	g_autofree char *direct = rewrite_directly(bare);

	assert_string_equal(general, line + 1);
	assert_string_equal(direct, line + 1);
	assert_null(rewrite_directly("{\"type\":\"ibs-op\",\"weight\":18446744073709551616}"));
}

TEST(test_maps_and_symbols_survive)
{
	const struct map maps[] = {
		{ 7, 99, 0x1000, UINT64_MAX, 0x2000, "/my \"app\"", "00ff", "/proc/7/root", false },
		{ .pid = 8, .end = 1, .path = "[heap]", .data = true },
	};
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(maps); i++)
		json_append_line(text, map_to_json(&maps[i]));
	json_append_line(text,
			 named_range_to_json(&(struct named_range){ 7, 1, 2, "f", "f.c", 3 }));
	assert_round_trip(text, 1);
}

TEST(test_stream_may_stop_at_any_byte)
{
	const struct sample sample = { .comm = "漢字",
				       .ip = number_of(1),
				       .weight = number_of(25) };
	g_autoptr(GString) text = g_string_new(NULL);

	append_sample(text, &sample);

	size_t line = text->len;
	append_sample(text, &sample);
	for (size_t size = line + 1; size < text->len - 1; size++) {
		bool cut_short = false;
		g_autofree char *again = rewrite(text->str, size, SIZE_MAX, &cut_short);

		assert_true(cut_short);
		assert_int_equal(strlen(again), line);
	}
}

/* What the reader says of @text, when it is fed @piece bytes at a time. */
static char *verdict_on(const char *text, size_t size, size_t piece)
{
	static const struct record_handlers none;
	CLEANUP(record_parser_free)
	struct record_parser *parser = record_parser_new(&none, NULL);
	struct reason why = { 0 };
	bool cut_short = false;
	int r = read_in_pieces(parser, text, size, piece, &cut_short, &why);

	return g_strdup(r < 0 ? why.text : cut_short ? "cut short" : "whole");
}

/* Every text of five bytes, made of those that mean something at the start of a recording. */
TEST(test_verdict_does_not_depend_on_the_pieces)
{
	static const char bytes[8] = { '\xef', '\xbb', '\xbf', '\n', ' ', 'x', '{', '}' };
	char text[5];

	for (unsigned digits = 0; digits < 1U << (3 * sizeof(text)); digits++) {
		for (size_t i = 0; i < sizeof(text); i++)
			text[i] = bytes[(digits >> (3 * i)) % 8];

		g_autofree char *at_once = verdict_on(text, sizeof(text), sizeof(text));
		g_autofree char *bytewise = verdict_on(text, sizeof(text), 1);
		assert_string_equal(at_once, bytewise);
	}
}

TEST(test_junk_after_blank_lines_is_refused_with_its_line)
{
	static const char text[] = "\xef\xbb\xbf\r\n\r\nPERFILE2";
	g_autofree char *verdict = verdict_on(text, strlen(text), SIZE_MAX);

	assert_true(g_str_has_prefix(verdict, "line 3: not valid JSON; is this a recording?"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_samples_survive_in_pieces_of_any_size),
		cmocka_unit_test(test_direct_reader_takes_what_was_written_and_never_misreads),
		cmocka_unit_test(test_both_readers_take_the_largest_number),
		cmocka_unit_test(test_maps_and_symbols_survive),
		cmocka_unit_test(test_stream_may_stop_at_any_byte),
		cmocka_unit_test(test_verdict_does_not_depend_on_the_pieces),
		cmocka_unit_test(test_junk_after_blank_lines_is_refused_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
