#include "heading.h"

#include <inttypes.h>

#include "view.h"

static json_t *describe_origins(uint32_t origins)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned origin = 0; origin < ORIGIN_COUNT; origin++)
		if (origins & BIT32(origin))
			g_string_append_printf(text, "%s%s", text->len ? "+" : "",
					       origin ? origin_names[origin] : "unknown");
	return json_string(text->str);
}

static void note_branch_filter(json_t *result, const json_t *kinds)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(kinds); i++) {
		const char *kind = json_string_value(json_array_get(kinds, i));

		if (!kind || g_str_equal(kind, "any"))
			return;
		g_string_append_printf(list, "%s%s", i ? "," : "", kind);
	}
	if (list->len > 0)
		result_note(result,
			    "Recorded with --branches %s: other kinds of branch are missing.",
			    list->str);
}

static void note_filters(json_t *result, const struct source_summary *source)
{
	const json_t *parameters = json_object_get(source->start, "parameters");
	const char *mode = json_text_at(parameters, "mode", "");

	/* An ordinary user gets this mode without asking for it. */
	if (g_str_equal(mode, "user"))
		result_note(result, "Only user code was recorded: the kernel's part is missing.");
	if (g_str_equal(mode, "kernel"))
		result_note(result, "Only kernel code was recorded.");
	if (source->only_l3_misses)
		result_note(result, "Recorded with --l3-miss: shares are among L3 misses only.");
	if (source->min_latency > 0)
		result_note(result,
			    "Recorded with a latency threshold (--min-latency %" PRIu64
			    "): faster loads are missing, and shares are among the slower ones.",
			    source->min_latency);
	note_branch_filter(result, json_object_get(parameters, "branches"));
}

static void note_caveats(json_t *result, const struct source_summary *source)
{
	if (source->origins & BIT32(ORIGIN_SIMULATED))
		result_note(result, "Simulated samples: no program ran, and no hardware saw it.");
	if (source->origins & BIT32(ORIGIN_TIMER))
		result_note(result, "A timer took these samples, not the CPU's sampling hardware.");
	if (source->approximation)
		result_note(result, "Weights are approximate: %s.", source->approximation);
	if (source->mixed_units)
		result_note(result, "Recordings with weights in different units were joined, so "
				    "shares mean little.");
}

void heading_describe(json_t *result, const struct recording_summary *summary,
		      enum source_id source)
{
	const struct source_summary *part = &summary->sources[source];

	put(result, "processor", json_incref(summary->processor));
	put(result, "source", json_string(source_names[source]));
	put(result, "event", part->event ? json_text(part->event) : NULL);
	put(result, "other_sources", json_array());
	put(result, "origin", describe_origins(part->origins));
	put(result, "unit", json_string(part->mixed_units ? NULL : part->unit));
	put(result, "approximate", json_boolean(part->approximation));
	put(result, "cut_short", json_boolean(summary->cut_short));
	put(result, "notes", json_array());
	note_caveats(result, part);
	note_filters(result, part);
}

void heading_add_coverage(json_t *result, const struct coverage *coverage, enum source_id source,
			  uint64_t now_ns)
{
	json_auto_t *notes = coverage_notes(coverage, source, now_ns);
	double share = coverage_share(coverage, source);

	put(result, "coverage", share < 0 ? NULL : json_real(share));
	put(result, "lost", json_count(coverage_lost(coverage, source)));
	json_array_extend(json_object_get(result, "notes"), notes);
}

void heading_print(const json_t *result, struct page *page)
{
	const char *processor = json_text_at(json_object_get(result, "processor"), "name", "");
	const char *event = json_text_at(result, "event", "");
	const json_t *coverage = json_object_get(result, "coverage");
	const json_t *notes = json_object_get(result, "notes");
	double percent = coverage_percent(json_number_value(coverage));
	g_autofree char *covered =
		coverage ? g_strdup_printf(", coverage %.1f%%", percent) : g_strdup("");

	page_paragraph(page, "%s%s%s%s%s, origin %s, %.1f s%s", processor, *processor ? ": " : "",
		       json_text_at(result, "source", ""), *event ? " " : "", event,
		       json_text_at(result, "origin", ""),
		       json_number_value(json_object_get(result, "duration")),
		       json_is_true(json_object_get(result, "cut_short")) ? ", cut short" : "");
	page_paragraph(page, "%" PRIu64 " of %" PRIu64 " samples used, %" PRIu64 " lost%s",
		       json_count_at(result, "used"), json_count_at(result, "samples"),
		       json_count_at(result, "lost"), covered);
	for (size_t i = 0; i < json_array_size(notes); i++)
		page_paragraph(page, "%s", json_string_value(json_array_get(notes, i)));
	page_shares(page, "Processes", json_object_get(result, "process_names"), "name");
}
