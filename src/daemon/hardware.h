/*
 * Puts subscriptions on the providers and takes them off again. A unit is driven either by our
 * pollers or by the kernel, never by both, so its subscriptions move from one to the other
 * together.
 */
#pragma once

#include "task_watch.h"

struct hardware {
	const struct providers *providers;
	const struct counter_catalog *catalog;
	struct subscription_list running;
	struct subscription_list stopped; /* their last samples wait for a lookup */
	struct task_watch watch;
	struct delivery delivery;
};

/*
 * Starts @subscription on the best route that works, and adds it to those that are running.
 * *@ret_notice says why, if that isn't the first choice of source.
 */
int hardware_start(struct hardware *hardware, struct subscription *subscription, char **ret_notice,
		   struct reason *why);

/* Reports and frees each subscription that has been given an ending, and moves those that must. */
void hardware_reap(struct hardware *hardware);

bool hardware_uses(const struct hardware *hardware, const struct provider *provider);
/*
 * Delivers what every provider that is in use has taken, and has the stacks unwound. @may_gather
 * says that no client is in a hurry, so that the stacks of several drains can be unwound together.
 */
void hardware_drain(struct hardware *hardware, bool may_gather);
/* Delivers all that has been counted for @subscription up to now. */
void hardware_read_counters(struct hardware *hardware, struct subscription *subscription);
/* Passes over what was counted before now, and counts from here. */
void hardware_begin_counting(struct hardware *hardware, struct subscription *subscription);
