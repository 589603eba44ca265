// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/epoll_keys.h"

#include "preload/base/real.h"
#include "preload/tcp/loop.h"

#define MODES (EPOLLET | EPOLLONESHOT | EPOLLWAKEUP)

static uint64_t key_of(const struct registration *registration)
{
	return (uint64_t)EPOLL_KEY_MARK << 32 | (uint64_t)registration->serial * FD_MAP_LIMIT |
	       (uint32_t)registration->fd;
}

static uint32_t interest_of(const struct registration *registration)
{
	return (registration->event.events & ~MODES) | EPOLLERR | EPOLLHUP;
}

static uint32_t kernel_events_for(const struct tcp_socket *sock,
				  const struct registration *registration)
{
	const uint32_t own = registration->event.events & tcp_kernel_events(sock->diverted);

	return own | (sock->ready & interest_of(registration) ? EPOLLOUT : 0);
}

static int set_key(struct registration *registration, int operation, uint32_t events)
{
	registration->kernel_events = events;
	return registration_control(
		registration, operation,
		(struct epoll_event){ events, { .u64 = key_of(registration) } });
}

/* A closed set that no other process holds is gone, with its registrations. */
static bool is_gone(const struct registration *registration)
{
	return registration->set->fd < 0 && !shared_was_forked(&registration->set->shared);
}

static bool acquire(struct registration *registration)
{
	static uint8_t serial;
	struct shared_state *state = registration->set->shared.state;
	unsigned int owner = 0;

	if (registration->is_keyed)
		return true;
	lock_acquire(&epoll_sets_lock);
	if (!state->return_wanted &&
	    (atomic_compare_exchange_strong(&state->owner, &owner, loop_id()) ||
	     owner == loop_id())) {
		/* A child inherits its parent's count, so a new owner starts again at 1. */
		registration->set->keyed = owner ? registration->set->keyed + 1 : 1;
		registration->is_keyed = true;
		registration->serial = ++serial;
	}
	lock_release(&epoll_sets_lock);
	return registration->is_keyed;
}

void epoll_keys_release(struct registration *registration)
{
	if (!registration->is_keyed)
		return;
	registration->is_keyed = false;
	lock_acquire(&epoll_sets_lock);
	if (!--registration->set->keyed)
		registration->set->shared.state->owner = 0;
	lock_release(&epoll_sets_lock);
}

bool epoll_keys_start(struct tcp_socket *sock)
{
	unsigned int own = 0;
	struct registration *each;

	sock->wants_keys = true;
	list_for_each(each, &sock->registrations, node) {
		own++;
		if (is_gone(each) || each->event.events & EPOLLONESHOT)
			continue;
		if (!acquire(each) || set_key(each, EPOLL_CTL_MOD, each->event.events))
			return false;
	}
	return own == sock->shared.state->registrations;
}

/* EPOLL_CTL_MOD makes the kernel poll the socket again, so whatever is ready counts as an edge. */
void epoll_keys_stop(struct tcp_socket *sock)
{
	struct registration *each;

	sock->wants_keys = false;
	list_for_each(each, &sock->registrations, node) {
		/* A one-shot registration that has fired must stay silent, so it keeps its key. */
		if (each->is_keyed && !each->has_fired)
			registration_control(each, EPOLL_CTL_MOD, each->event);
		epoll_keys_release(each);
	}
}

bool epoll_keys_are_complete(const struct tcp_socket *sock)
{
	const struct registration *each;

	list_for_each(each, &sock->registrations, node)
		if (!each->is_keyed && !is_gone(each))
			return false;
	return true;
}

bool epoll_keys_are_unwanted(const struct tcp_socket *sock)
{
	const struct registration *each;

	list_for_each(each, &sock->registrations, node)
		if (each->is_keyed && each->set->shared.state->return_wanted)
			return true;
	return false;
}

static bool needs_update(const struct tcp_socket *sock, const struct registration *registration,
			 uint32_t events, uint32_t edges)
{
	const uint32_t changed = events ^ registration->kernel_events;

	if (!(events & EPOLLET))
		return changed;
	/* An edge-triggered key is reported once per EPOLL_CTL_MOD, so EPOLLOUT may stay set. */
	return edges == EVERY_EDGE || edges & sock->ready & interest_of(registration);
}

void epoll_keys_update(struct tcp_socket *sock, uint32_t edges)
{
	struct registration *each;

	list_for_each(each, &sock->registrations, node) {
		const uint32_t events = kernel_events_for(sock, each);

		if (each->is_keyed && !each->has_fired && needs_update(sock, each, events, edges))
			set_key(each, EPOLL_CTL_MOD, events);
	}
}

int epoll_keys_control(struct tcp_socket *sock, struct registration *registration, int operation)
{
	registration->has_fired = false;
	if (!sock->wants_keys)
		return registration_control(registration, operation, registration->event);
	if (!acquire(registration))
		return -EBUSY;
	return set_key(registration, operation, kernel_events_for(sock, registration));
}

bool epoll_keys_translate(struct tcp_socket *sock, struct epoll_event *event)
{
	struct registration *each;

	list_for_each(each, &sock->registrations, node)
		if (each->is_keyed && key_of(each) == event->data.u64)
			break;
	if (!each || each->has_fired)
		return false;
	event->events = (event->events & tcp_kernel_events(sock->diverted)) | sock->ready;
	event->events &= interest_of(each);
	event->data = each->event.data;
	if (each->event.events & EPOLLONESHOT && event->events)
		each->has_fired = true;
	else if (each->event.events & EPOLLONESHOT)
		set_key(each, EPOLL_CTL_MOD, kernel_events_for(sock, each));
	return event->events;
}
