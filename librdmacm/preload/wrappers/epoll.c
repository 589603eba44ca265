// SPDX-License-Identifier: BSD-2-Clause
/* The epoll calls. See tcp/epoll_keys.h and direct/shadow.h. */
#include <sys/param.h>

#include "common/clock.h"
#include "preload/base/caller.h"
#include "preload/base/handlers.h"
#include "preload/base/real.h"
#include "preload/direct/shadow.h"
#include "preload/direct/wait.h"
#include "preload/tcp/busy_poll.h"
#include "preload/tcp/epoll.h"
#include "preload/tcp/epoll_keys.h"
#include "preload/tcp/tracking.h"
#include "preload/wrappers/conversion.h"

static int note_new_set(int fd)
{
	if (fd >= 0 && process_is_sandboxed)
		object_set(fd, NULL);
	else if (fd >= 0 && !is_vfork_child())
		epoll_set_track(fd);
	return fd;
}

API int epoll_create(int size)
{
	const int fd = REAL(epoll_create)(size);

	return CALLED_BY_LIBRARY() ? fd : note_new_set(fd);
}

API int epoll_create1(int flags)
{
	const int fd = REAL(epoll_create1)(flags);

	return CALLED_BY_LIBRARY() ? fd : note_new_set(fd);
}

static int control(int epoll_fd, int operation, int fd, const struct epoll_event *event)
{
	struct tcp_socket *tcp = tcp_socket_get(fd);
	struct direct_socket *direct = tcp ? NULL : direct_get(fd);
	int ret = BY_KERNEL;

	if (tcp) {
		ret = tcp_epoll_control(tcp, epoll_fd, operation, fd, event);
		object_put(&tcp->object);
	} else if (direct) {
		ret = direct_epoll_control(direct, epoll_fd, operation, fd, event);
		direct_put(direct);
	}
	return ret;
}

API int epoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
	const bool is_ours = object_exists(fd) && !CALLED_BY_LIBRARY();
	const int ret = is_ours ? control(epfd, op, fd, event) : BY_KERNEL;

	return ret == BY_KERNEL ? REAL(epoll_ctl)(epfd, op, fd, event) : (int)libc_result(ret);
}

struct waiting {
	int epoll_fd;
	struct epoll_event *events;
	int room;
	const sigset_t *mask;
	int64_t deadline;
};

static bool needs_preload(const struct epoll_event *event)
{
	return epoll_is_key(event->data.u64) || shadow_of_key(event->data.u64) >= 0 ||
	       (event->events & EPOLLERR && tcp_sockets_connecting);
}

static bool is_for_program(const struct waiting *waiting, struct epoll_event *event)
{
	if (epoll_is_key(event->data.u64))
		return tcp_epoll_translate(waiting->epoll_fd, event, waiting->deadline != 0);
	return shadow_of_key(event->data.u64) >= 0 || !(event->events & EPOLLERR) ||
	       !convert_if_refusal(waiting->epoll_fd, event);
}

/* Replaces each shadow set's event by the events of its rsockets. Returns the new count. */
static int expand_shadows(const struct waiting *waiting, int count)
{
	struct epoll_event *events = waiting->events;
	int ret = 0;

	for (int i = count - 1; i >= 0 && ret >= 0; i--) {
		const int shadow = shadow_of_key(events[i].data.u64);

		if (shadow < 0)
			continue;
		events[i] = events[--count];
		events[count].data.u64 = 0;
		ret = direct_read_shadow(shadow, events + count, waiting->room - count);
		count += MAX(ret, 0);
	}
	return count || ret >= 0 ? count : ret;
}

/*
 * Keys are erased from the array, since a program that reuses an entry and sets only data.fd would
 * inherit half of one.
 */
static int translate(const struct waiting *waiting, int count)
{
	int kept = 0;
	int state;

	signals_hold();
	state = cancel_disable();
	for (int i = 0; i < count; i++) {
		struct epoll_event event = waiting->events[i];

		waiting->events[i].data.u64 = 0;
		if (is_for_program(waiting, &event))
			waiting->events[kept++] = event;
	}
	kept = expand_shadows(waiting, kept);
	cancel_restore(state);
	signals_release();
	return kept;
}

static bool any_needs_preload(const struct waiting *waiting, int count)
{
	for (int i = 0; i < count; i++)
		if (needs_preload(&waiting->events[i]))
			return true;
	return false;
}

static int ask_kernel(const struct waiting *waiting, int timeout_ms)
{
	return REAL(epoll_pwait)(waiting->epoll_fd, waiting->events, waiting->room, timeout_ms,
				 waiting->mask);
}

/* Returns libc's result, or 0 with the CQs armed if the caller should now sleep. */
static int poll_before_sleep(const struct waiting *waiting)
{
	int64_t until = 0;

	interruption_clear();
	do {
		int count;

		busy_poll_once();
		count = ask_kernel(waiting, 0);
		if (count)
			return count;
		if (waiting->deadline && interruption_ends_call(false))
			return (int)libc_result(-EINTR);
		/* A mask applies only inside the system call, so a wait that has one cannot spin.
		 */
	} while (!waiting->mask && clock_ns_until(waiting->deadline) &&
		 busy_poll_continues(&until));
	busy_poll_stop();
	return waiting->deadline && interruption_ends_call(false) ? (int)libc_result(-EINTR) : 0;
}

/* `count` is libc's result. If none of the events is for the program, the wait is repeated. */
static int finish_waiting(const struct waiting *waiting, int count)
{
	const int error = errno;
	/*
	 * Retry after the deadline too: a socket that has just changed its transport is ready only
	 * in the next call.
	 */
	int late = 0;

	interruption_clear();
	while (any_needs_preload(waiting, count)) {
		int timeout_ms;

		count = translate(waiting, count);
		errno = error;
		if (count || late == 2)
			return (int)libc_result(count);
		busy_poll_stop();
		timeout_ms = clock_poll_timeout(waiting->deadline);
		if (timeout_ms && interruption_ends_call(false))
			return (int)libc_result(-EINTR);
		late += !timeout_ms;
		count = ask_kernel(waiting, timeout_ms);
	}
	return count;
}

/* The wait of a thread that polls some sockets itself. */
static int poll_and_wait(const struct waiting *waiting)
{
	int count = poll_before_sleep(waiting);

	if (!count)
		count = ask_kernel(waiting, clock_poll_timeout(waiting->deadline));
	return finish_waiting(waiting, count);
}

static int64_t deadline_after_ms(int ms)
{
	if (ms <= 0)
		return ms ? NEVER : 0;
	return clock_ns_after(ms * NS_PER_MS);
}

API int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
	struct waiting waiting = { epfd, events, maxevents, NULL, 0 };

	if (CALLED_BY_LIBRARY())
		return REAL(epoll_wait)(epfd, events, maxevents, timeout);
	waiting.deadline = deadline_after_ms(timeout);
	if (busy_poll_count)
		return poll_and_wait(&waiting);
	return finish_waiting(&waiting, REAL(epoll_wait)(epfd, events, maxevents, timeout));
}

API int epoll_pwait(int epfd, struct epoll_event *events, int maxevents, int timeout,
		    const sigset_t *ss)
{
	struct waiting waiting = { epfd, events, maxevents, ss, 0 };

	if (CALLED_BY_LIBRARY())
		return REAL(epoll_pwait)(epfd, events, maxevents, timeout, ss);
	waiting.deadline = deadline_after_ms(timeout);
	if (busy_poll_count)
		return poll_and_wait(&waiting);
	return finish_waiting(&waiting, REAL(epoll_pwait)(epfd, events, maxevents, timeout, ss));
}

int epoll_pwait2(int epfd, struct epoll_event *events, int maxevents,
		 const struct timespec *timeout, const sigset_t *ss)
{
	struct waiting waiting = { epfd, events, maxevents, ss, NEVER };

	if (timeout && clock_is_duration(timeout))
		waiting.deadline = clock_ns_after(clock_ns_of(timeout->tv_sec, timeout->tv_nsec));
	busy_poll_stop();
	return finish_waiting(&waiting, REAL(epoll_pwait2)(epfd, events, maxevents, timeout, ss));
}
