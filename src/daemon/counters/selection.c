#include "selection.h"

#include <errno.h>
#include <string.h>

#include "nearest.h"

/* They take three counters, which leaves one for another client. */
#define DEFAULT_METRICS "llc-misses-per-second,llc-miss-latency,llc-miss-cycles,uncore-frequency"

typedef int (*list_reader)(struct selection *selection, const struct cha_catalog *catalog,
			   const char *list, struct reason *why);

static void add_name(json_t *names, const char *name)
{
	size_t index;
	json_t *known;

	json_array_foreach(names, index, known)
		if (strcmp(json_string_value(known), name) == 0)
			return;
	json_array_append_new(names, json_string(name));
}

static int refuse_too_many(struct reason *why)
{
	return refuse(why, -EINVAL, "more than %u names, for a CHA box with %u counters",
		      MAX_SELECTED, CHA_COUNTERS);
}

/* @asked is the event or metric that the user named. */
static int select_event(struct selection *selection, const char *label,
			const struct cha_event *event, const char *asked, struct reason *why)
{
	struct reason cause;

	for (size_t i = 0; i < selection->count; i++) {
		if (strcmp(selection->counts[i].event, label) != 0)
			continue;
		if (cha_event_equal(&selection->events[i], event))
			return 0;
		return refuse(why, -EINVAL, "two different events are named \"%.200s\"", label);
	}
	if (selection->count == MAX_SELECTED)
		return refuse_too_many(why);
	if (cha_place(selection->placed, event, 1, &cause) < 0)
		return refuse(why, -EINVAL,
			      "the events don't fit together: for %.200s, this CPU %s", asked,
			      cause.text);

	selection->counts[selection->count].event = g_strdup(label);
	selection->events[selection->count++] = *event;
	return 0;
}

static int read_events(struct selection *selection, const struct cha_catalog *catalog,
		       const char *list, struct reason *why)
{
	g_auto(GStrv) texts = event_split(list);

	if (!*texts)
		return refuse(why, -EINVAL, "an event is empty; `ibsctl list` shows the names");

	for (char **text = texts; *text; text++) {
		g_autofree char *label = NULL;
		struct cha_event event;

		int r = event_parse(catalog, *text, &event, &label, why);
		if (r >= 0)
			r = select_event(selection, label, &event, label, why);
		if (r < 0)
			return r;
		add_name(selection->event_names, label);
	}
	return 0;
}

static int refuse_metric(const char *name, struct reason *why)
{
	struct nearest nearest = { .wanted = name };

	for (size_t i = 0; i < cha_metric_count; i++)
		nearest_consider(&nearest, cha_metrics[i].name, cha_metrics[i].name);
	return refuse(why, -EINVAL,
		      "unknown metric \"%.100s\"; the nearest is %s. `ibsctl list` shows all", name,
		      nearest.best);
}

static int read_metrics(struct selection *selection, const struct cha_catalog *catalog UNUSED,
			const char *list, struct reason *why)
{
	g_auto(GStrv) names = g_strsplit(list, ",", -1);
	bool empty = true;

	for (char **name = names; *name; name++) {
		if (!*g_strstrip(*name))
			continue;

		const struct cha_metric *metric = cha_metric_find(*name);
		if (!metric)
			return refuse_metric(*name, why);
		add_name(selection->metric_names, metric->name);
		empty = false;
	}
	return empty ? refuse(why, -EINVAL, "a metric is empty; `ibsctl list` shows the names") : 0;
}

static int read_lists(struct selection *selection, const struct cha_catalog *catalog,
		      const json_t *lists, list_reader read_list, struct reason *why)
{
	size_t index;
	json_t *list;

	if (json_array_size(lists) > MAX_SELECTED)
		return refuse_too_many(why);

	json_array_foreach(lists, index, list) {
		if (json_string_length(list) > MAX_EVENT_TEXT)
			return refuse(why, -EINVAL, "an event or metric is longer than %u bytes",
				      MAX_EVENT_TEXT);
		int r = read_list(selection, catalog, json_string_value(list), why);
		if (r < 0)
			return r;
	}
	return 0;
}

static int select_for_metrics(struct selection *selection, const struct cha_catalog *catalog,
			      bool bandwidths, struct reason *why)
{
	size_t index;
	json_t *name;

	json_array_foreach(selection->metric_names, index, name) {
		const struct cha_metric *metric = cha_metric_find(json_string_value(name));
		struct cha_totals chosen = { .counts = selection->counts,
					     .count = selection->count };
		const char *needs[CHA_COUNTERS];

		if ((metric->formula == CHA_BANDWIDTH) != bandwidths)
			continue;

		size_t count = cha_metric_needs(metric, &chosen, needs);
		for (size_t i = 0; i < count; i++) {
			int r = select_event(selection, needs[i],
					     &catalog_find(catalog, needs[i], NULL)->event,
					     metric->name, why);
			if (r < 0)
				return r;
		}
	}
	return 0;
}

int selection_init(struct selection *selection, const struct cha_catalog *catalog,
		   const json_t *events, const json_t *metrics, struct reason *why)
{
	*selection =
		(struct selection){ .event_names = json_array(), .metric_names = json_array() };

	if (!catalog->generation)
		return refuse(why, -EOPNOTSUPP, "this CPU has no CHA events that ibsd knows");

	int r = read_lists(selection, catalog, events, read_events, why);
	if (r >= 0)
		r = read_lists(selection, catalog, metrics, read_metrics, why);
	if (r >= 0 && json_array_size(events) + json_array_size(metrics) == 0)
		r = read_metrics(selection, catalog, DEFAULT_METRICS, why);

	/* Bandwidths come last, since they can make do with what the others count. */
	if (r >= 0)
		r = select_for_metrics(selection, catalog, false, why);
	return r < 0 ? r : select_for_metrics(selection, catalog, true, why);
}

void selection_clear(struct selection *selection)
{
	for (size_t i = 0; i < selection->count; i++)
		g_free((char *)selection->counts[i].event);
	json_decref(selection->event_names);
	json_decref(selection->metric_names);
}
