#include "hardware.h"

#include <errno.h>

#include "arbitration.h"
#include "perf/ring.h"

#define REASON_MOVED "moved"

/* Of all subscriptions of one member. Each takes up to 15 descriptors. */
#define MAX_RESTRICTED_THREADS 2048U

#define GROUP_FOREACH(name, group)                     \
	for (unsigned at = 0; at < (group)->len; at++) \
		for (struct subscription *name = (group)->pdata[at]; (name); (name) = NULL)

bool hardware_uses(const struct hardware *hardware, const struct provider *provider)
{
	SUBSCRIPTION_FOREACH(subscription, &hardware->running)
		if (subscription->provider == provider)
			return true;
	return false;
}

static void drain_provider(struct hardware *hardware, struct provider *provider)
{
	if (hardware->delivery.tasks)
		tasks_update(hardware->delivery.tasks);
	SUBSCRIPTION_FOREACH(subscription, &hardware->running)
		delivery_release(&hardware->delivery, subscription, false);
	hardware->delivery.provider = provider;
	provider->ops->drain(provider, delivery_take, &hardware->delivery);
}

void hardware_drain(struct hardware *hardware, bool may_gather)
{
	if (hardware->delivery.tasks && LIST_EMPTY(&hardware->running))
		tasks_update(hardware->delivery.tasks);
	for (size_t i = 0; i < hardware->providers->count; i++)
		if (hardware_uses(hardware, hardware->providers->list[i]))
			drain_provider(hardware, hardware->providers->list[i]);
	call_stacks_run(&hardware->delivery.stacks, may_gather);
}

void hardware_read_counters(struct hardware *hardware, struct subscription *subscription)
{
	subscription->provider->ops->flush(subscription->provider, &subscription->source_request);
	drain_provider(hardware, subscription->provider);
}

void hardware_begin_counting(struct hardware *hardware, struct subscription *subscription)
{
	/* All that a trace holds is wanted. */
	subscription->counting = subscription->provider->origin == ORIGIN_REPLAYED;
	hardware_read_counters(hardware, subscription);
	subscription->counting = true;
}

static unsigned room_for_threads(const struct hardware *hardware, const struct peer *peer)
{
	unsigned room = MAX_RESTRICTED_THREADS;

	SUBSCRIPTION_FOREACH(other, &hardware->running)
		if (other->peer->uid == peer->uid && other->counted_tasks.threads)
			room -= MIN(room, other->counted_tasks.threads->len);
	return room;
}

static int start_counting_tasks(struct hardware *hardware, struct subscription *subscription,
				const struct route *route, struct reason *why)
{
	struct counted_tasks *tasks = &subscription->counted_tasks;
	struct provider *provider = route->provider;

	if (subscription->request.mode != MODE_KERNEL && !perf_may_sample_kernel())
		subscription->request.mode = MODE_USER;

	int r = counted_tasks_find(tasks, &subscription->filter,
				   room_for_threads(hardware, subscription->peer), why);
	if (r == 0)
		r = subscription_start(subscription, provider, route->source, hardware->catalog,
				       tasks->threads, why);
	if (r < 0)
		return r;

	r = counted_tasks_verify(tasks, &subscription->filter, &subscription->count_warning, why);
	if (r == 0) {
		LIST_INSERT_HEAD(&hardware->running, subscription, link);
		return 0;
	}
	provider->ops->stop(provider, &subscription->source_request);
	drain_provider(hardware, provider);
	return r;
}

static int start_on(struct hardware *hardware, struct subscription *subscription,
		    const struct route *route, struct reason *why)
{
	if (request_counts_tasks(&subscription->request))
		return start_counting_tasks(hardware, subscription, route, why);

	struct provider *provider = route->provider;
	int r = source_counts(route->source)
			? 0
			: task_watch_prepare(&hardware->watch, subscription, route, why);

	if (r < 0)
		return r;
	/* What its rings hold now is older than this subscription. */
	drain_provider(hardware, provider);
	r = subscription_start(subscription, provider, route->source, hardware->catalog,
			       source_counts(route->source) ? NULL : hardware->watch.threads, why);
	if (r == 0)
		LIST_INSERT_HEAD(&hardware->running, subscription, link);
	return r;
}

/* Stops them all, delivers their last samples and counts, and takes them off the list. */
static void stop_group(struct hardware *hardware, const GPtrArray *group)
{
	if (group->len == 0)
		return;
	GROUP_FOREACH(subscription, group)
		subscription->provider->ops->stop(subscription->provider,
						  &subscription->source_request);
	hardware_drain(hardware, false);
	GROUP_FOREACH(subscription, group) {
		LIST_REMOVE(subscription, link);
		if (subscription->counting)
			subscription_send_interval(subscription);
		subscription->counting = false;
	}
}

/* Its end record follows the samples that it still holds. */
static void end(struct hardware *hardware, struct subscription *subscription)
{
	subscription_send_coverage(subscription);
	(void)sd_event_source_set_enabled(subscription->timer, SD_EVENT_OFF);
	LIST_INSERT_HEAD(&hardware->stopped, subscription, link);
}

/* Returns whether any has gone. */
static bool send_ends(struct hardware *hardware)
{
	bool any = false;

	for (struct subscription *subscription = LIST_FIRST(&hardware->stopped), *next;
	     subscription; subscription = next) {
		next = LIST_NEXT(subscription, link);
		delivery_release(&hardware->delivery, subscription, subscription->waits_no_more);
		if (subscription->held.length > 0)
			continue;
		LIST_REMOVE(subscription, link);
		subscription_send_end(subscription);
		subscription_free(subscription);
		any = true;
	}
	return any;
}

/* Starts a stopped subscription again, through perf events or through the pollers. */
static int restart(struct hardware *hardware, struct subscription *subscription, bool through_perf,
		   struct reason *why)
{
	struct route route = { .source = subscription->request.source };

	for (size_t i = 0; i < hardware->providers->count; i++)
		if (hardware->providers->list[i]->uses_perf == through_perf)
			route.provider = hardware->providers->list[i];
	if (!route.provider)
		return refuse(why, -EOPNOTSUPP, "there is no other backend");

	subscription_send_drops(subscription);
	int r = start_on(hardware, subscription, &route, why);
	if (r == 0 && subscription->counters)
		subscription->counting = true;
	return r;
}

/* Restarts all of a stopped group, or none of it. */
static int restart_group(struct hardware *hardware, const GPtrArray *group, bool through_perf,
			 struct reason *why)
{
	g_autoptr(GPtrArray) started = g_ptr_array_new();

	GROUP_FOREACH(subscription, group) {
		int r = restart(hardware, subscription, through_perf, why);

		if (r < 0) {
			stop_group(hardware, started);
			return r;
		}
		g_ptr_array_add(started, subscription);
	}
	return 0;
}

/* After a move that failed. One that can't be put back ends with the reason. */
static void put_back(struct hardware *hardware, const GPtrArray *group, bool through_perf)
{
	struct reason why;

	GROUP_FOREACH(subscription, group) {
		int r = restart(hardware, subscription, through_perf, &why);

		if (r < 0) {
			subscription_fail(subscription, r, why.text);

			end(hardware, subscription);
		}
	}
}

static int move_group(struct hardware *hardware, const GPtrArray *group, bool to_perf,
		      const char *cause, struct reason *why)
{
	stop_group(hardware, group);

	int r = restart_group(hardware, group, to_perf, why);
	if (r < 0) {
		put_back(hardware, group, !to_perf);
		return r;
	}
	GROUP_FOREACH(subscription, group) {
		subscription->displaced = to_perf;
		subscription_send_move(subscription, REASON_MOVED, cause);
	}
	return 0;
}

/* Moves the polled subscriptions in the way of @route, which uses perf events, to those too. */
static int displace(struct hardware *hardware, const struct subscription *subscription,
		    const struct route *route, const GPtrArray *polled, struct reason *why)
{
	const struct subscription *first = polled->pdata[0];
	const char *holder = first->provider->name, *held = source_names[first->request.source];
	struct reason cause;

	if (subscription->peer->restricted)
		return refuse(why, -EADDRINUSE, "an administrator is polling %s; try again later",
			      held);

	int r = route->provider->ops->probe(route->provider, route->source, why);
	if (r < 0)
		return r;
	if (move_group(hardware, polled, true, "another client needs the kernel's driver", &cause) <
	    0)
		return refuse(why, -EBUSY,
			      "this needs the %s backend, but %s is serving %s to a client that "
			      "can't be moved there (%s); wait for it",
			      route->provider->name, holder, held, cause.text);
	return 0;
}

/* A member's setting must not shut an administrator out. */
static int start_over_members(struct hardware *hardware, struct subscription *subscription,
			      const struct route *route, struct reason *why)
{
	int r = start_on(hardware, subscription, route, why);

	if (r != -EBUSY)
		return r;

	g_autoptr(GPtrArray) evicted =
		arbitration_find_evictable(&hardware->running, subscription, route);
	if (evicted->len == 0)
		return r;
	GROUP_FOREACH(other, evicted)
		subscription_fail(other, -EBUSY,
				  "an administrator needs the unit with another setting");
	stop_group(hardware, evicted);
	GROUP_FOREACH(other, evicted)
		end(hardware, other);
	return start_on(hardware, subscription, route, why);
}

/* -EADDRINUSE: the other kind of provider has the hardware, and keeps it. */
static int try_route(struct hardware *hardware, struct subscription *subscription,
		     const struct route *route, struct reason *why)
{
	g_autoptr(GPtrArray) in_the_way = arbitration_find_collisions(&hardware->running, route);
	int r = arbitration_check_duplicate(&hardware->running, subscription, route->source, why);

	if (r < 0)
		return r;
	if (request_counts_tasks(&subscription->request) && !route->provider->uses_perf)
		return refuse(
			why, -EPROTONOSUPPORT,
			"the %s backend counts only whole CPUs; tasks take the kernel backend",
			route->provider->name);
	if (in_the_way->len > 0 && !route->provider->uses_perf) {
		struct setting setting = subscription->request.setting;

		setting.mode = subscription->request.mode;
		subscription->displaced = unit_driver_of(route->source) &&
					  source_check_polled(route->source, &route->provider->info,
							      &setting, NULL) == 0;
		return refuse(why, -EOPNOTSUPP, "the kernel backend has its hardware");
	}
	if (in_the_way->len > 0)
		r = displace(hardware, subscription, route, in_the_way, why);
	return r < 0 ? r : start_over_members(hardware, subscription, route, why);
}

static bool leaves_other_routes(int error)
{
	return error == -EOPNOTSUPP || error == -ENODEV || error == -EPROTONOSUPPORT ||
	       error == -EADDRINUSE;
}

int hardware_start(struct hardware *hardware, struct subscription *subscription, char **ret_notice,
		   struct reason *why)
{
	route_finder find = subscription->peer->restricted ? routes_for_member : routes_for;
	struct route_list list = find(hardware->providers, &subscription->request);
	struct obstacles obstacles = { 0 };
	bool in_use = false;

	for (const struct route *route = list.routes; route < list.routes + list.count; route++) {
		subscription->displaced &= route->provider->uses_perf;

		int r = try_route(hardware, subscription, route, why);
		/* Each vendor has one source of memory samples, so none is a second best. */
		if (r == 0 && !subscription->request.any_memory_source)
			*ret_notice = obstacles_notice(&obstacles, route);
		if (!leaves_other_routes(r))
			return r;
		obstacles_add(&obstacles, route, r, why->text);
		in_use |= r == -EADDRINUSE && !route->is_extra;
	}

	int r = obstacles_refuse(&obstacles, why);
	return in_use ? -EBUSY : r;
}

/* All of a unit's subscriptions leave it together, or the kernel would find it busy. */
static void spread_silence(struct hardware *hardware)
{
	SUBSCRIPTION_FOREACH(silent, &hardware->running) {
		if (!silent->silent)
			continue;
		SUBSCRIPTION_FOREACH(other, &hardware->running) {
			if (other->silent || other->provider != silent->provider ||
			    !sources_collide(other->request.source, silent->request.source))
				continue;
			other->silent = true;
			other->why = silent->why;
		}
	}
}

static void leave_silent_unit(struct hardware *hardware, struct subscription *subscription)
{
	struct reason cause = subscription->why, why;

	subscription->silent = false;
	if (restart(hardware, subscription, true, &why) == 0) {
		subscription_send_move(subscription, condition_names[CONDITION_SILENT], cause.text);
		return;
	}
	subscription_fail(subscription, -EOPNOTSUPP, cause.text);

	end(hardware, subscription);
}

/* Returns whether there were any; their last drain may end others. */
static bool reap_once(struct hardware *hardware)
{
	g_autoptr(GPtrArray) group = g_ptr_array_new();

	spread_silence(hardware);
	SUBSCRIPTION_FOREACH(subscription, &hardware->running)
		if (subscription->ending || subscription->silent)
			g_ptr_array_add(group, subscription);
	stop_group(hardware, group);
	GROUP_FOREACH(subscription, group) {
		if (subscription->ending)
			end(hardware, subscription);
		else
			leave_silent_unit(hardware, subscription);
	}
	return group->len > 0;
}

/* If the pollers can't have them after all, they stay where they are for good. */
static void return_displaced(struct hardware *hardware)
{
	g_autoptr(GPtrArray) group = g_ptr_array_new();

	SUBSCRIPTION_FOREACH(subscription, &hardware->running)
		if (subscription->displaced &&
		    arbitration_may_return(&hardware->running, subscription))
			g_ptr_array_add(group, subscription);
	GROUP_FOREACH(subscription, group)
		subscription->displaced = false;
	(void)move_group(hardware, group, false, "no client needs the kernel's driver now",
			 &(struct reason){ 0 });
}

void hardware_reap(struct hardware *hardware)
{
	while (reap_once(hardware))
		continue;
	return_displaced(hardware);
	if (send_ends(hardware))
		task_watch_update(&hardware->watch);
}
