// SPDX-License-Identifier: BSD-2-Clause
/* The calls that create, connect, configure and close rsockets. */
#include <fcntl.h>
#include <rdma/rsocket.h>
#include <stdarg.h>

#include "common/fd.h"
#include "common/preload_hooks.h"
#include "rsocket/api/call.h"
#include "rsocket/dgram/dgram.h"
#include "rsocket/proto/address.h"
#include "rsocket/stream/stream.h"

enum {
	TYPE_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC
};

/* A stream's kernel socket is never connected: it holds the descriptor, its flags and options. */
static int open_kernel_socket(int family, int type, bool for_preload)
{
	const int fd = socket(family == AF_IB ? AF_INET : family, type | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return last_error();
	return for_preload ? fd_hide(fd) : fd;
}

static int check_kind(int family, int type, int protocol)
{
	if (type < 0 || type > SOCK_PACKET)
		return -EINVAL;
	if (family != AF_INET && family != AF_INET6 && family != AF_IB)
		return -EAFNOSUPPORT;
	if (protocol < 0 || protocol >= IPPROTO_MAX)
		return -EINVAL;
	if (type != SOCK_STREAM && type != SOCK_DGRAM)
		return -ESOCKTNOSUPPORT;
	if (type == SOCK_DGRAM && family == AF_IB)
		return refuse(NULL, EAFNOSUPPORT, "datagram rsockets find their peers by IP");
	if (protocol && protocol != (type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP))
		return -EPROTONOSUPPORT;
	return 0;
}

static int create(int family, int type_and_flags, int protocol)
{
	const int type = type_and_flags & ~TYPE_FLAGS;
	int ret = check_kind(family, type, protocol);
	struct stream *stream = NULL;
	struct rsock *sock = NULL;
	int fd;

	if (ret)
		return ret;
	fd = open_kernel_socket(family, type_and_flags, preload_is_caller());
	if (fd < 0)
		return fd;
	if (type == SOCK_DGRAM)
		ret = dgram_create(family, fd, &sock);
	else
		ret = stream_create(&stream_ops, family, &stream);
	if (ret) {
		fd_close(fd);
		return ret;
	}
	return rsock_publish(stream ? &stream->sock : sock, fd, type_and_flags);
}

API int rsocket(int domain, int type, int protocol)
{
	const int state = cancel_disable();
	const int ret = create(domain, type, protocol);

	cancel_restore(state);
	return rsock_result(-1, ret);
}

API void rsocket_hold_signals(void)
{
	locks_hold_signals = true;
}

static int bind_to(struct rsock *sock, const struct sockaddr *given, socklen_t size)
{
	union sockaddr_any addr;
	const int ret = address_import(sock->family, given, size, &addr);

	return ret ? ret : sock->ops->bind(sock, &addr);
}

API int rbind(int socket, const struct sockaddr *addr, socklen_t addrlen)
{
	struct rsock *sock;
	int ret = rsock_enter(socket, &sock);

	if (ret)
		return rsock_result(socket, ret);
	ret = bind_to(sock, addr, addrlen);
	rsock_leave(sock);
	return rsock_result(socket, ret);
}

static int connect_to(struct rsock *sock, const struct sockaddr *given, socklen_t size)
{
	union sockaddr_any addr = sockaddr_load(NULL);
	int ret = 0;

	if (!given || size < sizeof(given->sa_family) || given->sa_family != AF_UNSPEC)
		ret = address_import(sock->family, given, size, &addr);
	return ret ? ret : sock->ops->connect(sock, &addr);
}

API int rconnect(int socket, const struct sockaddr *addr, socklen_t addrlen)
{
	struct rsock *sock;
	int ret = rsock_enter(socket, &sock);

	if (ret)
		return rsock_result(socket, ret);
	ret = connect_to(sock, addr, addrlen);
	rsock_leave(sock);
	return rsock_result(socket, ret);
}

API int rlisten(int socket, int backlog)
{
	struct rsock *sock;
	int ret = rsock_enter(socket, &sock);

	if (ret)
		return rsock_result(socket, ret);
	ret = sock->type == SOCK_STREAM ? stream_listen(stream_of(sock), backlog) : -EOPNOTSUPP;
	rsock_leave(sock);
	return rsock_result(socket, ret);
}

/* Returns the new descriptor. After a failure the connection stays in the backlog. */
static int take_connection(struct rsock *listener, struct rsock **result)
{
	struct rsock *sock;
	int ret, fd;

	if (listener->type != SOCK_STREAM)
		return -EOPNOTSUPP;
	ret = stream_await_connection(stream_of(listener));
	if (ret)
		return ret;
	fd = open_kernel_socket(listener->family, SOCK_STREAM, listener->for_preload);
	if (fd < 0)
		return fd;
	ret = table_reserve(fd);
	if (ret) {
		fd_close(fd);
		return ret;
	}
	options_pass_on(listener, fd);
	sock = &stream_take_connection(stream_of(listener))->sock;
	rsock_lock(sock);
	sock->options = listener->options;
	if (sock->options.keepalive)
		sock->ops->on_option(sock);
	rsock_unlock(sock);
	*result = sock;
	return fd;
}

static int accept_from(int listener_fd, struct sockaddr *addr, socklen_t *size)
{
	struct rsock *listener;
	struct rsock *sock = NULL;
	int ret, fd;

	if (addr && !size)
		return -EFAULT;
	if (addr && (int)*size < 0)
		return -EINVAL;
	ret = rsock_enter(listener_fd, &listener);
	if (ret)
		return ret;
	fd = take_connection(listener, &sock);
	rsock_leave(listener);
	if (fd < 0 || !sock)
		return fd;
	if (addr)
		address_export(sock->family, &sock->peer, addr, size);
	return rsock_publish(sock, fd, 0);
}

API int raccept(int socket, struct sockaddr *addr, socklen_t *addrlen)
{
	return rsock_result(socket, accept_from(socket, addr, addrlen));
}

API int rshutdown(int socket, int how)
{
	const bool is_valid = how == SHUT_RD || how == SHUT_WR || how == SHUT_RDWR;
	struct rsock *sock;
	int ret = rsock_enter(socket, &sock);

	if (ret)
		return rsock_result(socket, ret);
	ret = is_valid ? sock->ops->shutdown(sock, how) : -EINVAL;
	rsock_leave(sock);
	return rsock_result(socket, ret);
}

API int rclose(int socket)
{
	return rsock_result(socket, table_close(socket));
}

API int rgetpeername(int socket, struct sockaddr *addr, socklen_t *addrlen)
{
	struct rsock *sock;
	int ret = rsock_enter(socket, &sock);

	if (ret)
		return rsock_result(socket, ret);
	if (sock->ops->has_peer(sock))
		ret = address_export(sock->family, &sock->peer, addr, addrlen);
	else
		ret = -ENOTCONN;
	rsock_leave(sock);
	return rsock_result(socket, ret);
}

API int rgetsockname(int socket, struct sockaddr *addr, socklen_t *addrlen)
{
	struct rsock *sock;
	int ret = rsock_enter(socket, &sock);

	if (ret)
		return rsock_result(socket, ret);
	ret = address_export(sock->family, &sock->local, addr, addrlen);
	rsock_leave(sock);
	return rsock_result(socket, ret);
}

API int rsetsockopt(int socket, int level, int optname, const void *optval, socklen_t optlen)
{
	struct rsock *sock;
	int ret = rsock_enter(socket, &sock);

	if (ret)
		return rsock_result(socket, ret);
	ret = option_set(sock, level, optname, optval, optlen);
	rsock_leave(sock);
	return rsock_result(socket, ret);
}

API int rgetsockopt(int socket, int level, int optname, void *optval, socklen_t *optlen)
{
	struct rsock *sock;
	int ret = rsock_enter(socket, &sock);

	if (ret)
		return rsock_result(socket, ret);
	ret = option_get(sock, level, optname, optval, optlen);
	rsock_leave(sock);
	return rsock_result(socket, ret);
}

static int control_status(struct rsock *sock, int command, int argument)
{
	int ret;

	if (command != F_GETFL && command != F_SETFL)
		return refuse(NULL, EOPNOTSUPP, "rfcntl has no command %d", command);
	/* O_ASYNC is dropped, since an rsocket raises no SIGIO. */
	ret = fcntl(sock->entry.fd, command, argument & ~O_ASYNC);
	if (ret < 0)
		return last_error();
	if (command == F_SETFL)
		sock->nonblocking = argument & O_NONBLOCK;
	return ret;
}

static int control_descriptor(int fd, int command, int argument)
{
	struct table_entry *entry = table_get(fd, NULL);
	int ret = 0;

	if (!entry)
		return -EBADF;
	if (command == F_SETFD)
		entry->close_on_exec = argument & FD_CLOEXEC;
	else
		ret = entry->close_on_exec ? FD_CLOEXEC : 0;
	entry_put(entry);
	return ret;
}

API int rfcntl(int socket, int cmd, ...)
{
	int argument = 0;
	va_list arguments;
	struct rsock *sock;
	int ret;

	va_start(arguments, cmd);
	if (cmd == F_SETFL || cmd == F_SETFD)
		argument = va_arg(arguments, int);
	va_end(arguments);
	if (cmd == F_GETFD || cmd == F_SETFD)
		return rsock_result(socket, control_descriptor(socket, cmd, argument));
	ret = rsock_enter(socket, &sock);
	if (ret)
		return rsock_result(socket, ret);
	ret = control_status(sock, cmd, argument);
	rsock_leave(sock);
	return rsock_result(socket, ret);
}
