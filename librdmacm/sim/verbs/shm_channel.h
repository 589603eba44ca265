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

struct shm_channel {
	struct list_node node;
	struct shm_layout *memory; /* NULL until the requester has sent it */
	struct shm_end *own;
	struct shm_end *peer;
	struct ring out;
	struct ring in;
	int fd;
	uint32_t session;
	struct sim_socket_name doorbell;
	bool is_outbound;
	bool needs_wakeup;

	struct list waiting; /* for room */
	bool is_stalled;     /* so that datagrams do not wait */
	/* How long a peer that claims to poll may leave the latest request, or 0 for ever. */
	int64_t poll_timeout_ns;
	int64_t idle_since;
	uint32_t idle_position;
	bool is_one_sided;

	uint32_t read_part; /* what has been sent back for the request at the front */
};

extern struct list shm_channels;

/* Lets other processes reach this one. Every descriptor goes into the set. */
int shm_listen(const struct poller *engine_poller);

/* Once every link is closed. */
void shm_stop_listening(void);

/* In a forked child. */
void shm_forget_all(void);

bool shm_is_listener(int fd);

/* False if some have to be left for later. */
bool shm_accept(void);

/* Tells every peer. Look at the links once more afterwards. */
void shm_publish_wake_mode(enum wake_mode wake_mode);

/* Finds or makes the outbound link. Never waits for that process. NULL sets `*why`. */
struct shm_channel *shm_connect(uint32_t session, const char **why);

/* Its socket is readable. False if the peer has gone. */
bool shm_read_socket(struct shm_channel *shm);

void shm_close(struct shm_channel *shm);

/* After writing. Does nothing for a peer that polls, or has been woken already. */
void shm_wake(struct shm_channel *shm);

/* Wakes the thread of a peer that claims to poll. */
void shm_wake_if_polling(struct shm_channel *shm);

#endif
