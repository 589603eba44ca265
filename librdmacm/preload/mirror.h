/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A program's epoll set stays the kernel's. With its first rsocket it gets a mirror: a repoll set
 * that holds the rsockets, and is itself a member under a key that gives its descriptor.
 */
#ifndef PRELOAD_MIRROR_H
#define PRELOAD_MIRROR_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Until this is set, no wait needs to look at its events. */
extern atomic_bool mirrors_exist;

/* The descriptor of the set's mirror, or a negative errno: -ENOENT if it has none. */
int mirror_find(int epoll_fd);
int mirror_provide(int epoll_fd);

/* The descriptor that a mirror's key gives, or -1 for the program's own data. */
int mirror_of_key(uint64_t key);

#endif
