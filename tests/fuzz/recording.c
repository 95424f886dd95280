/* A recording reads the same however it is cut into pieces, and what is read can be written. */
#include "fuzz.h"

#include "../unit/report/pieces.h"

static int take_sample(const struct sample *sample, void *text, struct reason *why UNUSED)
{
	append_sample(text, sample);
	return 0;
}

static int take_map(const struct map *map, void *text, struct reason *why UNUSED)
{
	json_append_line(text, map_to_json(map));
	return 0;
}

static int take_symbol(const struct named_range *range, void *text, struct reason *why UNUSED)
{
	json_append_line(text, named_range_to_json(range));
	return 0;
}

static int take_other(const char *type, json_t *record, void *text, struct reason *why UNUSED)
{
	g_assert(json_is_object(record));
	g_string_append_printf(text, "%s\n", type);
	return 0;
}

/* All that the reader has to say, its verdict included. */
static GString *transcript_of(const char *data, size_t size, size_t piece)
{
	static const struct record_handlers handlers = {
		.sample = take_sample, .map = take_map, .symbol = take_symbol, .other = take_other
	};
	GString *text = g_string_new(NULL);
	CLEANUP(record_parser_free)
	struct record_parser *parser = record_parser_new(&handlers, text);
	struct reason why = { 0 };
	bool cut_short = false;
	int r = read_in_pieces(parser, data, size, piece, &cut_short, &why);

	assert_explained(r, &why);
	g_string_append_printf(text, "%d %d %s", r, cut_short, r < 0 ? why.text : "");
	return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) whole = transcript_of((const char *)data, size, size);
	g_autoptr(GString) pieces = transcript_of((const char *)data, size, 1 + size % 61);

	g_assert_cmpstr(whole->str, ==, pieces->str);
	return 0;
}
