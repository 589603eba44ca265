// SPDX-License-Identifier: BSD-2-Clause
#include "preload/direct/registration.h"

#include "common/fork.h"
#include "preload/base/real.h"
#include "preload/base/rsocket_calls.h"
#include "preload/direct/shadow.h"

/* Returns the rsocket if it belongs in the shadow set, or else -1. */
static int to_be_shadowed(const struct direct_socket *sock)
{
	return sock->state == DIRECT_NEW || sock->state == DIRECT_ON_KERNEL ? -1 : sock->rsocket;
}

static int control_shadow(const struct registration *registration, int operation)
{
	struct epoll_event event = { registration->event.events,
				     { .u64 = (uint32_t)registration->fd } };

	return (int)negative_errno(
		repoll_ctl(registration->set->shadow, operation, registration->shadowed, &event));
}

static int control_both(const struct registration *registration, int operation)
{
	int ret = -ENOENT;

	if (registration->shadowed >= 0)
		ret = control_shadow(registration, operation);
	if (registration->in_kernel)
		ret = registration_control(registration, operation, registration->event);
	return ret;
}

static int place(const struct direct_socket *sock, struct registration *registration)
{
	int ret = 0;

	registration->shadowed = to_be_shadowed(sock);
	registration->in_kernel =
		registration->shadowed < 0 || (sock->state == DIRECT_LISTENING && sock->hears_tcp);
	if (registration->shadowed >= 0) {
		ret = shadow_provide(registration->set);
		if (!ret)
			ret = control_shadow(registration, EPOLL_CTL_ADD);
	}
	if (ret || !registration->in_kernel)
		return ret;
	ret = registration_control(registration, EPOLL_CTL_ADD, registration->event);
	if (ret && registration->shadowed >= 0)
		control_shadow(registration, EPOLL_CTL_DEL);
	return ret;
}

static int add(struct direct_socket *sock, struct epoll_set *set, int fd,
	       const struct epoll_event *event)
{
	struct registration *added = registration_add(&sock->registrations, set, fd, event);
	int ret;

	if (!added)
		return -ENOMEM;
	ret = place(sock, added);
	if (ret)
		registration_drop(&sock->registrations, added);
	return ret;
}

static int control(struct direct_socket *sock, struct epoll_set *set, int operation, int fd,
		   const struct epoll_event *event)
{
	struct registration *found = registration_find(&sock->registrations, set, fd);
	struct registration changed;
	int ret;

	if (operation == EPOLL_CTL_ADD)
		return add(sock, set, fd, event);
	/* Let the kernel report the error. */
	if (!found)
		return BY_KERNEL;
	changed = *found;
	if (operation != EPOLL_CTL_DEL)
		changed.event = *event;
	ret = control_both(&changed, operation);
	if (!ret && operation == EPOLL_CTL_DEL)
		registration_drop(&sock->registrations, found);
	else if (!ret)
		*found = changed;
	return ret;
}

/* Checks that an untracked descriptor is an epoll set, which answers ENOENT. */
static int check_unknown_set(int epoll_fd, int fd)
{
	struct epoll_event none = { 0 };

	if (!REAL(epoll_ctl)(epoll_fd, EPOLL_CTL_MOD, fd, &none))
		return -EEXIST;
	return errno == ENOENT ? 0 : last_error();
}

int registrations_control(struct direct_socket *sock, int epoll_fd, int operation, int fd,
			  const struct epoll_event *event)
{
	struct epoll_set *set = epoll_set_get(epoll_fd);
	int ret;

	if (!set && operation != EPOLL_CTL_ADD)
		return BY_KERNEL;
	if (!set) {
		ret = check_unknown_set(epoll_fd, fd);
		set = ret ? NULL : epoll_set_provide(epoll_fd);
		if (!set)
			return ret ? ret : -ENOMEM;
	}
	ret = operation != EPOLL_CTL_DEL && !event ? -EFAULT
						   : control(sock, set, operation, fd, event);
	object_put(&set->object);
	return ret;
}

const struct registration *registration_in_shadow(const struct direct_socket *sock, int shadow,
						  int fd)
{
	const struct registration *each;

	list_for_each(each, &sock->registrations, node)
		if (each->shadowed >= 0 && each->set->shadow == shadow && each->fd == fd)
			break;
	return each;
}

void registrations_move(struct direct_socket *sock)
{
	struct registration *each, *following;

	list_for_each_safe(each, following, &sock->registrations, node) {
		const bool stays = each->shadowed < 0 && to_be_shadowed(sock) < 0;
		const int gone = stays ? 0 : control_both(each, EPOLL_CTL_DEL);
		const int ret = stays || gone ? 0 : place(sock, each);

		if (ret)
			trace_error(NULL, "preload: fd %d has dropped out of an epoll set: %s",
				    each->fd, trace_result(ret));
		if (ret || gone || sock->state == DIRECT_ON_KERNEL)
			registration_drop(&sock->registrations, each);
	}
}

void registrations_forget(struct direct_socket *sock, int fd)
{
	struct registration *each, *following;

	list_for_each_safe(each, following, &sock->registrations, node) {
		if (fd >= 0 && each->fd != fd)
			continue;
		/* A child's close leaves the parent's sets alone. */
		if (sock->generation == fork_generation() && each->shadowed >= 0 &&
		    each->set->shadow >= 0)
			control_shadow(each, EPOLL_CTL_DEL);
		registration_drop(&sock->registrations, each);
	}
}
