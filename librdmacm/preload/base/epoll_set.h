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
	/* True if the epoll_create() wrapper saw the set created, so that every copy is known. */
	bool is_tracked;

	/* The next three fields change under epoll_sets_lock. */
	atomic_int fd;	    /* any descriptor of the set, or -1 once all are closed */
	atomic_int shadow;  /* the shadow set (direct/shadow.h), or -1 */
	unsigned int keyed; /* how many registrations have a key; see tcp/epoll_keys.h */

	/* Names the thread that has had events of moved sockets, or the set itself if several have.
	 */
	const void *_Atomic waiter;
};

/* One socket's entry in one epoll set. The socket's lock protects it. */
struct registration {
	struct list_node node; /* in its socket's list */
	struct epoll_set *set; /* holds a reference */
	int fd;
	struct epoll_event event;

	/* Only direct sockets use the next two fields. */
	bool in_kernel; /* the kernel's socket is in the set itself */
	int shadowed;	/* the rsocket that is in the shadow set, or -1 */

	/* Only TCP sockets use the remaining fields. */
	bool is_keyed;
	bool has_fired; /* disabled by EPOLLONESHOT; valid only while `is_keyed` */
	uint8_t serial;
	uint32_t kernel_events;
};

extern const struct object_type epoll_set_type;
extern struct lock epoll_sets_lock;

/* Creates the object for a new epoll descriptor. If that fails, the set's sockets stay on TCP. */
void epoll_set_track(int fd);

static inline struct epoll_set *epoll_set_get(int fd)
{
	return (struct epoll_set *)(void *)object_get(fd, &epoll_set_type);
}

/*
 * As epoll_set_get(), but creates an untracked object if there is none. `fd` must be an epoll set.
 */
struct epoll_set *epoll_set_provide(int fd);

/* Adds a registration to the list. Returns NULL if there is no memory. */
struct registration *registration_add(struct list *list, struct epoll_set *set, int fd,
				      const struct epoll_event *event);

/* Returns NULL if `fd` is not registered in `set`. */
struct registration *registration_find(const struct list *list, const struct epoll_set *set,
				       int fd);
void registration_drop(struct list *list, struct registration *registration);

/* Calls epoll_ctl() on the kernel's set. Returns -EBADF if the set has been closed. */
int registration_control(const struct registration *registration, int operation,
			 struct epoll_event event);

#endif
