/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * With its first direct socket, a program's epoll set gets a shadow set: a repoll set that holds
 * the rsockets, and is itself a member under a key that gives its descriptor.
 */
#ifndef PRELOAD_DIRECT_SHADOW_H
#define PRELOAD_DIRECT_SHADOW_H

#include "preload/base/epoll_set.h"

/* A key without its descriptor. No pointer has it, and no count gets there. */
#define SHADOW_KEY_MARK UINT64_C(0xa5d3c1b7c9000000)

/* Returns 0 once the set has one, or a negative errno. */
int shadow_provide(struct epoll_set *set);

/* The descriptor that a shadow set's key gives, or -1 for any other data. */
static inline int shadow_of_key(uint64_t key)
{
	return key - SHADOW_KEY_MARK < FD_MAP_LIMIT ? (int)(key - SHADOW_KEY_MARK) : -1;
}

#endif
