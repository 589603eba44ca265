/* SPDX-License-Identifier: BSD-2-Clause */
/* This process's session with the daemon. It opens at first use, and anew in a forked child. */
#ifndef SIM_LIBC_SESSION_H
#define SIM_LIBC_SESSION_H

#include <stdbool.h>

#include "sim/common/capabilities.h"
#include "sim/common/protocol.h"

/* The fabric's name, or NULL outside rdma-sim. */
const char *session_fabric(void);

/*
 * Makes one call and returns its result, or -ENODEV without a daemon. It never waits for another
 * client, is not a cancellation point and preserves errno. The session's lock is the innermost.
 */
int session_call(enum sim_call call, struct sim_exchange *exchange);

/* The session's number, or a negative errno. */
int64_t session_number(void);

/* This process's host. Known once the topology page is mapped. */
unsigned int session_host(void);

/* As sim_socket(), for a socket whose name, or whose peer's, all processes on the fabric share. */
int session_socket(int type);

/* Gets a new number, for when a forked child still has sockets named after the old one. */
int session_renumber(void);

/* NULL without a daemon. The mapping is permanent, and single fields can be read at any time. */
const struct sim_topology_page *session_topology_page(void);

/* Copies a consistent snapshot of the topology, and returns its sequence number. */
unsigned int topology_page_copy(const struct sim_topology_page *page, struct sim_topology *copy);

#endif
