/* One connection: lines in, and the outbox out. */
#pragma once

#include "server.h"

#define MAX_REQUEST_SIZE (64U * 1024U)

struct client {
	LIST_ENTRY(client) link;
	struct server *server;
	struct peer peer;
	struct outbox outbox;

	int fd;
	sd_event_source *io;
	uint32_t events;
	GString *received;
	unsigned answers_waiting; /* requests since the outbox was last empty */
	bool skipping;            /* the rest of a line that is too long */
	bool heard_all;           /* it has closed its sending side */
	bool socket_full;         /* so sending is pointless until it says otherwise */
};

/* Owns @fd, whatever it returns. */
int client_new(struct server *server, int fd, const struct peer *peer, struct client **ret);
/* Ends its subscriptions too. */
void client_free(struct client *client);

/* Never waits, and never frees: a client that is beyond help is hung up on, and goes later. */
void client_send(struct client *client);

/* Tells a connection why it isn't served. */
void connection_refuse(int fd, int error, const struct reason *why);
