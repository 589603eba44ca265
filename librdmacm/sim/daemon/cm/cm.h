/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's connection manager, as Linux 6.12 behaves. Its parts are in cm/. */
#ifndef SIM_DAEMON_CM_H
#define SIM_DAEMON_CM_H

#include "sim/daemon/call.h"

struct cm_counts {
	uint32_t ids; /* that exist now */
	/* What has reached the subnet administrator, which on a real subnet is the costly part. */
	uint64_t path_queries;
	uint64_t joins;
};

/* Call it once the board is there. `fabric` must last. */
void cm_init(const char *fabric);

int cm_open(struct call *call);
int cm_command(struct call *call);
void cm_renumber(uint32_t former, uint32_t session);

/* Both ends get DISCONNECTED. `port` is the listener's, or 0 for all. Returns how many it ended. */
unsigned int cm_disconnect_established(uint16_t port);

/* Gives the address of each listener in turn, and then NULL. `*cursor` starts as 0. */
const union sockaddr_any *cm_next_listener(uint32_t *cursor);

struct cm_counts cm_count(void);

#endif
