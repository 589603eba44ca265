/* SPDX-License-Identifier: BSD-2-Clause */
/* Small helpers for arrays, errno values and memory. */
#ifndef COMMON_MACROS_H
#define COMMON_MACROS_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* These are for the few paths whose every instruction counts. */
#define likely(condition)   __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE	    inline __attribute__((always_inline))
#define NOINLINE	    __attribute__((noinline))
#define COLD		    __attribute__((cold, noinline))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define container_of(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Some drivers let this private code of the kernel out, and libc has no name for it. */
#define KERNEL_ENOTSUPP 524

/* The negative errno for a failure's code of either sign. 0 and -1 name no cause. */
static inline int error_from_code(int code)
{
	const int error = code < 0 ? code : -code;

	if (!code || code == -1)
		return -EIO;
	return error == -KERNEL_ENOTSUPP ? -EOPNOTSUPP : error;
}

/* The negative errno of a call that has just failed. */
static inline int last_error(void)
{
	return error_from_code(errno);
}

/*
 * As last_error(), for a call that creates something. mmap() and pthread_create() report a lack of
 * locked memory as EAGAIN, which from this library means that there is only more to wait for.
 */
static inline int creation_error(void)
{
	return errno == EAGAIN ? -ENOMEM : last_error();
}

/* Clears errno, and returns its old value. */
static inline int errno_take(void)
{
	const int error = errno;

	errno = 0;
	return error;
}

static inline int verbs_outcome(int result, int old_errno)
{
	if (result)
		return result == -1 ? last_error() : error_from_code(result);
	errno = old_errno;
	return 0;
}

/*
 * Makes a verbs call, and gives 0 or a negative errno. A provider may fail with an errno of either
 * sign, or with -1 and perhaps errno. So errno is cleared first, or an old value would be reported.
 */
#define verbs_error(call)                           \
	__extension__({                             \
		const int old_errno = errno_take(); \
                                                    \
		verbs_outcome(call, old_errno);     \
	})

/* Makes a verbs call that returns an object. After NULL, creation_error() gives the cause. */
#define verbs_new(call) (errno = 0, call)

static inline bool is_exhaustion(int ret)
{
	return ret == -EMFILE || ret == -ENFILE || ret == -ENOMEM || ret == -ENOBUFS;
}

/* Returns a malloc() copy, or NULL. */
static inline void *memory_duplicate(const void *data, size_t size)
{
	void *copy = malloc(size);

	return copy ? memcpy(copy, data, size) : NULL;
}

/* Returns 0 if `size` bytes could be allocated just now, or else -ENOMEM. */
static inline int memory_check_room(size_t size)
{
	/* Volatile, or the compiler would assume success. */
	void *volatile block = malloc(size);
	const int ret = block ? 0 : -ENOMEM;

	free(block);
	return ret;
}

#endif
