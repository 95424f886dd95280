#include "request.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define LONGEST_SECONDS     31536000.0 /* a year */
#define SHORTEST_DURATION_S 0.001
#define SHORTEST_INTERVAL_S 0.01
#define MOST_NAMES          64U

#define FOR_OP       BIT32(SOURCE_IBS_OP)
#define FOR_IBS      (FOR_OP | BIT32(SOURCE_IBS_FETCH))
#define FOR_LBR      BIT32(SOURCE_LBR)
#define FOR_SAMPLES  (FOR_IBS | FOR_LBR)
#define FOR_CHA      BIT32(SOURCE_CHA)
#define FOR_COUNTERS (FOR_CHA | BIT32(SOURCE_TOPDOWN))
#define FOR_ALL      (FOR_SAMPLES | FOR_COUNTERS)

struct parameter;

/* How one kind of value is read into a member of the request, and shown again; NULL if unset. */
struct value_type {
	int (*parse)(const struct parameter *parameter, json_t *value, void *member,
		     struct reason *why);
	json_t *(*show)(const struct parameter *parameter, const void *member);
};

struct parameter {
	const char *name;
	uint32_t sources;
	const struct value_type *type;
	size_t offset;
	double least, most; /* of a number */
	const char *const *words;
	size_t word_count;
};

static int expected(const struct parameter *parameter, const char *what, struct reason *why)
{
	return refuse(why, -EINVAL, "%s must be %s", parameter->name, what);
}

static int parse_flag(const struct parameter *parameter, json_t *value, void *member,
		      struct reason *why)
{
	*(bool *)member = json_is_true(value);
	return json_is_boolean(value) ? 0 : expected(parameter, "true or false", why);
}

static json_t *show_flag(const struct parameter *parameter UNUSED, const void *member)
{
	return *(const bool *)member ? json_true() : NULL;
}

static bool is_whole(const json_t *value, double least, double most)
{
	double number = json_number_value(value);

	return json_is_number(value) && number >= least && number <= most &&
	       number == (double)(uint64_t)number;
}

static int parse_wide(const struct parameter *parameter, json_t *value, void *member,
		      struct reason *why)
{
	if (!is_whole(value, parameter->least, parameter->most))
		return refuse(why, -EINVAL, "%s must be a whole number from %.0f to %.0f",
			      parameter->name, parameter->least, parameter->most);
	*(uint64_t *)member = (uint64_t)json_number_value(value);
	return 0;
}

static json_t *show_wide(const struct parameter *parameter UNUSED, const void *member)
{
	return *(const uint64_t *)member ? json_count(*(const uint64_t *)member) : NULL;
}

static int parse_narrow(const struct parameter *parameter, json_t *value, void *member,
			struct reason *why)
{
	uint64_t wide = 0;
	int r = parse_wide(parameter, value, &wide, why);

	*(uint32_t *)member = (uint32_t)wide;
	return r;
}

static json_t *show_narrow(const struct parameter *parameter, const void *member)
{
	return show_wide(parameter, &(uint64_t){ *(const uint32_t *)member });
}

static int parse_seconds(const struct parameter *parameter, json_t *value, void *member,
			 struct reason *why)
{
	double seconds = json_number_value(value);

	if (seconds < parameter->least || seconds > parameter->most)
		return refuse(why, -EINVAL, "%s must be a number of seconds from %g to %.0f",
			      parameter->name, parameter->least, parameter->most);
	*(uint64_t *)member = (uint64_t)(seconds * (double)NS_PER_S + 0.5);
	return 0;
}

static json_t *show_seconds(const struct parameter *parameter UNUSED, const void *member)
{
	uint64_t ns = *(const uint64_t *)member;

	return ns ? json_real((double)ns / (double)NS_PER_S) : NULL;
}

static int find_word(const struct parameter *parameter, const json_t *value, struct reason *why)
{
	const char *text = json_string_value(value);
	int index = text ? parse_name(text, parameter->words, parameter->word_count) : -EINVAL;

	if (index >= 0)
		return index;

	g_autofree char *words = join_names(parameter->words, parameter->word_count);
	if (!text)
		return refuse(why, -EINVAL, "%s takes these strings: %s", parameter->name, words);
	return refuse(why, -EINVAL, "%s has no '%.64s'; it takes %s", parameter->name, text, words);
}

/* For a member of one byte: an enum, or a bool with two words. */
static int parse_word(const struct parameter *parameter, json_t *value, void *member,
		      struct reason *why)
{
	int index = find_word(parameter, value, why);

	*(uint8_t *)member = (uint8_t)MAX(index, 0);
	return MIN(index, 0);
}

static json_t *show_word(const struct parameter *parameter, const void *member)
{
	const char *word = parameter->words[*(const uint8_t *)member];

	return word ? json_string(word) : NULL;
}

static int parse_source(const struct parameter *parameter, json_t *value, void *member,
			struct reason *why)
{
	int index = find_word(parameter, value, why);

	*(enum source_id *)member = (enum source_id)MAX(index, 0);
	return MIN(index, 0);
}

static json_t *show_source(const struct parameter *parameter, const void *member)
{
	return json_string(parameter->words[*(const enum source_id *)member]);
}

static int parse_bits(const struct parameter *parameter, json_t *value, void *member,
		      struct reason *why)
{
	json_t *item;
	size_t i;

	json_array_foreach(value, i, item) {
		int bit = find_word(parameter, item, why);

		if (bit < 0)
			return bit;
		*(uint32_t *)member |= BIT32(bit);
	}
	return json_array_size(value) ? 0
				      : expected(parameter, "an array of one name or more", why);
}

static json_t *show_bits(const struct parameter *parameter, const void *member)
{
	json_t *words = json_array();

	for (size_t bit = 0; bit < parameter->word_count; bit++)
		if (*(const uint32_t *)member & BIT32(bit))
			json_array_append_new(words, json_string(parameter->words[bit]));
	return words;
}

static int parse_string(const struct parameter *parameter, json_t *value, void *member,
			struct reason *why)
{
	*(const char **)member = json_string_value(value);
	return json_string_length(value) ? 0
					 : expected(parameter, "a string that isn't empty", why);
}

static json_t *show_string(const struct parameter *parameter UNUSED, const void *member)
{
	return json_string(*(const char *const *)member);
}

static int parse_strings(const struct parameter *parameter, json_t *value, void *member,
			 struct reason *why)
{
	bool valid = json_is_array(value) && json_array_size(value) <= MOST_NAMES;

	for (size_t i = 0; valid && i < json_array_size(value); i++)
		valid = json_is_string(json_array_get(value, i));
	*(json_t **)member = value;
	return valid ? 0
		     : refuse(why, -EINVAL, "%s must be an array of at most %u strings",
			      parameter->name, MOST_NAMES);
}

static json_t *show_strings(const struct parameter *parameter UNUSED, const void *member)
{
	return json_incref(*(json_t *const *)member);
}

/* "all" leaves the set empty. */
static int parse_cpus(const struct parameter *parameter, json_t *value, void *member,
		      struct reason *why)
{
	static const char *const all[] = { "all" };
	const char *list = json_string_value(value);
	bool valid = !list || cpuset_parse(list, member, NULL) == 0;

	if (list && parse_name(list, all, 1) == 0)
		return 0;
	for (size_t i = 0; valid && i < json_array_size(value); i++) {
		valid = is_whole(json_array_get(value, i), 0, MAX_CPUS - 1);
		if (valid)
			cpuset_add(member, (unsigned)json_number_value(json_array_get(value, i)));
	}
	if (valid && cpuset_count(member) > 0)
		return 0;
	return expected(parameter,
			"an array of CPU numbers below 4096, such as [3], or be left out for all",
			why);
}

json_t *cpuset_to_json(const struct cpuset *cpus)
{
	json_t *array = json_array();

	CPUSET_FOREACH(cpu, cpus)
		json_array_append_new(array, json_integer(cpu));
	return array;
}

static json_t *show_cpus(const struct parameter *parameter UNUSED, const void *member)
{
	return cpuset_to_json(member);
}

static const struct value_type flag = { parse_flag, show_flag };
static const struct value_type wide = { parse_wide, show_wide };
static const struct value_type narrow = { parse_narrow, show_narrow };
static const struct value_type seconds = { parse_seconds, show_seconds };
static const struct value_type word = { parse_word, show_word };
static const struct value_type source_word = { parse_source, show_source };
static const struct value_type bits = { parse_bits, show_bits };
static const struct value_type string = { parse_string, show_string };
static const struct value_type strings = { parse_strings, show_strings };
static const struct value_type cpu_list = { parse_cpus, show_cpus };

static const char *const count_by_names[] = { "cycles", "ops" };

#define AT(member)   .offset = offsetof(struct request, member)
#define WORDS(names) .words = (names), .word_count = G_N_ELEMENTS(names)

static const struct parameter known[] = {
	{ "source", FOR_ALL, &source_word, AT(source), WORDS(source_names) },
	{ "cpus", FOR_ALL, &cpu_list, AT(cpus) },
	{ "rate", FOR_SAMPLES, &narrow, AT(setting.rate), 1, UINT32_MAX },
	{ "count", FOR_ALL, &wide, AT(count), 1, 0x1p53 },
	{ "duration", FOR_ALL, &seconds, AT(duration_ns), SHORTEST_DURATION_S, LONGEST_SECONDS },
	{ "interval", FOR_COUNTERS, &seconds, AT(interval_ns), SHORTEST_INTERVAL_S,
	  LONGEST_SECONDS },
	{ "pid", FOR_SAMPLES, &narrow, AT(pid), 1, INT32_MAX },
	{ "children", FOR_SAMPLES, &flag, AT(children) },
	{ "cgroup", FOR_SAMPLES, &string, AT(cgroup) },
	{ "mode", FOR_SAMPLES, &word, AT(mode), WORDS(mode_names) },
	{ "raw", FOR_IBS, &flag, AT(setting.raw) },
	{ "call_graph", FOR_SAMPLES, &flag, AT(setting.call_graph) },
	{ "period", FOR_IBS, &narrow, AT(setting.period), 1, UINT32_MAX },
	{ "count_by", FOR_OP, &word, AT(setting.count_ops), WORDS(count_by_names) },
	{ "l3_miss", FOR_IBS, &flag, AT(setting.l3_miss) },
	{ "min_latency", FOR_IBS, &narrow, AT(setting.min_latency), 1, UINT32_MAX },
	{ "branches", FOR_LBR, &bits, AT(setting.branches), WORDS(branch_filter_names) },
	{ "per_box", FOR_CHA, &flag, AT(per_box) },
	{ "events", FOR_CHA, &strings, AT(events) },
	{ "metrics", FOR_CHA, &strings, AT(metrics) },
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
		if (json_is_null(value) || (parameter->type == &flag && json_is_false(value)))
			return 0;
		request->given |= BIT32(i);
		request->source_named |= parameter->type == &source_word;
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
