/* Counter records as a file for node_exporter's textfile collector. */
#pragma once

#include "base/json.h"
#include "base/reason.h"

struct prometheus;

/* Checks that @path can be replaced, and leaves it alone until the first interval. */
int prometheus_new(const char *path, struct prometheus **ret, struct reason *why);
void prometheus_free(struct prometheus *prometheus);
DEFINE_CLEANUP(struct prometheus *, prometheus_free);

/* Adds the records of one interval to the counters, makes them the gauges, and writes the file. */
int prometheus_add_interval(struct prometheus *prometheus, const json_t *records,
			    struct reason *why);

/* Counting has stopped on this package, or for TopDown this CPU: withdraws its gauges. */
int prometheus_pause(struct prometheus *prometheus, unsigned place, struct reason *why);
