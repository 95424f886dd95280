/* The records that frame a subscription's samples. */
#include "subscription.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "parameter.h"

static void set_text(json_t *record, const char *key, const char *text)
{
	if (text)
		json_object_set_new(record, key, json_text(text));
}

static json_t *place_of(struct msr_backend *machine, unsigned cpu)
{
	static const struct {
		const char *key;
		enum msr_fact fact;
	} facts[] = { { "core", FACT_CORE },
		      { "l3", FACT_L3 },
		      { "node", FACT_NODE },
		      { "package", FACT_PACKAGE } };
	json_t *place = json_pack("{so}", "cpu", json_count(cpu));

	for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
		uint64_t value = msr_fact(machine, cpu, facts[i].fact, UINT64_MAX);

		if (value != UINT64_MAX)
			json_object_set_new(place, facts[i].key, json_count(value));
	}
	return place;
}

/* The request, without the CPUs that are offline. */
static struct request request_in_force(const struct subscription *subscription)
{
	struct request request = subscription->request;
	struct cpuset online;

	msr_online(subscription->provider->machine, &online);
	cpuset_intersect(&request.cpus, &online);
	return request;
}

static json_t *wall_time(void)
{
	char seconds[sizeof("2000-01-01T00:00:00")];
	struct timespec now;
	struct tm parts;

	(void)clock_gettime(CLOCK_REALTIME, &now);
	(void)strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&now.tv_sec, &parts));
	return json_sprintf("%s.%06ldZ", seconds, now.tv_nsec / (long)NS_PER_US);
}

static void describe_host(json_t *record)
{
	g_autofree char *boot_id = read_boot_id();
	struct utsname system;

	json_object_set_new(record, "time", json_count(monotonic_ns()));
	json_object_set_new(record, "wall_time", wall_time());
	if (uname(&system) == 0) {
		set_text(record, "hostname", system.nodename);
		set_text(record, "kernel", system.release);
	}
	set_text(record, "boot_id", boot_id);
}

static void send_simulated_process(struct subscription *subscription)
{
	const struct simulated_process *process =
		subscription->provider->machine->simulated_process;

	if (!process || subscription->counters || subscription->peer->restricted)
		return;
	for (size_t i = 0; i < process->map_count; i++)
		outbox_put(subscription->outbox, map_to_json(&process->maps[i]));
	for (size_t i = 0; i < process->symbol_count; i++)
		outbox_put(subscription->outbox, named_range_to_json(&process->symbols[i]));

	json_auto_t *types = process->describe_types ? process->describe_types() : NULL;
	for (size_t i = 0; i < json_array_size(types); i++)
		outbox_put(subscription->outbox, json_incref(json_array_get(types, i)));
}

void subscription_send_start(struct subscription *subscription, const char *notice,
			     const char *warning)
{
	const struct provider *provider = subscription->provider;
	const struct source_request *source_request = &subscription->source_request;
	struct request request = request_in_force(subscription);
	json_t *topology = json_array();
	json_t *record = json_pack("{ss so ss ss ss so ss*}", "type", "start", "subscription",
				   json_count(subscription->id), "source",
				   source_names[source_request->source], "origin",
				   origin_names[provider_origin(provider, source_request->source)],
				   "backend", provider->name, "parameters",
				   request_to_json(&request), "unit", source_request->unit);

	if (source_request->precise)
		json_object_set_new(record, "precise", json_true());
	if (source_request->approximation)
		json_object_set_new(record, "approximate", json_true());
	set_text(record, "approximation", source_request->approximation);
	set_text(record, "notice", notice);
	set_text(record, "warning", warning);
	if (cpuset_count(&subscription->left_out) > 0)
		json_object_set_new(record, "cpus_left_out",
				    cpuset_to_json(&subscription->left_out));
	describe_host(record);
	CPUSET_FOREACH(cpu, &request.cpus)
		json_array_append_new(topology, place_of(provider->machine, cpu));
	json_object_set_new(record, "topology", topology);
	outbox_put(subscription->outbox, record);
	send_simulated_process(subscription);
}

static json_t *record_about(const struct subscription *subscription, const char *type, unsigned cpu)
{
	return json_pack("{ss so ss so}", "type", type, "subscription",
			 json_count(subscription->id), "source",
			 source_names[subscription->request.source], "cpu", json_count(cpu));
}

/* A provider repeats a pause for each new client; the others have been sent it. */
void subscription_send_state(struct subscription *subscription, const struct snapshot *snapshot)
{
	enum unit_condition condition = snapshot->condition;
	bool running = condition == CONDITION_RUNNING;

	if (subscription->cpu_status[snapshot->cpu].condition == condition)
		return;
	subscription->cpu_status[snapshot->cpu].condition = condition;
	if (subscription->coverage)
		coverage_meter_set_paused(subscription->coverage, snapshot->cpu,
					  !running && condition != CONDITION_THROTTLED,
					  snapshot->time);

	json_t *record = record_about(subscription, "state", snapshot->cpu);
	json_object_set_new(record, "time", json_count(snapshot->time));
	set_text(record, "state",
		 running || condition == CONDITION_THROTTLED ? "running" : "paused");
	set_text(record, "reason", running ? NULL : condition_names[condition]);
	set_text(record, "message", snapshot->message);
	outbox_put(subscription->outbox, record);
}

void subscription_send_move(struct subscription *subscription, const char *reason,
			    const char *cause)
{
	g_autofree char *message = g_strdup_printf("moved to the %s backend (%s)",
						   subscription->provider->name, cause);

	CPUSET_FOREACH(cpu, &subscription->source_request.cpus) {
		json_t *record = record_about(subscription, "state", cpu);

		json_object_set_new(record, "time", json_count(monotonic_ns()));
		set_text(record, "state", "running");
		set_text(record, "reason", reason);
		set_text(record, "message", message);
		set_text(record, "backend", subscription->provider->name);
		outbox_put(subscription->outbox, record);
		if (subscription->coverage)
			coverage_meter_set_paused(subscription->coverage, cpu, false,
						  monotonic_ns());
	}
}

static void send_lost(struct subscription *subscription, unsigned cpu, uint64_t count,
		      const char *reason)
{
	json_t *record = record_about(subscription, "lost", cpu);

	json_object_set_new(record, "count", json_count(count));
	set_text(record, "reason", reason);
	outbox_put(subscription->outbox, record);
}

/*
 * Whose the lost samples were is unknown, and a member must not learn how many others' there are.
 */
static uint64_t own_part_of(const struct subscription *subscription, uint64_t lost)
{
	if (!subscription->peer->restricted || !subscription->coverage)
		return lost;
	return (uint64_t)((double)lost * coverage_meter_wanted_part(subscription->coverage) + 0.5);
}

/* Of what is lost at another client's higher rate, the rest would have been thinned out anyway. */
static uint64_t after_thinning(const struct subscription *subscription,
			       const struct snapshot *snapshot)
{
	uint64_t rate = subscription->request.setting.rate;

	if (subscription->counters || snapshot->rate <= rate)
		return snapshot->lost;
	return (snapshot->lost * rate + snapshot->rate / 2) / snapshot->rate;
}

void subscription_send_lost(struct subscription *subscription, const struct snapshot *snapshot)
{
	uint64_t wanted = after_thinning(subscription, snapshot);
	uint64_t count = own_part_of(subscription, wanted);

	if (!subscription->peer->restricted)
		subscription->counts.filtered += snapshot->lost - wanted;
	if (subscription->coverage)
		subscription->coverage->weights.lost += snapshot->lost;
	if (count == 0)
		return;
	if (!outbox_has_room(subscription->outbox)) {
		subscription_drop(subscription, snapshot->cpu, count);
		return;
	}
	subscription->counts.lost += count;
	send_lost(subscription, snapshot->cpu, count, snapshot->lost_reason);
}

void subscription_send_drops(struct subscription *subscription)
{
	for (unsigned cpu = 0; subscription->owes_lost && cpu < subscription->cpu_limit; cpu++) {
		if (subscription->cpu_status[cpu].lost)
			send_lost(subscription, cpu, subscription->cpu_status[cpu].lost,
				  "slow-client");
		subscription->cpu_status[cpu].lost = 0;
	}
	subscription->owes_lost = false;
}

void subscription_send_interval(struct subscription *subscription)
{
	json_auto_t *records = counter_totals_end_interval(subscription->counters, monotonic_ns());
	json_t *record;
	size_t i;

	subscription->intervals++;
	if (!outbox_has_room(subscription->outbox)) {
		subscription_drop(subscription, cpuset_next(&subscription->source_request.cpus, 0),
				  json_array_size(records));
		return;
	}
	subscription_send_drops(subscription);
	json_array_foreach(records, i, record)
		outbox_put(subscription->outbox, json_incref(record));
	subscription->counts.samples += json_array_size(records);
}

/* These would count other users' work. */
static void censor_end(json_t *record)
{
	json_object_del(record, "counted");
	json_object_del(record, "overruns");
	json_object_del(record, "squashed");
}

void subscription_send_coverage(struct subscription *subscription)
{
	uint64_t now = monotonic_ns();

	if (!subscription->coverage)
		return;

	struct coverage_interval interval = coverage_meter_advance(subscription->coverage, now);
	outbox_put(subscription->outbox,
		   json_pack("{ss so ss so so so so so*}", "type", "coverage", "subscription",
			     json_count(subscription->id), "source",
			     source_names[subscription->request.source], "time", json_count(now),
			     "interval_ns", json_count(interval.length_ns), "cpu_time",
			     json_count(interval.cpu_ns), "sampled_time",
			     json_count(interval.sampled_ns), "burst_time",
			     interval.burst_ns ? json_count(interval.burst_ns) : NULL));
}

void subscription_send_end(struct subscription *subscription)
{
	json_t *record = json_pack("{ss so ss ss so so so so so so}", "type", "end", "subscription",
				   json_count(subscription->id), "source",
				   source_names[subscription->request.source], "reason",
				   subscription->ending, "time", json_count(monotonic_ns()),
				   "samples", json_count(subscription->counts.samples), "lost",
				   json_count(subscription->counts.lost), "filtered",
				   json_count(subscription->counts.filtered), "self",
				   json_count(subscription->counts.self), "counted",
				   json_count(subscription->counts.counted));

	if (subscription->counts.overruns)
		json_object_set_new(record, "overruns", json_count(subscription->counts.overruns));
	if (subscription->counts.squashed)
		json_object_set_new(record, "squashed", json_count(subscription->counts.squashed));
	if (subscription->counts.mixed)
		json_object_set_new(record, "mixed", json_count(subscription->counts.mixed));
	if (subscription->counts.withheld)
		json_object_set_new(record, "withheld", json_count(subscription->counts.withheld));
	if (subscription->error) {
		set_text(record, "code", error_code_of(subscription->error));
		set_text(record, "message", subscription->why.text);
	}
	if (subscription->peer->restricted)
		censor_end(record);
	subscription_send_drops(subscription);
	outbox_put(subscription->outbox, record);
}

json_t *subscription_to_json(const struct subscription *subscription)
{
	struct request request = request_in_force(subscription);

	return json_pack("{so so so ss ss so so so}", "subscription", json_count(subscription->id),
			 "client_pid", json_integer(subscription->peer->pid), "client_uid",
			 json_integer(subscription->peer->uid), "source",
			 source_names[request.source], "backend", subscription->provider->name,
			 "parameters", request_to_json(&request), "samples",
			 json_count(subscription->counts.samples), "lost",
			 json_count(subscription->counts.lost));
}
