/* One CPU of a simulated machine, whose station reports here. Time passes only when told to. */
#pragma once

#include "test.h"

#include "base/clock.h"
#include "sampler/station.h"
#include "sim/sim.h"

struct bench {
	struct msr_backend *sim;
	struct station *station;
	enum source_id source;
	struct reason why;
	char *found; /* the registers at the start */

	unsigned readings;
	struct reading last;
	enum unit_condition condition;

	const char *looming; /* see bench_befall_after(); NULL once it has come */
	unsigned accesses_left;
};

/* @options may be "". */
struct bench *bench_new(enum source_id source, const char *model, const char *options);
void bench_free(struct bench *bench);
DEFINE_CLEANUP(struct bench *, bench_free);

/* Applies the simulator's options. */
void bench_befall(struct bench *bench, const char *options);

/* @events is a list as users write it, or NULL for TopDown. */
int bench_start(struct bench *bench, const char *events);
/* Lets @ns pass, and reads. NULL if that gave no reading. */
const struct reading *bench_read(struct bench *bench, uint64_t ns);
/* Polls until the paused unit runs again. */
void bench_await_resume(struct bench *bench);
/* Turns the source off. No rule may have been broken on the way. */
void bench_stop(struct bench *bench);
/* The same, and the machine must be as found. */
void bench_release(struct bench *bench);

/* Applies @options just before the access that @accesses from now will be. */
void bench_befall_after(struct bench *bench, unsigned accesses, const char *options);
struct sim_counters bench_counters(const struct bench *bench);
