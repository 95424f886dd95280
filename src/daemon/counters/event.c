/* Events as perf writes them: "cha/event=0x35,umask=0xc817fe01,tid_en=1,filter_tid=3/". */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "catalog.h"
#include "nearest.h"

enum term_kind {
	TERM_CONFIG,
	TERM_UMASK,
	TERM_TID_ENABLE,
	TERM_FILTER,
	TERM_TID,
	TERM_NAME,
};

struct term {
	const char *name;
	enum term_kind kind;
	uint64_t mask; /* where it doesn't depend on the generation */
};

static const struct term terms[] = {
	{ "event", TERM_CONFIG, CHA_CTL_EVENT },
	{ "umask", TERM_UMASK, 0 },
	{ "edge", TERM_CONFIG, CHA_CTL_EDGE },
	{ "inv", TERM_CONFIG, CHA_CTL_INVERT },
	{ "thresh", TERM_CONFIG, CHA_CTL_THRESHOLD },
	{ "tid_en", TERM_TID_ENABLE, 0 },
	{ "config", TERM_CONFIG, UINT64_MAX },
	{ "filter_tid", TERM_TID, 0 },
	{ "filter_link", TERM_FILTER, CHA_FILTER_LINK },
	{ "filter_state", TERM_FILTER, CHA_FILTER_STATE },
	{ "filter_rem", TERM_FILTER, CHA_FILTER_REMOTE },
	{ "filter_loc", TERM_FILTER, CHA_FILTER_LOCAL },
	{ "filter_all_op", TERM_FILTER, CHA_FILTER_ANY_OPCODE },
	{ "filter_nm", TERM_FILTER, CHA_FILTER_NEAR },
	{ "filter_not_nm", TERM_FILTER, CHA_FILTER_NOT_NEAR },
	{ "filter_opc0", TERM_FILTER, CHA_FILTER_OPCODE0 },
	{ "filter_opc1", TERM_FILTER, CHA_FILTER_OPCODE1 },
	{ "filter_nc", TERM_FILTER, CHA_FILTER_INCOHERENT },
	{ "filter_isoc", TERM_FILTER, CHA_FILTER_ISOCHRONE },
	{ "config1", TERM_FILTER, UINT64_MAX },
	{ "name", TERM_NAME, 0 },
};

/* An event as far as it has been read. */
struct draft {
	const struct cha_generation *generation;
	const struct named_event *base;
	uint64_t config, config1;
	uint64_t config_given, config1_given; /* the bits that terms have set or cleared */
	uint32_t terms_given;
	const char *label;
};

static const struct term *find_term(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
		if (parse_name(name, &terms[i].name, 1) == 0)
			return &terms[i];
	return NULL;
}

static bool is_term(const char *item)
{
	return strchr(item, '=') || find_term(item);
}

char **event_split(const char *list)
{
	g_auto(GStrv) items = g_strsplit(list, ",", -1);
	GPtrArray *events = g_ptr_array_new();
	bool in_slashes = false;

	for (char **item = items; *item; item++) {
		if (!*g_strstrip(*item))
			continue;

		char **previous = events->len ? (char **)&events->pdata[events->len - 1] : NULL;
		if (previous && (in_slashes || (is_term(*item) && !strchr(*item, '/') &&
						!g_str_has_suffix(*previous, "/")))) {
			g_autofree char *head = *previous;

			*previous = g_strconcat(head, ",", *item, NULL);
		} else {
			g_ptr_array_add(events, g_strdup(*item));
		}
		for (const char *c = *item; *c; c++)
			in_slashes ^= *c == '/';
	}
	g_ptr_array_add(events, NULL);
	return (char **)g_ptr_array_free(events, FALSE);
}

static uint64_t mask_of(const struct term *term, const struct cha_layout *layout)
{
	switch (term->kind) {
	case TERM_UMASK:
		return CHA_CTL_UMASK | layout->umask_ext;
	case TERM_TID_ENABLE:
		return layout->tid_enable;
	case TERM_TID:
		return layout->tid;
	default:
		return term->mask;
	}
}

static int set_field(struct draft *draft, const struct term *term, const char *text,
		     struct reason *why)
{
	uint64_t mask = mask_of(term, draft->generation->layout);
	uint64_t most = UINT64_MAX >> (64 - __builtin_popcountll(mask));
	uint64_t value;

	if (parse_u64(text, &value) < 0 || value > most)
		return refuse(why, -EINVAL, "%s takes a number up to 0x%" PRIx64 " on %s",
			      term->name, most, draft->generation->name);

	value = term->kind == TERM_UMASK ? cha_spread_umask(value) : field_put(mask, value);
	if (term->kind == TERM_FILTER || term->kind == TERM_TID) {
		draft->config1 = (draft->config1 & ~mask) | value;
		draft->config1_given |= mask;
	} else {
		draft->config = (draft->config & ~mask) | value;
		draft->config_given |= mask;
	}
	return 0;
}

/* A term without a value is 1. Cuts @item in two. */
static int apply_term(struct draft *draft, char *item, struct reason *why)
{
	char *value = item;
	const char *name = strsep(&value, "=");
	const struct term *term = find_term(name);

	if (!term) {
		struct nearest nearest = { .wanted = name };

		for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
			nearest_consider(&nearest, terms[i].name, terms[i].name);
		return refuse(why, -EINVAL, "unknown term \"%.100s\"; the nearest is %s", name,
			      nearest.best);
	}
	if (draft->terms_given & BIT32(term - terms))
		return refuse(why, -EINVAL, "%s is given twice; give each event by itself",
			      term->name);
	draft->terms_given |= BIT32(term - terms);

	if (term->kind != TERM_NAME)
		return set_field(draft, term, value ? value : "1", why);
	if (!value || !*g_strstrip(value))
		return refuse(why, -EINVAL, "name needs a value");
	draft->label = value;
	return 0;
}

/* Nothing that was asked for may go unheeded: the count would look right and be wrong. */
static int finish(const struct draft *draft, struct cha_event *ret, struct reason *why)
{
	const struct cha_layout *layout = draft->generation->layout;
	uint64_t config = draft->config & ~layout->enable;
	bool names_tid = draft->config1_given != UINT64_MAX ? draft->config1_given & layout->tid
							    : draft->config1 & layout->tid;

	if (!draft->base && !(draft->config_given & CHA_CTL_EVENT))
		return refuse(why, -EINVAL, "it needs a name or event=CODE");
	if (config & ~cha_config_bits(layout))
		return refuse(why, -EINVAL, "%s has no config bits 0x%" PRIx64,
			      draft->generation->name, config & ~cha_config_bits(layout));
	if ((config & (CHA_CTL_EDGE | CHA_CTL_INVERT)) && !(config & CHA_CTL_THRESHOLD))
		return refuse(why, -EINVAL,
			      "edge and inv act on a threshold; add thresh=1 or more");
	if (names_tid && !(draft->config_given & layout->tid_enable))
		config |= layout->tid_enable;

	struct cha_event event = cha_event_of(layout, config, draft->config1);
	if (!event.control)
		return refuse(why, -EINVAL, "%s has no event 0; its clockticks are event=1",
			      draft->generation->name);

	uint64_t unheeded = draft->config1 & draft->config1_given & ~event.filter_mask;
	if (unheeded & layout->tid)
		return refuse(why, -EINVAL, "filter_tid has no effect without tid_en=1");
	if (unheeded)
		return refuse(why, -EINVAL, "on %s it doesn't obey the filter bits 0x%" PRIx64,
			      draft->generation->name, unheeded);

	if (draft->base && !(draft->config_given & CHA_CTL_EVENT))
		event.counters = draft->base->event.counters;
	*ret = event;
	return 0;
}

/* What stands between the slashes of "cha/.../", or all of a text without any; else NULL. */
static char *unwrap(const char *text)
{
	static const char *const pmus[] = { "cha", "uncore_cha" };
	g_auto(GStrv) parts = g_strsplit(text, "/", -1);

	if (!strchr(text, '/'))
		return g_strdup(text);
	if (g_strv_length(parts) != 3 || *parts[2] || !*parts[1] ||
	    parse_name(parts[0], pmus, G_N_ELEMENTS(pmus)) < 0)
		return NULL;
	return g_strdup(parts[1]);
}

int event_parse(const struct cha_catalog *catalog, const char *text, struct cha_event *ret,
		char **ret_label, struct reason *why)
{
	struct draft draft = { .generation = catalog->generation };
	g_autofree char *body = unwrap(text);
	struct reason cause;
	int r = 0;

	if (!body || !*body)
		return refuse(
			why, -EINVAL,
			"\"%.200s\" is not NAME, TERMS or cha/TERMS/; every box counts the same "
			"events, and --per-box shows each",
			text);

	g_auto(GStrv) items = g_strsplit(body, ",", -1);
	char **item = items;
	if (!is_term(*item)) {
		draft.base = catalog_find(catalog, *item++, why);
		if (!draft.base)
			return -EINVAL;
		draft.config = draft.base->event.control;
		draft.config1 = draft.base->event.filter;
	}

	for (; r >= 0 && *item; item++)
		r = apply_term(&draft, *item, &cause);
	if (r >= 0)
		r = finish(&draft, ret, &cause);
	if (r < 0)
		return refuse(why, r, "event \"%.200s\": %s", text, cause.text);

	if (draft.label)
		*ret_label = g_strdup(draft.label);
	else if (draft.base)
		*ret_label = g_strconcat(draft.base->name, strchr(body, ','), NULL);
	else
		*ret_label = g_strdup(text);
	return 0;
}
