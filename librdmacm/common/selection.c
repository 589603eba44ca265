// SPDX-License-Identifier: BSD-2-Clause
#include "common/selection.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/lock.h"

enum {
	WORD_BITS = sizeof(unsigned long) * CHAR_BIT,
	ON_STACK = 32,
};

/* For reading, writing and exceptions: what is asked for, and what else counts. */
static const short asked[SELECTION_KINDS] = { POLLIN | POLLRDNORM | POLLRDBAND,
					      POLLOUT | POLLWRNORM | POLLWRBAND, POLLPRI };
static const short also[SELECTION_KINDS] = { POLLHUP | POLLERR, POLLERR, 0 };

/* Not FD_ISSET() and its kin, which abort on the long sets that some programs allocate. */
static short events_for(const struct selection *selection, int fd)
{
	short events = 0;

	for (int kind = 0; kind < SELECTION_KINDS; kind++)
		if (selection->sets[kind] &&
		    selection->sets[kind][fd / WORD_BITS] >> (fd % WORD_BITS) & 1)
			events |= asked[kind];
	return events;
}

/* Returns how many requests the sets make, though it stores only `room` of them. */
static size_t make_requests(struct selection *selection, struct pollfd *fds, size_t room)
{
	size_t count = 0;

	for (int fd = 0; fd < selection->end; fd++) {
		const short events = events_for(selection, fd);

		if (events && count++ < room)
			fds[count - 1] = (struct pollfd){ fd, events, 0 };
	}
	selection->fds = fds;
	selection->count = MIN(count, room);
	return count;
}

static bool is_ready(const struct pollfd *request, int kind)
{
	return request->events & asked[kind] && request->revents & (asked[kind] | also[kind]);
}

/* A hang-up that nobody asked about would end every wait, so its descriptor is left out. */
static int count_ready(struct selection *selection)
{
	int ready = 0;

	for (nfds_t i = 0; i < selection->count; i++) {
		struct pollfd *request = &selection->fds[i];
		const int before = ready;

		if (request->revents & POLLNVAL)
			return -EBADF;
		for (int kind = 0; kind < SELECTION_KINDS; kind++)
			ready += is_ready(request, kind);
		if (request->revents && ready == before)
			request->fd = -1;
	}
	return ready;
}

static void store_results(const struct selection *selection)
{
	for (int kind = 0; kind < SELECTION_KINDS; kind++) {
		unsigned long *set = selection->sets[kind];

		if (!set)
			continue;
		memset(set, 0, howmany((size_t)selection->end, WORD_BITS) * sizeof(*set));
		for (nfds_t i = 0; i < selection->count; i++) {
			const int fd = selection->fds[i].fd;

			if (is_ready(&selection->fds[i], kind))
				set[fd / WORD_BITS] |= 1UL << (fd % WORD_BITS);
		}
	}
}

static int await_ready(struct selection *selection, int64_t deadline)
{
	int ret;

	do
		ret = selection->poll(selection->fds, selection->count, deadline, selection->mask);
	while (ret > 0 && !(ret = count_ready(selection)));
	if (ret >= 0)
		store_results(selection);
	return ret;
}

static int await_and_free(struct selection *selection, int64_t deadline)
{
	int ret;

	pthread_cleanup_push(selection->release, selection->fds);
	ret = await_ready(selection, deadline);
	pthread_cleanup_pop(1);
	return ret;
}

int selection_await(struct selection *selection, int64_t deadline)
{
	/* A small select() needs no malloc(), and so works in a signal handler. */
	struct pollfd few[ON_STACK];
	const size_t count = make_requests(selection, few, ON_STACK);
	struct pollfd *many;
	int ret;

	if (count <= ON_STACK) {
		ret = await_ready(selection, deadline);
		selection->fds = NULL;
		return ret;
	}
	selection->fds = NULL;
	many = selection->allocate(count, sizeof(*many));
	if (!many)
		return -ENOMEM;
	make_requests(selection, many, count);
	return await_and_free(selection, deadline);
}

int selection_await_within(struct selection *selection, struct timeval *timeout)
{
	int64_t deadline = NEVER;
	struct timespec left;
	int ret;

	if (timeout && (timeout->tv_sec < 0 || timeout->tv_usec < 0))
		return -EINVAL;
	if (timeout)
		deadline = clock_ns_after(
			clock_ns_of(timeout->tv_sec, MIN(timeout->tv_usec, INT32_MAX) * NS_PER_US));
	ret = selection_await(selection, deadline);
	if (timeout && deadline != NEVER) {
		left = clock_timespec(clock_ns_until(deadline));
		*timeout = (struct timeval){ left.tv_sec, (suseconds_t)(left.tv_nsec / NS_PER_US) };
	}
	return ret;
}

/* The kernel reads no further than its table, so programs get away with too high an `end`. */
static void trim(struct selection *selection)
{
	if (selection->end > FD_SETSIZE)
		selection->end = MIN(selection->end, fd_table_size(selection->end));
}

bool selection_has(struct selection *selection, bool (*is_special)(int fd), int special_end)
{
	/* Trimming reads a file, which a wait for ordinary descriptors should not pay for. */
	const bool looks_far = special_end > FD_SETSIZE;

	if (looks_far)
		trim(selection);
	for (int fd = 0; fd < selection->end && fd < special_end; fd++)
		if (events_for(selection, fd) && is_special(fd)) {
			if (!looks_far)
				trim(selection);
			return true;
		}
	return false;
}
