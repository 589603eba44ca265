/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A program's epoll set, and the record of what its epoll_ctl() has asked for a socket. The set
 * stays the kernel's. All descriptors for it share one object, as they share one open file.
 */
#ifndef PRELOAD_BASE_EPOLL_SET_H
#define PRELOAD_BASE_EPOLL_SET_H

#include <sys/epoll.h>

#include "common/list.h"
#include "common/lock.h"
#include "preload/base/object.h"
#include "preload/base/shared.h"

struct epoll_set {
	struct object object;
	struct shared_slot shared;
	/* Made by epoll_create() in this library, so that every copy of it is known. */
	bool is_tracked;

	/* Under epoll_sets_lock. */
	atomic_int fd;	    /* any of its descriptors, or -1 once all are closed */
	atomic_int shadow;  /* see direct/shadow.h; or -1 */
	unsigned int keyed; /* registrations; see tcp/epoll_keys.h */
};

/* Under its socket's lock. */
struct registration {
	struct list_node node; /* in its socket's list */
	struct epoll_set *set; /* a reference */
	int fd;
	struct epoll_event event;

	/* For a direct socket. */
	bool in_kernel; /* the kernel's socket is in the set itself */
	int shadowed;	/* the rsocket that is in the shadow set, or -1 */

	/* For a TCP socket. */
	bool is_keyed;
	bool has_fired; /* EPOLLONESHOT has disabled it; known only while it is keyed */
	uint8_t serial;
	uint32_t kernel_events;
};

extern const struct object_type epoll_set_type;
extern struct lock epoll_sets_lock;

/* Gives a new epoll descriptor its object. Without one, its sockets stay on TCP. */
void epoll_set_track(int fd);

static inline struct epoll_set *epoll_set_get(int fd)
{
	return (struct epoll_set *)(void *)object_get(fd, &epoll_set_type);
}

/* The same, but makes an untracked object if there is none. `fd` must be an epoll set. */
struct epoll_set *epoll_set_provide(int fd);

/* Adds a registration to the list. Returns NULL if there is no memory. */
struct registration *registration_add(struct list *list, struct epoll_set *set, int fd,
				      const struct epoll_event *event);

/* Returns NULL if `fd` is not registered in `set`. */
struct registration *registration_find(const struct list *list, const struct epoll_set *set,
				       int fd);
void registration_drop(struct list *list, struct registration *registration);

/* epoll_ctl() on the kernel's set. A set that has been closed gives -EBADF. */
int registration_control(const struct registration *registration, int operation,
			 struct epoll_event event);

#endif
