/* What the totals of the two sources share. Each kind begins with a struct counters. */
#pragma once

#include "counters.h"

struct counters {
	enum source_id source;
	enum origin origin;
	void (*add)(struct counters *counters, const struct snapshot *snapshot);
	void (*end_interval)(struct counters *counters, uint64_t time, json_t *records);
	void (*destroy)(struct counters *counters);
};

int cha_counters_new(struct request *request, struct msr_backend *machine,
		     const struct cha_catalog *catalog, struct counters **ret, struct reason *why);
struct counters *topdown_counters_new(const struct request *request);

/* Appends a record of the package or CPU that @place and @number name, for the caller to fill. */
json_t *counters_append_record(const struct counters *counters, json_t *records, const char *place,
			       unsigned number, uint64_t time);
