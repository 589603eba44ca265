/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef UTIL_MEMORY_H
#define UTIL_MEMORY_H

#include <stdlib.h>
#include <string.h>

/* A malloc() copy, or NULL. */
static inline void *memory_duplicate(const void *data, size_t size)
{
	void *copy = malloc(size);

	return copy ? memcpy(copy, data, size) : NULL;
}

#endif
