// SPDX-License-Identifier: BSD-2-Clause
/* Asking whether the socket is ready. The epoll sets last, so that moves happen under them. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <unistd.h>

#include "endpoint.h"

#define KEY UINT64_C(0x1234567890abcdef)

int64_t control_set(const int sets[EPOLL_SETS], enum wait_call set, int operation, int fd)
{
	static const uint32_t modes[EPOLL_SETS] = { 0, EPOLLET, EPOLLONESHOT };
	struct epoll_event event = { EPOLLIN | modes[set], { .u64 = KEY } };

	return or_errno(epoll_ctl(sets[set], operation, fd, &event));
}

static int64_t by_epoll(int set, bool blocks)
{
	struct epoll_event events[2];
	const int count = epoll_wait(set, events, 2, blocks ? -1 : 0);

	if (count <= 0)
		return or_errno(count);
	if (count > 1 || events[0].data.u64 != KEY)
		return -EBADMSG;
	/* Whether the peer's FIN has arrived by now is a matter of timing. */
	return events[0].events & ~(uint32_t)EPOLLHUP;
}

static int64_t by_select(int fd, bool blocks)
{
	fd_set readable;

	FD_ZERO(&readable);
	FD_SET(fd, &readable);
	if (select(fd + 1, &readable, NULL, NULL, blocks ? NULL : &(struct timeval){ 0 }) < 0)
		return -errno;
	return FD_ISSET(fd, &readable) ? POLLIN : 0;
}

static int64_t by_poll(int fd, short awaited)
{
	struct pollfd request = { .fd = fd };

	for (short event = 1; event <= POLLRDHUP; event <<= 1) {
		request.events = event;
		if (awaited & event && poll(&request, 1, -1) < 0)
			return -errno;
	}
	request.events = (short)(awaited | POLLIN | POLLPRI | POLLRDHUP);
	return poll(&request, 1, 0) < 0 ? -errno : request.revents;
}

int64_t wait_for(const int sets[EPOLL_SETS], int fd, enum wait_call call, short awaited)
{
	if (call == WAIT_POLL)
		return by_poll(fd, awaited);
	return call == WAIT_SELECT ? by_select(fd, awaited) : by_epoll(sets[call], awaited);
}

int64_t count_unread(int fd, size_t awaited)
{
	int count;

	while (!ioctl(fd, FIONREAD, &count)) {
		if ((size_t)count >= awaited)
			return count;
		usleep(500);
	}
	return -errno;
}
