// SPDX-License-Identifier: BSD-2-Clause
#include "preload/direct/wait.h"

#include "common/cleanup.h"
#include "common/clock.h"
#include "preload/base/real.h"
#include "preload/base/rsocket_calls.h"
#include "preload/direct/client.h"
#include "preload/direct/listener.h"
#include "preload/direct/registration.h"

enum {
	ON_STACK = 32
};

/*
 * The requests as rpoll() gets them, starting with the program's in their order. A listener on both
 * transports appends one more, for its kernel socket.
 */
struct translation {
	struct pollfd *given;
	nfds_t given_count;
	struct pollfd *fds;
	nfds_t count;
	bool *is_trying; /* for each given request: the socket is in DIRECT_TRYING */
};

bool direct_needs_rpoll(int fd)
{
	struct direct_socket *sock = direct_sockets ? direct_get(fd) : NULL;
	const bool needed = sock && sock->state != DIRECT_ON_KERNEL;

	if (sock)
		direct_put(sock);
	return needed;
}

static void translate_socket(struct translation *requests, nfds_t place, struct direct_socket *sock)
{
	enum direct_state state;

	if (sock->state == DIRECT_LISTENING) {
		lock_acquire(&sock->lock);
		listener_claim(sock, requests->given[place].fd);
		lock_release(&sock->lock);
	}
	state = sock->state;
	if (state == DIRECT_LISTENING && sock->hears_tcp)
		requests->fds[requests->count++] = requests->given[place];
	if (state != DIRECT_NEW && state != DIRECT_ON_KERNEL)
		requests->fds[place].fd = sock->rsocket;
	requests->is_trying[place] = state == DIRECT_TRYING;
}

static void translate(struct translation *requests)
{
	requests->count = requests->given_count;
	for (nfds_t place = 0; place < requests->given_count; place++) {
		struct direct_socket *sock = direct_get(requests->given[place].fd);

		requests->fds[place] = requests->given[place];
		requests->is_trying[place] = false;
		if (sock) {
			translate_socket(requests, place, sock);
			direct_put(sock);
		}
	}
}

static void settle(int fd)
{
	struct direct_socket *sock = direct_get(fd);

	if (sock) {
		client_await_outcome(sock, fd, false);
		direct_put(sock);
	}
}

/* Returns how many are ready, or -EAGAIN if a socket has changed and must be polled again. */
static int copy_back(const struct translation *requests)
{
	nfds_t extra = requests->given_count;
	bool again = false;
	int ready = 0;

	for (nfds_t place = 0; place < requests->given_count; place++) {
		struct pollfd *given = &requests->given[place];

		given->revents = requests->fds[place].revents;
		if (extra < requests->count && requests->fds[extra].fd == given->fd)
			given->revents |= requests->fds[extra++].revents;
		if (given->revents && requests->is_trying[place]) {
			settle(given->fd);
			again = true;
		}
		ready += given->revents != 0;
	}
	return again ? -EAGAIN : ready;
}

static int await_any(struct translation *requests, int64_t deadline, const sigset_t *mask)
{
	int ret;

	do {
		struct timespec left;

		translate(requests);
		left = clock_timespec(clock_ns_until(deadline));
		if (rppoll(requests->fds, requests->count, deadline == NEVER ? NULL : &left, mask) <
		    0)
			return last_error();
		ret = copy_back(requests);
	} while (ret == -EAGAIN);
	return ret;
}

int direct_poll(struct pollfd *fds, nfds_t count, int64_t deadline, const sigset_t *mask)
{
	struct pollfd few[2 * ON_STACK];
	bool is_trying[ON_STACK];
	struct translation requests = { fds, count, few, 0, is_trying };
	struct cleanup cleanup;
	int ret;

	if (count <= ON_STACK)
		return await_any(&requests, deadline, mask);
	requests.fds = heap_alloc_array(count, 2 * sizeof(*fds) + sizeof(bool));
	if (!requests.fds)
		return -ENOMEM;
	requests.is_trying = (bool *)(requests.fds + 2 * count);
	cleanup_push(&cleanup, heap_free, requests.fds);
	ret = await_any(&requests, deadline, mask);
	cleanup_run(&cleanup);
	return ret;
}

int direct_epoll_control(struct direct_socket *sock, int epoll_fd, int operation, int fd,
			 const struct epoll_event *event)
{
	int ret = BY_KERNEL;

	lock_acquire(&sock->lock);
	if (operation == EPOLL_CTL_ADD)
		listener_claim(sock, fd);
	if (sock->state != DIRECT_ON_KERNEL)
		ret = registrations_control(sock, epoll_fd, operation, fd, event);
	lock_release(&sock->lock);
	return ret;
}

/*
 * Puts the program's data into the event. Returns false if the event is stale, or only concerns the
 * choice of transport.
 */
static bool give_programs_data(int shadow, struct epoll_event *event)
{
	const int fd = (int)event->data.u64;
	struct direct_socket *sock = direct_get(fd);
	const struct registration *registration = NULL;

	if (!sock)
		return false;
	lock_acquire(&sock->lock);
	if (sock->state == DIRECT_TRYING)
		client_settle(sock, fd);
	else
		registration = registration_in_shadow(sock, shadow, fd);
	if (registration)
		event->data = registration->event.data;
	lock_release(&sock->lock);
	direct_put(sock);
	return registration;
}

int direct_read_shadow(int shadow, struct epoll_event *events, int room)
{
	const int found = repoll_wait(shadow, events, room, 0);
	int count = 0;

	if (found < 0)
		return refuse(NULL, errno,
			      "preload: this epoll set's rsockets are another process's");
	for (int i = 0; i < found; i++)
		if (give_programs_data(shadow, &events[i]))
			events[count++] = events[i];
	return count;
}
