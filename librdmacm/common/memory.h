/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef COMMON_MEMORY_H
#define COMMON_MEMORY_H

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A malloc() copy, or NULL. */
static inline void *memory_duplicate(const void *data, size_t size)
{
	void *copy = malloc(size);

	return copy ? memcpy(copy, data, size) : NULL;
}

/* 0 if this much could be allocated just now, or else -ENOMEM. */
static inline int memory_check_room(size_t size)
{
	/* Volatile, or the compiler would assume success. */
	void *volatile block = malloc(size);
	const int ret = block ? 0 : -ENOMEM;

	free(block);
	return ret;
}

#endif
