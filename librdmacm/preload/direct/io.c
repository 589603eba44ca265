// SPDX-License-Identifier: BSD-2-Clause
#include "preload/direct/socket.h"

#include <limits.h>

#include "preload/base/real.h"
#include "preload/base/rsocket_calls.h"
#include "preload/direct/client.h"
#include "preload/direct/transport.h"

ssize_t direct_receive(struct direct_socket *sock, int fd, struct msghdr *message, int flags)
{
	const int rsocket = direct_transport(sock, fd, flags);

	if (rsocket < 0)
		return rsocket;
	sock->was_used = true;
	if (sock->deferred_error)
		return atomic_exchange(&sock->deferred_error, 0);
	return negative_errno(rrecvmsg(rsocket, message, flags));
}

ssize_t direct_send(struct direct_socket *sock, int fd, const struct msghdr *message, int flags)
{
	ssize_t ret = 0;

	if (message && client_keep_dns_on_kernel(sock, fd, message->msg_name, message->msg_namelen))
		return BY_KERNEL;
	if (message && flags & MSG_FASTOPEN && sock->state == DIRECT_NEW)
		ret = client_connect(sock, fd, message->msg_name, message->msg_namelen);
	if (!ret)
		ret = direct_transport(sock, fd, flags);
	if (ret < 0)
		return ret;
	sock->was_used = true;
	ret = negative_errno(rsendmsg((int)ret, message, flags & ~MSG_FASTOPEN));
	/* Rsockets never raise SIGPIPE, but the program expects it as on TCP. */
	if (ret == -EPIPE && sock->type == SOCK_STREAM && !(flags & MSG_NOSIGNAL))
		raise(SIGPIPE);
	return ret;
}

ssize_t direct_count_unread(struct direct_socket *sock, int fd)
{
	const int rsocket = direct_transport(sock, fd, MSG_DONTWAIT);
	struct pollfd state = { rsocket, POLLIN, 0 };
	ssize_t unread = 0;

	if (rsocket < 0)
		return rsocket == -EAGAIN ? 0 : rsocket;
	/* A receive that finds no data would consume a pending error. */
	if (rpoll(&state, 1, 0) >= 0 && !(state.revents & POLLERR))
		unread = rrecv(rsocket, NULL, INT_MAX, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
	return unread > 0 ? unread : 0;
}

int direct_shut_down(struct direct_socket *sock, int fd, int how)
{
	int rsocket;

	if (sock->state == DIRECT_LISTENING) {
		if (sock->hears_tcp)
			REAL(shutdown)(fd, how);
		return (int)negative_errno(rshutdown(sock->rsocket, how));
	}
	rsocket = direct_transport_to_ask(sock, fd);
	if (rsocket >= 0 && sock->state == DIRECT_TRYING) {
		lock_acquire(&sock->lock);
		direct_use_rdma(sock, fd, "it was shut down while connecting");
		lock_release(&sock->lock);
	}
	return rsocket < 0 ? rsocket : (int)negative_errno(rshutdown(rsocket, how));
}
