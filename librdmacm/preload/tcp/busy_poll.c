// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/busy_poll.h"

#include <sys/param.h>

#include "preload/tcp/progress.h"
#include "preload/tcp/tracking.h"
#include "rsocket/core/config.h"

enum {
	MOST_POLLED = 64,
	/*
	 * The next four are multiples of `polling_time`. A long poll costs about as much as a
	 * sleep, which arms every polled CQ.
	 */
	LONG_POLL = 8,
	LONG_POLL_PER_SOCKET = 2,
	LONGEST_POLL = 40,
	BUSY_INTERVAL = 20,
	/* A thread is busy while it is this many events ahead of one in each BUSY_INTERVAL. */
	BUSY_LEAD = 8,
	/* Each long poll that finds nothing doubles the number of short ones before the next. */
	MOST_BACKOFF = 127,
};

THREAD_LOCAL unsigned int busy_poll_count;

static THREAD_LOCAL struct {
	int fds[MOST_POLLED];
	int64_t next_event_due;

	/* The next three fields describe the latest wait. */
	bool polls_long;
	bool has_slept;
	bool had_event; /* of a moved socket, as opposed to a time-out or another descriptor */
	unsigned int backoff;
	unsigned int short_polls_left;
} thread;

/* Returns true if the thread is busy. */
static bool count_event(int64_t now)
{
	const int64_t interval = BUSY_INTERVAL * config_get()->polling_ns;
	const int64_t lead = MAX(thread.next_event_due - now, 0) + interval;

	thread.next_event_due = now + MIN(lead, interval * BUSY_LEAD * 2);
	return lead > interval * BUSY_LEAD;
}

/* Another thread that sleeps on the socket would have to wait for this one's next poll. */
static bool is_only_waiter(const struct tcp_socket *sock)
{
	const struct registration *first =
		list_entry(sock->registrations.first, struct registration, node);
	const void *waiter = NULL;

	if (!atomic_compare_exchange_strong(&first->set->waiter, &waiter, &thread) &&
	    waiter != &thread)
		first->set->waiter = first->set;
	return first->set->waiter == &thread && !first->node.next &&
	       !(first->event.events & EPOLLONESHOT);
}

static bool add(int fd)
{
	for (unsigned int i = 0; i < busy_poll_count; i++)
		if (thread.fds[i] == fd)
			return true;
	if (busy_poll_count == MOST_POLLED)
		return false;
	thread.fds[busy_poll_count++] = fd;
	return true;
}

void busy_poll_note_event(struct tcp_socket *sock)
{
	const int64_t now = clock_now_ns();
	struct move *move = sock->move;

	if (!move || move->phase != ON_RDMA)
		return;
	busy_poll_note_ready();
	if (is_only_waiter(sock) && count_event(now) && add(move->program_fd))
		move_begin_polling(move, now);
}

void busy_poll_note_ready(void)
{
	thread.had_event = true;
}

/* Returns false if the socket is no longer polled. */
static bool poll_socket(int fd, bool stops)
{
	struct tcp_socket *sock = tcp_socket_get(fd);
	bool is_polled;

	if (!sock)
		return false;
	lock_acquire(&sock->lock);
	if (sock->move && sock->move->polled_until) {
		if (stops)
			sock->move->polled_until = 0;
		move_progress(sock->move);
	}
	is_polled = sock->move && sock->move->polled_until;
	lock_release(&sock->lock);
	object_put(&sock->object);
	return is_polled;
}

static void poll_sockets(bool stops)
{
	const int error = errno;

	signals_hold();
	for (unsigned int i = busy_poll_count; i--;)
		if (!poll_socket(thread.fds[i], stops))
			thread.fds[i] = thread.fds[--busy_poll_count];
	signals_release();
	errno = error;
}

void busy_poll_once(void)
{
	poll_sockets(false);
}

void busy_poll_stop(void)
{
	poll_sockets(true);
}

/* Returns the time until which the new wait polls. */
static int64_t begin_wait(int64_t now)
{
	const unsigned int long_poll =
		MIN(LONG_POLL + LONG_POLL_PER_SOCKET * busy_poll_count, LONGEST_POLL);

	if (thread.polls_long) {
		const bool was_useful = thread.had_event && !thread.has_slept;

		thread.backoff = was_useful ? 0 : MIN(2 * thread.backoff + 1, MOST_BACKOFF);
		thread.short_polls_left = thread.backoff / 2;
	} else if (thread.short_polls_left) {
		thread.short_polls_left--;
	}
	thread.polls_long = thread.had_event && count_event(now) && !thread.short_polls_left;
	thread.had_event = false;
	return now + (thread.polls_long ? long_poll : 1) * config_get()->polling_ns;
}

bool busy_poll_continues(int64_t *until)
{
	const int64_t now = clock_now_ns();

	if (!*until)
		*until = begin_wait(now);
	thread.has_slept = now >= *until;
	return now < *until;
}
