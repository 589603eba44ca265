// SPDX-License-Identifier: BSD-2-Clause
#include "preload/mirror.h"

#include <rdma/rsocket.h>
#include <stdlib.h>

#include "preload/object.h"
#include "preload/real.h"
#include "util/fork.h"
#include "util/macros.h"

/*
 * A key without its descriptor. No pointer has it, and no count gets there. It reaches into the
 * lower half, since a program that sets only data.fd may leave an old key's upper half in place.
 */
#define KEY_MARK UINT64_C(0xa5d3c1b7c9000000)

struct mirror {
	struct object object;
	int fd;
};

atomic_bool mirrors_exist;

static struct lock creation = LOCK_INITIALIZER;

FORK_GUARD(.lock = &creation)

static void free_mirror(struct object *object)
{
	struct mirror *mirror = container_of(object, struct mirror, object);

	rclose(mirror->fd);
	free(mirror);
}

static const struct object_type mirror_type = { .free = free_mirror };

int mirror_find(int epoll_fd)
{
	struct object *object = object_get(epoll_fd, &mirror_type);
	int fd;

	if (!object)
		return -ENOENT;
	fd = container_of(object, struct mirror, object)->fd;
	object_put(object);
	return fd;
}

static int create(int epoll_fd)
{
	const int fd = repoll_create(EPOLL_CLOEXEC);
	struct epoll_event event = { EPOLLIN, { .u64 = KEY_MARK + (uint32_t)fd } };
	struct mirror *mirror;
	int ret;

	if (fd < 0)
		return last_error();
	mirror = malloc(sizeof(*mirror));
	mirrors_exist = true;
	if (!mirror || REAL(epoll_ctl)(epoll_fd, EPOLL_CTL_ADD, fd, &event)) {
		ret = last_error();
		free(mirror);
		rclose(fd);
		return ret;
	}
	*mirror = (struct mirror){ { 1, &mirror_type }, fd };
	ret = object_set(epoll_fd, &mirror->object);
	return ret ? ret : fd;
}

int mirror_provide(int epoll_fd)
{
	int fd = mirror_find(epoll_fd);

	if (fd >= 0)
		return fd;
	lock_acquire(&creation);
	fd = mirror_find(epoll_fd);
	if (fd < 0)
		fd = create(epoll_fd);
	lock_release(&creation);
	return fd;
}

int mirror_of_key(uint64_t key)
{
	return key - KEY_MARK < FD_MAP_LIMIT ? (int)(key - KEY_MARK) : -1;
}
