#include "base/cpuset.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

#include "base/file.h"

unsigned cpuset_next(const struct cpuset *set, unsigned from)
{
	for (; from < MAX_CPUS; from = (from / 64 + 1) * 64) {
		uint64_t rest = set->words[from / 64] >> (from % 64);

		if (rest)
			return from + (unsigned)__builtin_ctzll(rest);
	}
	return MAX_CPUS;
}

unsigned cpuset_count(const struct cpuset *set)
{
	unsigned count = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(set->words); i++)
		count += (unsigned)__builtin_popcountll(set->words[i]);
	return count;
}

void cpuset_unite(struct cpuset *set, const struct cpuset *other)
{
	for (size_t i = 0; i < G_N_ELEMENTS(set->words); i++)
		set->words[i] |= other->words[i];
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *other)
{
	for (size_t i = 0; i < G_N_ELEMENTS(set->words); i++)
		set->words[i] &= other->words[i];
}

void cpuset_subtract(struct cpuset *set, const struct cpuset *other)
{
	for (size_t i = 0; i < G_N_ELEMENTS(set->words); i++)
		set->words[i] &= ~other->words[i];
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

static bool take_number(const char **text, uint64_t *ret)
{
	char *end;

	if (!g_ascii_isdigit(**text))
		return false;
	*ret = g_ascii_strtoull(*text, &end, 10);
	*text = skip_spaces(end);
	return true;
}

static bool take_range(const char **text, uint64_t *first, uint64_t *last)
{
	if (!take_number(text, first))
		return false;
	*last = *first;
	if (**text != '-')
		return true;
	*text = skip_spaces(*text + 1);
	return take_number(text, last) && *first <= *last;
}

int cpuset_parse(const char *list, struct cpuset *ret, struct reason *why)
{
	struct cpuset set = { 0 };

	for (const char *p = skip_spaces(list); *p; p = skip_spaces(p + (*p == ','))) {
		uint64_t first, last;

		if (!take_range(&p, &first, &last))
			return refuse(why, -EINVAL,
				      "'%s' is not a list of CPUs, such as 3 or 0-3,8", list);
		if (last >= MAX_CPUS)
			return refuse(why, -ERANGE,
				      "CPU numbers end at %u, and '%s' goes past that",
				      MAX_CPUS - 1, list);
		for (uint64_t cpu = first; cpu <= last; cpu++)
			cpuset_add(&set, (unsigned)cpu);
	}
	*ret = set;
	return 0;
}

int cpuset_read(const char *path, struct cpuset *ret)
{
	g_autofree char *list = read_text("%s", path);

	return list ? cpuset_parse(list, ret, NULL) : -ENOENT;
}

char *cpuset_format(const struct cpuset *set)
{
	GString *list = g_string_new(NULL);

	CPUSET_FOREACH(cpu, set) {
		unsigned first = cpu;

		while (cpuset_has(set, cpu + 1))
			cpu++;
		g_string_append_printf(list, "%s%u", list->len ? "," : "", first);
		if (cpu > first)
			g_string_append_printf(list, "-%u", cpu);
	}
	return g_string_free(list, FALSE);
}

int pin_to_cpu(unsigned cpu)
{
	cpu_set_t mask[MAX_CPUS / CPU_SETSIZE] = { 0 };

	CPU_SET_S(cpu, sizeof(mask), mask);
	return sched_setaffinity(0, sizeof(mask), mask) < 0 ? -errno : 0;
}
