// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/poll.h"

#include "preload/tcp/call.h"
#include "preload/tcp/progress.h"
#include "preload/tcp/tracking.h"

static void ask_rings(struct tcp_poll *entry, short events, int wakeup)
{
	struct tcp_socket *sock = entry->sock;

	lock_acquire(&sock->lock);
	if (sock->move)
		move_progress(sock->move);
	if (sock->move && wakeup >= 0)
		move_arm(sock->move);
	if (sock->move && wakeup >= 0)
		sock->wakeups |= UINT64_C(1) << wakeup;
	if (sock->move && events & INPUT_EVENTS)
		sock->move->was_awaited = true;
	entry->diverted = (uint8_t)sock->diverted;
	entry->ready = (short)(sock->ready & ((uint16_t)events | POLLERR | POLLHUP));
	lock_release(&sock->lock);
}

void tcp_poll_begin(struct tcp_poll *entry, struct pollfd *request, int wakeup)
{
	const int fd = request->fd;
	struct tcp_socket *sock = tcp_socket_get(fd);

	*entry = (struct tcp_poll){ .sock = sock };
	if (!sock || tcp_socket_is_left_to_kernel(sock))
		return;
	do {
		if (!entry->is_sleeper)
			entry->is_sleeper =
				tcp_enter_kernel(sock, fd, INPUT, &sock->shared.state->sleepers);
		if (sock->diverted || !entry->is_sleeper)
			ask_rings(entry, request->events, wakeup);
	} while (!entry->is_sleeper && !(entry->diverted & INPUT));

	/*
	 * Count the thread as a sleeper only if the token will wake it: it must poll TCP for input.
	 */
	if (entry->is_sleeper && (entry->diverted & INPUT || !(request->events & INPUT_EVENTS))) {
		entry->is_sleeper = false;
		tcp_leave_kernel(sock, &sock->shared.state->sleepers);
	}
	request->events = (short)((uint16_t)request->events & tcp_kernel_events(entry->diverted));
	if (entry->diverted == (INPUT | OUTPUT))
		request->fd = -1;
}

short tcp_poll_result(const struct tcp_poll *entry, short kernel_events, bool *is_stale)
{
	const struct tcp_socket *sock = entry->sock;
	const unsigned int owner = sock->shared.state->owner;
	const unsigned int diverted = owner && owner != loop_id() ? INPUT | OUTPUT : sock->diverted;
	const uint32_t valid = tcp_kernel_events(entry->diverted | diverted);

	*is_stale |= (uint16_t)kernel_events & ~valid;
	return (short)(((uint16_t)kernel_events & valid) | (uint16_t)entry->ready);
}

void tcp_poll_end(struct tcp_poll *entry)
{
	struct tcp_socket *sock = entry->sock;

	if (!sock)
		return;
	entry->sock = NULL;
	if (entry->is_sleeper)
		tcp_leave_kernel(sock, &sock->shared.state->sleepers);
	object_put(&sock->object);
}
