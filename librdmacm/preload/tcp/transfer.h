/* SPDX-License-Identifier: BSD-2-Clause */
/* One send or receive by the program, which may take several steps on either transport. */
#ifndef PRELOAD_TCP_TRANSFER_H
#define PRELOAD_TCP_TRANSFER_H

#include "common/cursor.h"
#include "preload/tcp/call.h"

/* A result that is not an errno: repeat the step, since the transport may have changed. */
#define TRY_AGAIN (-(1 << 21))

struct transfer {
	struct tcp_call *call;
	enum direction direction;
	struct cursor cursor;
	int flags;
	size_t done;

	int64_t waiting_since; /* when the socket's time-out began, or 0 */
	int64_t deadline;      /* 0 until transfer_deadline() computes it */
	int64_t spin_until;
};

/*
 * Returns when SO_RCVTIMEO or SO_SNDTIMEO ends the call. For a non-blocking call, that time has
 * passed.
 */
int64_t transfer_deadline(struct transfer *transfer);

/*
 * Returns the deadline for a sleep. It is finite once the call has transferred data, so that even a
 * handler with SA_RESTART interrupts the sleep.
 */
int64_t transfer_end_of_sleep(struct transfer *transfer);

/* Whether a handler has run while the call was awake, so that it must give EINTR and not sleep. */
bool transfer_is_interrupted(struct transfer *transfer);

/* ring_io.c: the part of a send or a receive that finds its direction diverted. */

/* Both functions transfer some bytes and return their number, or wait once and return TRY_AGAIN. */
ssize_t ring_receive(struct transfer *transfer);
ssize_t ring_send(struct transfer *transfer);

ssize_t ring_count_unread(struct tcp_socket *sock);

/* Waits briefly while a move is being set up, so that the bytes that follow go by RDMA. */
void ring_await_setup(struct tcp_socket *sock);

#endif
