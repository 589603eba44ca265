// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/epoll_set.h"

#include <assert.h>

#include "common/fork.h"
#include "preload/base/pool.h"
#include "preload/base/real.h"
#include "preload/base/rsocket_calls.h"

static_assert(offsetof(struct epoll_set, object) == 0, "epoll_set_get() is a cast");

struct lock epoll_sets_lock;

FORK_GUARD(.lock = &epoll_sets_lock)

static struct pool sets = { .size = sizeof(struct epoll_set) };
static struct pool registrations = { .size = sizeof(struct registration) };

static void forget_descriptor(struct object *object, int fd)
{
	struct epoll_set *set = container_of(object, struct epoll_set, object);
	int shadow = -1;

	lock_acquire(&epoll_sets_lock);
	if (set->fd == fd)
		set->fd = object_find_descriptor(object);
	if (set->fd < 0)
		shadow = atomic_exchange(&set->shadow, -1);
	/*
	 * Another process may still wait on the set, and needs the program's data in place of the
	 * keys.
	 */
	if (set->fd < 0 && set->keyed)
		set->shared.state->return_wanted = shared_was_forked(&set->shared);
	lock_release(&epoll_sets_lock);
	if (shadow >= 0)
		rclose(shadow);
}

static void free_set(struct object *object)
{
	pool_put(&sets, object);
}

const struct object_type epoll_set_type = { .forget = forget_descriptor, .free = free_set };

static void create(int fd, bool is_tracked)
{
	struct epoll_set *set = pool_get(&sets);

	if (!set)
		return;
	if (!shared_renew(&set->shared)) {
		pool_put(&sets, set);
		return;
	}
	set->is_tracked = is_tracked;
	set->fd = fd;
	set->shadow = -1;
	set->keyed = 0;
	set->waiter = NULL;
	object_init(&set->object, &epoll_set_type);
	object_set(fd, &set->object);
}

void epoll_set_track(int fd)
{
	/*
	 * Drop any stale object: this descriptor number may have been closed without the wrappers.
	 */
	object_set(fd, NULL);
	create(fd, true);
}

struct epoll_set *epoll_set_provide(int fd)
{
	if (!object_exists(fd)) {
		lock_acquire(&epoll_sets_lock);
		if (!object_exists(fd))
			create(fd, false);
		lock_release(&epoll_sets_lock);
	}
	return epoll_set_get(fd);
}

struct registration *registration_add(struct list *list, struct epoll_set *set, int fd,
				      const struct epoll_event *event)
{
	struct registration *registration = pool_get(&registrations);

	if (!registration)
		return NULL;
	*registration =
		(struct registration){ .set = set, .fd = fd, .event = *event, .shadowed = -1 };
	object_hold(&set->object);
	list_prepend(list, &registration->node);
	return registration;
}

struct registration *registration_find(const struct list *list, const struct epoll_set *set, int fd)
{
	struct registration *each;

	list_for_each(each, list, node)
		if (each->set == set && each->fd == fd)
			break;
	return each;
}

void registration_drop(struct list *list, struct registration *registration)
{
	list_remove(list, &registration->node);
	object_put(&registration->set->object);
	pool_put(&registrations, registration);
}

int registration_control(const struct registration *registration, int operation,
			 struct epoll_event event)
{
	int ret;

	lock_acquire(&epoll_sets_lock);
	ret = (int)negative_errno(
		REAL(epoll_ctl)(registration->set->fd, operation, registration->fd, &event));
	lock_release(&epoll_sets_lock);
	return ret;
}
