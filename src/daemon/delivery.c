#include "delivery.h"

#include <errno.h>

#include "format/writer.h"
#include "unwind/unwind.h"

/* Past this many, a subscription's oldest sample goes out without what it waits for. */
#define MOST_HELD            65536U
#define MOST_HELD_FOR_MEMBER 4096U

/* What a subscription makes of a sample. */
enum relevance {
	SAMPLE_OF_OTHERS,     /* not of the processes or the cgroup that it names */
	SAMPLE_OF_OTHER_USER, /* of those, but not its member's */
	SAMPLE_UNWANTED,      /* of its tasks, but ruled out by its other parameters */
	SAMPLE_WITHHELD,      /* wanted, but it may not have it */
	SAMPLE_WANTED,
};

static bool is_of_named_tasks(struct subscription *subscription,
			      const struct outgoing_sample *outgoing)
{
	const struct pid_list *named = &subscription->filter.named;

	if (provider_sees_host(subscription->provider))
		return task_filter_names(&subscription->filter, &outgoing->task);
	for (unsigned i = 0; !subscription->peer->restricted && i < named->count; i++)
		if (outgoing->sample.pid.value == named->pids[i])
			return true;
	return false;
}

static bool passes_filters(const struct subscription *subscription, const struct sample *sample)
{
	const struct request *request = &subscription->request;

	/* A branch stack has been filtered by mode in the hardware, branch by branch. */
	if (request->mode != MODE_ALL && request->mode != sample->mode &&
	    !source_of(sample->source)->filters_mode)
		return false;
	/* The hardware's threshold is coarser than the request's. */
	if (request->setting.min_latency >
	    MAX(sample->mem.latency.value, sample->fetch.latency.value))
		return false;
	return !request->count || subscription->counts.samples < request->count;
}

static enum relevance relevance_of(struct subscription *subscription,
				   const struct outgoing_sample *outgoing)
{
	if (!subscription->has_filter)
		return passes_filters(subscription, &outgoing->sample) ? SAMPLE_WANTED
								       : SAMPLE_UNWANTED;
	if (!is_of_named_tasks(subscription, outgoing))
		return SAMPLE_OF_OTHERS;

	bool owned = task_filter_owns(&subscription->filter, &outgoing->task);
	if (!owned && !subscription->filter.named.count)
		return SAMPLE_OF_OTHER_USER;
	if (!passes_filters(subscription, &outgoing->sample) ||
	    task_filter_awaits_exec(&subscription->filter, &outgoing->task))
		return SAMPLE_UNWANTED;
	if (!owned || outgoing->task.mixed)
		return SAMPLE_WITHHELD;
	if (subscription->peer->restricted &&
	    (outgoing->sample.guest || !access_permits(&outgoing->sample)))
		return SAMPLE_WITHHELD;
	return SAMPLE_WANTED;
}

static bool is_thinned(const struct subscription *subscription,
		       const struct outgoing_sample *outgoing)
{
	return outgoing->rate > subscription->request.setting.rate;
}

/* By a running sum and not by chance, so that a faster client adds no noise to a slower one's. */
static bool survives_thinning(struct subscription *subscription,
			      const struct outgoing_sample *outgoing)
{
	uint32_t *credit = &subscription->cpu_status[outgoing->sample.cpu.value].credit;

	if (!is_thinned(subscription, outgoing))
		return true;
	*credit += subscription->request.setting.rate;
	if (*credit < outgoing->rate)
		return false;
	*credit %= outgoing->rate;
	return true;
}

/* Each sample that is kept stands for those that were thinned out. */
static uint64_t weight_for(const struct subscription *subscription,
			   const struct outgoing_sample *outgoing)
{
	uint64_t weight = outgoing->sample.weight.value;

	return is_thinned(subscription, outgoing)
		       ? weight * outgoing->rate / subscription->request.setting.rate
		       : weight;
}

static void send_line(struct subscription *subscription, const struct outgoing_sample *outgoing,
		      const struct encoded_line *line)
{
	char tail[SAMPLE_TAIL_MAX];

	if (!is_thinned(subscription, outgoing)) {
		outbox_lend(subscription->outbox, line->text, line->size);
		return;
	}

	char *end = sample_write_tail(tail, number_of(weight_for(subscription, outgoing)));
	outbox_copy(subscription->outbox, line->text, line->head_size);
	outbox_copy(subscription->outbox, tail, (size_t)(end - tail));
}

static void send_sample(struct delivery *delivery, struct subscription *subscription,
			struct outgoing_sample *outgoing)
{
	unsigned variant = subscription->variant;

	if (subscription->owes_lost)
		subscription_send_drops(subscription);
	if (outgoing->task.process)
		sent_maps_update(&subscription->sent_maps, outgoing, subscription->outbox);
	send_line(subscription, outgoing,
		  outgoing_sample_encode(outgoing, variant, &delivery->batches[variant]));
}

static bool is_batch_full(const struct delivery *delivery, const struct subscription *subscription)
{
	return delivery->batches[subscription->variant].used >= BATCH_SIZE;
}

static void drop_held(struct subscription *subscription, const struct outgoing_sample *outgoing)
{
	subscription->counts.samples--;
	subscription_drop(subscription, (unsigned)outgoing->sample.cpu.value, 1);
	if (subscription->coverage)
		subscription->coverage->weights.delivered -=
			(int64_t)weight_for(subscription, outgoing);
}

void delivery_release(struct delivery *delivery, struct subscription *subscription, bool all)
{
	unsigned most = subscription->peer->restricted ? MOST_HELD_FOR_MEMBER : MOST_HELD;
	struct outgoing_sample outgoing;
	struct held_sample *held;

	while ((held = g_queue_peek_head(&subscription->held))) {
		if (!held_sample_open(held, subscription->variant, &outgoing) && !all &&
		    subscription->held.length <= most)
			return;
		if (outbox_has_room(subscription->outbox))
			send_sample(delivery, subscription, &outgoing);
		else
			drop_held(subscription, &outgoing);
		held_sample_unref(g_queue_pop_head(&subscription->held));
		if (is_batch_full(delivery, subscription))
			delivery_flush(delivery);
	}
}

/* A subscription's samples go out in order, so one that must wait holds up those behind it. */
static void accept_sample(struct delivery *delivery, struct subscription *subscription,
			  struct outgoing_sample *outgoing, struct held_sample **held)
{
	bool unwinds = (subscription->variant & VARIANT_STACK) && unwind_applies(outgoing->user);

	if (!unwinds && outgoing_sample_is_ready(outgoing) && subscription->held.length == 0) {
		send_sample(delivery, subscription, outgoing);
	} else {
		*held = *held ? *held : held_sample_new(outgoing);
		if (unwinds)
			held_sample_unwind(*held, &delivery->stacks, outgoing);
		g_queue_push_tail(&subscription->held, held_sample_ref(*held));
	}
	if (++subscription->counts.samples == subscription->request.count)
		subscription_finish(subscription, "count");
}

/* A member's counts are of its own processes alone. */
static void count_filtered(struct subscription *subscription,
			   const struct outgoing_sample *outgoing, enum relevance relevance)
{
	bool is_own = relevance != SAMPLE_OF_OTHERS && relevance != SAMPLE_OF_OTHER_USER;

	if (!is_own && subscription->peer->restricted)
		return;
	if (outgoing->task.self)
		subscription->counts.self++;
	else
		subscription->counts.filtered++;
	if (relevance == SAMPLE_WITHHELD) {
		subscription->counts.mixed += outgoing->task.mixed;
		subscription->counts.withheld++;
	}
}

static void weigh(struct coverage_meter *coverage, enum relevance relevance, uint64_t weight)
{
	coverage->weights.seen++;
	coverage->weights.wanted_samples += relevance >= SAMPLE_WITHHELD;
	if (relevance >= SAMPLE_WITHHELD)
		coverage->weights.wanted += weight;
	else if (relevance != SAMPLE_OF_OTHERS || !coverage->tasks)
		coverage->weights.unwanted += weight;
}

/* Returns whether the sample is of a short burst, as thread_bursts.h describes. */
static bool tally_thread(struct subscription *subscription, const struct outgoing_sample *outgoing,
			 enum relevance relevance)
{
	const struct sample *sample = &outgoing->sample;

	if (!subscription->coverage || !source_of(sample->source)->by_timer)
		return false;

	uint64_t *previous = &subscription->cpu_status[sample->cpu.value].sampled_at;
	bool after_gap = sample->time.value > *previous + sample->weight.value * 3 / 2;

	*previous = sample->time.value;
	return relevance >= SAMPLE_UNWANTED &&
	       task_filter_owns(&subscription->filter, &outgoing->task) &&
	       thread_bursts_add_sample(&subscription->thread_bursts, outgoing->task.tid,
					sample->weight.value, after_gap);
}

/* Each latched sample ends in exactly one of the counts samples, lost, filtered and self. */
static void offer(struct delivery *delivery, struct subscription *subscription,
		  struct outgoing_sample *outgoing, struct held_sample **held)
{
	enum relevance relevance = outgoing->task.self || !outgoing->sound
					   ? SAMPLE_OF_OTHERS
					   : relevance_of(subscription, outgoing);
	bool kept = relevance == SAMPLE_WANTED && survives_thinning(subscription, outgoing);
	bool in_burst = tally_thread(subscription, outgoing, relevance);
	uint64_t weight = outgoing->sample.weight.value;

	if (relevance == SAMPLE_WANTED)
		weight = kept ? weight_for(subscription, outgoing) : 0;
	if (subscription->coverage)
		weigh(subscription->coverage, relevance, weight);

	if (!kept) {
		count_filtered(subscription, outgoing, relevance);
	} else if (!outbox_has_room(subscription->outbox)) {
		subscription_drop(subscription, (unsigned)outgoing->sample.cpu.value, 1);
	} else {
		if (subscription->coverage) {
			subscription->coverage->weights.delivered += (int64_t)weight;
			subscription->coverage->weights.in_bursts += in_burst ? weight : 0;
		}
		accept_sample(delivery, subscription, outgoing, held);
	}
}

static void add_totals(struct subscription *subscription, const struct snapshot *snapshot)
{
	subscription->counts.counted += snapshot->reading.counted;
	subscription->counts.overruns += snapshot->overruns;
	subscription->counts.squashed += snapshot->squashed;
	if (!subscription->peer->restricted)
		subscription->counts.filtered += snapshot->rejected;
	if (snapshot->unarmed_ns && subscription->coverage)
		coverage_meter_add_unarmed(subscription->coverage, snapshot->cpu,
					   snapshot->unarmed_ns);
}

static void take_sample(struct delivery *delivery, const struct snapshot *snapshot)
{
	CLEANUP(held_sample_unref) struct held_sample *held = NULL;
	struct outgoing_sample outgoing;
	bool unpacked = false, full = false;

	SUBSCRIPTION_FOREACH(subscription, delivery->subscriptions) {
		if (!subscription_watches(subscription, delivery->provider, snapshot))
			continue;
		add_totals(subscription, snapshot);
		if (!snapshot->reading.valid)
			continue;
		if (!unpacked)
			outgoing_sample_init(&outgoing, delivery->provider, delivery->tasks,
					     snapshot);
		unpacked = true;
		offer(delivery, subscription, &outgoing, &held);
		full |= is_batch_full(delivery, subscription);
	}
	if (full)
		delivery_flush(delivery);
}

static void take_state(struct subscription *subscription, const struct snapshot *snapshot)
{
	switch (snapshot->condition) {
	case CONDITION_SILENT:
		subscription->silent = true;
		(void)refuse(&subscription->why, 0, "CPU %u: %s", snapshot->cpu, snapshot->message);
		break;
	case CONDITION_UNSUPPORTED:
		subscription_fail(subscription, -EOPNOTSUPP, snapshot->message);
		break;
	case CONDITION_FAILED:
		subscription_fail(subscription, -EIO, snapshot->message);
		break;
	case CONDITION_END_OF_TRACE:
		subscription_finish(subscription, "end-of-trace");
		break;
	default:
		if (snapshot->cpu != ANY_CPU)
			subscription_send_state(subscription, snapshot);
	}
}

void delivery_take(const struct snapshot *snapshot, void *userdata)
{
	struct delivery *delivery = userdata;

	if (snapshot->kind == SNAPSHOT_READING && !source_counts(snapshot->source)) {
		take_sample(delivery, snapshot);
		return;
	}

	SUBSCRIPTION_FOREACH(subscription, delivery->subscriptions) {
		if (!subscription_watches(subscription, delivery->provider, snapshot))
			continue;
		if (snapshot->kind == SNAPSHOT_STATE)
			take_state(subscription, snapshot);
		else if (snapshot->kind == SNAPSHOT_LOST)
			subscription_send_lost(subscription, snapshot);
		else if (snapshot->reading.valid && subscription->counting)
			counter_totals_add(subscription->counters, snapshot->cpu,
					   &snapshot->reading.counters);
	}
}

void delivery_flush(struct delivery *delivery)
{
	delivery->send(delivery->userdata);
	for (unsigned i = 0; i < VARIANT_COUNT; i++)
		delivery->batches[i].used = 0;
}

void delivery_rest(struct delivery *delivery)
{
	for (unsigned i = 0; i < VARIANT_COUNT; i++)
		g_clear_pointer(&delivery->batches[i].text, g_free);
}
