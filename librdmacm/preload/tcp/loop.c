// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/loop.h"

#include <string.h>
#include <sys/random.h>
#include <sys/un.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/fork.h"
#include "preload/base/caller.h"
#include "preload/base/hidden_fd.h"
#include "preload/base/real.h"

#define NAME_PREFIX "rdma-cm/preload/"

enum {
	BATCH = 64,
	ID_DIGITS = 8,
	/* An abstract name starts with a zero byte, and does not end in one. */
	NAME_SIZE = offsetof(struct sockaddr_un, sun_path) + sizeof(NAME_PREFIX) + ID_DIGITS,
};

static struct {
	atomic_uint id;
	atomic_uint generation;
	int epoll_fd;
	int doorbell;
	_Atomic int64_t due;
} loop = { .epoll_fd = -1, .doorbell = -1 };

static THREAD_LOCAL bool is_loop_thread;

static struct sockaddr_un name_of(uint32_t id)
{
	struct sockaddr_un name = { AF_UNIX, "\0" NAME_PREFIX };

	for (size_t i = 0; i < ID_DIGITS; i++, id >>= 4)
		name.sun_path[sizeof(NAME_PREFIX) + i] = "0123456789abcdef"[id % 16];
	return name;
}

static int ring(int fd, uint32_t id)
{
	const struct sockaddr_un name = name_of(id);
	const ssize_t sent = REAL(sendto)(fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL,
					  (const struct sockaddr *)&name, NAME_SIZE);

	return sent < 0 ? last_error() : 0;
}

static int open_descriptors(uint32_t id)
{
	const struct sockaddr_un name = name_of(id);

	loop.epoll_fd = hidden_fd_add(REAL(epoll_create1)(EPOLL_CLOEXEC));
	if (loop.epoll_fd < 0)
		return loop.epoll_fd;
	loop.doorbell = hidden_fd_add(REAL(socket)(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	if (loop.doorbell < 0)
		return loop.doorbell;
	if (REAL(bind)(loop.doorbell, (const struct sockaddr *)&name, NAME_SIZE))
		return last_error();
	return loop_watch(loop.doorbell, EPOLLIN, NULL);
}

int loop_open(void)
{
	uint32_t id = 0;
	int ret;

	if (getrandom(&id, sizeof(id), GRND_NONBLOCK) < 0)
		return last_error();
	id |= 1;
	ret = open_descriptors(id);
	if (ret) {
		loop_close();
		return ret;
	}
	loop.due = 0;
	loop.generation = fork_generation();
	loop.id = id;
	return 0;
}

void loop_close(void)
{
	hidden_fd_close(loop.doorbell);
	hidden_fd_close(loop.epoll_fd);
	loop.doorbell = loop.epoll_fd = -1;
	loop.id = 0;
}

uint32_t loop_id(void)
{
	return loop.generation == fork_generation() ? loop.id : 0;
}

bool loop_is_this_thread(void)
{
	return is_loop_thread;
}

int loop_watch(int fd, uint32_t events, struct watch *watch)
{
	struct epoll_event event = { events, { .ptr = watch } };

	return REAL(epoll_ctl)(loop.epoll_fd, EPOLL_CTL_ADD, fd, &event) ? last_error() : 0;
}

void loop_unwatch(int fd)
{
	REAL(epoll_ctl)(loop.epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

void loop_wake_by(int64_t time)
{
	int64_t due = loop.due;

	while (time < due && !atomic_compare_exchange_weak(&loop.due, &due, time))
		;
	if (time < due && !is_loop_thread)
		ring(loop.doorbell, loop.id);
}

int loop_wake_other(uint32_t id)
{
	const int fd = REAL(socket)(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int ret;

	if (fd < 0)
		return last_error();
	ret = ring(fd, id);
	fd_close(fd);
	return ret;
}

static void answer_doorbell(void)
{
	char byte;

	for (int i = 0; i < BATCH && REAL(recv)(loop.doorbell, &byte, 1, MSG_DONTWAIT) >= 0; i++)
		;
	loop.due = 0;
}

void loop_run(void (*before_work)(void), void (*after_work)(void))
{
	int timeout_ms = clock_poll_timeout(loop.due);

	is_loop_thread = true;
	do {
		struct epoll_event events[BATCH];
		const int count = REAL(epoll_wait)(loop.epoll_fd, events, BATCH, timeout_ms);

		/*
		 * A system call that bypassed libc has closed the epoll set. Sleep rather than
		 * spin.
		 */
		if (count < 0 && errno != EINTR)
			REAL(poll)(NULL, 0, timeout_ms);
		before_work();
		for (int i = 0; i < count; i++) {
			struct watch *watch = events[i].data.ptr;

			if (watch)
				watch->on_ready(watch);
			else
				answer_doorbell();
		}
		after_work();
		timeout_ms = clock_poll_timeout(loop.due);
	} while (timeout_ms);
	loop.due = NEVER;
}
