/* SPDX-License-Identifier: BSD-2-Clause */
/* Small helpers for arrays, errno values and memory. */
#ifndef COMMON_MACROS_H
#define COMMON_MACROS_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define container_of(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* The negative errno of a call that has just failed. Not every verbs provider sets errno. */
static inline int last_error(void)
{
	const int error = errno;

	return error > 0 ? -error : -EIO;
}

/*
 * As last_error(), for a call that creates something. mmap() and pthread_create() report a lack of
 * locked memory as EAGAIN, which from this library means that there is only more to wait for.
 */
static inline int creation_error(void)
{
	return errno == EAGAIN ? -ENOMEM : last_error();
}

/* The negative errno for the result of a verbs call: 0, an errno, or -1 with errno set. */
static inline int verbs_error(int result)
{
	if (result == -1)
		return last_error();
	return result > 0 ? -result : result;
}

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
