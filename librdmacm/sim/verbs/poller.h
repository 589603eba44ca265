/* SPDX-License-Identifier: BSD-2-Clause */
/* What threads sleep on: an epoll set with a timer for the engine thread, and the doorbell. */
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

/* Watches `fd` for input. */
int poller_add(const struct poller *poller, int fd, bool edge_triggered);

/* Removes and closes `fd`. Closing alone would not remove it while a forked child has a copy. */
void poller_discard(const struct poller *poller, int fd);

/* Sets the timer to `time`, unless it is already set to expire earlier. */
void poller_wake_by(struct poller *poller, int64_t time);

/* Call when `timer` is ready. */
void poller_clear_deadline(struct poller *poller);

/* Needs no lock. Returns how many descriptors are ready. */
int poller_wait(const struct poller *poller, bool blocks, int ready[MAX_READY]);

/* doorbell.c */

struct sim_socket_name doorbell_name(uint32_t session);

/* Does nothing if the doorbell is already open. */
int doorbell_open(uint32_t session);
void doorbell_close(void);

bool doorbell_wake(const struct sim_socket_name *name);

/* Sends from the socket `from`, since stopped peers can use up the doorbell's own send buffer. */
void doorbell_wake_self(int from);

/* Call without the verbs lock. This is a cancellation point. */
int doorbell_wait(void);

/* For a thread that waits in poll() instead. */
int doorbell_descriptor(void);
void doorbell_clear(void);

#endif
