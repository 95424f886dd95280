#include "feed.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

struct channel {
	bool asked;
	uint64_t subscription; /* 0 until it has been granted */
	struct reason trouble;
};

struct feed {
	struct connection *connection;
	struct recording *recording;
	json_t *parameters;
	struct channel channels[SOURCE_COUNT];
	GQueue unanswered; /* struct channel; answers come in the order of the requests */
	enum source_id default_source;
};

static const json_t *source_entry(const struct feed *feed, enum source_id source)
{
	return json_object_get(json_object_get(connection_hello(feed->connection), "sources"),
			       source_names[source]);
}

static bool is_available(const struct feed *feed, enum source_id source)
{
	return json_is_true(json_object_get(source_entry(feed, source), "available"));
}

static int source_of(const json_t *record)
{
	return parse_name(json_text_at(record, "source", ""), source_names, SOURCE_COUNT);
}

static enum source_id default_source(const json_t *hello)
{
	int source = source_of(json_object_get(hello, "default"));

	return source < 0 ? SOURCE_IBS_OP : (enum source_id)source;
}

static enum source_id source_for(const struct feed *feed, const struct view *view)
{
	if (!is_available(feed, view->best_source) && (view->sources & BIT32(feed->default_source)))
		return feed->default_source;
	return view->best_source;
}

static json_t *parameters_for(const struct feed *feed, enum source_id source)
{
	json_t *parameters = json_copy(feed->parameters);

	/* The timer stands in only for a request that names no source. */
	if (source != feed->default_source)
		put(parameters, "source", json_string(source_names[source]));
	return parameters;
}

static int take_lines(struct feed *feed, struct reason *why)
{
	const char *line;
	size_t length;
	int r = 0;

	while (r == 0 && (line = connection_next_line(feed->connection, &length)))
		r = recording_feed(feed->recording, line, length, why);
	return r;
}

static int subscribe_first(struct feed *feed, const struct view *view, struct reason *why)
{
	enum source_id source = source_for(feed, view);
	g_autoptr(GString) hello = g_string_new(NULL);
	json_auto_t *reply = NULL;
	int r = connection_call(feed->connection, "subscribe", parameters_for(feed, source), &reply,
				why);

	if (r < 0)
		return r;
	feed->channels[source].asked = true;
	feed->channels[source].subscription = json_count_at(reply, "subscription");
	json_append_line(hello, json_incref(connection_hello(feed->connection)));
	return recording_feed(feed->recording, hello->str, hello->len, why);
}

int feed_open(const struct invocation *invocation, json_t *parameters, const struct view *view,
	      struct recording *recording, struct feed **ret, struct reason *why)
{
	CLEANUP(feed_close) struct feed *feed = g_new0(struct feed, 1);

	feed->recording = recording;
	feed->parameters = json_incref(parameters);

	int r = connection_open(invocation, &feed->connection, why);
	if (r < 0)
		return r;
	feed->default_source = default_source(connection_hello(feed->connection));
	r = subscribe_first(feed, view, why);
	if (r == 0)
		*ret = g_steal_pointer(&feed);
	return r;
}

int feed_close(struct feed *feed)
{
	if (!feed)
		return 0;

	int r = connection_close(feed->connection);
	g_queue_clear(&feed->unanswered);
	json_decref(feed->parameters);
	g_free(feed);
	return r;
}

int feed_fd(const struct feed *feed)
{
	return connection_fd(feed->connection);
}

int feed_receive(struct feed *feed, struct reason *why)
{
	int r = connection_receive(feed->connection, why);

	return r < 0 ? r : take_lines(feed, why);
}

static void note_answer(struct feed *feed, const json_t *answer)
{
	struct channel *channel = g_queue_pop_head(&feed->unanswered);

	if (!channel)
		return;
	channel->subscription = json_count_at(answer, "subscription");
	(void)refuse(&channel->trouble, 0, "%s", json_text_at(answer, "message", ""));
	/* A unit that was busy may be free when its view is chosen again. */
	channel->asked = channel->subscription != 0;
}

static void note_start(struct feed *feed, const json_t *start)
{
	int source = source_of(start);

	if (source >= 0)
		(void)refuse(&feed->channels[source].trouble, 0, "%s",
			     json_text_at(start, "warning", json_text_at(start, "notice", "")));
}

static void note_state(struct feed *feed, const json_t *state)
{
	int source = source_of(state);

	if (source < 0)
		return;

	struct reason *trouble = &feed->channels[source].trouble;
	if (strcmp(json_text_at(state, "state", ""), "paused") != 0)
		*trouble->text = '\0';
	else
		(void)refuse(trouble, 0, "%s is paused on CPU %" PRIu64 ": %s",
			     source_names[source], json_count_at(state, "cpu"),
			     json_text_at(state, "message", json_text_at(state, "reason", "")));
}

static void note_end(struct feed *feed, const json_t *end)
{
	SOURCE_FOREACH(source)
		if (feed->channels[source].subscription == json_count_at(end, "subscription"))
			(void)refuse(&feed->channels[source].trouble, 0, "%s has ended: %s",
				     source_names[source],
				     json_text_at(end, "message", json_text_at(end, "reason", "")));
}

void feed_note(struct feed *feed, const char *type, const json_t *record)
{
	if (strcmp(type, "reply") == 0 || strcmp(type, "error") == 0)
		note_answer(feed, record);
	else if (strcmp(type, "start") == 0)
		note_start(feed, record);
	else if (strcmp(type, "state") == 0)
		note_state(feed, record);
	else if (strcmp(type, "end") == 0)
		note_end(feed, record);
}

int feed_serve(struct feed *feed, const struct view *view, struct reason *why)
{
	enum source_id source = source_for(feed, view);
	struct channel *channel = &feed->channels[source];
	int r = take_lines(feed, why); /* some may have come in with the first answer */

	if (r < 0 || channel->asked)
		return r;
	channel->asked = true;
	g_queue_push_tail(&feed->unanswered, channel);
	return connection_send(feed->connection, "subscribe", parameters_for(feed, source), why);
}

const char *feed_trouble(const struct feed *feed, const struct view *view)
{
	const char *text = feed->channels[source_for(feed, view)].trouble.text;

	return *text ? text : NULL;
}
