// SPDX-License-Identifier: BSD-2-Clause
#include "preload/wrappers/conversion.h"

#include "preload/base/caller.h"
#include "preload/base/handlers.h"
#include "preload/base/policy.h"
#include "preload/base/real.h"
#include "preload/direct/client.h"
#include "preload/direct/options.h"
#include "preload/direct/registration.h"
#include "preload/tcp/call.h"
#include "preload/tcp/client_port.h"
#include "preload/tcp/kernel.h"
#include "preload/tcp/tracking.h"

struct direct_socket *direct_copy_of(struct tcp_socket *tcp, int fd)
{
	struct direct_socket *sock = direct_create(tcp->family, SOCK_STREAM, DIRECT_NEW);
	int ret;

	if (!sock)
		return NULL;
	sock->is_bound = tcp->is_bound;
	sock->destination = tcp->destination;
	ret = direct_take_options(sock, fd);
	for (int name = 0; name < (int)ARRAY_SIZE(tcp->rdma_options) && !ret; name++)
		if (tcp->rdma_options_set & 1U << name)
			ret = direct_record(sock, SOL_RDMA, name, &tcp->rdma_options[name],
					    sizeof(uint32_t));
	if (!ret)
		return sock;
	direct_put(sock);
	return NULL;
}

/* Transfers the TCP socket's descriptors and epoll registrations to the direct socket. */
static void replace(struct tcp_socket *tcp, struct direct_socket *sock, int fd)
{
	struct registration *each;

	lock_acquire(&tcp->lock);
	sock->registrations = tcp->registrations;
	tcp->registrations = (struct list){ 0 };
	lock_release(&tcp->lock);

	lock_acquire(&sock->lock);
	list_for_each(each, &sock->registrations, node)
		each->in_kernel = true;
	for (; fd >= 0; fd = object_find_descriptor(&tcp->object)) {
		object_hold(&sock->object);
		object_set(fd, &sock->object);
	}
	registrations_move(sock);
	lock_release(&sock->lock);
}

/* Returns a new direct socket in DIRECT_TRYING, or NULL. */
static struct direct_socket *start_trying(struct tcp_socket *tcp, int fd)
{
	struct direct_socket *sock;
	int ret;

	/* A socket that must stay on TCP is used in ways that would bypass an rsocket. */
	if (tcp->shared.state->stays_on_tcp || is_vfork_child() ||
	    !client_may_try(&tcp->destination))
		return NULL;
	/* RDMA needs threads and providers, and the handler may have interrupted what makes those.
	 */
	if (handler_is_running()) {
		trace_transport(fd, "TCP", "a signal handler does not try RDMA after a refusal", 0);
		return NULL;
	}
	sock = direct_copy_of(tcp, fd);
	if (!sock)
		return NULL;
	lock_acquire(&sock->lock);
	ret = client_try(sock, fd);
	lock_release(&sock->lock);
	if (!ret)
		return sock;
	direct_put(sock);
	return NULL;
}

bool convert_refused(struct tcp_socket *tcp, int fd)
{
	const int state = cancel_disable();
	struct direct_socket *sock = start_trying(tcp, fd);
	bool is_connected;

	/* A signal that did not end TCP's attempt does not end this one. */
	interruption_clear();
	is_connected =
		sock && !client_await_outcome(sock, fd, true) && sock->state == DIRECT_ON_RDMA;
	if (is_connected) {
		/* This call reports the success, so the program's next connect() gives EISCONN. */
		client_connect(sock, fd, &sock->destination.sa,
			       sockaddr_size(&sock->destination.sa));
		replace(tcp, sock, fd);
	}
	if (sock)
		direct_put(sock);
	cancel_restore(state);
	return is_connected;
}

static bool settle(struct tcp_socket *tcp, int fd)
{
	const enum connect_state state = kernel_connect_state(fd);
	struct direct_socket *sock;

	if (state == CONNECT_OVER)
		tcp_note_connected(tcp, fd);
	if (state != CONNECT_REFUSED || !tcp_socket_set_connecting(tcp, false))
		return false;
	client_port_release(tcp, fd);
	tcp->role = ROLE_NONE;
	sock = start_trying(tcp, fd);
	if (!sock)
		return false;
	replace(tcp, sock, fd);
	direct_put(sock);
	return true;
}

bool convert_if_refused(int fd)
{
	struct tcp_socket *tcp = tcp_sockets_connecting ? tcp_socket_get(fd) : NULL;
	bool is_converted = false;

	if (!tcp)
		return false;
	if (tcp->is_connecting) {
		const int error = errno;
		const int state = cancel_disable();

		is_converted = settle(tcp, fd);
		cancel_restore(state);
		errno = error;
	}
	object_put(&tcp->object);
	return is_converted;
}

static bool has_data(int fd, const struct epoll_set *set, uint64_t data)
{
	struct tcp_socket *tcp = tcp_socket_get(fd);
	const struct registration *found;
	bool has = false;

	if (!tcp)
		return false;
	if (tcp->is_connecting) {
		lock_acquire(&tcp->lock);
		found = registration_find(&tcp->registrations, set, fd);
		has = found && found->event.data.u64 == data;
		lock_release(&tcp->lock);
	}
	object_put(&tcp->object);
	return has;
}

bool convert_if_refusal(int epoll_fd, const struct epoll_event *event)
{
	struct epoll_set *set = tcp_sockets_connecting ? epoll_set_get(epoll_fd) : NULL;
	bool is_converted = false;

	if (!set)
		return false;
	for (int fd = 0; fd < object_map.end && !is_converted; fd++)
		is_converted = tcp_may_be_connecting(fd) && has_data(fd, set, event->data.u64) &&
			       convert_if_refused(fd);
	object_put(&set->object);
	return is_converted;
}

int convert_to_listen(struct tcp_socket *tcp, int fd)
{
	struct direct_socket *sock = direct_copy_of(tcp, fd);

	if (!sock)
		return errno == EMFILE || errno == ENFILE ? last_error() : -ENOMEM;
	replace(tcp, sock, fd);
	direct_put(sock);
	return 0;
}
