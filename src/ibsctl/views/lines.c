/*
 * Where the time goes, by source line. Samples are added up by instruction, and lines are looked up
 * only for a result: `top` feeds this view all the time, and may never show it.
 */
#include "view.h"

struct line_row {
	struct row row;
	const struct source_frame *innermost;
};

struct line_sums {
	struct sums sums;
	GHashTable *instructions; /* struct row by location */
	GPtrArray *in_order;      /* the same rows, which it owns */
};

static bool add(struct sums *sums, struct resolved_sample *sample)
{
	struct line_sums *lines = (void *)sums;

	if (!sample->fields->ip.present)
		return false;
	if (!lines->instructions) {
		lines->instructions = g_hash_table_new(NULL, NULL);
		lines->in_order = g_ptr_array_new_with_free_func(g_free);
	}

	const struct location *location = sample_location(sample);
	struct row *instruction = g_hash_table_lookup(lines->instructions, location);
	if (!instruction) {
		instruction = g_new0(struct row, 1);
		instruction->location = location;
		g_hash_table_insert(lines->instructions, (void *)location, instruction);
		g_ptr_array_add(lines->in_order, instruction);
	}
	row_count(instruction, sample->weight);
	return true;
}

/* The code of a function that has no lines is one row. The caller frees the key. */
static char *line_key(const struct location *location, const struct source_frame *innermost)
{
	const struct frame function = { location, location->function };
	const struct frame inlined = { location, innermost->function };
	const char *file = innermost->source.file;

	return g_strdup_printf("%p %p %u %s", frame_key(&function), frame_key(&inlined),
			       innermost->source.line, file ? file : "");
}

static void summarize(struct sums *sums, json_t *result)
{
	const struct line_sums *lines = (void *)sums;
	g_autoptr(GHashTable) rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	double without_line = 0;

	sums_drop_rows(sums);
	for (guint i = 0; i < lines->in_order->len; i++) {
		const struct row *instruction = lines->in_order->pdata[i];
		const struct location *location = instruction->location;
		const struct source_frame *innermost = location_frames(location)->frame;
		g_autofree char *key = line_key(location, innermost);
		struct line_row *line = g_hash_table_lookup(rows, key);

		if (!line) {
			line = sums_row(sums, location, location);
			line->innermost = innermost;
			g_hash_table_insert(rows, g_steal_pointer(&key), line);
		}
		row_merge(&line->row, instruction);
		without_line += innermost->source.file ? 0 : instruction->weight;
	}
	if (without_line > 0)
		result_note(result,
			    "%.1f%% is in code without line numbers, which has one row for each "
			    "function. Build with -g, or install the debug packages.",
			    100 * without_line / sums->weight);
}

static json_t *describe(const struct sums *sums, const struct row *row)
{
	const struct source_frame *innermost = ((const struct line_row *)row)->innermost;
	json_t *description = put_source(describe_function(row->location), row->location);

	if (innermost->function != row->function)
		put(description, "inlined", json_text(innermost->function->name));
	return put_weights(description, sums, row);
}

static const struct column columns[] = {
	{ "share", "share", COLUMN_PERCENT },
	{ "weight", "weight", COLUMN_WEIGHT },
	{ "samples", "samples", COLUMN_NUMBER },
	{ "line", "source", COLUMN_NAME },
	{ "function", "symbol", COLUMN_NAME },
	{ "inlined", "inlined", COLUMN_DETAIL },
	{ 0 },
};

static void clear_sums(struct sums *sums)
{
	struct line_sums *lines = (void *)sums;

	g_clear_pointer(&lines->instructions, g_hash_table_unref);
	g_clear_pointer(&lines->in_order, g_ptr_array_unref);
}

const struct view lines_view = {
	.name = "lines",
	.summary = "the hottest source lines",
	.needs = "samples with an address",
	.advice = "record with `ibsctl record -o FILE -- CMD`",
	.provided = PROVIDES_SAMPLES,
	.sort_keys = {
		{ "share", SORT_SUM, offsetof(struct row, weight) },
		{ "samples", SORT_COUNT, offsetof(struct row, samples) },
	},
	.tables = { { "rows", columns } },
	.row_names = { "symbol", "object", "source", "inlined" },
	.default_limit = 20,
	.sums_size = sizeof(struct line_sums),
	.row_size = sizeof(struct line_row),
	.add = add,
	.summarize = summarize,
	.describe = describe,
	.clear_sums = clear_sums,
};
