/*
 * What a recording lacks. Coverage is the share of the wanted CPU time that the samples stand for;
 * pauses, throttling, losses and the rest are the known reasons why it is below 1.
 */
#pragma once

#include "base/json.h"
#include "format/source_list.h"

/* Below this, a view warns that its shares may be skewed. */
#define GOOD_COVERAGE 0.95

/* From from_ns up to, but not including, to_ns. */
struct time_range {
	uint64_t from_ns, to_ns;
};

#define ALL_TIME ((struct time_range){ 0, UINT64_MAX })

struct coverage;

/* It counts only what happens within @range. */
struct coverage *coverage_new(struct time_range range);
/* One that counts from @now_ns on, and knows which CPUs @other has seen to be paused. */
struct coverage *coverage_continue(const struct coverage *other, uint64_t now_ns);
void coverage_free(struct coverage *coverage);
DEFINE_CLEANUP(struct coverage *, coverage_free);

/*
 * Uses start, state, lost, coverage and end records, and ignores others. @now_ns is the record's
 * time, counted as the range is.
 */
void coverage_add_record(struct coverage *coverage, const char *type, const json_t *record,
			 uint64_t now_ns);
/* The same for any line as the daemon writes it, with the range on the daemon's clock. */
void coverage_add_line(struct coverage *coverage, const char *line, size_t length);

/* From 0 to 1; negative if it is unknown. */
double coverage_share(const struct coverage *coverage, enum source_id source);
/* For printing with one decimal, where 94.96% must not read as the limit that it misses. */
double coverage_percent(double share);
uint64_t coverage_lost(const struct coverage *coverage, enum source_id source);

/*
 * An array of sentences, one for each thing that @source's samples lack, and first the coverage if
 * it is not good. A pause that has not ended is taken to last until @now_ns.
 */
json_t *coverage_notes(const struct coverage *coverage, enum source_id source, uint64_t now_ns);

/* Prints the coverage, if it is known, and those sentences on standard error. */
void coverage_log(const struct coverage *coverage, enum source_id source, uint64_t now_ns);
