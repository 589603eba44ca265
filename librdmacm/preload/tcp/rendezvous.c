// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/rendezvous.h"

#include <sys/param.h>

#include "preload/base/hidden_fd.h"
#include "preload/base/real.h"
#include "preload/tcp/kernel.h"

enum {
	BACKLOG = 4
};

static int open_socket(const union sockaddr_any *addr)
{
	int fd;

	hidden_fd_begin_opening();
	fd = hidden_fd_add(
		REAL(socket)(addr->sa.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	hidden_fd_end_opening();
	if (fd < 0)
		return fd;
	/*
	 * An abortive close leaves no TIME_WAIT, which would keep the next listener off the port.
	 */
	REAL(setsockopt)
	(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
	return fd;
}

static int bind_to(int fd, const union sockaddr_any *addr)
{
	return REAL(bind)(fd, &addr->sa, sockaddr_size(&addr->sa)) ? last_error() : 0;
}

/* The bind works because the connect() wrapper has set SO_REUSEPORT on the program's socket too. */
int rendezvous_listen(struct setup *setup)
{
	const int fd = open_socket(&setup->local);
	int ret;

	if (fd < 0)
		return fd;
	setup->listener = fd;
	kernel_set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	ret = bind_to(fd, &setup->local);
	if (ret)
		return ret;
	if (REAL(listen)(fd, BACKLOG))
		return last_error();
	return loop_watch(fd, EPOLLIN, &setup->watch);
}

static void close_watched(int *fd)
{
	if (*fd < 0)
		return;
	loop_unwatch(*fd);
	hidden_fd_close(*fd);
	*fd = -1;
}

int rendezvous_accept(struct setup *setup)
{
	union sockaddr_any caller = sockaddr_load(NULL);
	socklen_t size = sizeof(caller);
	int fd;

	hidden_fd_begin_opening();
	fd = hidden_fd_add(
		REAL(accept4)(setup->listener, &caller.sa, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
	hidden_fd_end_opening();
	if (fd < 0)
		return fd == -ECONNABORTED ? -EAGAIN : fd;
	if (!sockaddr_same_host(&caller, &setup->peer)) {
		hidden_fd_close(fd);
		return -EAGAIN;
	}
	close_watched(&setup->listener);
	setup->side = fd;
	setup->side_is_connected = true;
	return loop_watch(fd, EPOLLIN, &setup->watch);
}

int rendezvous_connect(struct setup *setup)
{
	union sockaddr_any source = setup->local;
	const int fd = open_socket(&setup->local);
	int ret;

	if (fd < 0)
		return fd;
	setup->side = fd;
	sockaddr_set_port(&source, 0);
	ret = bind_to(fd, &source);
	if (ret)
		return ret;
	if (REAL(connect)(fd, &setup->peer.sa, sockaddr_size(&setup->peer.sa)) &&
	    errno != EINPROGRESS)
		return last_error();
	return loop_watch(fd, EPOLLIN | EPOLLOUT | EPOLLET, &setup->watch);
}

int rendezvous_finish_connect(struct setup *setup)
{
	const int events = kernel_events(setup->side, POLLOUT);

	if (events & ~POLLOUT)
		return -ECONNREFUSED;
	setup->side_is_connected = events;
	return events ? 0 : -EAGAIN;
}

int rendezvous_invite(const struct setup *setup, __be16 rdma_port)
{
	const struct move_invitation invitation = {
		.magic = htobe64(MOVE_MAGIC),
		.server_port = sockaddr_port(&setup->local.sa),
		.rdma_port = rdma_port,
		.ring_size = htobe32(setup->ring_size),
		.secret = setup->secret,
	};
	const ssize_t sent = REAL(send)(setup->side, &invitation, sizeof(invitation), MSG_NOSIGNAL);

	return sent < 0 ? last_error() : 0;
}

int rendezvous_read_invitation(struct setup *setup, __be16 *rdma_port)
{
	struct move_invitation invitation;
	const ssize_t size = REAL(recv)(setup->side, &invitation, sizeof(invitation), 0);

	if (size < 0)
		return last_error();
	/* An invitation is sent as one segment, so a short read is an error. */
	if (size != sizeof(invitation) || be64toh(invitation.magic) != MOVE_MAGIC ||
	    invitation.server_port != sockaddr_port(&setup->peer.sa))
		return size ? -EPROTO : -ECONNRESET;
	if (be32toh(invitation.ring_size) > SMALL_RING)
		setup->ring_size = LARGE_RING;
	setup->secret = invitation.secret;
	*rdma_port = invitation.rdma_port;
	/*
	 * The side connection stays open until RDMA connects, so the server sees a failure at once.
	 */
	loop_unwatch(setup->side);
	return 0;
}

void rendezvous_close(struct setup *setup)
{
	close_watched(&setup->listener);
	close_watched(&setup->side);
	setup->side_is_connected = false;
}
