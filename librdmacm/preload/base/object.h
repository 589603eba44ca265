/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The objects behind the program's descriptors. A descriptor without an object is left to the
 * kernel. Look-ups take no lock, so they also work in a signal handler.
 */
#ifndef PRELOAD_BASE_OBJECT_H
#define PRELOAD_BASE_OBJECT_H

#include "common/fd_map.h"

struct object;

struct object_type {
	/* Called when `fd` has been removed from the map, normally just before it is closed. */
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

extern __attribute__((visibility("hidden"))) struct fd_map object_map;

/* Call this last when creating an object. The object starts with one reference. */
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

/* Returns a new reference to the descriptor's object, or NULL. A NULL type matches any type. */
struct object *object_get(int fd, const struct object_type *type);
void object_put(struct object *object);

static inline void object_hold(struct object *object)
{
	object->references++;
}

/* Maps `fd` to `object` and consumes the caller's reference, even on failure. NULL unmaps `fd`. */
int object_set(int fd, struct object *object);

/* Returns the object's lowest descriptor, or -1. This is a linear scan of the map. */
int object_find_descriptor(const struct object *object);

/* An object that has several descriptors is visited once for each descriptor. */
void object_for_each(const struct object_type *type, void (*visit)(struct object *object, int fd));

#endif
