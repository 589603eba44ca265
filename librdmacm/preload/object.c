// SPDX-License-Identifier: BSD-2-Clause
#include "preload/object.h"

#include <unistd.h>

#include "util/lock.h"
#include "util/macros.h"

struct fd_map object_map;

static _Atomic pid_t owner;

static void take_over_in_child(void)
{
	owner = getpid();
	fd_map_forget_readers(&object_map);
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
	owner = getpid();
	pthread_atfork(NULL, NULL, take_over_in_child);
}

bool objects_are_borrowed(void)
{
	return owner && owner != getpid();
}

static struct object *object_of(atomic_uint *references)
{
	return references ? container_of((uintptr_t)references, struct object, references) : NULL;
}

struct object *object_get(int fd, const struct object_type *type)
{
	struct object *object = object_of(fd_map_get(&object_map, fd));

	if (!object || !type || object->type == type)
		return object;
	object_put(object);
	return NULL;
}

void object_put(struct object *object)
{
	const int error = errno;
	int state;

	if (atomic_fetch_sub(&object->references, 1) > 1)
		return;
	state = cancel_disable();
	object->type->free(object);
	cancel_restore(state);
	errno = error;
}

int object_set(int fd, struct object *object)
{
	const int ret = object ? fd_map_reserve(&object_map, fd) : 0;
	struct object *old = object;

	if (!ret)
		old = object_of(fd_map_swap(&object_map, fd, object ? &object->references : NULL));
	if (old && !ret && old->type->forget)
		old->type->forget(old, fd);
	if (old)
		object_put(old);
	return ret;
}
