#include "subscription.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "machine/topology.h"
#include "peer_pid.h"
#include "perf/ring.h"

/* For one user at a time. Each takes a descriptor and a ring of up to 4 MiB. */
#define MOST_FOLLOWED_THREADS   256U
#define MOST_FOLLOWED_BY_MEMBER 16U

int subscription_new(const struct peer *peer, struct outbox *outbox, json_t *parameters,
		     struct subscription **ret, struct reason *why)
{
	CLEANUP(subscription_free)
	struct subscription *subscription = g_new0(struct subscription, 1);
	struct request *request = &subscription->request;

	subscription->peer = peer;
	subscription->outbox = outbox;
	subscription->parameters = json_incref(parameters);

	int r = request_parse(parameters, request, why);
	if (r == 0)
		r = access_narrow(peer, request, why);
	for (unsigned i = 0; r == 0 && i < request->pids.count; i++)
		r = peer_translate_pid(peer, &request->pids.pids[i], why);
	if (r < 0)
		return r;

	subscription->filter = (struct task_filter){
		.named = request->pids,
		.children = request->children,
		.from_exec = request->from_exec,
		.owned = peer->restricted,
		.owner = peer->restricted ? peer->uid : 0,
	};
	if (request->cgroup)
		r = cgroup_resolve(request->cgroup, subscription->filter.cgroup, why);
	if (r < 0)
		return r;

	subscription->period_asked = request->setting.period;
	subscription->has_filter = request->pids.count || request->cgroup || peer->restricted;
	subscription->variant = (request->setting.raw ? VARIANT_RAW : 0) |
				(request->setting.call_graph ? VARIANT_STACK : 0) |
				(peer->restricted ? VARIANT_CENSORED : 0);
	*ret = g_steal_pointer(&subscription);
	return 0;
}

void subscription_free(struct subscription *subscription)
{
	if (!subscription)
		return;
	sd_event_source_disable_unref(subscription->timer);
	counter_totals_free(subscription->counters);
	coverage_meter_free(subscription->coverage);
	counted_tasks_clear(&subscription->counted_tasks);
	g_queue_clear_full(&subscription->held, (GDestroyNotify)held_sample_unref);
	sent_maps_clear(&subscription->sent_maps);
	thread_bursts_clear(&subscription->thread_bursts);
	json_decref(subscription->parameters);
	g_free(subscription->cpu_status);
	g_free(subscription);
}

static int check_named_cpus(const struct subscription *subscription, struct msr_backend *machine,
			    const struct cpuset *isolated, struct reason *why)
{
	struct cpuset online;

	msr_online(machine, &online);
	CPUSET_FOREACH(cpu, &subscription->request.cpus) {
		if (!cpuset_has(&online, cpu)) {
			g_autofree char *list = cpuset_format(&online);

			if (cpuset_has(&machine->cpus, cpu))
				return refuse(why, -EOPNOTSUPP,
					      "CPU %u is offline; those online are %s", cpu, list);
			return refuse(why, -EINVAL, "there is no CPU %u; those online are %s", cpu,
				      list);
		}
		if (subscription->peer->restricted && cpuset_has(isolated, cpu))
			return refuse(why, -EACCES,
				      "CPU %u is isolated, so only an administrator may disturb it",
				      cpu);
	}
	return 0;
}

/* Shared hardware counts for its whole package, and any CPU of that may be the one to read it. */
static void widen_to_packages(struct msr_backend *machine, struct cpuset *cpus)
{
	g_autoptr(GHashTable) packages = g_hash_table_new(NULL, NULL);

	CPUSET_FOREACH(cpu, cpus)
		g_hash_table_add(packages,
				 GSIZE_TO_POINTER(msr_fact(machine, cpu, FACT_PACKAGE, 0)));
	CPUSET_FOREACH(cpu, &machine->cpus)
		if (g_hash_table_contains(
			    packages,
			    GSIZE_TO_POINTER(msr_fact(machine, cpu, FACT_PACKAGE, UINT64_MAX))))
			cpuset_add(cpus, cpu);
}

/* Without a list, every CPU that may come online; but an isolated one is never woken unasked. */
static int choose_cpus(const struct subscription *subscription, const struct provider *provider,
		       struct request *request, struct reason *why)
{
	struct msr_backend *machine = provider->machine;
	struct cpuset isolated = { 0 };

	if (!machine->simulated_process && provider->origin != ORIGIN_REPLAYED &&
	    !request_counts_tasks(request) && source_of(request->source)->scope == SCOPE_CPU)
		host_isolated_cpus("", &isolated);
	if (request->cpus_named)
		return check_named_cpus(subscription, machine, &isolated, why);
	request->cpus = machine->cpus;
	cpuset_subtract(&request->cpus, &isolated);
	return 0;
}

static struct source_request source_request_of(const struct request *request,
					       struct msr_backend *machine)
{
	struct source_request source_request = {
		.source = request->source,
		.cpus = request->cpus,
		.cpus_named = request->cpus_named,
		.follows_process = request->pids.count || request->cgroup,
		.counts_children = request->children,
		.setting = request->setting,
	};

	if (source_of(request->source)->filters_mode || request_counts_tasks(request))
		source_request.setting.mode = request->mode;
	if (source_of(request->source)->scope != SCOPE_CPU && request->cpus_named)
		widen_to_packages(machine, &source_request.cpus);
	return source_request;
}

/* The provider has rounded the setting and filled in its defaults. */
static void adopt_setting(struct subscription *subscription)
{
	struct request *request = &subscription->request;
	struct setting asked = request->setting;

	request->setting = subscription->source_request.setting;
	request->setting.raw = asked.raw;
	request->setting.min_latency = MAX(asked.min_latency, request->setting.min_latency);
	if (source_of(request->source)->filters_mode)
		request->mode = request->setting.mode;
	if (request->mode == MODE_ABSENT)
		request->mode = MODE_ALL;
}

static void reset_cpu_status(struct subscription *subscription)
{
	CPUSET_FOREACH(cpu, &subscription->source_request.cpus)
		subscription->cpu_limit = cpu + 1;
	g_free(subscription->cpu_status);
	subscription->cpu_status = g_new0(struct cpu_status, subscription->cpu_limit);
	for (unsigned cpu = 0; cpu < subscription->cpu_limit; cpu++)
		subscription->cpu_status[cpu].credit =
			g_random_int() % MAX(subscription->request.setting.rate, 1);
}

/* Resolves the request's events and metrics. Its lists become those in force, which @ret owns. */
static int new_totals(struct request *request, const struct provider *provider,
		      const struct counter_catalog *catalog, struct counter_totals **ret,
		      struct reason *why)
{
	struct counter_request wanted = {
		.source = request->source,
		.origin = provider->origin,
		.machine = provider->machine,
		.cpus = request->cpus_named ? &request->cpus : NULL,
		.per_box = request->per_box,
		.per_task = request_counts_tasks(request),
		.events = request->events,
		.metrics = request->metrics,
	};

	int r = counter_totals_new(catalog, &wanted, ret, why);
	if (r < 0)
		return r;
	request->events = wanted.events;
	request->metrics = wanted.metrics;
	memcpy(request->setting.events, wanted.placed, sizeof(wanted.placed));
	return 0;
}

int subscription_start(struct subscription *subscription, struct provider *provider,
		       enum source_id source, const struct counter_catalog *catalog,
		       GArray *threads, struct reason *why)
{
	CLEANUP(counter_totals_free) struct counter_totals *counters = NULL;
	struct request request = subscription->request;

	request_choose_source(&request, source);
	/* After a move, the period that the other provider chose would be the wrong one. */
	request.setting.period = subscription->period_asked;

	int r = choose_cpus(subscription, provider, &request, why);
	/* That the unit is missing says more than that its events are unknown. */
	if (r == 0 && source_counts(source))
		r = provider->ops->probe(provider, source, why);
	if (r == 0 && source_counts(source))
		r = new_totals(&request, provider, catalog, &counters, why);
	if (r < 0)
		return r;

	subscription->source_request = source_request_of(&request, provider->machine);
	subscription->source_request.threads = threads;
	r = provider->ops->start(provider, &subscription->source_request, why);
	if (r < 0)
		return r;

	subscription->provider = provider;
	subscription->request = request;
	counter_totals_free(subscription->counters);
	subscription->counters = g_steal_pointer(&counters);
	adopt_setting(subscription);
	reset_cpu_status(subscription);
	return 0;
}

void subscription_start_coverage(struct subscription *subscription)
{
	const struct source_request *sampled = &subscription->source_request;
	const struct request *request = &subscription->request;
	struct cpuset asked = sampled->cpus;

	if (!subscription_needs_tasks(subscription))
		return;
	if (!request->cpus_named) {
		msr_online(subscription->provider->machine, &subscription->left_out);
		cpuset_subtract(&subscription->left_out, &sampled->cpus);
		cpuset_unite(&asked, &subscription->left_out);
	}
	/* A thread's timer slows it, and fires on any CPU, so it is only for those asked for. */
	subscription->thread_bursts.may_add_timers = request->pids.count && !sampled->threads &&
						     !request->cpus_named &&
						     cpuset_count(&subscription->left_out) == 0;
	subscription->coverage = coverage_meter_new(&(struct coverage_rules){
		.filter = &subscription->filter,
		.cpus = &asked,
		.sampled = &sampled->cpus,
		.cpus_named = request->cpus_named,
		.weights_are_time =
			g_strcmp0(sampled->unit, weight_unit_names[WEIGHT_NANOSECONDS]) == 0,
		.sees_only_user_mode = sampled->threads && !perf_may_sample_kernel(),
		.sees_only_named = sampled->threads,
	});
}

void subscription_follow_missed_threads(struct subscription *subscription)
{
	struct provider *provider = subscription->provider;
	struct followed_thread thread = {
		.asked_by = subscription->peer->uid,
		.most_of_user = subscription->peer->restricted ? MOST_FOLLOWED_BY_MEMBER
							       : MOST_FOLLOWED_THREADS,
	};

	while ((thread.tid = thread_bursts_next_missed(&subscription->thread_bursts)))
		provider->ops->follow_thread(provider, &subscription->source_request, &thread);
}

void subscription_finish(struct subscription *subscription, const char *reason)
{
	if (!subscription->ending)
		subscription->ending = reason;
}

void subscription_fail(struct subscription *subscription, int error, const char *message)
{
	if (!subscription->ending)
		subscription->error = refuse(&subscription->why, error, "%s", message);
	subscription_finish(subscription, "error");
}
