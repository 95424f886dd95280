#include "flags.h"

#include <errno.h>

#include "base/clock.h"
#include "base/cpuset.h"
#include "base/text.h"

static int refuse_flag(struct reason *why, const char *name, const char *text, const char *wanted)
{
	g_autofree char *flag = g_strdelimit(g_strdup(name), "_", '-');

	return refuse(why, -EINVAL, "--%s takes %s, not '%s'", flag, wanted, text);
}

int parameter_number(json_t *parameters, const char *name, const char *text, struct reason *why)
{
	uint64_t value;

	if (!text)
		return 0;
	if (parse_u64(text, &value) < 0 || value == 0 || value > INT64_MAX)
		return refuse_flag(why, name, text, "a whole number above 0");
	json_object_set_new(parameters, name, json_count(value));
	return 0;
}

int parameter_seconds(json_t *parameters, const char *name, const char *text, struct reason *why)
{
	uint64_t ns;

	if (!text)
		return 0;
	if (parse_duration(text, &ns) < 0)
		return refuse_flag(why, name, text, "a time such as 500ms, 10s or 2m");
	json_object_set_new(parameters, name, json_real((double)ns / (double)NS_PER_S));
	return 0;
}

int parameter_cpus(json_t *parameters, const char *text, struct reason *why)
{
	static const char *const all[] = { "all" };
	struct cpuset cpus;

	if (!text || parse_name(text, all, 1) == 0)
		return 0;
	if (cpuset_parse(text, &cpus, NULL) < 0 || cpuset_count(&cpus) == 0)
		return refuse_flag(why, "cpu", text,
				   "'all' or a list such as 3 or 0-3,8, below 4096");

	json_t *list = json_array();
	CPUSET_FOREACH(cpu, &cpus)
		json_array_append_new(list, json_integer(cpu));
	json_object_set_new(parameters, "cpus", list);
	return 0;
}

void parameter_text(json_t *parameters, const char *name, const char *text)
{
	if (text)
		json_object_set_new(parameters, name, json_text(text));
}

void parameter_switch(json_t *parameters, const char *name, bool on)
{
	if (on)
		json_object_set_new(parameters, name, json_true());
}
