/* Sending one batch to many clients without a copy for each. */
#pragma once

#include "server.h"

/* Sends what it can of a batch that enough clients were lent whole. client_send() does the rest. */
void broadcast(const struct server *server);
