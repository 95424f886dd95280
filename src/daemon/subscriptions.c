#include "subscriptions.h"

#include <errno.h>
#include <malloc.h>

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "rotation.h"

#define DRAIN_EVERY_NS (15 * NS_PER_MS)
#define CHECK_EVERY_NS NS_PER_S
#define TIMER_SLACK_US 1000U

/* At the rates of continuous profiling, waking up would cost more than the samples do. */
#define SLOW_RATE           100U
#define SLOW_DRAIN_EVERY_NS (400 * NS_PER_MS)
#define SLOW_TRIM_EVERY_NS  (10 * NS_PER_S) /* the next stacks fault the same pages in again */

static void fail_provider(struct subscriptions *subscriptions, const struct provider *provider,
			  int error, const char *message)
{
	SUBSCRIPTION_FOREACH(subscription, &subscriptions->hardware.running)
		if (subscription->provider == provider)
			subscription_fail(subscription, error, message);
}

static void follow_tasks(struct hardware *hardware, struct subscription *subscription, uint64_t now)
{
	if (subscription->coverage)
		coverage_meter_follow(subscription->coverage, now);
	subscription_follow_missed_threads(subscription);
	if (counted_tasks_have_ended(&subscription->counted_tasks))
		subscription_finish(subscription, "exit");
	if (subscription_needs_tasks(subscription) &&
	    tasks_have_ended(hardware->delivery.tasks, &subscription->filter))
		subscription_finish(subscription, "exit");
}

static void send_periodic_records(struct subscription *subscription, uint64_t now)
{
	if (now - subscription->began >= CHECK_EVERY_NS / 2)
		subscription_send_coverage(subscription);
	if (outbox_has_room(subscription->outbox))
		sent_maps_sweep(&subscription->sent_maps, subscription->outbox);
}

static void periodic_check(struct subscriptions *subscriptions)
{
	bool was_stuck = subscriptions->stuck;
	struct reason why;

	subscriptions->stuck = false;
	for (size_t i = 0; i < subscriptions->hardware.providers->count; i++) {
		struct provider *provider = subscriptions->hardware.providers->list[i];
		int r = hardware_uses(&subscriptions->hardware, provider)
				? provider->ops->periodic_check(provider, &why)
				: 0;

		subscriptions->stuck |= r == -ETIME;
		if (r == -ETIME && !was_stuck)
			log_warning("%s", why.text);
		else if (r < 0 && r != -ETIME)
			fail_provider(subscriptions, provider, r, why.text);
	}
	SUBSCRIPTION_FOREACH(subscription, &subscriptions->hardware.running)
		send_periodic_records(subscription, monotonic_ns());
	task_watch_update(&subscriptions->hardware.watch);
}

/* free() alone keeps the pages of a past backlog, and of the kernel's BTF, for good. */
static void trim_heap(struct subscriptions *subscriptions, uint64_t now, uint64_t interval)
{
	if (now - subscriptions->trimmed_at < interval)
		return;
	subscriptions->trimmed_at = now;
	(void)malloc_trim(0);
}

static uint64_t deadline_of(const struct subscription *subscription)
{
	const struct request *request = &subscription->request;

	return request->duration_ns ? subscription->began + request->duration_ns : UINT64_MAX;
}

static uint64_t next_event_of(const struct subscription *subscription)
{
	const struct request *request = &subscription->request;
	uint64_t interval = subscription->counters ? request->interval_ns : request->rotate_ns;
	uint64_t elapsed = monotonic_ns() - subscription->began;

	if (!interval)
		return deadline_of(subscription);
	return MIN(deadline_of(subscription),
		   subscription->began + (elapsed / interval + 1) * interval);
}

static void arm_timer(sd_event_source *timer, uint64_t time)
{
	(void)sd_event_source_set_time(timer, time / NS_PER_US + 1);
	(void)sd_event_source_set_enabled(timer,
					  time == UINT64_MAX ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

static const char *warning_for(const struct subscription *subscription)
{
	return subscription_needs_tasks(subscription)
		       ? tasks_limitation(subscription->subscriptions->hardware.delivery.tasks)
		       : subscription->count_warning;
}

static int on_subscription_timer(sd_event_source *timer, uint64_t usec UNUSED, void *userdata)
{
	struct subscription *subscription = userdata;
	struct subscriptions *subscriptions = subscription->subscriptions;

	if (subscription->counters) {
		hardware_read_counters(&subscriptions->hardware, subscription);
		subscription_send_interval(subscription);
		if (subscription->request.count &&
		    subscription->intervals >= subscription->request.count)
			subscription_finish(subscription, "count");
	}
	if (monotonic_ns() >= deadline_of(subscription)) {
		subscription_finish(subscription, "duration");
	} else if (subscription->request.rotate_ns) {
		/* The piece's coverage would lack the samples that are still in the rings. */
		hardware_drain(&subscriptions->hardware, false);
		subscription_rotate(subscription, warning_for(subscription));
	}
	/* Its last interval has been sent, and the short time until it stops starts no new one. */
	subscription->counting &= !subscription->ending;
	arm_timer(timer, next_event_of(subscription));
	subscriptions_reap(subscriptions);
	return 0;
}

static void begin(struct subscriptions *subscriptions, struct subscription *subscription,
		  const char *notice)
{
	subscription_start_coverage(subscription);
	subscription_send_start(subscription, notice, warning_for(subscription));

	if (subscription->counters)
		hardware_begin_counting(&subscriptions->hardware, subscription);
	subscription->began = monotonic_ns();
	arm_timer(subscription->timer, next_event_of(subscription));
	arm_timer(subscriptions->drain_timer, subscription->began);
}

int subscriptions_add(struct subscriptions *subscriptions, struct subscription *subscription,
		      json_t *reply, struct reason *why)
{
	g_autofree char *notice = NULL;
	int r = request_check_source(&subscription->request, subscription->request.source, why);

	if (r == 0 &&
	    sd_event_add_time(subscriptions->event, &subscription->timer, CLOCK_MONOTONIC,
			      UINT64_MAX, TIMER_SLACK_US, on_subscription_timer, subscription) < 0)
		r = refuse(why, -EIO, "the daemon can't make a timer");
	if (r == 0)
		r = hardware_start(&subscriptions->hardware, subscription, &notice, why);

	task_watch_update(&subscriptions->hardware.watch);
	if (r < 0)
		return r;

	subscription->subscriptions = subscriptions;
	subscription->id = ++subscriptions->last_id;
	json_object_set_new(reply, "subscription", json_count(subscription->id));
	outbox_put(subscription->outbox, json_incref(reply));
	begin(subscriptions, subscription, notice);
	return 0;
}

void subscriptions_reap(struct subscriptions *subscriptions)
{
	hardware_reap(&subscriptions->hardware);
	delivery_flush(&subscriptions->hardware.delivery);
	if (!LIST_EMPTY(&subscriptions->hardware.running) ||
	    !LIST_EMPTY(&subscriptions->hardware.stopped))
		return;

	arm_timer(subscriptions->drain_timer, UINT64_MAX);
	subscriptions->stuck = false;
	delivery_rest(&subscriptions->hardware.delivery);
	(void)malloc_trim(0);
}

void subscriptions_end_now(struct subscriptions *subscriptions, const struct outbox *outbox,
			   const char *reason)
{
	struct subscription_list *lists[] = { &subscriptions->hardware.running,
					      &subscriptions->hardware.stopped };

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		SUBSCRIPTION_FOREACH(subscription, lists[i]) {
			if (outbox && subscription->outbox != outbox)
				continue;
			subscription_finish(subscription, reason);
			subscription->waits_no_more = true;
		}
	}
	subscriptions_reap(subscriptions);
}

static bool has_outbox(const struct subscription_list *list, const struct outbox *outbox)
{
	SUBSCRIPTION_FOREACH(subscription, list)
		if (subscription->outbox == outbox)
			return true;
	return false;
}

bool subscriptions_are_ending(const struct subscriptions *subscriptions,
			      const struct outbox *outbox)
{
	return has_outbox(&subscriptions->hardware.stopped, outbox);
}

bool subscriptions_exist(const struct subscriptions *subscriptions, const struct outbox *outbox)
{
	return has_outbox(&subscriptions->hardware.running, outbox) ||
	       subscriptions_are_ending(subscriptions, outbox);
}

void subscriptions_suspend(struct subscriptions *subscriptions, bool suspended)
{
	for (size_t i = 0; i < subscriptions->hardware.providers->count; i++)
		if (subscriptions->hardware.providers->list[i]->ops->suspend)
			subscriptions->hardware.providers->list[i]->ops->suspend(
				subscriptions->hardware.providers->list[i], suspended);
}

static uint64_t drain_interval_of(const struct subscription *subscription)
{
	const struct request *request = &subscription->request;

	/* Counters alone are read when they are due, and need no batches. */
	if (subscription->counters && subscription->provider->origin != ORIGIN_REPLAYED)
		return CHECK_EVERY_NS;
	if (request->rotate_ns && request->setting.rate <= SLOW_RATE &&
	    subscription->provider->uses_perf)
		return SLOW_DRAIN_EVERY_NS;
	return DRAIN_EVERY_NS;
}

static uint64_t shortest_drain_interval(const struct hardware *hardware)
{
	uint64_t shortest = LIST_EMPTY(&hardware->stopped) ? CHECK_EVERY_NS : DRAIN_EVERY_NS;

	SUBSCRIPTION_FOREACH(subscription, &hardware->running)
		shortest = MIN(shortest, drain_interval_of(subscription));
	return shortest;
}

/* Delivers what has come, does what is due, and sets the timer for the next time. */
static void drain(struct subscriptions *subscriptions)
{
	uint64_t now = monotonic_ns();
	uint64_t interval = shortest_drain_interval(&subscriptions->hardware);
	bool is_slow = interval >= SLOW_DRAIN_EVERY_NS;

	hardware_drain(&subscriptions->hardware, is_slow);
	SUBSCRIPTION_FOREACH(subscription, &subscriptions->hardware.running)
		follow_tasks(&subscriptions->hardware, subscription, now);
	if (now >= subscriptions->check_at) {
		subscriptions->check_at = now + CHECK_EVERY_NS;
		periodic_check(subscriptions);
		trim_heap(subscriptions, now, is_slow ? SLOW_TRIM_EVERY_NS : 0);
	}
	arm_timer(subscriptions->drain_timer, now + interval);
	subscriptions_reap(subscriptions);
}

static int on_drain_timer(sd_event_source *timer UNUSED, uint64_t usec UNUSED, void *userdata)
{
	drain(userdata);
	return 0;
}

/* A ring that fills wakes us early. That puts the timer off, so that it doesn't wake us as well. */
static int on_wake(sd_event_source *source UNUSED, int fd, uint32_t events UNUSED, void *userdata)
{
	eventfd_t count;

	(void)eventfd_read(fd, &count);
	drain(userdata);
	return 0;
}

/* No drain here: its samples would bring the next answer, and the loop would never rest. */
static void on_stacks_ready(void *userdata)
{
	struct hardware *hardware = &((struct subscriptions *)userdata)->hardware;

	SUBSCRIPTION_FOREACH(subscription, &hardware->running)
		delivery_release(&hardware->delivery, subscription, false);
	subscriptions_reap(userdata);
}

int subscriptions_init(struct subscriptions *subscriptions, sd_event *event,
		       const struct providers *providers, const struct counter_catalog *catalog,
		       void (*send)(void *userdata), void *userdata)
{
	*subscriptions = (struct subscriptions){
		.event = event,
		.hardware = { .providers = providers, .catalog = catalog },
	};
	subscriptions->hardware.watch = (struct task_watch){
		.running = &subscriptions->hardware.running,
		.stopped = &subscriptions->hardware.stopped,
		.delivery = &subscriptions->hardware.delivery,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	subscriptions->hardware.delivery =
		(struct delivery){ .subscriptions = &subscriptions->hardware.running,
				   .send = send,
				   .userdata = userdata,
				   .stacks = { .event = event,
					       .on_progress = on_stacks_ready,
					       .userdata = subscriptions } };

	int r = sd_event_add_time(event, &subscriptions->drain_timer, CLOCK_MONOTONIC, UINT64_MAX,
				  TIMER_SLACK_US, on_drain_timer, subscriptions);
	if (r >= 0)
		r = sd_event_add_io(event, &subscriptions->lookups,
				    subscriptions->hardware.watch.wake_fd, EPOLLIN, on_wake,
				    subscriptions);
	for (size_t i = 0; r >= 0 && i < providers->count; i++)
		if (providers->list[i]->wake_fd >= 0)
			r = sd_event_add_io(event, &subscriptions->wake_sources[i],
					    providers->list[i]->wake_fd, EPOLLIN, on_wake,
					    subscriptions);
	return MIN(r, 0);
}

void subscriptions_finish(struct subscriptions *subscriptions)
{
	for (size_t i = 0; i < MAX_PROVIDERS; i++)
		sd_event_source_disable_unref(subscriptions->wake_sources[i]);
	sd_event_source_disable_unref(subscriptions->drain_timer);
	sd_event_source_disable_unref(subscriptions->lookups);
	close_indirect(&subscriptions->hardware.watch.wake_fd);
}
