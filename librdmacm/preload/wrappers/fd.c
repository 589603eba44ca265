// SPDX-License-Identifier: BSD-2-Clause
/* The calls that copy, configure and close descriptors. */
#include "common/stat.h"
#include "preload/wrappers/wrappers.h"

#include <limits.h>
#include <sys/syscall.h>

#include "preload/base/caller.h"
#include "preload/base/hidden_fd.h"
#include "preload/base/real.h"
#include "preload/direct/options.h"
#include "preload/direct/socket.h"
#include "preload/direct/transport.h"
#include "preload/tcp/io.h"
#include "preload/tcp/loop.h"
#include "preload/tcp/tracking.h"

void prepare_to_close(int fd)
{
	if (object_exists(fd) && !is_vfork_child())
		object_set(fd, NULL);
}

/* A hidden descriptor gives EBADF, as if it were not open. */
int close_for_program(int fd)
{
	struct cleanup cleanup;
	int result;

	if (object_exists(fd) || (!loop_id() && !hidden_fd_exists(fd) && fd > STDERR_FILENO)) {
		prepare_to_close(fd);
		return REAL(close)(fd);
	}
	hidden_fd_begin_closing(fd);
	cleanup_push(&cleanup, hidden_fd_end_closing, NULL);
	result = hidden_fd_exists(fd) ? api_errno(-EBADF) : REAL(close)(fd);
	cleanup_run(&cleanup);
	return result;
}

API int close(int fd)
{
	/* The background thread also closes through libraries that libibverbs loads. */
	if (!CALLED_BY_LIBRARY() && !preload_is_calling)
		return close_for_program(fd);
	return hidden_fd_remove(fd) ? REAL(close)(fd) : 0;
}

/* Gives `copy`, the result of a dup call, the object of `fd`. Returns the wrapper's result. */
static int note_copy(int fd, int copy)
{
	int ret;

	if (copy < 0 || copy == fd || (!object_exists(fd) && !object_exists(copy)))
		return copy;
	if (is_vfork_child()) {
		tcp_keep_on_tcp(fd, "a new program inherits it");
		return copy;
	}
	if (copy <= STDERR_FILENO)
		tcp_keep_on_tcp(fd, "it has become a standard stream");
	ret = object_set(copy, object_get(fd, NULL));
	if (ret)
		REAL(close)(copy);
	return ret ? api_errno(ret) : copy;
}

/* The lowest free number must not be one that the background thread has opened but not hidden. */
static int copy_to_lowest(int fd, int command, int least)
{
	const bool may_race = loop_id() && !preload_is_calling;
	int copy;

	if (may_race)
		hidden_fd_begin_closing(-1);
	copy = REAL(fcntl)(fd, command, least);
	if (may_race)
		hidden_fd_end_closing(NULL);
	return note_copy(fd, copy);
}

API int dup(int fd)
{
	return loop_id() ? copy_to_lowest(fd, F_DUPFD, 0) : note_copy(fd, REAL(dup)(fd));
}

/* A hidden descriptor in use cannot be renumbered, so the process gives up RDMA permanently. */
static int give_up_number(int fd)
{
	if (stat_vacate_fd(fd))
		return 0;
	if (direct_sockets)
		return refuse(NULL, EBUSY, "preload: a direct socket needs descriptor %d", fd);
	tcp_stop_tracking("the program takes a descriptor of the library's");
	if (hidden_fd_exists(fd))
		hidden_fd_surrender(fd);
	return 0;
}

/* Prepares for dup2() or dup3(). Does nothing if the call will fail or change nothing. */
static int prepare_target(int fd, int target)
{
	static const char reason[] = "a stream may be using its new number";

	if (target < 0 || fd == target || REAL(fcntl)(fd, F_GETFD) < 0)
		return 0;
	if (is_vfork_child()) {
		tcp_keep_on_tcp(target, "a child of vfork() has replaced its descriptor");
		return 0;
	}
	if (hidden_fd_exists(target))
		return give_up_number(target);
	/* Return to TCP before the copy is made, since another thread may use `target` at once. */
	if (object_exists(fd) && (target <= STDERR_FILENO || REAL(fcntl)(target, F_GETFD) >= 0))
		tcp_keep_on_tcp(fd, target <= STDERR_FILENO ? "it has become a standard stream"
							    : reason);
	prepare_to_close(target);
	return 0;
}

/* Returns -EAGAIN if `target` has just become a hidden descriptor. */
static int try_to_copy(int fd, int target, int flags)
{
	int ret;

	hidden_fd_begin_closing(-1);
	if (fd != target && hidden_fd_exists(target) && !is_vfork_child() &&
	    REAL(fcntl)(fd, F_GETFD) >= 0)
		ret = -EAGAIN;
	else
		ret = (int)negative_errno(flags < 0 ? REAL(dup2)(fd, target)
						    : REAL(dup3)(fd, target, flags));
	hidden_fd_end_closing(NULL);
	return ret;
}

/* `flags` is -1 for dup2(). */
static int copy_to(int fd, int target, int flags)
{
	int ret;

	do {
		ret = prepare_target(fd, target);
		if (!ret)
			ret = try_to_copy(fd, target, flags);
	} while (ret == -EAGAIN);
	return note_copy(fd, (int)libc_result(ret));
}

API int dup2(int fd, int fd2)
{
	return copy_to(fd, fd2, -1);
}

API int dup3(int fd, int fd2, int flags)
{
	return flags & ~O_CLOEXEC ? REAL(dup3)(fd, fd2, flags) : copy_to(fd, fd2, flags);
}

static void note_flags(int fd)
{
	struct tcp_socket *tcp = tcp_socket_get(fd);
	struct direct_socket *direct = direct_sockets && !is_vfork_child() ? direct_get(fd) : NULL;

	if (tcp) {
		const int flags = REAL(fcntl)(fd, F_GETFL);

		tcp->seems_nonblocking = flags & O_NONBLOCK;
		if (flags & O_ASYNC)
			tcp_socket_keep_on_tcp(tcp, fd, "the program wants SIGIO");
		object_put(&tcp->object);
	}
	if (direct) {
		direct_follow_flags(direct, fd);
		direct_put(direct);
	}
}

static int control(int (*real)(int fd, int command, ...), int fd, int command, void *argument)
{
	int result;

	if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
		return copy_to_lowest(fd, command, (int)(intptr_t)argument);
	result = real(fd, command, argument);
	if (command == F_SETFL && result >= 0 && object_exists(fd))
		note_flags(fd);
	return result;
}

/* As in libc, fcntl(), fcntl64() and ioctl() read one argument even if the command has none. */
API int fcntl(int fd, int cmd, ...)
{
	va_list arguments;
	void *argument;

	va_start(arguments, cmd);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	return control(REAL(fcntl), fd, cmd, argument);
}

API int fcntl64(int fd, int cmd, ...)
{
	va_list arguments;
	void *argument;

	va_start(arguments, cmd);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	return control(REAL(fcntl64), fd, cmd, argument);
}

static ssize_t count_unread(int fd)
{
	struct direct_call direct;
	struct tcp_call tcp;
	ssize_t ret = BY_KERNEL;

	if (tcp_call_begin(&tcp, fd)) {
		ret = tcp_count_unread(&tcp);
		tcp_call_end(&tcp);
	} else if (direct_call_begin(&direct, fd)) {
		ret = direct_count_unread(direct.sock, fd);
		direct_call_end(&direct);
	}
	return ret;
}

API int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;
	void *argument;
	ssize_t ret;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	ret = request == FIONREAD && argument ? count_unread(fd) : BY_KERNEL;
	if (ret >= 0)
		*(int *)argument = (int)ret;
	if (ret != BY_KERNEL)
		return ret < 0 ? api_errno((int)ret) : 0;
	ret = REAL(ioctl)(fd, request, argument);
	if ((request == FIONBIO || request == FIOASYNC) && !ret && object_exists(fd))
		note_flags(fd);
	return (int)ret;
}

static int close_stretch(unsigned int first, unsigned int last, int flags)
{
	return (int)REAL(syscall)(SYS_close_range, (long)first, (long)last, (long)flags);
}

/*
 * Closes the range up to its last hidden descriptor, skipping hidden ones. Returns where the rest
 * of the range starts.
 */
static unsigned int close_between_hidden(unsigned int first, unsigned int last)
{
	for (int fd; (fd = hidden_fd_next(first)) >= 0 && (unsigned int)fd <= last;
	     first = (unsigned int)fd + 1) {
		if ((unsigned int)fd == first || !close_stretch(first, (unsigned int)fd - 1, 0))
			continue;
		while (first < (unsigned int)fd)
			REAL(syscall)(SYS_close, (long)first++);
	}
	return first;
}

static void prepare_range(unsigned int first, unsigned int last)
{
	for (unsigned int fd = first; fd <= last && fd < (unsigned int)object_map.end; fd++)
		object_set((int)fd, NULL);
}

int close_range(unsigned int fd, unsigned int max_fd, int flags)
{
	int result = 0;

	if (flags & CLOSE_RANGE_UNSHARE)
		tcp_stop_tracking("a thread takes its own table of descriptors");
	if (flags & ~(int)CLOSE_RANGE_UNSHARE || fd > max_fd || is_vfork_child())
		return close_stretch(fd, max_fd, flags);
	/* Closing an empty range shows whether the kernel has close_range(). */
	if (close_stretch(UINT_MAX, UINT_MAX, flags))
		return -1;
	prepare_range(fd, max_fd);
	hidden_fd_begin_closing((int)fd);
	fd = close_between_hidden(fd, max_fd);
	if (fd <= max_fd)
		result = close_stretch(fd, max_fd, 0);
	hidden_fd_end_closing(NULL);
	return result;
}

void closefrom(int lowfd)
{
	const unsigned int first = lowfd < 0 ? 0 : (unsigned int)lowfd;

	if (is_vfork_child()) {
		REAL(closefrom)(lowfd);
		return;
	}
	prepare_range(first, UINT_MAX);
	hidden_fd_begin_closing((int)first);
	REAL(closefrom)((int)close_between_hidden(first, UINT_MAX));
	hidden_fd_end_closing(NULL);
}
