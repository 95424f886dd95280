#include "routes.h"

#include <errno.h>
#include <string.h>

static void add_routes(struct route_list *list, const struct providers *providers, size_t from,
		       size_t to, struct route route)
{
	for (size_t i = from; i < to; i++) {
		route.provider = providers->list[i];
		list->routes[list->count++] = route;
	}
}

struct route_list routes_for(const struct providers *providers, const struct request *request)
{
	struct route_list list = { 0 };
	size_t real = providers->first_stand_in;

	add_routes(&list, providers, 0, real, (struct route){ .source = request->source });
	if (request->source_named)
		return list;
	if (request_check_source(request, SOURCE_LBR, NULL) == 0)
		add_routes(&list, providers, 0, real,
			   (struct route){ .source = SOURCE_LBR, .stands_in = true });
	add_routes(&list, providers, real, providers->count,
		   (struct route){ .source = SOURCE_IBS_OP, .stands_in = true });
	return list;
}

void obstacles_add(struct obstacles *obstacles, const struct route *route, int error,
		   const char *text)
{
	struct reason *so_far = &obstacles->source;

	if (route->stands_in) {
		if (route->source == SOURCE_IBS_OP)
			(void)refuse(&obstacles->stand_in, 0, "%s", text);
	} else if (!so_far->text[0]) {
		obstacles->absent = refuse(so_far, error, "%s", text) == -ENODEV;
	} else if (!obstacles->absent && !strstr(so_far->text, text)) {
		(void)refuse(so_far, 0, "%s (%s backend: %s)", so_far->text, route->provider->name,
			     text);
	}
}

int obstacles_refuse(const struct obstacles *obstacles, const struct route_list *list,
		     struct reason *why)
{
	(void)refuse(why, 0, "%s: %s", source_names[list->routes[0].source],
		     obstacles->source.text);
	if (obstacles->stand_in.text[0])
		(void)refuse(why, 0, "%s; nor can the timer stand in: %s", why->text,
			     obstacles->stand_in.text);
	return -EOPNOTSUPP;
}

char *obstacles_notice(const struct obstacles *obstacles, const struct route *route)
{
	if (!route->stands_in)
		return NULL;
	return g_strdup_printf("using %s, since there is no ibs-op: %s",
			       route->source == SOURCE_LBR ? "lbr" : "the timer",
			       obstacles->source.text);
}

/* The first route whose probe passes, or NULL. *@ret_caveat is what that probe had to add. */
static const struct route *probe_routes(const struct route_list *list, struct obstacles *obstacles,
					struct reason *ret_caveat)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct route *route = &list->routes[i];

		ret_caveat->text[0] = '\0';
		int r = route->provider->ops->probe(route->provider, route->source, ret_caveat);
		if (r == 0)
			return route;
		obstacles_add(obstacles, route, r, ret_caveat->text);
	}
	return NULL;
}

static json_t *route_to_json(const struct route *route)
{
	return json_pack("{sb ss ss}", "available", true, "backend", route->provider->name,
			 "origin", origin_names[route->provider->origin]);
}

static json_t *describe_source(const struct providers *providers, enum source_id source)
{
	struct route_list list =
		routes_for(providers, &(struct request){ .source_named = true, .source = source });
	struct obstacles obstacles = { 0 };
	struct reason note;
	const struct route *route = probe_routes(&list, &obstacles, &note);

	if (!route)
		return json_pack("{sb so}", "available", false, "reason",
				 json_text(obstacles.source.text));

	json_t *entry = route_to_json(route);
	if (route != list.routes)
		(void)refuse(&note, 0, "not from %s: %s%s%s", list.routes[0].provider->name,
			     obstacles.source.text, note.text[0] ? "; " : "", note.text);
	if (note.text[0])
		json_object_set_new(entry, "note", json_text(note.text));
	return entry;
}

static json_t *describe_default(const struct providers *providers)
{
	struct route_list list = routes_for(providers, &(struct request){ 0 });
	struct obstacles obstacles = { 0 };
	struct reason why;
	const struct route *route = probe_routes(&list, &obstacles, &why);

	if (!route) {
		(void)obstacles_refuse(&obstacles, &list, &why);
		return json_pack("{sb so}", "available", false, "reason", json_text(why.text));
	}

	g_autofree char *notice = obstacles_notice(&obstacles, route);
	json_t *entry = route_to_json(route);
	json_object_set_new(entry, "source", json_string(source_names[route->source]));
	if (notice)
		json_object_set_new(entry, "notice", json_text(notice));
	return entry;
}

void routes_describe(const struct providers *providers, json_t *record)
{
	json_t *sources = json_object();

	SOURCE_FOREACH(source)
		json_object_set_new(sources, source_names[source],
				    describe_source(providers, source));
	json_object_set_new(record, "sources", sources);
	json_object_set_new(record, "default", describe_default(providers));
}
