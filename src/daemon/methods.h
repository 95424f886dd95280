/* What the daemon says: its hello, and its answer to each request. See ibsd-protocol(7). */
#pragma once

#include "client.h"

void methods_greet(struct client *client);
/* @line is without its newline, and may hold anything. */
void methods_answer(struct client *client, const char *line, size_t size);

/* An error record. @id may be NULL. */
json_t *methods_error(json_t *id, int error, const struct reason *why);

/* The pure half of an answer: the request on a line, or NULL with 0 for a blank one. */
int methods_parse(const char *line, size_t size, json_t **ret, struct reason *why);
