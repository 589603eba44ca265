// SPDX-License-Identifier: BSD-2-Clause
#include "sock.h"

#include <fcntl.h>
#include <netdb.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BACKLOG 16

int sock_test_option(struct sock *sock, const char *letters)
{
	static const char *const words[] = { "async",	    "blocking", "echo",	   "fork",
					     "nonblocking", "resolve",	"sockets", "verify" };
	const size_t length = strlen(optarg);
	char letter = 0;

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		if (length && !strncasecmp(optarg, words[i], length))
			letter = words[i][0];
	}
	if (!letter || !strchr(letters, letter))
		usage_error("-T does not take '%s'", optarg);

	if (letter == 'b' || letter == 'n')
		sock->blocking = letter == 'b';
	sock->polls |= letter == 'a';
	sock->resolves |= letter == 'r';
	sock->kernel |= letter == 's' || letter == 'f';
	return letter;
}

int sock_fail(const struct sock *sock, const char *call)
{
	return fail("%s%s: %s", sock->kernel ? "" : "r", call, error_text(errno));
}

int sock_set(const struct sock *sock, int level, int name, uint32_t value)
{
	if (SOCK_CALL(sock, setsockopt, sock->fd, level, name, &value, sizeof(value)))
		return sock_fail(sock, "setsockopt");
	return 0;
}

static int set_waiting(const struct sock *sock)
{
	if (!sock->blocking && SOCK_CALL(sock, fcntl, sock->fd, F_SETFL, O_NONBLOCK))
		return sock_fail(sock, "fcntl");
	return 0;
}

static int create(struct sock *sock, int family, int type)
{
	sock->fd = SOCK_CALL(sock, socket, family, type, 0);
	if (sock->fd < 0)
		return sock_fail(sock, "socket");
	if (sock->buffer_size && (sock_set(sock, SOL_SOCKET, SO_SNDBUF, sock->buffer_size) ||
				  sock_set(sock, SOL_SOCKET, SO_RCVBUF, sock->buffer_size)))
		return -1;
	if (type == SOCK_STREAM && !sock->peer_size && sock_set(sock, SOL_SOCKET, SO_REUSEADDR, 1))
		return -1;
	return set_waiting(sock);
}

static int bind_to(const struct sock *sock, const struct sockaddr *address, socklen_t size)
{
	return SOCK_CALL(sock, bind, sock->fd, address, size) ? sock_fail(sock, "bind") : 0;
}

static void set_peer(struct sock *sock, const struct sockaddr *address, socklen_t size)
{
	memcpy(&sock->peer, address, size);
	sock->peer_size = size;
}

static int open_with_route(struct sock *sock, const struct address_spec *spec, int type)
{
	struct rdma_addrinfo *list = look_up(spec);
	const struct rdma_addrinfo *entry;
	int result;

	if (!list)
		return -1;
	entry = plain_entry(list);
	if (spec->remote)
		set_peer(sock, entry->ai_dst_addr, entry->ai_dst_len);
	result = create(sock, entry->ai_family, type);
	if (!result && entry->ai_src_len)
		result = bind_to(sock, entry->ai_src_addr, entry->ai_src_len);
	if (!result && entry->ai_route_len && !sock->kernel &&
	    rsetsockopt(sock->fd, SOL_RDMA, RDMA_ROUTE, entry->ai_route, entry->ai_route_len))
		result = sock_fail(sock, "setsockopt");
	rdma_freeaddrinfo(list);
	return result;
}

static struct addrinfo *find_host(const char *host, uint16_t port, const struct addrinfo *hints)
{
	struct addrinfo *list = NULL;
	char service[sizeof("65535")];
	int error;

	snprintf(service, sizeof(service), "%u", port);
	error = getaddrinfo(host, service, hints, &list);
	if (error)
		fail("cannot resolve '%s': %s", host ? host : "*",
		     error == EAI_SYSTEM ? strerror(errno) : gai_strerror(error));
	return list;
}

int sock_open(struct sock *sock, const struct address_spec *spec, int type)
{
	struct addrinfo hints = {
		.ai_flags = AI_PASSIVE | (spec->format == FORMAT_NAME ? 0 : AI_NUMERICHOST),
		.ai_family = spec->format == FORMAT_IPV6 ? AF_INET6 : AF_UNSPEC,
		.ai_socktype = type,
	};
	struct addrinfo *local = NULL, *remote = NULL;
	int result = -1;

	sock->fd = -1;
	if (sock->resolves || spec->format == FORMAT_GID)
		return open_with_route(sock, spec, type);

	if (spec->local || !spec->remote) {
		local = find_host(spec->local, spec->remote ? 0 : spec->port, &hints);
		if (!local)
			return -1;
		hints.ai_family = local->ai_family;
	}
	if (spec->remote)
		remote = find_host(spec->remote, spec->port, &hints);
	if (remote) {
		set_peer(sock, remote->ai_addr, remote->ai_addrlen);
		hints.ai_family = remote->ai_family;
		freeaddrinfo(remote);
	}
	if (sock->peer_size || !spec->remote)
		result = create(sock, hints.ai_family, type);
	if (local) {
		result = result ? result : bind_to(sock, local->ai_addr, local->ai_addrlen);
		freeaddrinfo(local);
	}
	return result;
}

void sock_close(struct sock *sock)
{
	if (sock->fd >= 0)
		SOCK_CALL(sock, close, sock->fd);
	sock->fd = -1;
}

int sock_poll(const struct sock *sock, short events, int timeout_ms)
{
	struct pollfd wanted = { .fd = sock->fd, .events = events };

	if (SOCK_CALL(sock, poll, &wanted, 1, timeout_ms) < 0)
		return sock_fail(sock, "poll");
	return wanted.revents;
}

int sock_connect(const struct sock *sock)
{
	socklen_t size = sizeof(int);
	int error = 0;

	if (!SOCK_CALL(sock, connect, sock->fd, (const struct sockaddr *)&sock->peer,
		       sock->peer_size))
		return 0;
	if (errno != EINPROGRESS)
		return sock_fail(sock, "connect");
	if (sock_poll(sock, POLLOUT, -1) < 0)
		return -1;
	if (SOCK_CALL(sock, getsockopt, sock->fd, SOL_SOCKET, SO_ERROR, &error, &size))
		return sock_fail(sock, "getsockopt");
	errno = error;
	return error ? sock_fail(sock, "connect") : 0;
}

int sock_listen(const struct sock *sock)
{
	return SOCK_CALL(sock, listen, sock->fd, BACKLOG) ? sock_fail(sock, "listen") : 0;
}

int sock_accept(const struct sock *listener, struct sock *sock)
{
	*sock = *listener;
	for (sock->fd = -1; sock->fd < 0;) {
		/* Nothing is being measured yet, so there is no point in spinning. */
		if (!listener->blocking && sock_poll(listener, POLLIN, -1) < 0)
			return -1;
		sock->peer_size = sizeof(sock->peer);
		sock->fd = SOCK_CALL(sock, accept, listener->fd, (struct sockaddr *)&sock->peer,
				     &sock->peer_size);
		if (sock->fd < 0 && errno != ECONNABORTED && sock_recover(listener, "accept"))
			return -1;
	}
	return set_waiting(sock);
}

int sock_prepare(const struct sock *sock, short events)
{
	return sock->polls && sock_poll(sock, events, -1) < 0 ? -1 : 0;
}

int sock_recover(const struct sock *sock, const char *call)
{
	if (errno != EAGAIN && errno != EINTR)
		return sock_fail(sock, call);
	if (errno == EAGAIN && sock->blocking)
		return fail("the peer has been silent for too long");
	/* The peer may be waiting for this CPU. */
	if (!sock->polls)
		sched_yield();
	return 0;
}

int sock_send(const struct sock *sock, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count;

		if (sock_prepare(sock, POLLOUT))
			return -1;
		count = SOCK_CALL(sock, send, sock->fd, (const char *)bytes + done, size - done,
				  MSG_NOSIGNAL);
		if (count >= 0)
			done += count;
		else if (sock_recover(sock, "send"))
			return -1;
	}
	return 0;
}

int sock_receive(const struct sock *sock, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count;

		if (sock_prepare(sock, POLLIN))
			return -1;
		count = SOCK_CALL(sock, recv, sock->fd, (char *)bytes + done, size - done, 0);
		if (!count)
			return fail("the peer disconnected");
		if (count > 0)
			done += count;
		else if (sock_recover(sock, "recv"))
			return -1;
	}
	return 0;
}
