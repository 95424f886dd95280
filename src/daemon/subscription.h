/*
 * One client's stream of one source: what it wants, what it has had, and the records that say so.
 */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "access.h"
#include "counted_tasks.h"
#include "coverage_meter.h"
#include "held_sample.h"
#include "sent_maps.h"
#include "sources/counters.h"
#include "thread_bursts.h"

struct cpu_status {
	uint64_t lost;       /* and not yet reported */
	uint64_t sampled_at; /* by a timer, last */
	/* For thinning: a sample is kept each time that this reaches the unit's rate. */
	uint32_t credit;
	enum unit_condition condition;
};

/* The numbers of its end record. See ibsd-protocol(7). */
struct subscription_counts {
	uint64_t samples, lost, filtered, self, counted, overruns, squashed, mixed, withheld;
};

struct subscription {
	/* What each sample looks at comes first, to share a cache line. */
	LIST_ENTRY(subscription) link;
	struct provider *provider;
	struct outbox *outbox;
	struct subscription_counts counts;
	const char *ending; /* the reason of the end record, once it is known */
	unsigned variant;
	bool has_filter, owes_lost;
	struct coverage_meter *coverage; /* NULL where the samples are not of this host's time */
	GQueue held; /* struct held_sample, oldest first; they are in counts.samples */
	struct sent_maps sent_maps;
	struct thread_bursts thread_bursts;
	struct task_filter filter;
	struct request request;
	struct source_request source_request;

	uint64_t id;
	const struct peer *peer;
	json_t *parameters;            /* which the request points into */
	struct cpu_status *cpu_status; /* by CPU */
	unsigned cpu_limit;
	int error; /* with the ending "error" */
	struct reason why;
	struct cpuset left_out; /* online, but not sampled unless they are named */
	uint32_t period_asked;
	bool waits_no_more; /* its client, or the daemon, is about to go */
	bool silent;        /* its unit never latched, so it needs another provider */
	bool displaced; /* it would be polled, if perf events of ours didn't have its hardware */

	struct counter_totals *counters;
	struct counted_tasks counted_tasks;
	const char *count_warning; /* for its start record, or NULL */
	bool counting;             /* it has passed over what was counted before it began */
	uint64_t intervals, began;
	sd_event_source *timer;
	struct subscriptions *subscriptions;
};

LIST_HEAD(subscription_list, subscription);

#define SUBSCRIPTION_FOREACH(name, list) \
	for (struct subscription *name = LIST_FIRST(list); (name); (name) = LIST_NEXT(name, link))

/* Takes a reference to @parameters. Nothing is started yet. */
int subscription_new(const struct peer *peer, struct outbox *outbox, json_t *parameters,
		     struct subscription **ret, struct reason *why);
void subscription_free(struct subscription *subscription);
DEFINE_CLEANUP(struct subscription *, subscription_free);

/*
 * Starts @provider for it, for @threads if that is not NULL. A failure leaves it as it was, to be
 * tried with another.
 */
int subscription_start(struct subscription *subscription, struct provider *provider,
		       enum source_id source, const struct counter_catalog *catalog,
		       GArray *threads, struct reason *why);

/* Takes the account that its samples are measured against, from now on. */
void subscription_start_coverage(struct subscription *subscription);

/* Asks for a timer for each of its threads that the CPUs' timers are found to miss. */
void subscription_follow_missed_threads(struct subscription *subscription);

static inline bool subscription_watches(const struct subscription *subscription,
					const struct provider *provider,
					const struct snapshot *snapshot)
{
	const struct source_request *own = &subscription->source_request;

	return subscription->provider == provider &&
	       snapshot->only_for == (source_request_counts_tasks(own) ? own : NULL) &&
	       subscription->request.source == snapshot->source &&
	       snapshot->of_stack_event == source_uses_stack_event(own->source, &own->setting) &&
	       (snapshot->cpu == ANY_CPU ||
		cpuset_has(&subscription->source_request.cpus, snapshot->cpu));
}

static inline bool subscription_needs_tasks(const struct subscription *subscription)
{
	return !subscription->counters && provider_sees_host(subscription->provider);
}

/* The first reason given is the one that counts. */
void subscription_finish(struct subscription *subscription, const char *reason);
void subscription_fail(struct subscription *subscription, int error, const char *message);

/* Records that a slow client has no room for. */
static inline void subscription_drop(struct subscription *subscription, unsigned cpu,
				     uint64_t count)
{
	subscription->counts.lost += count;
	subscription->cpu_status[cpu].lost += count;
	subscription->owes_lost = true;
}

/* Each of these writes the record of that name. @notice and @warning may be NULL. */
void subscription_send_start(struct subscription *subscription, const char *notice,
			     const char *warning);
void subscription_send_state(struct subscription *subscription, const struct snapshot *snapshot);
void subscription_send_lost(struct subscription *subscription, const struct snapshot *snapshot);
/* That it goes on with another provider: @reason is the word for programs, and @cause the text. */
void subscription_send_move(struct subscription *subscription, const char *reason,
			    const char *cause);
/* One "lost" record for each CPU with records dropped since the last. */
void subscription_send_drops(struct subscription *subscription);
/* The records of the counters' interval that ends now. */
void subscription_send_interval(struct subscription *subscription);
/* The coverage of the time since the last such record. */
void subscription_send_coverage(struct subscription *subscription);
void subscription_send_end(struct subscription *subscription);

/* Its entry in the reply to "status". */
json_t *subscription_to_json(const struct subscription *subscription);
