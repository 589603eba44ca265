/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The usual send and receive on a moved connection. They never wait. They return false or 0, with
 * nothing transferred, if io.h must serve the call.
 */
#ifndef PRELOAD_TCP_FAST_H
#define PRELOAD_TCP_FAST_H

#include "common/fork.h"
#include "preload/base/deferral.h"
#include "preload/tcp/call.h"
#include "preload/tcp/kernel.h"
#include "preload/tcp/progress.h"
#include "preload/tcp/tracking.h"

enum {
	FAST_SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE,
	FAST_RECEIVE_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_WAITALL,
};

/* The less usual receive, after a poll that gave `count` completions. */
size_t tcp_take_and_copy(struct move *move, void *buffer, size_t size, int flags,
			 struct ibv_wc *completions, int count);

static ALWAYS_INLINE void tcp_fast_leave(struct tcp_socket *sock)
{
	mutex_unlock(&sock->lock.mutex);
	deferral_end();
}

/*
 * Returns the socket with its lock, if it is on RDMA. It takes no reference: pooled memory is
 * never reused for another type, and a move holds a reference. Nor does it need a clean-up, since
 * no handler can jump out of it.
 */
static ALWAYS_INLINE struct tcp_socket *tcp_fast_enter(int fd)
{
	struct fd_slot *slot = fd_map_slot(&object_map, fd);
	struct tcp_socket *sock = slot ? (void *)(uintptr_t)slot->object : NULL;
	const struct move *move;

	if (!sock || sock->object.type != &tcp_socket_type || !sock->diverted)
		return NULL;
	pthread_testcancel();
	deferral_begin();
	if (unlikely(sock->generation != fork_generation() || !mutex_try(&sock->lock.mutex))) {
		deferral_end();
		return NULL;
	}
	move = sock->move;
	if (likely(slot->object == &sock->object.references && move && move->phase == ON_RDMA))
		return sock;
	tcp_fast_leave(sock);
	return NULL;
}

static ALWAYS_INLINE void tcp_add_weight(struct tcp_socket *sock, size_t bytes)
{
	sock->weight += bytes > LEAST_WEIGHT ? bytes : LEAST_WEIGHT;
}

static ALWAYS_INLINE bool tcp_try_send(int fd, const void *bytes, size_t size, int flags)
{
	struct tcp_socket *sock = bytes && !(flags & ~FAST_SEND_FLAGS) ? tcp_fast_enter(fd) : NULL;
	struct move *move;
	bool is_sent;

	if (!sock)
		return false;
	move = sock->move;
	is_sent = !move->drain_deadline && !move->shuts_output && !sock->has_sender &&
		  rings_can_write_at_once(&move->rings, size) &&
		  kernel_is_idle_after(move->fd, tcp_socket_sent_sequence(sock));
	if (likely(is_sent)) {
		const int state = cancel_disable();

		tcp_add_weight(sock, size);
		if (unlikely(!rings_write_at_once(&move->rings, bytes, (uint32_t)size)))
			move_flush(move);
		cancel_restore(state);
	}
	tcp_fast_leave(sock);
	return is_sent;
}

/* Bytes that are read as soon as they are polled change nothing that another thread can see. */
static ALWAYS_INLINE size_t tcp_poll_and_copy(struct move *move, void *buffer, size_t size,
					      int flags)
{
	struct ibv_wc completions[POLL_BATCH];
	struct rings *rings = &move->rings;
	const int count =
		rings_unread(rings) < size ? ibv_poll_cq(rings->cq, POLL_BATCH, completions) : 0;
	const uint32_t length = count == 1 ? rings_usual_length(rings, completions) : 0;

	if (unlikely(!length || (length != size && (length > size || flags & MSG_WAITALL))))
		return tcp_take_and_copy(move, buffer, size, flags, completions, count);
	rings_read_at_once(rings, completions, buffer, length);
	move->published_received = rings->received;
	if (unlikely(rings_ack_is_due(rings) || rings->fault || move->has_input_on_tcp))
		move_flush(move);
	return length;
}

static ALWAYS_INLINE size_t tcp_try_receive(int fd, void *buffer, size_t size, int flags)
{
	struct tcp_socket *sock =
		buffer && size && !(flags & ~FAST_RECEIVE_FLAGS) ? tcp_fast_enter(fd) : NULL;
	size_t done;
	int state;

	if (!sock)
		return 0;
	state = cancel_disable();
	done = tcp_poll_and_copy(sock->move, buffer, size, flags);
	cancel_restore(state);
	if (done)
		tcp_add_weight(sock, done);
	tcp_fast_leave(sock);
	return done;
}

#endif
