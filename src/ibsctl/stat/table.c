#include "table.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

/* A reader thread that is merely late stays below both. */
#define NOTABLE_GAP_NS    (50 * NS_PER_MS)
#define NOTABLE_GAP_SHARE 0.1

#define LINES_PER_HEADING 40U

bool table_needs_headings(const struct table *table)
{
	return !table->intervals || table->lines >= LINES_PER_HEADING;
}

double table_seconds(const struct table *table)
{
	return (double)(table->time - table->start_time) / NS_PER_S;
}

char *group_digits(double count)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%.0f", count);
	for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
		g_string_insert_c(text, at, ',');
	return g_string_free(text, FALSE);
}

static void add_title(struct table *table, const json_t *hello, const json_t *record)
{
	g_autofree char *name =
		text_printable(record_text(json_object_get(hello, "processor"), "name"));
	g_autofree char *origin = text_printable(record_text(record, "origin"));
	bool is_hardware = strcmp(origin, origin_names[ORIGIN_HARDWARE]) == 0;

	g_string_append_printf(table->text, "Origin: %s%s\nCPU: %s\n", origin,
			       is_hardware ? "" : ", not measured on this machine", name);
	if (table->command) {
		g_autofree char *command = text_printable(table->command);

		g_string_append_printf(table->text, "Totals of all tasks, for as long as %s ran\n",
				       command);
	}
	g_string_append_c(table->text, '\n');
}

static void note_gaps(struct table *table, const json_t *records, uint64_t span_ns)
{
	uint64_t shortest = span_ns;
	size_t index;
	json_t *record;

	json_array_foreach(records, index, record)
		shortest = MIN(shortest, json_count_at(record, "interval_ns"));

	uint64_t gap = span_ns - shortest;
	if (gap > NOTABLE_GAP_NS && (double)gap > NOTABLE_GAP_SHARE * (double)span_ns)
		g_string_append_printf(
			table->text,
			"          (some of this was counted for only %.2f s of %.2f s)\n",
			(double)shortest / NS_PER_S, (double)span_ns / NS_PER_S);
}

void table_add_interval(struct table *table, const json_t *hello, const json_t *records)
{
	const json_t *first = json_array_get(records, 0);
	uint64_t began = table->intervals ? table->time : table->start_time;

	table->time = json_count_at(first, "time");
	if (!table->intervals)
		add_title(table, hello, first);

	size_t first_line = table->text->len;
	bool headed = table_needs_headings(table);
	if (table->source == SOURCE_CHA)
		cha_table_add_interval(table, records);
	else
		topdown_table_add_interval(table, records);
	note_gaps(table, records, table->time - began);

	table->lines = headed ? 0 : table->lines;
	for (size_t i = first_line; i < table->text->len; i++)
		table->lines += table->text->str[i] == '\n';
	table->intervals++;
}
