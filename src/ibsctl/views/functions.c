/* Where the time goes: by function, and with call stacks also by what a function calls. */
#include "view.h"

#define CALLERS_SHOWN 5U
#define OBJECTS_SHOWN 10U

/*
 * A function may have any number of callers, so keeping them sorted would take quadratic time. Each
 * call is appended instead, and those of one caller are merged whenever the room is used up.
 */
struct caller_list {
	struct tally_entry *entries; /* the keys are struct function_rows */
	uint32_t count, room;
};

struct function_row {
	struct row row;
	double total;         /* with its callees */
	uint64_t last_sample; /* that added to total: recursion counts once */
	struct caller_list callers;
	uint32_t merged_at; /* its index in the list that was last merged with it as a caller */
};

struct functions {
	struct sums sums;
	bool has_stacks;
};

static struct function_row *function_of(struct sums *sums, const struct frame *frame)
{
	struct function_row *function = sums_row(sums, frame_key(frame), frame->location);

	if (frame->function != frame->location->function) /* it is inlined here */
		function->row.function = frame->function;
	return function;
}

static void merge_callers(struct caller_list *list)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < list->count; i++) {
		struct tally_entry entry = list->entries[i];
		struct function_row *caller = (void *)(uintptr_t)entry.key;

		if (caller->merged_at < kept && list->entries[caller->merged_at].key == entry.key) {
			list->entries[caller->merged_at].weight += entry.weight;
		} else {
			caller->merged_at = kept;
			list->entries[kept++] = entry;
		}
	}
	list->count = kept;
}

static void append_caller(struct caller_list *list, struct function_row *caller, double weight)
{
	if (list->count == list->room) {
		merge_callers(list);
		if (list->count >= list->room / 2) {
			list->room = MAX(2 * list->room, 4);
			list->entries = g_renew(struct tally_entry, list->entries, list->room);
		}
	}
	list->entries[list->count++] = (struct tally_entry){ (uintptr_t)caller, weight };
}

/* Adds @weight to the total of @callee and of each of its @callers, once even if they recurse. */
static void add_callers(struct sums *sums, struct function_row *callee, const struct frame *callers,
			size_t count, double weight)
{
	uint64_t this_sample = sums->samples + 1;

	for (size_t i = 0; i < count; i++) {
		struct function_row *caller = function_of(sums, &callers[i]);

		if (caller != callee && callee->last_sample != this_sample) {
			callee->last_sample = this_sample;
			callee->total += weight;
			append_caller(&callee->callers, caller, weight);
		}
		callee = caller;
	}
	if (callee->last_sample != this_sample)
		callee->total += weight;
}

static bool add(struct sums *sums, struct resolved_sample *sample)
{
	const struct frame *frames;

	if (!sample->fields->ip.present)
		return false;

	size_t depth = sums->options->inlined ? sample_inlined_frames(sample, &frames)
					      : sample_frames(sample, &frames);
	struct function_row *function = function_of(sums, &frames[0]);

	row_count(&function->row, sample->weight);
	add_callers(sums, function, frames + 1, depth - 1, sample->weight);
	((struct functions *)sums)->has_stacks |= depth > 1;
	return true;
}

static json_t *describe_object(uint64_t key)
{
	const struct object *object = (const void *)(uintptr_t)key;

	return json_pack("{soso}", "object", json_text(object->name), "path",
			 json_text(object->path));
}

/* An object without symbols is spread over many small rows, so its whole share is told too. */
static void summarize(struct sums *sums, json_t *result)
{
	struct tally objects = { 0 };
	GHashTableIter iterator;
	void *value;

	g_hash_table_iter_init(&iterator, sums->rows);
	while (g_hash_table_iter_next(&iterator, NULL, &value)) {
		const struct row *row = value;

		merge_callers(&((struct function_row *)value)->callers);
		if (row->samples > 0)
			tally_add(&objects, (uintptr_t)row->location->object, row->weight);
	}
	put(result, "objects", tally_heaviest(&objects, OBJECTS_SHOWN, describe_object));
	tally_clear(&objects);
}

static json_t *name_row(const struct row *row)
{
	json_t *description = describe_function(row->location);

	if (row->function == row->location->function)
		return description;
	put(description, "symbol", json_text(row->function->name));
	return put(description, "kind", json_string("inlined"));
}

static json_t *describe_caller(uint64_t key)
{
	return name_row((const void *)(uintptr_t)key);
}

static json_t *describe(const struct sums *sums, const struct row *row)
{
	const struct function_row *function = (const void *)row;
	json_t *description = put_weights(name_row(row), sums, row);

	if (!((const struct functions *)sums)->has_stacks)
		return description;

	const struct tally merged = { function->callers.entries, function->callers.count };
	json_t *callers = tally_heaviest(&merged, CALLERS_SHOWN, describe_caller);
	put(description, "total_share", json_ratio(function->total, sums->weight));
	put(description, "caller",
	    json_incref(json_object_get(json_array_get(callers, 0), "symbol")));
	return put(description, "callers", callers);
}

static const struct column columns[] = {
	{ "share", "share", COLUMN_PERCENT },
	{ "total", "total_share", COLUMN_PERCENT },
	{ "weight", "weight", COLUMN_WEIGHT },
	{ "samples", "samples", COLUMN_NUMBER },
	{ "function", "symbol", COLUMN_NAME },
	{ "", "kind", COLUMN_WORD },
	{ "object", "object", COLUMN_NAME },
	{ "mostly from", "caller", COLUMN_NAME },
	{ 0 },
};

static void print_objects(const json_t *result, struct page *page)
{
	page_shares(page, "Objects", json_object_get(result, "objects"), "object");
}

static void clear_row(struct row *row)
{
	g_free(((struct function_row *)row)->callers.entries);
}

const struct view functions_view = {
	.name = "functions",
	.summary = "where the time goes",
	.needs = "samples with an address",
	.advice = "record with `ibsctl record -o FILE -- CMD`",
	.provided = PROVIDES_SAMPLES,
	.sort_keys = {
		{ "share", SORT_SUM, offsetof(struct row, weight) },
		{ "total", SORT_SUM, offsetof(struct function_row, total) },
		{ "samples", SORT_COUNT, offsetof(struct row, samples) },
	},
	.tables = { { "rows", columns } },
	.row_names = { "symbol", "object" },
	.default_limit = 20,
	.sums_size = sizeof(struct functions),
	.row_size = sizeof(struct function_row),
	.add = add,
	.summarize = summarize,
	.describe = describe,
	.print_above = print_objects,
	.clear_row = clear_row,
};
