// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/call.h"

#include <sys/param.h>

#include "preload/base/caller.h"
#include "preload/base/handlers.h"
#include "preload/base/policy.h"
#include "preload/base/real.h"
#include "preload/tcp/client_port.h"
#include "preload/tcp/engine.h"
#include "preload/tcp/epoll_keys.h"
#include "preload/tcp/progress.h"
#include "preload/tcp/report.h"
#include "preload/tcp/tracking.h"

/*
 * A connection is busy if it gains the threshold's weight, or MOST_BUSY_WEIGHT, within this time.
 */
#define BUSY_TIME (10 * NS_PER_S)

enum {
	MOST_BUSY_WEIGHT = 1024 * 1024,
};

static void let_others_send(struct tcp_socket *sock)
{
	lock_acquire(&sock->lock);
	sock->has_sender = false;
	tcp_socket_wake(sock);
	/*
	 * Another sender may have got EAGAIN while the socket was writable, and needs a new edge.
	 */
	epoll_keys_update(sock, OUTPUT_EVENTS);
	lock_release(&sock->lock);
}

static void release(void *argument)
{
	struct tcp_call *call = argument;

	if (call->count)
		tcp_call_leave_kernel(call);
	if (call->is_sender)
		let_others_send(call->sock);
	object_put(&call->sock->object);
}

void tcp_call_begin_with(struct tcp_call *call, struct tcp_socket *sock, int fd)
{
	call->sock = sock;
	call->fd = fd;
	call->count = NULL;
	call->is_sender = false;
	interruption_clear();
	cleanup_push(&call->cleanup, release, call);
}

static void take_over_counts(struct tcp_socket *sock, int fd)
{
	if (likely(sock->moves_reported == sock->shared.state->moves_ended) || process_is_sandboxed)
		return;
	lock_acquire(&sock->lock);
	if (sock->moves_reported != sock->shared.state->moves_ended && !sock->move)
		report_foreign_moves(sock, fd);
	lock_release(&sock->lock);
}

bool tcp_call_begin(struct tcp_call *call, int fd)
{
	struct tcp_socket *sock = tcp_socket_get(fd);

	if (!sock)
		return false;
	if (tcp_socket_is_left_to_kernel(sock)) {
		take_over_counts(sock, fd);
		object_put(&sock->object);
		return false;
	}
	tcp_call_begin_with(call, sock, fd);
	return true;
}

void tcp_call_end(struct tcp_call *call)
{
	cleanup_run(&call->cleanup);
}

static void advance_move(struct tcp_socket *sock)
{
	int error;

	if (!sock->shared.state->owner || !sock->move)
		return;
	error = errno;
	lock_acquire(&sock->lock);
	if (sock->move)
		move_progress(sock->move);
	lock_release(&sock->lock);
	errno = error;
}

/*
 * The caller increments the counter and then checks `diverted`. A move sets `diverted` and then
 * checks the counter. So at least one of them sees the other.
 */
bool tcp_enter_kernel(struct tcp_socket *sock, int fd, enum direction direction, atomic_uint *count)
{
	while (!(sock->diverted & direction)) {
		unsigned int owner;

		(*count)++;
		owner = sock->shared.state->owner;
		if (!owner || (owner == loop_id() && !(sock->diverted & direction)))
			return true;
		tcp_leave_kernel(sock, count);
		if (owner != loop_id())
			tcp_return_from_other_process(sock, fd);
	}
	return false;
}

void tcp_leave_kernel(struct tcp_socket *sock, atomic_uint *count)
{
	(*count)--;
	advance_move(sock);
}

bool tcp_call_enter_kernel(struct tcp_call *call, enum direction direction, atomic_uint *count)
{
	if (!tcp_enter_kernel(call->sock, call->fd, direction, count))
		return false;
	call->count = count;
	return true;
}

void tcp_call_leave_kernel(struct tcp_call *call)
{
	atomic_uint *count = call->count;

	call->count = NULL;
	tcp_leave_kernel(call->sock, count);
}

void tcp_note_use(struct tcp_socket *sock)
{
	if (sock->is_used_through_libc)
		return;
	sock->is_used_through_libc = true;
	advance_move(sock);
}

static bool can_move(const struct tcp_socket *sock)
{
	return !sock->move && sock->role >= ROLE_CLIENT && !sock->is_connecting &&
	       !sock->shared.state->stays_on_tcp && !sock->shared.state->owner &&
	       (!sock->needs_receive || sock->is_read_through_libc);
}

static bool is_busy(const struct tcp_socket *sock, uint32_t threshold, int64_t now)
{
	const uint64_t periods = (uint64_t)((now - sock->counted_since) / BUSY_TIME) + 1;

	return sock->weight / periods >= MIN(threshold, MOST_BUSY_WEIGHT);
}

/*
 * A handler does not start the thread. It may have interrupted pthread_create(), or an allocator
 * that bypasses the private heap.
 */
static bool should_leave_start_to_next_call(void)
{
	return !loop_id() && handler_is_running();
}

static void start_move(struct tcp_socket *sock, int fd)
{
	const char *obstacle = client_port_check(sock, fd);

	if (obstacle)
		tcp_socket_keep_on_tcp(sock, fd, obstacle);
	else
		engine_submit(sock, fd);
}

/* rdma_stat takes a connection with much traffic and no record for one that bypasses us. */
static void report_as_slow(struct tcp_socket *sock, int fd)
{
	lock_acquire(&sock->lock);
	if (!sock->record)
		report_tcp(sock, fd, "it is not busy", 0);
	lock_release(&sock->lock);
}

void tcp_note_traffic(struct tcp_socket *sock, int fd, size_t bytes)
{
	const uint32_t threshold = policy_get()->after_bytes;
	const int error = errno;
	int64_t now;

	sock->weight += MAX(bytes, LEAST_WEIGHT);
	take_over_counts(sock, fd);
	if (sock->weight < threshold || !can_move(sock))
		return;
	now = clock_now_ns();
	if (now < sock->next_attempt || !is_busy(sock, threshold, now)) {
		report_as_slow(sock, fd);
		tcp_socket_restart_count(sock);
	} else if (!should_leave_start_to_next_call()) {
		start_move(sock, fd);
		if (!sock->move)
			tcp_socket_restart_count(sock);
	}
	errno = error;
}

void tcp_note_connected(struct tcp_socket *sock, int fd)
{
	tcp_socket_set_connecting(sock, false);
	if (!policy_get()->after_bytes)
		tcp_note_traffic(sock, fd, 0);
}
