// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/fd.h"
#include "preload/base/hidden_fd.h"
#include "preload/base/real.h"
#include "preload/tcp/kernel.h"

atomic_bool main_thread_has_exited;

/* `text` is the start of one thread's file. */
typedef bool thread_test(const char *text, uint64_t argument);

static int apply(const char *id, const char *file, thread_test *test, uint64_t argument)
{
	char path[sizeof("/proc/self/task//syscall") + NAME_MAX];
	char text[128];
	int ret;

	if (id[0] == '.')
		return 0;
	snprintf(path, sizeof(path), "/proc/self/task/%s/%s", id, file);
	ret = file_read_text(path, text, sizeof(text));
	if (ret == -ENOENT || ret == -ESRCH)
		return 0;
	return ret > 0 ? test(text, argument) : ret;
}

/*
 * Returns 1 if a thread's file passes the test, 0 if none does, or a negative errno. opendir()
 * would allocate, and a signal handler that has interrupted malloc() may be waiting for the caller.
 */
static int find_thread(const char *file, thread_test *test, uint64_t argument)
{
	alignas(struct dirent64) char entries[2048];
	int found = 0;
	long size;
	int fd;

	hidden_fd_begin_opening();
	fd = (int)negative_errno(open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	while (fd >= 0 && !found &&
	       (size = REAL(syscall)(SYS_getdents64, (long)fd, entries, sizeof(entries))) > 0) {
		for (long offset = 0; offset < size && !found;) {
			const struct dirent64 *entry = (const void *)(entries + offset);

			found = apply(entry->d_name, file, test, argument);
			offset += entry->d_reclen;
		}
	}
	if (fd >= 0)
		fd_close(fd);
	hidden_fd_end_opening();
	return fd < 0 ? fd : found;
}

/* The main thread stays listed as a zombie. */
static bool is_programs_thread(const char *status, uint64_t unused)
{
	(void)unused;
	return !strstr(status, ") Z ") && !strstr(status, " (rdmacm-") &&
	       !strstr(status, " (rdma-sim)");
}

bool only_library_threads_remain(void)
{
	return !find_thread("stat", is_programs_thread, 0);
}

/* `call` is a system call's number followed by its arguments, or the word "running". */
static bool receives_from(const char *call, uint64_t inode)
{
	char *rest;
	const long number = strtol(call, &rest, 10);
	unsigned long arguments[4];

	if (rest == call)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
		arguments[i] = strtoul(rest, &rest, 16);
	switch (number) {
	case SYS_recvfrom:
		/* A receive through the wrappers sleeps in a peek. */
		return !(arguments[3] & MSG_PEEK) && kernel_inode((int)arguments[0]) == inode;
	case SYS_read:
	case SYS_readv:
	case SYS_preadv2:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_splice:
		return kernel_inode((int)arguments[0]) == inode;
	default:
		return false;
	}
}

int thread_is_receiving(uint64_t inode)
{
	return find_thread("syscall", receives_from, inode);
}
