/* All subscriptions, from their start to their end, and the timers that drive them meanwhile. */
#pragma once

#include "hardware.h"

struct subscriptions {
	sd_event *event;
	struct hardware hardware;
	uint64_t last_id;
	bool stuck; /* some poller has stopped answering */

	sd_event_source *drain_timer, *lookups, *wake_sources[MAX_PROVIDERS];
	uint64_t check_at, trimmed_at;
};

/* @send must send every outbox, and may not call back. */
int subscriptions_init(struct subscriptions *subscriptions, sd_event *event,
		       const struct providers *providers, const struct counter_catalog *catalog,
		       void (*send)(void *userdata), void *userdata);
/* With no subscription left. */
void subscriptions_finish(struct subscriptions *subscriptions);

/*
 * Starts @subscription on the best route, and then owns it. @reply gets its number and goes out
 * ahead of the start record.
 */
int subscriptions_add(struct subscriptions *subscriptions, struct subscription *subscription,
		      json_t *reply, struct reason *why);

/* Stops, reports and frees each subscription that has been given an ending. */
void subscriptions_reap(struct subscriptions *subscriptions);

/* Ends those that write to @outbox, or with NULL all, and waits for no lookup. */
void subscriptions_end_now(struct subscriptions *subscriptions, const struct outbox *outbox,
			   const char *reason);

/*
 * Whether any writes to @outbox; whether one of those has stopped, and still owes its end record.
 */
bool subscriptions_exist(const struct subscriptions *subscriptions, const struct outbox *outbox);
bool subscriptions_are_ending(const struct subscriptions *subscriptions,
			      const struct outbox *outbox);

/* Gives all hardware back for a system sleep, or takes it again. */
void subscriptions_suspend(struct subscriptions *subscriptions, bool suspended);
