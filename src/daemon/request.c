#include "request.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "parameter.h"

#define LONGEST_SECONDS     31536000.0 /* a year */
#define SHORTEST_DURATION_S 0.001
#define SHORTEST_INTERVAL_S 0.01

#define FOR_OP       BIT32(SOURCE_IBS_OP)
#define FOR_IBS      (FOR_OP | BIT32(SOURCE_IBS_FETCH))
#define FOR_LBR      BIT32(SOURCE_LBR)
#define FOR_SAMPLES  (FOR_IBS | FOR_LBR)
#define FOR_CHA      BIT32(SOURCE_CHA)
#define FOR_COUNTERS (FOR_CHA | BIT32(SOURCE_TOPDOWN))
#define FOR_ALL      (FOR_SAMPLES | FOR_COUNTERS)

static const char *const count_by_names[] = { "cycles", "ops" };

#define AT(member)   .offset = offsetof(struct request, member)
#define WORDS(names) .words = (names), .word_count = G_N_ELEMENTS(names)

static const struct parameter known[] = {
	{ "source", FOR_ALL, &source_word_type, AT(source), WORDS(source_names) },
	{ "cpus", FOR_ALL, &cpu_list_type, AT(cpus) },
	{ "rate", FOR_SAMPLES, &narrow_type, AT(setting.rate), 1, UINT32_MAX },
	{ "count", FOR_ALL, &wide_type, AT(count), 1, 0x1p53 },
	{ "duration", FOR_ALL, &seconds_type, AT(duration_ns), SHORTEST_DURATION_S,
	  LONGEST_SECONDS },
	{ "interval", FOR_COUNTERS, &seconds_type, AT(interval_ns), SHORTEST_INTERVAL_S,
	  LONGEST_SECONDS },
	{ "pid", FOR_SAMPLES, &narrow_type, AT(pid), 1, INT32_MAX },
	{ "children", FOR_SAMPLES, &flag_type, AT(children) },
	{ "cgroup", FOR_SAMPLES, &string_type, AT(cgroup) },
	{ "mode", FOR_SAMPLES, &word_type, AT(mode), WORDS(mode_names) },
	{ "raw", FOR_IBS, &flag_type, AT(setting.raw) },
	{ "call_graph", FOR_SAMPLES, &flag_type, AT(setting.call_graph) },
	{ "period", FOR_IBS, &narrow_type, AT(setting.period), 1, UINT32_MAX },
	{ "count_by", FOR_OP, &word_type, AT(setting.count_ops), WORDS(count_by_names) },
	{ "l3_miss", FOR_IBS, &flag_type, AT(setting.l3_miss) },
	{ "min_latency", FOR_IBS, &narrow_type, AT(setting.min_latency), 1, UINT32_MAX },
	{ "branches", FOR_LBR, &bits_type, AT(setting.branches), WORDS(branch_filter_names) },
	{ "per_box", FOR_CHA, &flag_type, AT(per_box) },
	{ "events", FOR_CHA, &strings_type, AT(events) },
	{ "metrics", FOR_CHA, &strings_type, AT(metrics) },
};

static int refuse_unknown(const char *name, struct reason *why)
{
	const char *names[G_N_ELEMENTS(known)];

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		names[i] = known[i].name;

	g_autofree char *list = join_names(names, G_N_ELEMENTS(names));
	return refuse(why, -EINVAL, "there is no parameter '%.64s'; there are %s", name, list);
}

static int parse_one(const char *name, json_t *value, struct request *request, struct reason *why)
{
	for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
		const struct parameter *parameter = &known[i];

		if (strcmp(parameter->name, name) != 0)
			continue;
		/* Many clients send every field that they have, set or not. */
		if (json_is_null(value) || (parameter->type == &flag_type && json_is_false(value)))
			return 0;
		request->given |= BIT32(i);
		request->source_named |= parameter->type == &source_word_type;
		return parameter->type->parse(parameter, value, (char *)request + parameter->offset,
					      why);
	}
	return refuse_unknown(name, why);
}

static void imply_source(struct request *request)
{
	if (request->source_named)
		return;
	if (request->events || request->metrics || request->per_box)
		request->source = SOURCE_CHA;
	else if (request->setting.branches)
		request->source = SOURCE_LBR;
	request->source_named = request->source != SOURCE_IBS_OP;
}

int request_parse(json_t *parameters, struct request *ret, struct reason *why)
{
	struct request request = { .setting.rate = DEFAULT_RATE, .interval_ns = NS_PER_S };
	const char *name;
	json_t *value;

	if (parameters && !json_is_object(parameters) && !json_is_null(parameters))
		return refuse(why, -EINVAL, "parameters must be an object");
	json_object_foreach(parameters, name, value) {
		int r = parse_one(name, value, &request, why);

		if (r < 0)
			return r;
	}
	if (request.children && !request.pid)
		return refuse(why, -EINVAL, "children needs a pid");
	if (request.setting.rate > MAX_RATE)
		return refuse(why, -EDQUOT,
			      "the rate may be at most %u a second, since each poll takes time "
			      "from the CPU",
			      MAX_RATE);

	request.cpus_named = cpuset_count(&request.cpus) > 0;
	imply_source(&request);
	*ret = request;
	return 0;
}

int request_check_source(const struct request *request, enum source_id source, struct reason *why)
{
	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		if ((request->given & BIT32(i)) && !(known[i].sources & BIT32(source)))
			return refuse(
				why, -EINVAL,
				"%s means nothing to %s; leave it out, or name another source",
				known[i].name, source_names[source]);
	return 0;
}

json_t *request_to_json(const struct request *request)
{
	json_t *parameters = json_object();

	for (const struct parameter *parameter = known; parameter < known + G_N_ELEMENTS(known);
	     parameter++) {
		if (!(parameter->sources & BIT32(request->source)))
			continue;

		json_t *value =
			parameter->type->show(parameter, (const char *)request + parameter->offset);
		if (value)
			json_object_set_new(parameters, parameter->name, value);
	}
	return parameters;
}
