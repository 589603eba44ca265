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

struct sleep_set {
	int epoll;
	int timer;
	int64_t alarm;
};

int sleep_set_open(struct sleep_set *set);
void sleep_set_close(struct sleep_set *set);

/* `once` reports it when something arrives, rather than for as long as it is readable. */
int sleep_set_add(const struct sleep_set *set, int fd, bool once);

/* Closes it too. That alone would not do, since a forked child may have a copy. */
void sleep_set_discard(const struct sleep_set *set, int fd);

/* Brings the alarm forward, and never puts it back. */
void sleep_set_wake_by(struct sleep_set *set, int64_t time);

/* Call when `timer` is ready. */
void sleep_set_clear_alarm(struct sleep_set *set);

/* Needs no lock. Returns how many descriptors are ready. */
int sleep_set_wait(const struct sleep_set *set, bool blocks, int ready[MAX_READY]);

/* doorbell.c */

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
