// SPDX-License-Identifier: BSD-2-Clause
#include "common/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/compat.h"
#include "common/lock.h"
#include "common/macros.h"

void fd_close(int fd)
{
	const int error = errno;
	const int state = cancel_disable();

	close(fd);
	cancel_restore(state);
	errno = error;
}

int fd_set_nonblocking(int fd, bool nonblocking)
{
	int value = nonblocking;

	return ioctl(fd, FIONBIO, &value) ? last_error() : 0;
}

bool fd_is_readable(int fd)
{
	struct pollfd request = { .fd = fd, .events = POLLIN };

	/* An error counts as readable, which makes callers keep what they might have dropped. */
	return poll(&request, 1, 0) != 0;
}

int fd_await_readable(int fd, int64_t deadline)
{
	struct pollfd request = { .fd = fd, .events = POLLIN };
	const int ready = poll(&request, 1, clock_poll_timeout(deadline));

	if (ready < 0)
		return last_error();
	return ready ? 0 : -ETIMEDOUT;
}

int fd_check_room(void)
{
	int fds[3];
	size_t count = 0;
	int ret;

	while (count < ARRAY_SIZE(fds) && (fds[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
		count++;
	ret = count < ARRAY_SIZE(fds) ? last_error() : 0;
	while (count)
		fd_close(fds[--count]);
	return is_exhaustion(ret) ? ret : 0;
}

int file_read_text(const char *path, char *text, size_t size)
{
	const int state = cancel_disable();
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	const ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
	const int ret = length < 0 ? last_error() : (int)length;

	text[ret < 0 ? 0 : ret] = '\0';
	if (fd >= 0)
		close(fd);
	cancel_restore(state);
	return ret;
}

int fd_table_size(int end)
{
	static const char label[] = "FDSize:";
	const char *field = NULL;
	char status[1024];

	if (file_read_text("/proc/self/status", status, sizeof(status)) > 0)
		field = strstr(status, label);
	if (field)
		return (int)strtol(field + strlen(label), NULL, 10);
	/* Slow, but only a program without /proc pays for it. */
	while (end > FD_SETSIZE && fcntl(end - 1, F_GETFD) < 0)
		end--;
	return end;
}

void fd_close_from(int first)
{
	if (first < 0)
		first = 0;
	/* Linux 5.9 added close_range(). */
	if (!syscall(SYS_close_range, (long)first, (long)UINT_MAX, 0L))
		return;
	for (int end = fd_table_size((int)sysconf(_SC_OPEN_MAX)); first < end; first++)
		syscall(SYS_close, (long)first);
}
