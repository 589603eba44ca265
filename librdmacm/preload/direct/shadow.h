/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * With its first direct socket, a program's epoll set gets a shadow set: a repoll set that holds
 * the rsockets. The shadow set is registered in the program's set, under a key that encodes its
 * descriptor.
 */
#ifndef PRELOAD_DIRECT_SHADOW_H
#define PRELOAD_DIRECT_SHADOW_H

#include "preload/base/epoll_set.h"

/*
 * A key is this mark plus the descriptor. No valid pointer or realistic counter has such a value.
 */
#define SHADOW_KEY_MARK UINT64_C(0xa5d3c1b7c9000000)

/* Creates the shadow set if there is none. Returns 0 or a negative errno. */
int shadow_provide(struct epoll_set *set);

/* Returns the descriptor in a shadow set's key, or -1 for any other data. */
static inline int shadow_of_key(uint64_t key)
{
	return key - SHADOW_KEY_MARK < FD_MAP_LIMIT ? (int)(key - SHADOW_KEY_MARK) : -1;
}

#endif
