/* Connects the unwinder to the daemon's processes and its loop. It runs only while wanted. */
#pragma once

#include <systemd/sd-event.h>

#include "outgoing_sample.h"

struct call_stacks {
	sd_event *event;
	void (*on_progress)(void *userdata); /* some stacks may be ready */
	void *userdata;

	struct unwinder *unwinder; /* or NULL */
	sd_event_source *answers;
	GPtrArray *unsubmitted; /* struct pending_stack: their processes' mappings are being read */
	bool problem_logged;

	/* Of the requests since the last run. */
	unsigned gathered;
	uint64_t due;
};

/* Turning it off ends the helpers, and lets go of all processes. */
void call_stacks_enable(struct call_stacks *stacks, bool enabled);
/* After each drain. With @may_gather it may leave the stacks for a later one. */
void call_stacks_run(struct call_stacks *stacks, bool may_gather);

/* The stack of one sample, while it is being unwound. */
struct pending_stack;

/* Copies what it needs of @outgoing, which must have a user's stack. */
struct pending_stack *call_stacks_request(struct call_stacks *stacks,
					  const struct outgoing_sample *outgoing);
void pending_stack_free(struct pending_stack *pending);

/* Gives @sample the frames that are known. Returns false while it is worth waiting for more. */
bool pending_stack_result(const struct pending_stack *pending, struct sample *sample);
