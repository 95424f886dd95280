#include "freeze.h"

#include "perf/ring.h"

#define CLOCK_TEST_US 10U

bool uncore_is_frozen(const struct event_plan *plan)
{
	struct perf_event_attr attr = plan->clock;
	uint64_t ticks = 0;

	/* Pinned, it gets a counter at once, even from a box that our own events fill. */
	attr.pinned = 1;
	CLEANUP(close) int fd = perf_open(&attr, -1, (int)plan->cpu, -1);

	/* A reading is passed on only if the clock was seen to run. */
	g_usleep(CLOCK_TEST_US);
	return fd < 0 || read(fd, &ticks, sizeof(ticks)) != sizeof(ticks) || ticks == 0;
}
