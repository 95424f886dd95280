/* Counting on a simulated stage. */
#pragma once

#include "base/clock.h"
#include "stage.h"

/* @options may be "". */
struct stage *bench_new(const char *model, const char *options);

/* CHA with @events, a list as users write it; or TopDown for NULL. A refusal is in stage->why. */
int bench_start(struct stage *stage, const char *events);
/* Lets @ns pass, and reads. NULL if that gave no reading. It lasts until the next. */
const struct reading *bench_read(struct stage *stage, uint64_t ns);
/* Polls until the paused unit runs again. */
void bench_await_resume(struct stage *stage);
/* Turns both sources off. No rule may have been broken on the way. */
void bench_stop(struct stage *stage);
/* The same, and the machine must be as found. */
void bench_release(struct stage *stage);

static inline struct sim_counters bench_counters(const struct stage *stage)
{
	return sim_counters(stage->sim, SIM_ALL_CPUS);
}
