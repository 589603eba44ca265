/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One lookup at ibacm. Each has a connection to itself, since the daemon takes one request at a
 * time from a client; so lookups never wait for one another, and never see another's reply.
 */
#ifndef CM_ACM_ACM_H
#define CM_ACM_ACM_H

#include <poll.h>

#include "common/acm_wire.h"

struct acm_lookup {
	int64_t deadline;
	struct acm_message request;
	struct acm_message reply;
	size_t received;
	int fd;
	bool sent;
	bool reused; /* the connection is an old one, so losing it earns a second try */
};

/* Does no I/O. The lookup may last for the configured time, or `limit` if that is less. */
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

#endif
