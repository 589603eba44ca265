// SPDX-License-Identifier: BSD-2-Clause
#include "preload/direct/transport.h"

#include <rdma/rsocket.h>

#include "common/fork.h"
#include "preload/base/handlers.h"
#include "preload/base/real.h"
#include "preload/direct/client.h"

bool direct_call_begin(struct direct_call *call, int fd)
{
	call->sock = direct_get(fd);
	if (!call->sock)
		return false;
	interruption_clear();
	cleanup_push(&call->cleanup, direct_put, call->sock);
	return true;
}

void direct_call_end(struct direct_call *call)
{
	cleanup_run(&call->cleanup);
}

int direct_transport(struct direct_socket *sock, int fd, int flags)
{
	if (sock->state == DIRECT_TRYING) {
		const bool may_wait =
			!(flags & MSG_DONTWAIT) && !(REAL(fcntl)(fd, F_GETFL) & O_NONBLOCK);
		const int ret = client_await_outcome(sock, fd, may_wait);

		if (ret)
			return ret;
	}
	if (sock->state != DIRECT_ON_RDMA)
		return BY_KERNEL;
	if (sock->generation != fork_generation())
		return refuse(
			NULL, EACCES,
			"preload: fd %d was on RDMA before a fork, and has no TCP to return to",
			fd);
	return sock->rsocket;
}

int direct_transport_to_ask(struct direct_socket *sock, int fd)
{
	const int ret = direct_transport(sock, fd, MSG_DONTWAIT);

	return ret == -EAGAIN ? sock->rsocket : ret;
}
