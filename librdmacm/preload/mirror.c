// SPDX-License-Identifier: BSD-2-Clause
#include "preload/mirror.h"

#include <rdma/rsocket.h>
#include <stdlib.h>

#include "preload/object.h"
#include "preload/real.h"
#include "util/fork.h"
#include "util/macros.h"

/* The upper half of a key. No pointer has it, and no count gets there. */
#define KEY_MARK UINT64_C(0xa5d3c1b7)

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
	struct epoll_event event = { EPOLLIN, { .u64 = KEY_MARK << 32 | (uint32_t)fd } };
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
	return key >> 32 == KEY_MARK ? (int)(uint32_t)key : -1;
}
