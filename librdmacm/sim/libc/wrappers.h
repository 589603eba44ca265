/* SPDX-License-Identifier: BSD-2-Clause */
/* What the wrappers of libc's functions share. */
#ifndef SIM_LIBC_WRAPPERS_H
#define SIM_LIBC_WRAPPERS_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/next_function.h"

/* Finds and caches the function that a wrapper hides. */
static inline void *next_find(void *_Atomic *known, const char *name)
{
	void *found = atomic_load_explicit(known, memory_order_relaxed);

	if (!found) {
		const int error = errno;

		found = next_function(name);
		atomic_store_explicit(known, found, memory_order_relaxed);
		errno = error;
	}
	return found;
}

/*
 * Use once for each wrapped function. A constructor looks the function up, because dlsym() is not
 * safe in a signal handler. NEXT() also does, since another library's constructor may call first.
 */
#define DECLARE_NEXT(name)                                            \
	static void *_Atomic next_##name;                             \
	__attribute__((constructor)) static void look_up_##name(void) \
	{                                                             \
		next_find(&next_##name, #name);                       \
	}

#define NEXT(name) ((__typeof__(&(name)))next_find(&next_##name, #name))

/* glibc passes socket addresses in transparent unions. */
#ifdef __GLIBC__
#define ADDRESS_ARGUMENT     __CONST_SOCKADDR_ARG
#define ADDRESS_RESULT	     __SOCKADDR_ARG
#define ADDRESS_IN(argument) ((argument).__sockaddr__)
#else
#define ADDRESS_ARGUMENT     const struct sockaddr *
#define ADDRESS_RESULT	     struct sockaddr *
#define ADDRESS_IN(argument) (argument)
#endif

/* cm_device.c */

/* Returns a new channel, or a negative errno. `flags` are open()'s. */
int cm_device_open(int flags);

/* Whether `fd` is a channel. Safe in a signal handler, and leaves errno alone. */
bool cm_device_identify(int fd, uint32_t *number);

/* Carries out a command. Returns 0 or a negative errno. */
int cm_device_write(int fd, uint32_t number, const void *command, size_t size);

/* wrap_netlink.c */

/* Whether `fd` stands for an RDMA netlink socket. Leaves errno alone. */
bool netlink_identify(int fd);

/* wrap_acm.c */

/* Whether `path` is the file with the TCP port of the host's ibacm. If so, sets errno to ENOENT. */
bool acm_hides(const char *path);

#endif
