/* SPDX-License-Identifier: BSD-2-Clause */
/* From descriptors to counted objects. It takes no lock, so it also works in a signal handler. */
#ifndef COMMON_FD_MAP_H
#define COMMON_FD_MAP_H

#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	FD_MAP_LIMIT = 1 << 24,
	FD_MAP_PAGE = 1024,
};

/* An object is named by its count of references, and the map holds one of those. */
struct fd_slot {
	atomic_uint *_Atomic object;
	/* Threads that may have read the pointer, and do not hold a reference yet. */
	atomic_uint readers;
};

/* Starts as zeros, and is never freed. */
struct fd_map {
	atomic_int end; /* no descriptor in it has been as high */
	struct fd_slot *_Atomic pages[FD_MAP_LIMIT / FD_MAP_PAGE];
};

static inline struct fd_slot *fd_map_slot(struct fd_map *map, int fd)
{
	struct fd_slot *page =
		fd >= 0 && fd < FD_MAP_LIMIT ? atomic_load(&map->pages[fd / FD_MAP_PAGE]) : NULL;

	return page ? &page[fd % FD_MAP_PAGE] : NULL;
}

/* Takes no reference, so the object may be freed at any time. */
static inline atomic_uint *fd_map_peek(struct fd_map *map, int fd)
{
	struct fd_slot *slot = fd_map_slot(map, fd);

	return slot ? atomic_load(&slot->object) : NULL;
}

static inline bool fd_map_has(struct fd_map *map, int fd)
{
	return fd_map_peek(map, fd);
}

/* The place of the first request whose descriptor is in the map, or `count`. */
nfds_t fd_map_find(struct fd_map *map, const struct pollfd *requests, nfds_t count);

/* A new reference, or NULL. */
atomic_uint *fd_map_get(struct fd_map *map, int fd);

/* After this, fd_map_swap() can store an object. -EMFILE beyond the limit, or -ENOMEM. */
int fd_map_reserve(struct fd_map *map, int fd);

/* Takes over one reference, and hands over the other. Either object may be NULL. */
atomic_uint *fd_map_swap(struct fd_map *map, int fd, atomic_uint *object);

/* For a child after fork(), which has none of the threads that were reading. */
void fd_map_forget_readers(struct fd_map *map);

#endif
