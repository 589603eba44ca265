/* SPDX-License-Identifier: BSD-2-Clause */
/* What lies behind the program's descriptors. Those that have no object are simply the kernel's. */
#ifndef PRELOAD_OBJECT_H
#define PRELOAD_OBJECT_H

#include "util/fd_map.h"

struct object;

struct object_type {
	/* One descriptor for it is about to be closed. May be NULL. */
	void (*forget)(struct object *object, int fd);
	void (*free)(struct object *object);
};

/* Each descriptor holds a reference, and so does each call, as with the kernel's files. */
struct object {
	atomic_uint references;
	const struct object_type *type;
};

extern struct fd_map object_map;

static inline bool object_exists(int fd)
{
	return fd_map_has(&object_map, fd);
}

/* A reference, or NULL. A NULL type matches any. */
struct object *object_get(int fd, const struct object_type *type);
void object_put(struct object *object);

/* Takes over the reference, even if it fails. A NULL object only drops the old one. */
int object_set(int fd, struct object *object);

/* True in a child of vfork(), whose descriptors are its own though its memory is not. */
bool objects_are_borrowed(void);

#endif
