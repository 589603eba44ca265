/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef EXHAUSTION_SCENARIOS_H
#define EXHAUSTION_SCENARIOS_H

#include "trial.h"

/* connections.c */
extern const struct scenario reliable_connection, loopback_connection, datagram_service,
	native_datagram_service, moving_listener;
/* endpoints.c */
extern const struct scenario synchronous_endpoints;
/* single_ids.c */
extern const struct scenario multicast_group, shared_queue, address_lookup, lookup_with_events,
	device_list;

#endif
