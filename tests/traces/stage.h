/* One CPU's station, on a simulator or a trace, and all that came out of it. */
#pragma once

#include "test.h"

#include "msr/trace.h"
#include "sampler/station.h"
#include "sim/sim.h"

struct stage {
	struct msr_backend *backend;
	struct station *station;

	GArray *samples; /* struct snapshot */
	uint64_t counted[SOURCE_COUNT];
	GString *states; /* as "ibs-op other-owner, ibs-op running" */
	GString *why;    /* the reason of the last pause */

	struct msr_backend *sim; /* NULL in a replay */
	char *found;             /* its registers at the start */
	char *delayed;           /* a command that waits for an access */
	uint64_t accesses_left;

	struct trace_file *trace; /* NULL on a simulator */
};

/* Takes over @backend. */
struct stage *stage_new(struct msr_backend *backend);
void stage_free(struct stage *stage);
DEFINE_CLEANUP(struct stage *, stage_free);

static inline const struct snapshot *stage_sample(const struct stage *stage, unsigned index)
{
	assert_true(index < stage->samples->len);
	return &g_array_index(stage->samples, struct snapshot, index);
}

/* Plays CPU 0 of tests/traces/@name.trace, and fails unless the drivers follow it to its end. */
struct stage *stage_replay(const char *name);

/* CPU 0 of a simulator with a virtual clock. @trace_path may be NULL. */
struct stage *stage_simulate(const char *spec, const char *trace_path);
/* Runs commands that are separated by semicolons. README.md lists them. */
void stage_do(struct stage *stage, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* No fault, no broken rule and no unclaimed NMI so far. */
void stage_assert_harmless(struct stage *stage);
/* The same, and every register is as it was found. */
void stage_assert_as_found(struct stage *stage);
