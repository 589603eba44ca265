/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Carries one process's requests to another, or to itself, and the responses back. It is sealed
 * shared memory, and a socket that wakes the other's thread and tells when the other has gone.
 */
#ifndef SIM_VERBS_SHM_CHANNEL_H
#define SIM_VERBS_SHM_CHANNEL_H

#include "sim/common/sockets.h"
#include "sim/verbs/poller.h"
#include "sim/verbs/qp.h"
#include "sim/verbs/ring.h"

struct link {
	struct link *next;
	struct link_memory *memory; /* NULL until the requester has sent it */
	struct link_end *own;
	struct link_end *peer;
	struct ring out;
	struct ring in;
	int fd;
	uint32_t session;
	struct sim_socket_name bell;
	bool is_outbound;
	bool owes_wakeup;

	struct qp_node waiting; /* for room */
	bool is_stalled;	/* so that datagrams do not wait */
	/* How long a peer that claims to poll may leave the latest request, or 0 for ever. */
	int64_t patience;
	int64_t unmoved_since;
	uint32_t unmoved_at;
	bool is_one_sided;

	uint32_t read_part; /* what has been sent back for the request at the front */
};

extern struct link *links;

/* Lets other processes reach this one. Every descriptor goes into the set. */
int links_open(const struct sleep_set *set);

/* Once every link is closed. */
void links_close(void);

/* In a forked child. */
void links_forget(void);

bool links_is_listener(int fd);

/* False if some have to be left for later. */
bool links_accept(void);

/* Tells every peer. Look at the links once more afterwards. */
void links_announce(enum attention attention);

/* Finds or makes the outbound link. Never waits for that process. NULL sets `*why`. */
struct link *link_to(uint32_t session, const char **why);

/* Its socket is readable. False if the peer has gone. */
bool link_hear(struct link *link);

void link_close(struct link *link);

/* After writing. Does nothing for a peer that polls, or has been woken already. */
void link_wake(struct link *link);

/* Wakes the thread of a peer that claims to poll. */
void link_nudge(struct link *link);

#endif
