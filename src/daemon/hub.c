#include "hub.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "admission.h"
#include "base/clock.h"
#include "base/log.h"

#define DRAIN_EVERY_NS (16 * NS_PER_MS)
#define TEND_EVERY_NS  NS_PER_S
#define TIMER_SLACK_US 1000U

static bool is_in_use(const struct hub *hub, const struct provider *provider)
{
	SUBSCRIPTION_FOREACH(subscription, &hub->subscriptions)
		if (subscription->provider == provider)
			return true;
	return false;
}

static void drain_provider(struct hub *hub, struct provider *provider)
{
	if (hub->delivery.tasks)
		tasks_update(hub->delivery.tasks);
	hub->delivery.provider = provider;
	provider->ops->drain(provider, delivery_take, &hub->delivery);
}

static void drain(struct hub *hub)
{
	for (size_t i = 0; i < hub->providers->count; i++)
		if (is_in_use(hub, hub->providers->list[i]))
			drain_provider(hub, hub->providers->list[i]);
}

static bool needs_tasks(const struct subscription *subscription)
{
	return !subscription->counters && provider_sees_host(subscription->provider);
}

/* The switch log runs on the CPUs that are sampled, and only while they are. */
static void watch_tasks(struct hub *hub)
{
	struct cpuset cpus = { 0 };

	SUBSCRIPTION_FOREACH(subscription, &hub->subscriptions)
		if (needs_tasks(subscription))
			cpuset_unite(&cpus, &subscription->demand.cpus);
	if (cpuset_count(&cpus) > 0)
		tasks_watch(hub->delivery.tasks, &cpus);
	else
		tasks_free(g_steal_pointer(&hub->delivery.tasks));
}

static void fail_provider(struct hub *hub, const struct provider *provider, int error,
			  const char *message)
{
	SUBSCRIPTION_FOREACH(subscription, &hub->subscriptions)
		if (subscription->provider == provider)
			subscription_fail(subscription, error, message);
}

static bool has_outlived_its_process(const struct subscription *subscription)
{
	const struct request *request = &subscription->request;

	return request->pid && !request->children && provider_sees_host(subscription->provider) &&
	       kill((pid_t)request->pid, 0) < 0 && errno == ESRCH;
}

static void tend(struct hub *hub)
{
	bool was_stuck = hub->stuck;
	struct reason why;

	hub->stuck = false;
	for (size_t i = 0; i < hub->providers->count; i++) {
		struct provider *provider = hub->providers->list[i];
		int r = is_in_use(hub, provider) ? provider->ops->tend(provider, &why) : 0;

		hub->stuck |= r == -ETIME;
		if (r == -ETIME && !was_stuck)
			log_warning("%s", why.text);
		else if (r < 0 && r != -ETIME)
			fail_provider(hub, provider, r, why.text);
	}
	SUBSCRIPTION_FOREACH(subscription, &hub->subscriptions)
		if (has_outlived_its_process(subscription))
			subscription_finish(subscription, "exit");
	watch_tasks(hub);
}

/* Counters */

static void report_interval(struct subscription *subscription)
{
	json_auto_t *records = counters_end_interval(subscription->counters, monotonic_ns());
	json_t *record;
	size_t i;

	subscription->intervals++;
	if (!outbox_has_room(subscription->outbox)) {
		subscription_drop(subscription, cpuset_next(&subscription->demand.cpus, 0),
				  json_array_size(records));
		return;
	}
	subscription_tell_drops(subscription);
	json_array_foreach(records, i, record)
		outbox_put(subscription->outbox, json_incref(record));
	subscription->samples += json_array_size(records);
}

static void read_counters(struct hub *hub, struct subscription *subscription)
{
	subscription->provider->ops->flush(subscription->provider, &subscription->demand);
	drain_provider(hub, subscription->provider);
}

static uint64_t deadline_of(const struct subscription *subscription)
{
	const struct request *request = &subscription->request;

	return request->duration_ns ? subscription->began + request->duration_ns : UINT64_MAX;
}

static uint64_t next_event_of(const struct subscription *subscription)
{
	uint64_t interval = subscription->request.interval_ns;
	uint64_t elapsed = monotonic_ns() - subscription->began;

	if (!subscription->counters)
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

static int on_subscription_timer(sd_event_source *timer, uint64_t usec UNUSED, void *userdata)
{
	struct subscription *subscription = userdata;
	struct hub *hub = subscription->hub;

	if (subscription->counters) {
		read_counters(hub, subscription);
		report_interval(subscription);
		if (subscription->intervals == subscription->request.count)
			subscription_finish(subscription, "count");
	}
	if (monotonic_ns() >= deadline_of(subscription))
		subscription_finish(subscription, "duration");
	/* Its last interval is out, and the moment until it stops makes no other. */
	subscription->counting &= !subscription->ending;
	arm_timer(timer, next_event_of(subscription));
	hub_settle(hub);
	return 0;
}

/* Starting */

static void send_scene(struct subscription *subscription)
{
	const struct msr_scene *scene = subscription->provider->machine->scene;

	if (!scene || subscription->counters || subscription->peer->restricted)
		return;
	for (size_t i = 0; i < scene->map_count; i++)
		outbox_put(subscription->outbox, map_to_json(&scene->maps[i]));
	for (size_t i = 0; i < scene->symbol_count; i++)
		outbox_put(subscription->outbox, named_range_to_json(&scene->symbols[i]));
}

/* An ordinary user's setting must not shut an administrator out. */
static int start_over_restricted(struct hub *hub, struct subscription *subscription,
				 const struct route *route, struct reason *why)
{
	int r = admission_start(hub, subscription, route, why);

	if (r != -EBUSY || !admission_displace(hub, subscription, route))
		return r;
	hub_settle(hub);
	return admission_start(hub, subscription, route, why);
}

static int start_best(struct hub *hub, struct subscription *subscription, char **ret_notice,
		      struct reason *why)
{
	struct route_list list = routes_for(hub->providers, &subscription->request);
	struct obstacles obstacles = { 0 };

	for (size_t i = 0; i < list.count; i++) {
		const struct route *route = &list.routes[i];

		/* What its rings hold now is older than this subscription. */
		drain_provider(hub, route->provider);

		int r = start_over_restricted(hub, subscription, route, why);
		if (r == 0)
			*ret_notice = obstacles_notice(&obstacles, route);
		if (r != -EOPNOTSUPP && r != -ENODEV)
			return r;
		obstacles_add(&obstacles, route, r, why->text);
	}
	return obstacles_refuse(&obstacles, &list, why);
}

static void begin(struct hub *hub, struct subscription *subscription, const char *notice)
{
	subscription_tell_start(subscription, notice,
				needs_tasks(subscription) ? tasks_limitation(hub->delivery.tasks)
							  : NULL);
	send_scene(subscription);
	if (subscription->counters) {
		/* A trace has only what it has, and none of it is from before. */
		subscription->counting = subscription->provider->origin == ORIGIN_REPLAYED;
		read_counters(hub, subscription);
		subscription->counting = true;
	}
	subscription->began = monotonic_ns();
	arm_timer(subscription->timer, next_event_of(subscription));
	arm_timer(hub->drain_timer, subscription->began);
}

int hub_subscribe(struct hub *hub, struct subscription *subscription, json_t *reply,
		  struct reason *why)
{
	g_autofree char *notice = NULL;
	int r = request_check_source(&subscription->request, subscription->request.source, why);

	if (r == 0 &&
	    sd_event_add_time(hub->event, &subscription->timer, CLOCK_MONOTONIC, UINT64_MAX,
			      TIMER_SLACK_US, on_subscription_timer, subscription) < 0)
		r = refuse(why, -EIO, "the daemon can't make a timer");
	if (r == 0)
		r = start_best(hub, subscription, &notice, why);
	if (r == 0)
		LIST_INSERT_HEAD(&hub->subscriptions, subscription, link);
	watch_tasks(hub);
	if (r < 0)
		return r;

	subscription->hub = hub;
	subscription->id = ++hub->last_id;
	json_object_set_new(reply, "subscription", json_count(subscription->id));
	outbox_put(subscription->outbox, json_incref(reply));
	begin(hub, subscription, notice);
	return 0;
}

/* Ending */

/* All of a unit's subscriptions leave it together, or the next provider would find it busy. */
static void spread_silence(struct hub *hub)
{
	SUBSCRIPTION_FOREACH(silenced, &hub->subscriptions) {
		if (!silenced->silenced)
			continue;
		SUBSCRIPTION_FOREACH(other, &hub->subscriptions) {
			if (other->silenced || !admission_shares_unit(other, silenced->provider,
								      silenced->request.source))
				continue;
			other->silenced = true;
			other->why = silenced->why;
		}
	}
}

/* Moves it to the next provider of its source, if there is one. */
static bool reroute(struct hub *hub, struct subscription *subscription)
{
	struct request named = { .source_named = true, .source = subscription->request.source };
	struct route_list list = routes_for(hub->providers, &named);
	const struct provider *silent = subscription->provider;
	struct reason cause = subscription->why, why;

	subscription->silenced = false;
	subscription_tell_drops(subscription);
	for (size_t i = 0; !subscription->ending && i < list.count; i++) {
		if (list.routes[i].provider == silent ||
		    admission_start(hub, subscription, &list.routes[i], &why) < 0)
			continue;
		LIST_INSERT_HEAD(&hub->subscriptions, subscription, link);
		subscription_tell_move(subscription, cause.text);
		return true;
	}
	subscription_fail(subscription, -EOPNOTSUPP, cause.text);
	return false;
}

static void conclude(struct hub *hub, struct subscription *subscription)
{
	if (subscription->silenced && reroute(hub, subscription))
		return;
	if (subscription->counting)
		report_interval(subscription);
	subscription_tell_end(subscription);
	subscription_free(subscription);
}

/* Returns whether there were any. Their last drain may end others. */
static bool end_finished(struct hub *hub)
{
	g_autoptr(GPtrArray) finished = g_ptr_array_new();

	spread_silence(hub);
	SUBSCRIPTION_FOREACH(subscription, &hub->subscriptions) {
		if (!subscription->ending && !subscription->silenced)
			continue;
		subscription->provider->ops->stop(subscription->provider, &subscription->demand);
		g_ptr_array_add(finished, subscription);
	}
	if (finished->len == 0)
		return false;

	drain(hub);
	for (unsigned i = 0; i < finished->len; i++)
		LIST_REMOVE((struct subscription *)finished->pdata[i], link);
	for (unsigned i = 0; i < finished->len; i++)
		conclude(hub, finished->pdata[i]);
	watch_tasks(hub);
	return true;
}

void hub_settle(struct hub *hub)
{
	while (end_finished(hub))
		continue;
	delivery_flush(&hub->delivery);
	if (!LIST_EMPTY(&hub->subscriptions))
		return;

	arm_timer(hub->drain_timer, UINT64_MAX);
	hub->stuck = false;
	delivery_rest(&hub->delivery);
	(void)malloc_trim(0);
}

void hub_suspend(struct hub *hub, bool suspended)
{
	for (size_t i = 0; i < hub->providers->count; i++)
		if (hub->providers->list[i]->ops->suspend)
			hub->providers->list[i]->ops->suspend(hub->providers->list[i], suspended);
}

static int on_drain_timer(sd_event_source *timer, uint64_t usec UNUSED, void *userdata)
{
	struct hub *hub = userdata;
	uint64_t now = monotonic_ns();
	uint64_t next = now + TEND_EVERY_NS;

	drain(hub);
	if (now >= hub->tend_at) {
		hub->tend_at = next;
		tend(hub);
	}
	/* Counters alone are read when they are due, and need no batches. */
	SUBSCRIPTION_FOREACH(subscription, &hub->subscriptions)
		if (!subscription->counters || subscription->provider->origin == ORIGIN_REPLAYED)
			next = now + DRAIN_EVERY_NS;
	arm_timer(timer, next);
	hub_settle(hub);
	return 0;
}

static int on_wake(sd_event_source *source UNUSED, int fd, uint32_t events UNUSED, void *userdata)
{
	eventfd_t count;

	(void)eventfd_read(fd, &count);
	drain(userdata);
	hub_settle(userdata);
	return 0;
}

int hub_init(struct hub *hub, sd_event *event, const struct providers *providers,
	     const struct cha_catalog *catalog, void (*send)(void *userdata), void *userdata)
{
	*hub = (struct hub){ .event = event, .providers = providers, .catalog = catalog };
	hub->delivery = (struct delivery){ .subscriptions = &hub->subscriptions,
					   .send = send,
					   .userdata = userdata,
					   .random = { g_random_int() } };

	int r = sd_event_add_time(event, &hub->drain_timer, CLOCK_MONOTONIC, UINT64_MAX,
				  TIMER_SLACK_US, on_drain_timer, hub);
	for (size_t i = 0; r >= 0 && i < providers->count; i++)
		if (providers->list[i]->wake_fd >= 0)
			r = sd_event_add_io(event, &hub->wake_sources[i],
					    providers->list[i]->wake_fd, EPOLLIN, on_wake, hub);
	return MIN(r, 0);
}

void hub_finish(struct hub *hub)
{
	for (size_t i = 0; i < MAX_PROVIDERS; i++)
		sd_event_source_disable_unref(hub->wake_sources[i]);
	sd_event_source_disable_unref(hub->drain_timer);
}
