/* Three small loops whose samples are known in advance, and the processes that run them. */
#pragma once

#include <sys/types.h>

#include "msr/backend.h"

enum role_id {
	ROLE_CHASE,  /* follows pointers through more memory than any cache holds */
	ROLE_SHARE,  /* increments a word in a line that another core writes too */
	ROLE_BRANCH, /* branches on a random bit */
	ROLE_COUNT
};

struct role {
	uint32_t pid;
	struct address_range code;
	struct address_range data; /* all that its code loads and stores, beside the stack */
};

/* What must be true of the samples of one CPU. */
struct cast {
	struct role roles[ROLE_COUNT];
	struct address_range other_code; /* where the same processes may run besides */
	bool has_rival;                  /* another core writes the shared line */
};

struct troupe;

/*
 * Starts a process for each role on @cpu, and the rival on @rival_cpu unless that is MAX_CPUS.
 * They die with this process.
 */
int troupe_start(unsigned cpu, unsigned rival_cpu, bool beyond_caches, struct troupe **ret,
		 struct cast *ret_cast, struct reason *why);
void troupe_free(struct troupe *troupe);
DEFINE_CLEANUP(struct troupe *, troupe_free);

/* Runs the branch loop in the calling thread, for some microseconds. */
void workload_spin(void);
