// SPDX-License-Identifier: BSD-2-Clause
#include "common/trace.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/compat.h"
#include "common/macros.h"

/* These have no lock, since lines are written under every lock. The identity is set once. */
static atomic_int file_fd = -1;
static struct stat identity;

/* Non-blocking, so that a FIFO with no reader cannot hang the program. */
static int open_file(void)
{
	const char *path = secure_getenv("RDMACM_LOG_FILE");
	int fd;

	if (!path || !*path)
		return STDERR_FILENO;
	fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0644);
	return fd < 0 ? last_error() : fd;
}

int trace_file_open(void)
{
	const int fd = open_file();

	if (fd >= 0 && fd != STDERR_FILENO && !fstat(fd, &identity))
		atomic_store(&file_fd, fd);
	return fd < 0 ? fd : 0;
}

static bool is_the_file(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_dev == identity.st_dev &&
	       status.st_ino == identity.st_ino;
}

/* A closed pipe or a size limit would otherwise kill the program. */
static void write_quietly(int fd, const char *line, size_t size)
{
	const struct timespec no_wait = { 0 };
	sigset_t fatal;
	sigset_t before;
	sigset_t pending;
	int raised = 0;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &before);
	sigpending(&pending);

	if (TEMP_FAILURE_RETRY(write(fd, line, size)) < 0 && (errno == EPIPE || errno == EFBIG))
		raised = errno == EPIPE ? SIGPIPE : SIGXFSZ;
	if (raised && !sigismember(&pending, raised)) {
		sigemptyset(&fatal);
		sigaddset(&fatal, raised);
		sigtimedwait(&fatal, NULL, &no_wait);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void trace_file_write(const char *line, size_t size)
{
	int fd = atomic_load(&file_fd);

	if (fd < 0 || is_the_file(fd)) {
		write_quietly(fd < 0 ? STDERR_FILENO : fd, line, size);
		return;
	}
	/* A program that daemonizes closes every descriptor, and the number is then another's. */
	fd = open_file();
	if (fd < 0)
		return;
	write_quietly(fd, line, size);
	if (fd != STDERR_FILENO)
		close(fd);
}
