// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/object.h"

#include <assert.h>

#include "common/lock.h"
#include "common/macros.h"

static_assert(offsetof(struct object, references) == 0, "object_peek() is a cast");

struct fd_map object_map;

/*
 * fd_map_get() would deadlock: a close() in a signal handler would wait for the look-up that it
 * interrupted.
 */
struct object *object_get(int fd, const struct object_type *type)
{
	for (;;) {
		struct object *object = object_peek(fd);

		if (!object || (type && object->type != type))
			return NULL;
		if (!references_try_get(&object->references))
			continue;
		if (object_is_at(object, fd))
			return object;
		object_put(object);
	}
}

void object_put(struct object *object)
{
	int error;
	int state;

	if (atomic_fetch_sub(&object->references, 1) > 1)
		return;
	error = errno;
	state = cancel_disable();
	object->type->free(object);
	cancel_restore(state);
	errno = error;
}

static void forget(struct object *object, int fd)
{
	const int error = errno;
	const int state = cancel_disable();

	object->descriptors--;
	object->type->forget(object, fd);
	object_put(object);
	cancel_restore(state);
	errno = error;
}

int object_set(int fd, struct object *object)
{
	const int ret = object ? fd_map_reserve(&object_map, fd) : 0;
	struct object *old;

	if (ret) {
		object_put(object);
		return ret;
	}
	if (object)
		object->descriptors++;
	old = (void *)(uintptr_t)fd_map_swap(&object_map, fd, object ? &object->references : NULL);
	if (old)
		forget(old, fd);
	return 0;
}

int object_find_descriptor(const struct object *object)
{
	for (int fd = 0; object->descriptors && fd < object_map.end; fd++)
		if (object_is_at(object, fd))
			return fd;
	return -1;
}

void object_for_each(const struct object_type *type, void (*visit)(struct object *object, int fd))
{
	for (int fd = 0; fd < object_map.end; fd++) {
		struct object *object = object_get(fd, type);

		if (object) {
			visit(object, fd);
			object_put(object);
		}
	}
}
