/* From one of perf's events to our source, origin and unit. */
#pragma once

#include "perf_header.h"

/* What an event's samples become. */
struct event_plan {
	const struct file_event *event;
	struct event_label label;
	bool exported; /* by ibsd */
	bool is_ibs;
	bool has_registers; /* its raw data are IBS registers */
	bool has_stack;
};

void event_plan_make(const struct perf_header *header, const struct file_event *event,
		     struct event_plan *ret);

/* The nearest to it in the "parameters" of a start record. */
json_t *event_plan_parameters(const struct event_plan *plan);

static inline bool branches_are_calls(const struct perf_event_attr *attr)
{
	return attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}
