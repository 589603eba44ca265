// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/transfer.h"

#include <sys/param.h>

#include "preload/base/handlers.h"
#include "preload/base/real.h"
#include "preload/tcp/busy_poll.h"
#include "preload/tcp/progress.h"
#include "preload/tcp/setup.h"

#define LONGEST_WAIT_FOR_PEER (NS_PER_S / 4)
#define LONGEST_WAIT_FOR_RDMA (2 * NS_PER_S)

/* The caller holds the socket's lock, which is released during the sleep. */
static ssize_t await_change(struct transfer *transfer)
{
	struct tcp_socket *sock = transfer->call->sock;
	int ret;

	if (!clock_ns_until(transfer_deadline(transfer)))
		return -EAGAIN;
	/* Only a later receive shows a wait through libc: the token may have prompted the first. */
	if (transfer->direction == INPUT && sock->move->phase == ON_RDMA)
		sock->move->was_awaited |= sock->move->rings.consumed != 0;
	if (sock->move->phase == ON_RDMA && busy_poll_continues(&transfer->spin_until))
		return TRY_AGAIN;
	sock->has_waiters = true;
	move_arm(sock->move);
	if (!sock->has_waiters)
		return TRY_AGAIN;
	if (transfer_is_interrupted(transfer))
		return -EINTR;
	interruption_arm(&sock->changes);
	ret = tcp_socket_sleep(sock, transfer_end_of_sleep(transfer));
	interruption_arm(NULL);
	return ret ? -EINTR : TRY_AGAIN;
}

static ssize_t receive_locked(struct transfer *transfer, struct tcp_socket *sock)
{
	const int whole_peek = MSG_PEEK | MSG_WAITALL;
	const size_t wanted = transfer->cursor.left;
	struct move *move = sock->move;
	ssize_t ret;

	if (move && move_unread(move) < wanted)
		move_progress(move);
	if (!move || !(sock->diverted & INPUT))
		return TRY_AGAIN;
	if (!move_unread(move))
		return move->shuts_input ? 0 : await_change(transfer);
	if ((transfer->flags & whole_peek) == whole_peek && move_unread(move) < wanted &&
	    move->phase != DRAINING) {
		ret = await_change(transfer);
		if (ret == TRY_AGAIN || sock->move != move || !move_unread(move))
			return ret;
	}
	if (transfer->spin_until)
		busy_poll_note_ready();
	ret = rings_read(&move->rings, &transfer->cursor, transfer->flags);
	move_flush(move);
	return ret;
}

ssize_t ring_receive(struct transfer *transfer)
{
	struct tcp_socket *sock = transfer->call->sock;
	ssize_t ret;

	pthread_testcancel();
	lock_acquire(&sock->lock);
	ret = receive_locked(transfer, sock);
	lock_release(&sock->lock);
	return ret;
}

/*
 * Keeps threads' sends from interleaving, which TCP does only when its far larger buffer is full.
 */
static bool is_others_turn(const struct tcp_socket *sock)
{
	return sock->has_sender && !pthread_equal(sock->sender, pthread_self());
}

/* A short send is never split, even on a non-blocking socket. */
static bool has_room(const struct move *move, size_t size)
{
	return move_accepts_sends(move) &&
	       rings_room(&move->rings) >= MIN(size, move->rings.size / 4);
}

static ssize_t send_locked(struct transfer *transfer, struct tcp_socket *sock)
{
	struct move *move = sock->move;
	ssize_t ret;

	if (move &&
	    (!has_room(move, transfer->cursor.left) || move->rings.posted < move->rings.written))
		move_progress(move);
	if (!move || !(sock->diverted & OUTPUT))
		return TRY_AGAIN;
	if (move->shuts_output)
		return -EPIPE;
	if (!has_room(move, transfer->cursor.left) || is_others_turn(sock))
		return await_change(transfer);
	/* The peer would read these bytes before those that have gone by TCP. */
	if (!move_has_seen_every_send(move)) {
		move_stop_for_bypass(move);
		move_progress(move);
		return TRY_AGAIN;
	}
	if (transfer->spin_until)
		busy_poll_note_ready();
	ret = rings_write(&move->rings, &transfer->cursor);
	if (transfer->cursor.left && !sock->has_sender) {
		sock->has_sender = transfer->call->is_sender = true;
		sock->sender = pthread_self();
	}
	move_flush(move);
	return ret;
}

ssize_t ring_send(struct transfer *transfer)
{
	struct tcp_socket *sock = transfer->call->sock;
	ssize_t ret;

	pthread_testcancel();
	lock_acquire(&sock->lock);
	ret = send_locked(transfer, sock);
	lock_release(&sock->lock);
	/* The kernel would raise SIGPIPE, but the shutdown() is still deferred. */
	if (ret == -EPIPE && !transfer->done && !(transfer->flags & MSG_NOSIGNAL))
		raise(SIGPIPE);
	return ret;
}

ssize_t ring_count_unread(struct tcp_socket *sock)
{
	ssize_t ret = TRY_AGAIN;

	lock_acquire(&sock->lock);
	if (sock->move)
		move_progress(sock->move);
	if (sock->move && sock->diverted & INPUT)
		ret = move_unread(sock->move);
	lock_release(&sock->lock);
	return ret;
}

/* The caller holds the socket's lock. */
static bool is_setting_up(const struct tcp_socket *sock, enum phase last)
{
	return sock->move && sock->move->phase <= last && sock->move->output == OUTPUT_ON_TCP;
}

static void await_setup(struct tcp_socket *sock)
{
	int64_t deadline = clock_ns_after(LONGEST_WAIT_FOR_PEER);
	union sockaddr_any peer = sockaddr_load(NULL);
	socklen_t size = sizeof(peer);

	REAL(getpeername)(sock->move->fd, &peer.sa, &size);
	if (is_setting_up(sock, MEETING) && silent_hosts_has(&hosts_without_preload, &peer))
		return;
	while (is_setting_up(sock, MEETING) && clock_ns_until(deadline))
		tcp_socket_sleep(sock, deadline);
	if (is_setting_up(sock, MEETING)) {
		silent_hosts_add(&hosts_without_preload, &peer);
		return;
	}
	/* Do not wait for the proofs: they may need this very program to read. */
	deadline = clock_ns_after(LONGEST_WAIT_FOR_RDMA);
	while (is_setting_up(sock, CONNECTING) && clock_ns_until(deadline))
		tcp_socket_sleep(sock, deadline);
}

void ring_await_setup(struct tcp_socket *sock)
{
	if (!sock->move || sock->diverted)
		return;
	lock_acquire(&sock->lock);
	if (is_setting_up(sock, CONNECTING) && sock->failures <= 1)
		await_setup(sock);
	lock_release(&sock->lock);
}
