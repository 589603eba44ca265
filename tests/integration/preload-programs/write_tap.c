// SPDX-License-Identifier: BSD-2-Clause
/*
 * Preloaded ahead of librspreload, appends what write() has sent on socket N to $WRITE_TAP/N.
 * iperf3 garbles its own payload after a short write, so only this record says what should arrive.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static ssize_t (*next_write)(int, const void *, size_t);

static void record(int fd, const void *data, ssize_t size)
{
	const char *directory = getenv("WRITE_TAP");
	char path[PATH_MAX];
	struct stat status;
	int file;

	if (!directory || fstat(fd, &status) || !S_ISSOCK(status.st_mode))
		return;
	snprintf(path, sizeof(path), "%s/%d", directory, fd);
	file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (file < 0 || next_write(file, data, size) != size || close(file))
		abort();
}

__attribute__((visibility("default"))) ssize_t write(int fd, const void *data, size_t size)
{
	ssize_t sent;

	if (!next_write)
		next_write = dlsym(RTLD_NEXT, "write");
	sent = next_write(fd, data, size);
	if (sent > 0)
		record(fd, data, sent);
	return sent;
}
