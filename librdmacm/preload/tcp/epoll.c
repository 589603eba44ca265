// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/epoll.h"

#include "preload/base/real.h"
#include "preload/tcp/busy_poll.h"
#include "preload/tcp/call.h"
#include "preload/tcp/epoll_keys.h"
#include "preload/tcp/progress.h"
#include "preload/tcp/tracking.h"

/* An internal result: the registration cannot have a key, so the socket must stay on TCP. */
#define NEEDS_TCP (-EBUSY)

static void drop(struct tcp_socket *sock, struct registration *registration)
{
	epoll_keys_release(registration);
	registration_drop(&sock->registrations, registration);
	sock->shared.state->registrations--;
}

static int add(struct tcp_socket *sock, struct epoll_set *set, int fd,
	       const struct epoll_event *event)
{
	struct registration *added;
	int ret;

	if (registration_find(&sock->registrations, set, fd))
		return -EEXIST;
	added = registration_add(&sock->registrations, set, fd, event);
	if (!added)
		return NEEDS_TCP;
	/*
	 * If another process starts a move now, either it sees this count or we see its ownership.
	 */
	sock->shared.state->registrations++;
	if (sock->shared.state->owner && !sock->wants_keys)
		ret = NEEDS_TCP;
	else
		ret = epoll_keys_control(sock, added, EPOLL_CTL_ADD);
	if (ret)
		drop(sock, added);
	return ret;
}

static int control_locked(struct tcp_socket *sock, struct epoll_set *set, int operation, int fd,
			  const struct epoll_event *event)
{
	struct registration *found = registration_find(&sock->registrations, set, fd);
	int ret;

	if (operation == EPOLL_CTL_ADD)
		return add(sock, set, fd, event);
	/*
	 * Programs try EPOLL_CTL_MOD and EPOLL_CTL_DEL to find out whether a socket is registered.
	 */
	if (!found)
		return shared_was_forked(&set->shared) && shared_was_forked(&sock->shared)
			       ? NEEDS_TCP
			       : BY_KERNEL;
	if (operation == EPOLL_CTL_MOD) {
		found->event = *event;
		return epoll_keys_control(sock, found, operation);
	}
	ret = registration_control(found, operation, (struct epoll_event){ 0 });
	drop(sock, found);
	return ret;
}

static int control(struct tcp_socket *sock, struct epoll_set *set, int operation, int fd,
		   const struct epoll_event *event)
{
	int ret;

	/* The kernel allows no EPOLL_CTL_MOD after EPOLLEXCLUSIVE. */
	if (!set || !set->is_tracked ||
	    (operation != EPOLL_CTL_DEL && event->events & EPOLLEXCLUSIVE))
		return NEEDS_TCP;
	if (sock->shared.state->owner && sock->shared.state->owner != loop_id())
		tcp_return_from_other_process(sock, fd);
	lock_acquire(&sock->lock);
	ret = control_locked(sock, set, operation, fd, event);
	if (sock->move && sock->move->phase != MEETING)
		move_progress(sock->move);
	lock_release(&sock->lock);
	return ret;
}

int tcp_epoll_control(struct tcp_socket *sock, int epoll_fd, int operation, int fd,
		      const struct epoll_event *event)
{
	struct epoll_set *set;
	int ret;

	if (sock->role == ROLE_LISTENER || tcp_socket_is_left_to_kernel(sock) ||
	    operation < EPOLL_CTL_ADD || operation > EPOLL_CTL_MOD ||
	    (operation != EPOLL_CTL_DEL && !event))
		return BY_KERNEL;
	set = epoll_set_get(epoll_fd);
	ret = control(sock, set, operation, fd, event);
	if (set)
		object_put(&set->object);
	if (ret != NEEDS_TCP)
		return ret;
	tcp_socket_keep_on_tcp(sock, fd, "its epoll registration cannot follow it to RDMA");
	return BY_KERNEL;
}

/* True if another process has put keys into this shared set. Asks that process to remove them. */
static bool is_foreign(int epoll_fd)
{
	struct epoll_set *set = epoll_set_get(epoll_fd);
	const unsigned int owner = set ? set->shared.state->owner : 0;
	const bool foreign = owner && owner != loop_id();

	if (foreign)
		set->shared.state->return_wanted = true;
	if (set)
		object_put(&set->object);
	return foreign;
}

bool tcp_epoll_translate(int epoll_fd, struct epoll_event *event, bool may_block)
{
	struct tcp_socket *sock = tcp_socket_get(epoll_key_fd(event->data.u64));
	bool is_wanted = false;

	if (sock) {
		lock_acquire(&sock->lock);
		is_wanted = epoll_keys_translate(sock, event);
		if (is_wanted && may_block)
			busy_poll_note_event(sock);
		lock_release(&sock->lock);
		object_put(&sock->object);
	}
	/* Do not spin: a level-triggered key is reported again until its owner's next tick. */
	if (!is_wanted && is_foreign(epoll_fd)) {
		const int state = cancel_disable();

		REAL(poll)(NULL, 0, 1);
		cancel_restore(state);
	}
	return is_wanted;
}
