/* Which samples of a recording a report is about. */
#pragma once

#include "base/cpuset.h"
#include "record/sample.h"

/* As the flags give them; NULL lets everything through. */
struct filter_flags {
	char *source, *cpus, *pids, *tids, *comm, *mode;
};

struct filter {
	int source; /* or -1 */
	enum mode mode;
	const char *comm;
	bool by_cpu;
	struct cpuset cpus;
	GHashTable *pids, *tids; /* or NULL */
};

/* Fills in a zeroed filter, which must be cleared even if this fails. */
int filter_parse(struct filter *filter, const struct filter_flags *flags, struct reason *why);
void filter_clear(struct filter *filter);

bool filter_accepts(const struct filter *filter, const struct sample *sample);
