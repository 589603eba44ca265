/* SPDX-License-Identifier: BSD-2-Clause */
/* Maps descriptors to counted objects. It takes no lock, so it also works in a signal handler. */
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

/* A slot points to the object's reference count, and holds one of the references. */
struct fd_slot {
	atomic_uint *_Atomic object;
	/* Threads that may have read the pointer, and do not hold a reference yet. */
	atomic_uint readers;
};

/* A map starts as zeros, and is never freed. */
struct fd_map {
	atomic_int end; /* above every descriptor that the map has ever held */
	struct fd_slot *_Atomic pages[FD_MAP_LIMIT / FD_MAP_PAGE];
};

static inline struct fd_slot *fd_map_slot(struct fd_map *map, int fd)
{
	const unsigned int index = (unsigned int)fd;
	struct fd_slot *page =
		index < FD_MAP_LIMIT ? atomic_load(&map->pages[index / FD_MAP_PAGE]) : NULL;

	return page ? &page[index % FD_MAP_PAGE] : NULL;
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

/* Adds a reference to an object's count. Returns false if the object is already being freed. */
static inline bool references_try_get(atomic_uint *references)
{
	unsigned int count = atomic_load(references);

	while (count && !atomic_compare_exchange_weak(references, &count, count + 1))
		;
	return count;
}

/* The index of the first request whose descriptor is in the map, or `count`. */
nfds_t fd_map_find(struct fd_map *map, const struct pollfd *requests, nfds_t count);

/* Returns a new reference to the descriptor's object, or NULL. */
atomic_uint *fd_map_get(struct fd_map *map, int fd);

/* Makes room for fd_map_swap(). Fails with -EMFILE beyond the limit, or with -ENOMEM. */
int fd_map_reserve(struct fd_map *map, int fd);

/* Stores the caller's reference, and returns the previous one. Either may be NULL. */
atomic_uint *fd_map_swap(struct fd_map *map, int fd, atomic_uint *object);

/* For a child after fork(), which has none of the threads that were reading. */
void fd_map_forget_readers(struct fd_map *map);

#endif
