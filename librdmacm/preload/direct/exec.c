// SPDX-License-Identifier: BSD-2-Clause
#include "preload/direct/socket.h"

#include <dirent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "preload/base/real.h"

/* The mark is stored as TCP_USER_TIMEOUT, which has no effect on an unconnected socket. */
static const int mark = 0x52444d41;

void exec_mark(int fd)
{
	REAL(setsockopt)(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &mark, sizeof(mark));
}

void exec_unmark(int fd)
{
	const int none = 0;

	REAL(setsockopt)(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &none, sizeof(none));
}

static bool is_marked(int fd)
{
	socklen_t size = sizeof(int);
	int value = 0;

	REAL(getsockopt)(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &value, &size);
	return value == mark;
}

__attribute__((constructor)) static void report_marked(void)
{
	const int error = errno;
	DIR *directory = secure_getenv("RDMACM_LOG") ? opendir("/proc/self/fd") : NULL;

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (entry->d_name[0] != '.' && is_marked((int)strtol(entry->d_name, NULL, 10)))
			trace_error(
				NULL,
				"preload: fd %s was on RDMA, which does not survive exec; leave "
				"the program that starts %s out, with preload_config",
				entry->d_name, program_invocation_short_name);
	if (directory)
		closedir(directory);
	errno = error;
}
