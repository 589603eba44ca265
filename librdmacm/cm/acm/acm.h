/* SPDX-License-Identifier: BSD-2-Clause */
/* The client of ibacm, the InfiniBand address and path cache daemon. */
#ifndef CM_ACM_ACM_H
#define CM_ACM_ACM_H

#include <poll.h>

#include "common/acm_wire.h"
#include "common/event_loop.h"
#include "common/list.h"

/* acm_socket.c: non-blocking connections to ibacm. None of these is a cancellation point. */

/* Returns a connecting socket, or a negative errno: -EAGAIN if the daemon's queue is full. */
int acm_socket_connect(void);

/* Returns a connection that an earlier lookup has left, or -1. The daemon may have closed it. */
int acm_socket_reuse(void);

/* Keeps a connection with no request outstanding for later, or closes it. */
void acm_socket_keep(int fd);

/*
 * acm.c: one lookup at ibacm. Each lookup has a connection to itself, since the daemon takes one
 * request at a time from a client; so lookups never wait for one another, and never see another's
 * reply.
 */

struct acm_lookup {
	int64_t deadline;
	struct acm_message request;
	struct acm_message reply;
	size_t received;
	int fd;
	bool sent;
	bool reused; /* the connection is an old one, so its loss is worth a retry */
};

/* Prepares a lookup, without I/O. Its time is the shorter of `limit` and the configured one. */
int acm_begin(struct acm_lookup *lookup, const struct acm_question *question, int64_t limit);

/* Does what can be done without waiting. Anything but -EINPROGRESS ends the lookup. */
int acm_advance(struct acm_lookup *lookup, struct acm_answer *answer);

/* Says what to poll for. Returns the time at which to advance anyway. */
int64_t acm_interest(const struct acm_lookup *lookup, struct pollfd *interest);

/* Advances the lookup to its end. Signals do not cut it short, but cancellation does. */
int acm_await(struct acm_lookup *lookup, struct acm_answer *answer);

/* Ends a lookup early. */
void acm_abandon(struct acm_lookup *lookup);

/* True if the latest lookup found no daemon. */
bool acm_was_absent(void);

/* acm_job.c: finishes an ibacm lookup on the event loop, for a caller that must not wait. */

/* Zero the job, and set `lookup` and `finish`. */
struct acm_job {
	struct acm_lookup lookup; /* prepared by acm_begin() */
	/* Called once, on the loop, with no lock held. The answer is NULL if there is none. */
	void (*finish)(struct acm_job *job, const struct acm_answer *answer);

	struct fd_watch watch;
	struct timer timer;
	struct list_node node; /* while the job waits for a connection */
	bool is_waiting;
};

/*
 * Returns -EINPROGRESS if the loop has taken the job. Otherwise the lookup has ended at once, as it
 * does when there is no daemon, and `finish` is not called.
 */
int acm_job_submit(struct acm_job *job, struct acm_answer *answer);

#endif
