/* SPDX-License-Identifier: BSD-2-Clause */
/* What our thread sleeps on: a set of descriptors, and an alarm clock. */
#ifndef SIM_VERBS_POLLER_H
#define SIM_VERBS_POLLER_H

#include <stdbool.h>
#include <stdint.h>

#include "sim/common/sockets.h"

enum {
	MAX_READY = 64
};

struct poller {
	int epoll;
	int timer;
	int64_t deadline;
};

int poller_open(struct poller *poller);
void poller_close(struct poller *poller);

/* `edge_triggered` reports it when something arrives, rather than for as long as it is readable. */
int poller_add(const struct poller *poller, int fd, bool edge_triggered);

/* Closes it too. That alone would not do, since a forked child may have a copy. */
void poller_discard(const struct poller *poller, int fd);

/* Brings the alarm forward, and never puts it back. */
void poller_wake_by(struct poller *poller, int64_t time);

/* Call when `timer` is ready. */
void poller_clear_deadline(struct poller *poller);

/* Needs no lock. Returns how many descriptors are ready. */
int poller_wait(const struct poller *poller, bool blocks, int ready[MAX_READY]);

/* doorbell.c */

struct sim_socket_name doorbell_name(uint32_t session);

/* Does nothing if it is open. */
int doorbell_open(uint32_t session);
void doorbell_close(void);

bool doorbell_wake(const struct sim_socket_name *name);

/* From another datagram socket, since stopped peers can use up the room of the bell's own. */
void doorbell_wake_self(int from);

/* Without the lock. A cancellation point. */
int doorbell_wait(void);

#endif
