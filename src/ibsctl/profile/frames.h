/*
 * A sample with its addresses resolved to code. Each kind of look-up is done on first use and then
 * kept, so several views of one sample share it, and a view pays only for what it asks for.
 */
#pragma once

#include "format/sample.h"
#include "process_table.h"
#include "symbols/symbols.h"

/* The sampled instruction and its callers. */
#define MAX_CALL_DEPTH (1 + MAX_STACK_DEPTH)

/* One function of a call stack. */
struct frame {
	const struct location *location; /* some place in the function */
	const struct symbol *function;   /* NULL if it has no name */
};

/* Equal for two frames of one function. Each address without a name is a function of its own. */
static inline const void *frame_key(const struct frame *frame)
{
	if (!frame->function)
		return frame->location;
	return frame->function->first_copy ? frame->function->first_copy : frame->function;
}

/* One step of a call stack, exact to the instruction. */
struct call_site {
	const struct location *location;
	uint64_t address; /* in the process; for a caller, a byte of the call instruction */
};

/* It holds only while it is being handled. */
struct resolved_sample {
	const struct sample *fields;
	struct symbols *symbols;
	const struct process_table *processes;
	struct field_resolver *field_resolver; /* for sample_access.h */
	uint32_t pid;                          /* or UNKNOWN_PID */
	uint32_t address_pid;                  /* the same, or GUEST_PID */
	double weight;
	uint64_t time_ns; /* from the start, as --time counts */

	/* Private to frames.c. Each array is empty until it is asked for. */
	size_t site_count, frame_count;
	struct call_site sites[MAX_CALL_DEPTH];
	struct frame frames[MAX_CALL_DEPTH];
	GArray *inlined_frames; /* struct frame */
};

void resolved_sample_init(struct resolved_sample *sample, struct symbols *symbols,
			  const struct process_table *processes);
void resolved_sample_clear(struct resolved_sample *sample);
/* Makes @sample stand for @fields. */
void resolved_sample_reset(struct resolved_sample *sample, const struct sample *fields,
			   uint64_t time_ns);

/* Where any code address of the sample's process lies, such as the end of a branch. */
static inline const struct location *sample_locate(const struct resolved_sample *sample,
						   uint64_t address)
{
	return symbols_locate(sample->symbols, sample->address_pid, address);
}

/* The sampled instruction. This and the next three need a sample that has an ip. */
static inline const struct location *sample_location(const struct resolved_sample *sample)
{
	return sample_locate(sample, sample->fields->ip.value);
}

/* The sampled instruction, then each call that led to it. Returns their number, at least 1. */
size_t sample_call_sites(struct resolved_sample *sample, const struct call_site **ret);

/* The same as functions, which is faster to find. */
size_t sample_frames(struct resolved_sample *sample, const struct frame **ret);

/*
 * The same with a frame for each inlined function too, which takes debug information. A frame is
 * inlined if its function is not that of its location.
 */
size_t sample_inlined_frames(struct resolved_sample *sample, const struct frame **ret);

/* NULL if the recording has not described the sample's process. */
static inline const struct process_facts *sample_process(const struct resolved_sample *sample)
{
	return process_table_find(sample->processes, sample->pid);
}

/* What lies at mem.addr, which the sample must have. */
static inline struct datum sample_datum(const struct resolved_sample *sample)
{
	return symbols_datum(sample->symbols, sample->address_pid, sample->fields->mem.addr.value);
}
