/* A row with a stacked bar for each interval, and a tree with level 2 for the whole run. */
#include <inttypes.h>
#include <math.h>

#include "table.h"

#define ROW_BAR_WIDTH  20
#define TREE_BAR_WIDTH 48

static const char *const shades[TOPDOWN_LEVEL1_PARTS] = { "█", "▓", "▒", "░" };
static const char *const headings[TOPDOWN_LEVEL1_PARTS] = { "retiring", "bad spec", "frontend",
							    "backend" };

static const char *part_name(unsigned part, unsigned member)
{
	const struct topdown_family *family = &topdown_families[part];
	const char *names[] = { family->name, family->measured, family->remainder };

	return names[member];
}

/* Weighs by slots, so that an almost idle CPU or interval counts for almost nothing. */
static void add_slots(struct slot_sums *sums, const json_t *record)
{
	double slots = (double)json_count_at(record, "slots");

	if (!json_object_get(record, part_name(0, 0)))
		return;

	sums->slots += slots;
	sums->has_level2 = json_object_get(record, part_name(0, 1));
	for (unsigned part = 0; part < TOPDOWN_LEVEL1_PARTS; part++)
		for (unsigned member = 0; member < G_N_ELEMENTS(sums->parts[0]); member++)
			sums->parts[part][member] +=
				slots *
				json_number_value(json_object_get(record, part_name(part, member)));
}

static char mark_of(const struct slot_sums *sums, unsigned part)
{
	unsigned worst = TOPDOWN_BAD_SPECULATION;

	for (unsigned loss = worst + 1; loss < TOPDOWN_LEVEL1_PARTS; loss++)
		if (sums->parts[loss][0] > sums->parts[worst][0])
			worst = loss;
	return part == worst && sums->parts[part][0] > 0 ? '*' : ' ';
}

/* Rounds both ends, so that stacked bars keep their length. */
static void add_bar(GString *text, unsigned part, double from, double to, int width)
{
	for (long cell = lround(from * width); cell < lround(MIN(to, 1) * width); cell++)
		g_string_append(text, shades[part]);
}

static void add_row(struct table *table, const char *cpu, const struct slot_sums *sums)
{
	double from = 0;

	g_string_append_printf(table->text, "%8.2f %4s ", table_seconds(table), cpu);
	if (sums->slots <= 0) {
		g_string_append_printf(table->text, "%10s\n", "idle");
		return;
	}

	for (unsigned part = 0; part < TOPDOWN_LEVEL1_PARTS; part++)
		g_string_append_printf(table->text, "%9.1f%%%c",
				       100 * sums->parts[part][0] / sums->slots,
				       mark_of(sums, part));
	g_string_append_c(table->text, ' ');
	for (unsigned part = 0; part < TOPDOWN_LEVEL1_PARTS; part++) {
		double to = from + sums->parts[part][0] / sums->slots;

		add_bar(table->text, part, from, to, ROW_BAR_WIDTH);
		from = to;
	}
	g_string_append_c(table->text, '\n');
}

static void add_headings(struct table *table)
{
	g_string_append_printf(table->text, "%8s %4s ", "time s", "cpu");
	for (unsigned part = 0; part < TOPDOWN_LEVEL1_PARTS; part++)
		g_string_append_printf(table->text, "%s %-8s ", shades[part], headings[part]);
	g_string_append(table->text, " * the largest loss\n");
}

static void add_branch(GString *text, const struct slot_sums *sums, unsigned part, unsigned member)
{
	g_autofree char *name = g_strdelimit(g_strdup(part_name(part, member)), "_", ' ');
	double share = sums->parts[part][member] / sums->slots;
	int indent = member ? 4 : 2;

	g_string_append_printf(text, "%*s%-*s%6.1f%%%c ", indent, "", 23 - indent, name,
			       100 * share, member ? ' ' : mark_of(sums, part));
	add_bar(text, part, 0, share, TREE_BAR_WIDTH);
	g_string_append_c(text, '\n');
}

static void add_tree(GString *text, const struct slot_sums *sums)
{
	unsigned members = sums->has_level2 ? G_N_ELEMENTS(sums->parts[0]) : 1;

	for (unsigned part = 0; sums->slots > 0 && part < TOPDOWN_LEVEL1_PARTS; part++)
		for (unsigned member = 0; member < members; member++)
			add_branch(text, sums, part, member);
}

static bool has_rows(const struct table *table)
{
	return !table->command || table->per_cpu;
}

void topdown_table_add_interval(struct table *table, const json_t *records)
{
	struct slot_sums all = { 0 };
	size_t index;
	json_t *record;

	if (has_rows(table) && (table_needs_headings(table) || table->tree_each_interval))
		add_headings(table);

	json_array_foreach(records, index, record) {
		g_autofree char *cpu = g_strdup_printf("%" PRIu64, json_count_at(record, "cpu"));
		struct slot_sums one = { 0 };

		add_slots(&one, record);
		add_slots(&all, record);
		add_slots(&table->whole_run, record);
		if (table->per_cpu)
			add_row(table, cpu, &one);
	}

	if (has_rows(table) && (!table->per_cpu || json_array_size(records) > 1))
		add_row(table, "all", &all);
	if (table->tree_each_interval && !table->command) {
		add_tree(table->text, &all);
		g_string_append_c(table->text, '\n');
	}
}

void topdown_table_end(struct table *table)
{
	g_autofree char *slots = group_digits(table->whole_run.slots);
	bool follows_row = has_rows(table) && (table->command || !table->tree_each_interval);

	g_string_append_printf(table->text, "%s%s slots in %.2f s\n", follows_row ? "\n" : "",
			       slots, table_seconds(table));
	add_tree(table->text, &table->whole_run);
}
