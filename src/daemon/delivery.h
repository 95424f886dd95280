/* From a snapshot to the clients that want it: decode, attribute, encode once, hand out. */
#pragma once

#include "base/random.h"
#include "subscription.h"

/* Lines that the outboxes have been lent. */
struct batch {
	char *text;
	size_t used;
};

struct delivery {
	const struct subscriptions *subscriptions;
	struct tasks *tasks;       /* or NULL */
	struct provider *provider; /* that is being drained */

	/* Must send every outbox. It is called when a batch is full. */
	void (*send)(void *userdata);
	void *userdata;

	struct batch batches[VARIANT_COUNT];
	struct random random;
};

/* Whether the samples of @provider are of this host's processes, and so can be attributed. */
bool provider_sees_host(const struct provider *provider);

/* A snapshot_sink, whose userdata is the delivery. */
void delivery_take(const struct snapshot *snapshot, void *userdata);
/* Sends what has been encoded. */
void delivery_flush(struct delivery *delivery);
/* Frees the batches, which must have been flushed. */
void delivery_rest(struct delivery *delivery);
