#include "base/text.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"

/* A century: far from overflowing when it is added to a clock reading. */
#define LONGEST_DURATION_NS 3.2e18

char *text_printable(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *printable = g_string_new(NULL);

	for (const char *p = valid; *p; p = g_utf8_next_char(p)) {
		gunichar c = g_utf8_get_char(p);

		g_string_append_unichar(printable, g_unichar_isprint(c) ? c : '?');
	}
	return g_string_free(printable, FALSE);
}

int parse_u64(const char *text, uint64_t *ret)
{
	g_autofree char *copy = g_strstrip(g_strdup(text));
	g_autoptr(GError) error = NULL;
	bool hex = g_ascii_strncasecmp(copy, "0x", 2) == 0;

	if (g_ascii_string_to_unsigned(hex ? copy + 2 : copy, hex ? 16 : 10, 0, UINT64_MAX, ret,
				       &error))
		return 0;
	return error->code == G_NUMBER_PARSER_ERROR_OUT_OF_BOUNDS ? -ERANGE : -EINVAL;
}

int parse_duration(const char *text, uint64_t *ret_ns)
{
	static const char *const suffixes[] = { "", "us", "ms", "s", "m", "min", "h" };
	static const uint64_t scales[] = { NS_PER_S,      NS_PER_US,     NS_PER_MS,      NS_PER_S,
					   60 * NS_PER_S, 60 * NS_PER_S, 3600 * NS_PER_S };
	char *suffix;
	double amount = g_ascii_strtod(text, &suffix);
	int unit = parse_name(suffix, suffixes, G_N_ELEMENTS(suffixes));

	if (suffix == text || unit < 0)
		return -EINVAL;

	double ns = amount * (double)scales[unit];
	if (!(ns >= 1 && ns <= LONGEST_DURATION_NS))
		return -ERANGE;
	*ret_ns = (uint64_t)(ns + 0.5);
	return 0;
}

static char *canonical_name(const char *text)
{
	return g_strdelimit(g_strstrip(g_ascii_strdown(text, -1)), "_", '-');
}

int parse_name(const char *text, const char *const *names, size_t count)
{
	g_autofree char *wanted = canonical_name(text);

	for (size_t i = 0; i < count; i++) {
		g_autofree char *name = names[i] ? canonical_name(names[i]) : NULL;

		if (name && strcmp(name, wanted) == 0)
			return (int)i;
	}
	return -ENOENT;
}

char *join_names(const char *const *names, size_t count)
{
	GString *list = g_string_new(NULL);

	for (size_t i = 0; i < count; i++)
		if (names[i])
			g_string_append_printf(list, "%s%s", list->len ? ", " : "", names[i]);
	return g_string_free(list, FALSE);
}
