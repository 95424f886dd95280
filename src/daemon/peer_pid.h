/* A client in a container names processes by other numbers than the daemon's. */
#pragma once

#include "access.h"

/* Turns *@pid from the peer's pid namespace into ours. */
int peer_translate_pid(const struct peer *peer, uint32_t *pid, struct reason *why);
