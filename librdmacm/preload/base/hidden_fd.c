// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/hidden_fd.h"

#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "common/fd_map.h"
#include "common/lock.h"
#include "preload/base/real.h"

#define PAUSE		(100 * NS_PER_US)
#define LONGEST_OPENING (2 * NS_PER_S)
#define LONGEST_CLOSING (10 * NS_PER_MS)
/* A program that closes 0, 1 or 2 expects its next descriptor to get that number. */
#define REOPENING_TIME (50 * NS_PER_MS)

static struct fd_map map;
/* The map's entries point to one of these two markers. */
static atomic_uint hidden;
static atomic_uint surrendered;

static atomic_bool is_opening;
static atomic_uint closers;
static _Atomic int64_t reopening_ends;

static int descriptor_limit(void)
{
	struct rlimit limit = { FD_SETSIZE, FD_SETSIZE };

	getrlimit(RLIMIT_NOFILE, &limit);
	return (int)MIN(limit.rlim_cur, FD_MAP_LIMIT);
}

/* Unlike close(), the raw system call is not a cancellation point. */
static void close_now(int fd)
{
	REAL(syscall)(SYS_close, (long)fd);
}

bool hidden_fd_exists(int fd)
{
	return fd_map_peek(&map, fd) == &hidden;
}

int hidden_fd_next(unsigned int first)
{
	for (unsigned int fd = first; fd < (unsigned int)map.end; fd++)
		if (hidden_fd_exists((int)fd))
			return (int)fd;
	return -1;
}

/*
 * Hidden descriptors start at half of the limit or of FD_SETSIZE. That is above the numbers that
 * programs pass to dup2(), while a larger descriptor table would slow fork() down.
 */
int rspreload_hide_fd(int fd)
{
	const int error = errno;
	int base;
	int high;

	if (fd < 0 || hidden_fd_exists(fd))
		return fd;
	base = MIN(descriptor_limit(), FD_SETSIZE) / 2;
	high = fd < base ? REAL(fcntl)(fd, F_DUPFD_CLOEXEC, base) : -1;
	if (high >= 0) {
		close_now(fd);
		fd = high;
	}
	if (!fd_map_reserve(&map, fd))
		fd_map_swap(&map, fd, &hidden);
	errno = error;
	return fd;
}

int hidden_fd_add(int fd)
{
	int limit;

	if (fd < 0)
		return last_error();
	fd = fd_hide(fd);
	limit = descriptor_limit();
	if (fd >= MIN(limit, FD_SETSIZE) / 2 && fd < limit - limit / 8)
		return fd;
	hidden_fd_close(fd);
	return -EMFILE;
}

bool hidden_fd_remove(int fd)
{
	return fd_map_swap(&map, fd, NULL) != &surrendered;
}

void hidden_fd_close(int fd)
{
	if (fd >= 0 && hidden_fd_remove(fd))
		close_now(fd);
}

void hidden_fd_surrender(int fd)
{
	fd_map_swap(&map, fd, &surrendered);
}

static void pause_briefly(void)
{
	const struct timespec pause = clock_timespec(PAUSE);
	const int error = errno;
	const int state = cancel_disable();

	nanosleep(&pause, NULL);
	cancel_restore(state);
	errno = error;
}

void hidden_fd_begin_opening(void)
{
	const int64_t deadline = MAX(clock_ns_after(LONGEST_CLOSING), reopening_ends);

	is_opening = true;
	while ((closers || clock_ns_until(reopening_ends)) && clock_ns_until(deadline))
		pause_briefly();
}

void hidden_fd_end_opening(void)
{
	is_opening = false;
}

void hidden_fd_begin_closing(int fd)
{
	int64_t deadline = 0;

	for (closers++; is_opening && (!deadline || clock_ns_until(deadline)); closers++) {
		closers--;
		if (!deadline)
			deadline = clock_ns_after(LONGEST_OPENING);
		pause_briefly();
	}
	if (fd >= 0 && fd <= STDERR_FILENO)
		reopening_ends = clock_ns_after(REOPENING_TIME);
}

void hidden_fd_end_closing(void *unused)
{
	(void)unused;
	closers--;
}

static void forget_other_threads(void)
{
	is_opening = false;
	closers = 0;
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
	pthread_atfork(NULL, NULL, forget_other_threads);
}
