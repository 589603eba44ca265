/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thread that sleeps in poll() on a completion channel takes the next packets itself. Otherwise
 * each message would wake two threads in turn: the engine thread, and then the program's.
 */
#include "sim/verbs/wrap_poll.h"

#include <sys/param.h>

#include "common/clock.h"
#include "sim/libc/wrappers.h"
#include "sim/verbs/objects.h"
#include "sim/verbs/waiter.h"

DECLARE_NEXT(poll)

int poll_first_channel(const struct pollfd *fds, nfds_t count)
{
	if (!poll_has_had_channel() || !fds || count > MAX_POLLED)
		return -1;
	for (nfds_t i = 0; i < count; i++)
		if (fds[i].events & POLLIN && poll_find_channel(fds[i].fd))
			return fds[i].fd;
	return -1;
}

int poll_begin(int channel_fd)
{
	struct comp_channel *channel;
	int doorbell;

	/* poll() may be called by a signal handler that has interrupted a verb. */
	if (channel_fd < 0 || !lock_try(&verbs_lock))
		return -1;
	channel = poll_find_channel(channel_fd);
	doorbell = channel ? waiter_begin_poll(&channel->events) : -1;
	verbs_leave(0);
	return doorbell;
}

int poll_end(bool was_woken)
{
	const int error = errno;
	int readable;

	verbs_enter();
	readable = waiter_end_poll(was_woken);
	verbs_leave(0);
	errno = error;
	return readable;
}

void poll_abandon(void *unused)
{
	(void)unused;
	poll_end(false);
}

static int poll_cancellably(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	int ready;

	pthread_cleanup_push(poll_abandon, NULL);
	ready = NEXT(poll)(fds, count, timeout_ms);
	pthread_cleanup_pop(0);
	return ready;
}

/* After one wake-up the wait goes on in the ordinary way, so that a signal can interrupt it. */
static int poll_and_serve(struct pollfd *fds, nfds_t count, int timeout_ms, int doorbell)
{
	const int64_t start = timeout_ms > 0 ? clock_now_ns() : 0;
	struct pollfd all[MAX_POLLED + 1];
	int result, readable;
	int ready = 0;

	memcpy(all, fds, count * sizeof(*fds));
	all[count] = (struct pollfd){ doorbell, POLLIN, 0 };
	result = poll_cancellably(all, count + 1, timeout_ms);
	readable = poll_end(result > 0 && all[count].revents);
	/* The doorbell's entry may have taken the count beyond RLIMIT_NOFILE. */
	if (result < 0 && errno == EINVAL)
		return NEXT(poll)(fds, count, timeout_ms);
	if (result < 0)
		return result;
	for (nfds_t i = 0; i < count; i++) {
		fds[i].revents = all[i].revents;
		if (readable >= 0 && fds[i].fd == readable)
			fds[i].revents =
				(short)(fds[i].revents | (fds[i].events & (POLLIN | POLLRDNORM)));
		ready += fds[i].revents != 0;
	}
	if (ready || !result)
		return ready;
	if (timeout_ms > 0)
		timeout_ms -= (int)MIN((clock_now_ns() - start) / NS_PER_MS, timeout_ms);
	return NEXT(poll)(fds, count, timeout_ms);
}

static int wrap_poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	const int error = errno;
	const int doorbell = timeout_ms ? poll_begin(poll_first_channel(fds, count)) : -1;

	errno = error;
	return doorbell < 0 ? NEXT(poll)(fds, count, timeout_ms)
			    : poll_and_serve(fds, count, timeout_ms, doorbell);
}

API int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	return wrap_poll(fds, count, timeout_ms);
}

#ifdef __GLIBC__
/* What _FORTIFY_SOURCE turns poll() into. glibc's own reports the overflow. */
API int __poll_chk(struct pollfd *fds, nfds_t count, int timeout_ms, size_t size);

DECLARE_NEXT(__poll_chk)

int __poll_chk(struct pollfd *fds, nfds_t count, int timeout_ms, size_t size)
{
	if (size / sizeof(*fds) < count)
		return NEXT(__poll_chk)(fds, count, timeout_ms, size);
	return wrap_poll(fds, count, timeout_ms);
}
#endif
