/* From the events and metrics that a request names to four counters. */
#pragma once

#include "catalog.h"

/* Several names may share a counter, but nobody needs more than this. */
#define MAX_SELECTED 64U

struct selection {
	struct cha_event placed[CHA_COUNTERS];

	/* Every event that was named, or that a metric needs. The counts hold only its label. */
	struct cha_count counts[MAX_SELECTED];
	struct cha_event events[MAX_SELECTED];
	size_t count;

	/* What was named, as records spell it. */
	json_t *event_names, *metric_names;
};

/* @events and @metrics are arrays of strings, or NULL. Clear the selection even after a failure. */
int selection_init(struct selection *selection, const struct cha_catalog *catalog,
		   const json_t *events, const json_t *metrics, struct reason *why);
void selection_clear(struct selection *selection);
