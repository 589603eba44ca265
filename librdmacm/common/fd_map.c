// SPDX-License-Identifier: BSD-2-Clause
#include "common/fd_map.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>

/* Not through fd_map_has(): this loop is all that a poll of ordinary descriptors pays. */
nfds_t fd_map_find(struct fd_map *map, const struct pollfd *requests, nfds_t count)
{
	const unsigned int end = (unsigned int)atomic_load(&map->end);
	nfds_t place = 0;

	if (!end)
		return count;
	for (; place < count; place++) {
		const unsigned int fd = (unsigned int)requests[place].fd;
		struct fd_slot *page = fd < end ? atomic_load(&map->pages[fd / FD_MAP_PAGE]) : NULL;

		if (page &&
		    atomic_load_explicit(&page[fd % FD_MAP_PAGE].object, memory_order_relaxed))
			break;
	}
	return place;
}

atomic_uint *fd_map_get(struct fd_map *map, int fd)
{
	struct fd_slot *slot = fd_map_slot(map, fd);
	atomic_uint *object;

	if (!slot || !atomic_load_explicit(&slot->object, memory_order_relaxed))
		return NULL;
	atomic_fetch_add(&slot->readers, 1);
	object = atomic_load(&slot->object);
	if (object)
		atomic_fetch_add(object, 1);
	atomic_fetch_sub(&slot->readers, 1);
	return object;
}

static int add_page(struct fd_map *map, int fd)
{
	const size_t size = FD_MAP_PAGE * sizeof(struct fd_slot);
	struct fd_slot *page =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct fd_slot *none = NULL;

	if (page == MAP_FAILED)
		return -ENOMEM;
	if (!atomic_compare_exchange_strong(&map->pages[fd / FD_MAP_PAGE], &none, page))
		munmap(page, size);
	return 0;
}

int fd_map_reserve(struct fd_map *map, int fd)
{
	int end = atomic_load(&map->end);

	if (fd >= FD_MAP_LIMIT)
		return -EMFILE;
	while (end <= fd && !atomic_compare_exchange_weak(&map->end, &end, fd + 1))
		;
	return fd_map_slot(map, fd) ? 0 : add_page(map, fd);
}

atomic_uint *fd_map_swap(struct fd_map *map, int fd, atomic_uint *object)
{
	struct fd_slot *slot = fd_map_slot(map, fd);
	atomic_uint *old = slot ? atomic_exchange(&slot->object, object) : NULL;

	while (old && atomic_load(&slot->readers))
		sched_yield();
	return old;
}

void fd_map_forget_readers(struct fd_map *map)
{
	for (int fd = 0; fd < map->end; fd++) {
		struct fd_slot *slot = fd_map_slot(map, fd);

		if (slot && slot->readers)
			slot->readers = 0;
	}
}
