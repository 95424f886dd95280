/* Cuts a stream into records, and hands each to its handler. */
#include "format/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "direct.h"
#include "general.h"

/* The largest real record is the start record of 4096 CPUs: 600 kB once jq has indented it. */
#define MAX_RECORD_MB   4U
#define MAX_RECORD_SIZE ((size_t)MAX_RECORD_MB << 20)

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HELLO_OPENING   "{\"type\":\"hello\""

struct record_parser {
	struct record_handlers handlers;
	void *userdata;
	struct general_reader reader;
	GString *partial;  /* a line whose end has not come yet */
	GString *indented; /* the lines so far of a record that is spread over several */
	uint64_t lines;
	uint64_t record_line; /* where the present record began */
	bool opened;          /* the first record's bracket has come */
	bool cut_short;
};

struct record_parser *record_parser_new(const struct record_handlers *handlers, void *userdata)
{
	struct record_parser *parser = g_new0(struct record_parser, 1);

	parser->handlers = *handlers;
	parser->userdata = userdata;
	parser->partial = g_string_new(NULL);
	parser->indented = g_string_new(NULL);
	return parser;
}

void record_parser_free(struct record_parser *parser)
{
	if (!parser)
		return;
	g_string_free(parser->partial, TRUE);
	g_string_free(parser->indented, TRUE);
	g_free(parser);
}

static int refuse_record(const struct record_parser *parser, const char *fault, struct reason *why)
{
	return refuse(why, -EBADMSG, "line %" PRIu64 ": %s", parser->record_line, fault);
}

static int refuse_field(const struct record_parser *parser, struct reason *why)
{
	return refuse(why, -EBADMSG,
		      "line %" PRIu64 ": \"%s\" is missing or not as ibsd-protocol(7) describes it",
		      parser->record_line, parser->reader.bad_key);
}

static int deliver_sample(const struct record_parser *parser, const struct sample *sample,
			  struct reason *why)
{
	return parser->handlers.sample ? parser->handlers.sample(sample, parser->userdata, why) : 0;
}

static int deliver_map(const struct record_parser *parser, const struct map *map,
		       struct reason *why)
{
	return parser->handlers.map ? parser->handlers.map(map, parser->userdata, why) : 0;
}

static int handle_sample(struct record_parser *parser, json_t *record, enum source_id source,
			 struct reason *why)
{
	struct sample sample;

	if (!read_sample(&parser->reader, record, source, &sample))
		return refuse_field(parser, why);
	return deliver_sample(parser, &sample, why);
}

static int handle_map(struct record_parser *parser, json_t *record, struct reason *why)
{
	struct map map;

	if (!read_map(&parser->reader, record, &map))
		return refuse_field(parser, why);
	return deliver_map(parser, &map, why);
}

static int handle_symbol(struct record_parser *parser, json_t *record, struct reason *why)
{
	struct named_range range;

	if (!read_named_range(&parser->reader, record, &range))
		return refuse_field(parser, why);
	return parser->handlers.symbol ? parser->handlers.symbol(&range, parser->userdata, why) : 0;
}

static int check_protocol(const json_t *hello, struct reason *why)
{
	double protocol = json_number_value(json_object_get(hello, "protocol"));

	if (protocol > PROTOCOL_VERSION)
		return refuse(
			why, -EPROTONOSUPPORT,
			"it uses protocol %g, and this ibsctl reads up to %d; use a newer ibsctl",
			protocol, PROTOCOL_VERSION);
	return 0;
}

static int handle_record(struct record_parser *parser, json_t *record, struct reason *why)
{
	const char *type = json_text_at(record, "type", NULL);

	if (!type)
		return refuse_record(parser, "not a record, which is an object with a \"type\"",
				     why);
	SOURCE_FOREACH(source)
		if (!source_counts(source) && strcmp(type, source_names[source]) == 0)
			return handle_sample(parser, record, source, why);
	if (strcmp(type, "map") == 0)
		return handle_map(parser, record, why);
	if (strcmp(type, "symbol") == 0)
		return handle_symbol(parser, record, why);

	int r = strcmp(type, "hello") == 0 ? check_protocol(record, why) : 0;
	if (r < 0 || !parser->handlers.other)
		return r;
	return parser->handlers.other(type, record, parser->userdata, why);
}

/* NULL if @text is not valid JSON. */
static json_t *parse_json(const char *text, size_t size)
{
	const size_t flags = JSON_ALLOW_NUL | JSON_DECODE_ANY;
	json_error_t error;
	json_t *value = json_loadb(text, size, flags, &error);

	/* jansson's integers are signed, so it can hold one from 2^63 up only as a double. */
	if (!value && json_error_code(&error) == json_error_numeric_overflow)
		return json_loadb(text, size, flags | JSON_DECODE_INT_AS_REAL, NULL);
	return value;
}

/* For the last text of a recording, which may stop anywhere. */
static int take_last(struct record_parser *parser, const char *text, size_t size,
		     struct reason *why)
{
	json_auto_t *record = parse_json(text, size);

	if (record)
		return handle_record(parser, record, why);
	if (text[0] != '{')
		return refuse_record(parser, "not valid JSON; is this a recording?", why);
	parser->cut_short = true;
	return 0;
}

static int take_record(struct record_parser *parser, const char *text, size_t size,
		       struct reason *why)
{
	json_auto_t *record = parse_json(text, size);

	if (!record) {
		/* cat puts a recording's hello on the last line of one that lacks a newline. */
		const char *hello =
			memmem(text + 1, size - 1, HELLO_OPENING, strlen(HELLO_OPENING));
		int r = hello ? take_last(parser, text, (size_t)(hello - text), why) : 0;

		if (r < 0)
			return r;
		if (hello)
			record = parse_json(hello, size - (size_t)(hello - text));
	}
	if (!record)
		return refuse_record(parser, "not valid JSON; mend or delete the line", why);
	return handle_record(parser, record, why);
}

static int refuse_size(uint64_t line, struct reason *why)
{
	return refuse(why, -EBADMSG, "line %" PRIu64 ": longer than %u MB; is this a recording?",
		      line, MAX_RECORD_MB);
}

static void append_padded(GString *buffer, const char *text, size_t size)
{
	size_t length = buffer->len + size;

	g_string_append_len(buffer, text, (gssize)size);
	g_string_set_size(buffer, length + DIRECT_PADDING);
	memset(buffer->str + length, 0, DIRECT_PADDING);
	g_string_truncate(buffer, length);
}

/* Without -c, jq starts a record with a line "{" and ends it with a "}" in the first column. */
static int take_indented(struct record_parser *parser, const char *line, size_t size,
			 struct reason *why)
{
	GString *record = parser->indented;

	if (record->len + size > MAX_RECORD_SIZE)
		return refuse_size(parser->record_line, why);
	g_string_append_len(record, line, (gssize)size);
	if (line[0] != '}')
		return 0;

	int r = take_record(parser, record->str, record->len, why);
	g_string_truncate(record, 0);
	return r;
}

/* @line is followed by DIRECT_PADDING readable bytes. */
static int take_line(struct record_parser *parser, const char *line, size_t size, bool whole,
		     struct reason *why)
{
	size_t mark = strlen(BYTE_ORDER_MARK);
	struct sample sample;
	struct map map;

	parser->lines++;
	if (size >= mark && memcmp(line, BYTE_ORDER_MARK, mark) == 0) {
		line += mark;
		size -= mark;
	}
	while (size > 0 && g_ascii_isspace(line[size - 1]))
		size--;
	if (size == 0)
		return 0;
	if (parser->indented->len > 0)
		return take_indented(parser, line, size, why);

	parser->record_line = parser->lines;
	if (read_sample_directly(&parser->reader.storage, line, &sample) == size)
		return deliver_sample(parser, &sample, why);
	if (read_map_directly(&parser->reader.storage, line, size, &map))
		return deliver_map(parser, &map, why);
	if (size == 1 && line[0] == '{')
		return take_indented(parser, line, size, why);
	if (size == 1 && line[0] == '[')
		return refuse_record(parser, "an array; take the records out with jq '.[]'", why);
	return whole ? take_record(parser, line, size, why) : take_last(parser, line, size, why);
}

static int take_partial(struct record_parser *parser, bool whole, struct reason *why)
{
	int r = take_line(parser, parser->partial->str, parser->partial->len, whole, why);

	g_string_truncate(parser->partial, 0);
	return r;
}

/*
 * Junk is refused at its first byte, without waiting for the end of a line that may never come.
 * @data is part of one line only, so that faults are found in their order however input is cut.
 */
static int check_opening(struct record_parser *parser, const char *data, size_t size,
			 struct reason *why)
{
	for (size_t i = 0; i < size && !parser->opened; i++) {
		parser->opened = data[i] == '{' || data[i] == '[';
		if (!parser->opened && !g_ascii_isspace(data[i]) &&
		    !memchr(BYTE_ORDER_MARK, data[i], sizeof(BYTE_ORDER_MARK) - 1))
			return refuse(why, -EBADMSG,
				      "line %" PRIu64 ": not valid JSON; is this a recording? "
				      "`ibsctl record` makes one",
				      parser->lines + 1);
	}
	return 0;
}

int record_parser_feed(struct record_parser *parser, const char *data, size_t size,
		       struct reason *why)
{
	int r = 0;

	while (r >= 0 && size > 0) {
		const char *newline = memchr(data, '\n', size);
		size_t length = newline ? (size_t)(newline - data) + 1 : size;
		size_t room = MAX_RECORD_SIZE - parser->partial->len;

		r = check_opening(parser, data, MIN(length, room), why);
		if (r < 0)
			return r;
		if (length > room)
			return refuse_size(parser->lines + 1, why);
		if (parser->partial->len == 0 && size - length >= DIRECT_PADDING) {
			r = take_line(parser, data, length, true, why);
		} else {
			append_padded(parser->partial, data, length);
			if (newline)
				r = take_partial(parser, true, why);
		}
		data += length;
		size -= length;
	}
	return r;
}

int record_parser_feed_piece(struct record_parser *parser, const struct piece *piece,
			     struct reason *why)
{
	size_t done = 0;
	int r = 0;

	for (const struct parsed_line *line = piece->lines; line && r >= 0; line = line->next) {
		if (done < line->start)
			r = record_parser_feed(parser, piece->text + done, line->start - done, why);
		done = line->start;
		/* Within an indented record, a line is no record of its own. */
		if (r < 0 || parser->indented->len > 0)
			continue;
		if (line->next && parser->handlers.prefetch)
			parser->handlers.prefetch(&line->next->sample, parser->userdata);
		done = line->end;
		parser->opened = true;
		parser->record_line = ++parser->lines;
		r = deliver_sample(parser, &line->sample, why);
	}
	return r < 0 ? r : record_parser_feed(parser, piece->text + done, piece->size - done, why);
}

int record_parser_finish(struct record_parser *parser, bool *ret_cut_short, struct reason *why)
{
	int r = take_partial(parser, false, why);

	if (r < 0)
		return r;
	*ret_cut_short = parser->cut_short || parser->indented->len > 0;
	return 0;
}
