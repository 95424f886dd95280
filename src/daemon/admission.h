/* Whether a subscription can take a route, given those that are running. */
#pragma once

#include "hub.h"

/* Whether @subscription holds the hardware of @source, and does so through @provider. */
bool admission_shares_unit(const struct subscription *subscription, const struct provider *provider,
			   enum source_id source);

/* Starts it there. -EOPNOTSUPP or -ENODEV: another route may do. May start the hub's tasks. */
int admission_start(struct hub *hub, struct subscription *subscription, const struct route *route,
		    struct reason *why);

/* After -EBUSY: ends the subscriptions in its way, if there are some and all are restricted. */
bool admission_displace(struct hub *hub, const struct subscription *subscription,
			const struct route *route);
