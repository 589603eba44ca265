/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How the two ends find each other without adding a byte to the program's stream. The client
 * listens by TCP on the port of its own end of the connection, which the kernel lets only the same
 * user do. The server connects to that port, and sends an invitation over this side connection.
 *
 * Only the background thread calls these functions. They return 0 or a negative errno.
 */
#ifndef PRELOAD_TCP_RENDEZVOUS_H
#define PRELOAD_TCP_RENDEZVOUS_H

#include "preload/tcp/move.h"

/* Both functions open a socket, and have the loop watch it with setup->watch. */
int rendezvous_listen(struct setup *setup);
int rendezvous_connect(struct setup *setup);

/* Both functions return -EAGAIN until the side connection is established. */
int rendezvous_accept(struct setup *setup);
int rendezvous_finish_connect(struct setup *setup);

int rendezvous_invite(const struct setup *setup, __be16 rdma_port);

/* Stores the invitation's secret, ring size and RDMA port. Returns -EAGAIN until it has arrived. */
int rendezvous_read_invitation(struct setup *setup, __be16 *rdma_port);

void rendezvous_close(struct setup *setup);

#endif
