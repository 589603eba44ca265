/* SPDX-License-Identifier: BSD-2-Clause */
/* The client of ibacm, the InfiniBand address and path cache daemon. */
#ifndef CM_ACM_ACM_H
#define CM_ACM_ACM_H

#include <poll.h>
#include <stdatomic.h>

#include "common/acm_wire.h"
#include "common/event_loop.h"
#include "common/list.h"

/* acm_socket.c: non-blocking connections to ibacm. The caller disables cancellation. */

/* Returns a connecting socket, or a negative errno: -EAGAIN if the daemon's queue is full. */
int acm_socket_connect(void);

/* Also true if the attempt has failed, which the first send then reports. */
bool acm_socket_is_connected(int fd);

/* Whether the daemon has yet to read what was sent. Only a Unix socket can tell. */
bool acm_socket_is_unread(int fd);

/* Has the daemon drop the connection. From then on, the end of this process cannot harm it. */
void acm_socket_withdraw(int fd);

/* Discards a late answer. Returns true if the daemon has closed its end. */
bool acm_socket_drain(int fd);

struct acm_lookup {
	int64_t deadline;
	int64_t due; /* when to advance, even if nothing has happened */
	struct acm_message request;
	struct acm_message reply;
	size_t received;
	int fd;		 /* the connection's, once the request is sent; otherwise -1 */
	bool may_repeat; /* the connection is old or withdrawn, so its loss is no answer */
	bool is_repeated;

	/* These belong to acm_pool.c. */
	struct acm_connection *connection;
	struct list_node node;
	bool is_queued;
	int64_t queued_at;
	void (*wake)(struct acm_lookup *lookup); /* may be set directly before the first advance */
};

/*
 * acm_pool.c: the few connections that a process's lookups share. The daemon takes one request at
 * a time from a client, so lookups queue for them. A connection with an unanswered request is
 * withdrawn, and stays open until the daemon has closed it.
 */

/* Sends the request, or returns -EAGAIN with the lookup queued and its `due` set. */
int acm_pool_send(struct acm_lookup *lookup);

/* `wake` runs under the pool's lock: once now, and whenever the queued lookup should advance. */
void acm_pool_set_waker(struct acm_lookup *lookup, void (*wake)(struct acm_lookup *lookup));

/* Withdraws the request. The lookup keeps the connection, and so sees the daemon close it. */
void acm_pool_withdraw(struct acm_lookup *lookup);

/* Leaves the queue, or gives the connection back. */
void acm_pool_leave(struct acm_lookup *lookup, bool is_answered);

/* acm.c: one lookup at ibacm. */

/* Prepares a lookup, without I/O. Its time is the shorter of `limit` and the configured one. */
int acm_begin(struct acm_lookup *lookup, const struct acm_question *question, int64_t limit);

/*
 * Does what can be done without waiting. Anything but -EINPROGRESS ends the lookup. Advance it
 * again when `fd` is readable, at `due`, and when it is woken.
 */
int acm_advance(struct acm_lookup *lookup, struct acm_answer *answer);

/* Runs a prepared lookup to its end. Signals do not cut it short, but cancellation does. */
int acm_await(const struct acm_lookup *lookup, struct acm_answer *answer);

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
	atomic_bool is_woken;
};

/*
 * Returns -EINPROGRESS if the loop has taken the job. Otherwise the lookup has ended at once, as it
 * does when there is no daemon, and `finish` is not called.
 */
int acm_job_submit(struct acm_job *job, struct acm_answer *answer);

#endif
