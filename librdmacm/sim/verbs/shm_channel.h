/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A shared-memory channel carries one process's requests to another, or to itself, and the
 * responses back. It is two rings in a sealed memfd, and a socket that wakes the peer's engine
 * thread and hangs up when the peer exits.
 */
#ifndef SIM_VERBS_SHM_CHANNEL_H
#define SIM_VERBS_SHM_CHANNEL_H

#include "sim/common/sockets.h"
#include "sim/verbs/poller.h"
#include "sim/verbs/qp.h"
#include "sim/verbs/ring.h"

struct shm_channel {
	struct list_node node;
	struct shm_layout *memory; /* NULL until the requester has sent the memfd */
	struct shm_end *own;
	struct shm_end *peer;
	struct ring out;
	struct ring in;
	struct ring *front; /* has the next packet: `in`, or the first of `overflows` */
	int fd;		    /* -1 once the peer has gone, while its last packets are on their way */
	uint32_t session;
	struct sim_socket_name doorbell;
	bool is_outbound;
	bool needs_wakeup;

	struct list waiting; /* the QPs that wait for room in `out` */
	bool is_stalled;     /* the peer is stuck, so unreliable QPs drop messages */
	/* Wake a polling peer that leaves the last request unread this long; 0 for never. */
	int64_t poll_timeout_ns;
	int64_t idle_since;
	uint32_t idle_position;
	bool is_one_sided;

	uint32_t read_part; /* bytes sent back for the read at the front of `in` */

	/* This group is for slow links. */
	struct list overflows;
	unsigned int overflow_count;
	bool has_overflowed;
	bool awaits_arrival;
	bool has_hosts;
	struct host_pair hosts; /* of the latest packet that was delayed */
	int64_t transit_ns;	/* how long the latest request takes to arrive */
};

extern struct list shm_channels;

/* Lets other processes connect to this one. Every channel's socket is added to the poller. */
int shm_listen(const struct poller *engine_poller);

/* Call once every channel is closed. */
void shm_stop_listening(void);

/* Frees the channels in a forked child, without telling their peers. */
void shm_forget_all(void);

bool shm_is_listener(int fd);

/* Accepts pending connections. False if some are left for later. */
bool shm_accept(void);

/* Tells every peer how to wake this process. Check the channels once more afterwards. */
void shm_publish_wake_mode(enum wake_mode wake_mode);

/* Finds or opens the outbound channel without blocking. On failure returns NULL and sets `*why`. */
struct shm_channel *shm_connect(uint32_t session, const char **why);

/* Call when the channel's socket is readable. False if the peer has gone. */
bool shm_read_socket(struct shm_channel *shm);

/* Closes only the socket, of a channel whose peer has gone. */
void shm_hang_up(struct shm_channel *shm);

void shm_close(struct shm_channel *shm);

/* Call after writing. Does nothing if the peer is polling, or has been woken already. */
void shm_wake(struct shm_channel *shm);

/* Wakes the engine thread of a peer that claims to be polling. */
void shm_wake_if_polling(struct shm_channel *shm);

#endif
