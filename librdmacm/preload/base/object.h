/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What lies behind the program's descriptors. Those that have no object are simply the kernel's.
 * Nothing here takes a lock, so it also works in a signal handler.
 */
#ifndef PRELOAD_BASE_OBJECT_H
#define PRELOAD_BASE_OBJECT_H

#include "common/fd_map.h"

struct object;

struct object_type {
	/* This descriptor has left the map, and is about to be closed. */
	void (*forget)(struct object *object, int fd);
	void (*free)(struct object *object);
};

/*
 * Each descriptor holds a reference, and so does each call, as with the kernel's files. An object
 * must come from a pool, since a look-up may touch one that has just been freed.
 */
struct object {
	atomic_uint references;
	atomic_uint descriptors;
	const struct object_type *type;
};

extern struct fd_map object_map;

/* The last step in making an object. It then has one reference. */
static inline void object_init(struct object *object, const struct object_type *type)
{
	object->type = type;
	object->descriptors = 0;
	object->references = 1;
}

static inline bool object_exists(int fd)
{
	return fd_map_has(&object_map, fd);
}

/* Takes no reference, so the object may be freed or reused at any time. */
static inline struct object *object_peek(int fd)
{
	return (struct object *)(uintptr_t)fd_map_peek(&object_map, fd);
}

static inline bool object_is_at(const struct object *object, int fd)
{
	return object_peek(fd) == object;
}

/* A reference, or NULL. A NULL type matches any. */
struct object *object_get(int fd, const struct object_type *type);
void object_put(struct object *object);

static inline void object_hold(struct object *object)
{
	object->references++;
}

/* Takes over the reference, even if it fails. A NULL object only drops the old one. */
int object_set(int fd, struct object *object);

/* The object's lowest descriptor, or -1. It looks through them all. */
int object_find_descriptor(const struct object *object);

/* An object that has several descriptors is visited for each. */
void object_for_each(const struct object_type *type, void (*visit)(struct object *object, int fd));

#endif
