/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The socket by which any peer wakes a thread of the program. Unlike epoll_wait(), reading it is
 * restarted after a signal if the program wants that. What arrives on it means nothing.
 */
#ifndef SIM_VERBS_BELL_H
#define SIM_VERBS_BELL_H

#include "sim/common/sockets.h"

struct sim_socket_name bell_name(uint32_t session);

/* Does nothing if it is open. */
int bell_open(uint32_t session);
void bell_close(void);

bool bell_ring(const struct sim_socket_name *name);

/* From another datagram socket, since stopped peers can use up the room of the bell's own. */
void bell_ring_own(int from);

/* Without the lock. A cancellation point. */
int bell_wait(void);

#endif
