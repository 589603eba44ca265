// SPDX-License-Identifier: BSD-2-Clause
/* The calls that copy, configure and close descriptors. */
#include <dirent.h>
#include <limits.h>
#include <rdma/rsocket.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "preload/carrier.h"
#include "util/fork.h"

static void forget(int fd)
{
	if (object_exists(fd) && !objects_are_borrowed())
		object_set(fd, NULL);
}

API int close(int fd)
{
	forget(fd);
	return REAL(close)(fd);
}

/* libuv closes this way. As libc does, this reads six words whatever the call. */
API long syscall(long sysno, ...)
{
	va_list arguments;
	long words[6];

	va_start(arguments, sysno);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	if (sysno == SYS_close)
		forget((int)words[0]);
	return REAL(syscall)(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* Passes on the result of a call that has made `copy`. */
static int note_copy(int fd, int copy)
{
	int ret;

	if (copy < 0 || copy == fd || (!object_exists(fd) && !object_exists(copy)) ||
	    objects_are_borrowed())
		return copy;
	ret = object_set(copy, object_get(fd, NULL));
	if (ret)
		REAL(close)(copy);
	return ret ? api_errno(ret) : copy;
}

API int dup(int fd)
{
	return note_copy(fd, REAL(dup)(fd));
}

API int dup2(int fd, int fd2)
{
	return note_copy(fd, REAL(dup2)(fd, fd2));
}

API int dup3(int fd, int fd2, int flags)
{
	return note_copy(fd, REAL(dup3)(fd, fd2, flags));
}

static int pass_flags_on(struct conduit *conduit, int fd)
{
	lock_acquire(&conduit->lock);
	if (conduit->rsocket >= 0 && conduit->generation == fork_generation() &&
	    !conduit->hears_tcp)
		conduit_copy_flags(fd, conduit->rsocket);
	lock_release(&conduit->lock);
	return 0;
}

static int note_flags(int fd, int result)
{
	if (result >= 0 && object_exists(fd) && !objects_are_borrowed())
		with_conduit(fd, conduit, pass_flags_on(conduit, fd));
	return result;
}

static int note_control(int fd, int command, int result)
{
	if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
		return note_copy(fd, result);
	return command == F_SETFL ? note_flags(fd, result) : result;
}

/* As libc does, these read one word whether or not the command has an argument. */
#define word_after(last)                          \
	__extension__({                           \
		va_list arguments;                \
		void *word;                       \
                                                  \
		va_start(arguments, last);        \
		word = va_arg(arguments, void *); \
		va_end(arguments);                \
		word;                             \
	})

API int fcntl(int fd, int cmd, ...)
{
	return note_control(fd, cmd, REAL(fcntl)(fd, cmd, word_after(cmd)));
}

API int fcntl64(int fd, int cmd, ...)
{
	return note_control(fd, cmd, REAL(fcntl64)(fd, cmd, word_after(cmd)));
}

static int count_unread(struct conduit *conduit, int fd, int *count)
{
	const int rsocket = carrier_for(conduit, fd, TO_RECEIVE, MSG_DONTWAIT);
	struct pollfd state = { rsocket, POLLIN, 0 };
	ssize_t unread = 0;

	if (!count || (rsocket < 0 && rsocket != -EAGAIN))
		return count ? rsocket : -EFAULT;
	/* A receive that finds no data would take a pending error. */
	if (rsocket >= 0 && rpoll(&state, 1, 0) >= 0 && !(state.revents & POLLERR))
		unread = rrecv(rsocket, NULL, INT_MAX, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
	*count = unread > 0 ? (int)unread : 0;
	return 0;
}

static int count_unread_ours(int fd, int *count)
{
	return (int)with_conduit(fd, conduit, count_unread(conduit, fd, count));
}

API int ioctl(int fd, unsigned long request, ...)
{
	void *argument = word_after(request);

	if (request == FIONBIO)
		return note_flags(fd, REAL(ioctl)(fd, request, argument));
	return (int)ours_or(request == FIONREAD ? count_unread_ours(fd, argument) : BY_KERNEL,
			    REAL(ioctl)(fd, request, argument));
}

/* The library's own descriptors are all close-on-exec, and of these kinds. So may others be. */
static bool may_be_the_librarys(int fd)
{
	static const char *const kinds[] = { "/dev/infiniband/", "anon_inode:" };
	char path[sizeof("/proc/self/fd/2147483647")];
	char target[32] = "";

	if (object_exists(fd) || REAL(fcntl)(fd, F_GETFD) != FD_CLOEXEC)
		return false;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (readlink(path, target, sizeof(target) - 1) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!strncmp(target, kinds[i], strlen(kinds[i])))
			return true;
	return conduit_hides(fd);
}

/* Returns false, having closed nothing, if the kernel can close them all. */
static bool close_around_library(unsigned int first, unsigned int last)
{
	DIR *folder;

	if (!object_map.end || objects_are_borrowed())
		return false;
	for (unsigned int fd = first; fd <= last && fd < (unsigned int)object_map.end; fd++)
		forget((int)fd);
	folder = conduits_have_used_rdma() ? opendir("/proc/self/fd") : NULL;
	if (!folder)
		return false;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && (unsigned int)fd >= first &&
		    (unsigned int)fd <= last && fd != dirfd(folder) && !may_be_the_librarys(fd))
			REAL(close)(fd);
	}
	closedir(folder);
	return true;
}

API int close_range(unsigned int fd, unsigned int max_fd, int flags)
{
	if (!flags && fd <= max_fd && close_around_library(fd, max_fd))
		return 0;
	return REAL(close_range)(fd, max_fd, flags);
}

API void closefrom(int lowfd)
{
	if (!close_around_library(lowfd < 0 ? 0 : (unsigned int)lowfd, UINT_MAX))
		REAL(closefrom)(lowfd);
}
