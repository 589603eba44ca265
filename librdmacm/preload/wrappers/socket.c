// SPDX-License-Identifier: BSD-2-Clause
/* The calls that create, connect and shut down sockets. */
#include <string.h>
#include <sys/param.h>

#include "common/stat.h"
#include "preload/base/caller.h"
#include "preload/base/policy.h"
#include "preload/base/real.h"
#include "preload/base/rsocket_calls.h"
#include "preload/direct/client.h"
#include "preload/direct/listener.h"
#include "preload/direct/socket.h"
#include "preload/direct/transport.h"
#include "preload/tcp/call.h"
#include "preload/tcp/client_port.h"
#include "preload/tcp/engine.h"
#include "preload/tcp/kernel.h"
#include "preload/tcp/loop.h"
#include "preload/tcp/tracking.h"
#include "preload/wrappers/conversion.h"

enum {
	TYPE_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC
};

/*
 * After EMFILE, ends all moves to free their descriptors. Returns true if the caller should retry.
 */
static bool free_descriptors(void)
{
	const bool has_moves = loop_id();

	/* The background thread also opens sockets, through libraries that libibverbs loads. */
	if (errno != EMFILE || preload_is_calling || is_vfork_child())
		return false;
	if (has_moves)
		engine_try_to_release("the program has run out of descriptors");
	return stat_close_fd() || has_moves;
}

/* Datagram and AF_IB sockets have no TCP to try first, so they get their rsocket at once. */
static int open_at_once(struct direct_socket *sock, int fd)
{
	const int rsocket = direct_open_rsocket(sock);

	if (rsocket >= 0) {
		sock->rsocket = rsocket;
		direct_copy_flags(fd, rsocket);
		direct_use_rdma(sock, fd, "it was created");
		return 0;
	}
	if (sock->family == AF_IB || !policy_get()->falls_back)
		return rsocket;
	sock->state = DIRECT_ON_KERNEL;
	trace_transport(fd, "UDP", "there is no rsocket to be had", rsocket);
	return 0;
}

static int make_direct(int fd, int family, int type)
{
	struct direct_socket *sock = direct_create(family, type, DIRECT_NEW);
	int ret;

	if (!sock)
		return -ENOMEM;
	ret = family == AF_IB || type == SOCK_DGRAM ? open_at_once(sock, fd) : 0;
	if (!ret)
		return object_set(fd, &sock->object);
	direct_put(sock);
	return ret;
}

static void track(int fd, int family, enum tcp_role role, int flags)
{
	struct tcp_socket *sock = tcp_track(fd, family, role);

	if (!sock)
		return;
	sock->seems_nonblocking = flags & SOCK_NONBLOCK;
	if (role == ROLE_SERVER)
		tcp_note_connected(sock, fd);
	object_put(&sock->object);
}

static int create(int family, int type_and_flags, int protocol)
{
	const int type = type_and_flags & ~TYPE_FLAGS;
	const bool wanted = rules_allow(&policy_get()->rules, family, type, protocol);
	const int kernel_family = wanted && family == AF_IB ? AF_INET : family;
	int fd = REAL(socket)(kernel_family, type_and_flags, protocol);
	int ret = 0;

	if (fd < 0 && free_descriptors())
		fd = REAL(socket)(kernel_family, type_and_flags, protocol);
	if (fd < 0)
		return last_error();
	if (!wanted && (type == SOCK_STREAM || type == SOCK_DGRAM))
		trace_transport(fd, type == SOCK_STREAM ? "TCP" : "UDP",
				"no line of preload_config selects it", 0);
	if (!wanted)
		object_set(fd, NULL);
	else if (family == AF_IB || type == SOCK_DGRAM || !policy_get()->falls_back)
		ret = make_direct(fd, family, type);
	else
		track(fd, family, ROLE_NONE, type_and_flags);
	if (ret)
		REAL(close)(fd);
	return ret ? ret : fd;
}

API int socket(int domain, int type, int protocol)
{
	int fd;

	if (CALLED_BY_LIBRARY())
		return REAL(socket)(domain, type, protocol);
	if ((domain == AF_INET || domain == AF_INET6 || domain == AF_IB) && !is_vfork_child())
		return (int)libc_result(create(domain, type, protocol));
	fd = REAL(socket)(domain, type, protocol);
	return fd < 0 && free_descriptors() ? REAL(socket)(domain, type, protocol) : fd;
}

/* Returns the rsocket that serves the descriptor, BY_KERNEL, or a negative errno. */
static int rsocket_of(struct direct_socket *sock, int fd)
{
	return sock ? direct_transport_to_ask(sock, fd) : BY_KERNEL;
}

static int bind_by_kernel(const struct tcp_socket *tcp, int fd, const struct sockaddr *addr,
			  socklen_t size)
{
	const int ret = (int)negative_errno(REAL(bind)(fd, addr, size));

	if (ret != -EADDRINUSE || !tcp || !client_port_share(fd, addr))
		return ret;
	return (int)negative_errno(REAL(bind)(fd, addr, size));
}

API int bind(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	struct tcp_socket *tcp = tcp_socket_get(fd);
	struct direct_socket *sock = direct_get(fd);
	int ret = rsocket_of(sock, fd);

	if (ret >= 0)
		ret = (int)negative_errno(rbind(ret, addr.__sockaddr__, len));
	else if (ret == BY_KERNEL)
		ret = bind_by_kernel(tcp, fd, addr.__sockaddr__, len);
	if (tcp) {
		tcp->is_bound |= !ret;
		object_put(&tcp->object);
	}
	if (sock) {
		sock->is_bound |= !ret;
		direct_put(sock);
	}
	return (int)libc_result(ret);
}

/*
 * SO_REUSEPORT lets a move listen on this port, even if other connections use it or recently did.
 */
static void become_client(struct tcp_socket *sock, int fd)
{
	if (!sock->has_own_reuse_port)
		kernel_set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	sock->role = ROLE_CLIENT;
}

static int dissolve(struct tcp_socket *sock, int fd, const struct sockaddr *addr, socklen_t size)
{
	int ret;

	if (sock->role >= ROLE_CLIENT && !sock->is_connecting)
		tcp_socket_keep_on_tcp(sock, fd, "the program disconnects it");
	ret = (int)negative_errno(REAL(connect)(fd, addr, size));
	tcp_socket_set_connecting(sock, false);
	client_port_release(sock, fd);
	sock->role = ROLE_NONE;
	return ret;
}

static int connect_by_tcp(struct tcp_socket *sock, int fd, const struct sockaddr *addr,
			  socklen_t size)
{
	bool is_under_way;
	int ret;

	if (addr && size >= sizeof(sa_family_t) && addr->sa_family == AF_UNSPEC)
		return dissolve(sock, fd, addr, size);
	if (!addr || sock->role != ROLE_NONE)
		return BY_KERNEL;
	client_port_reserve(sock, fd, addr, size);
	ret = (int)negative_errno(REAL(connect)(fd, addr, size));
	is_under_way = ret == -EINPROGRESS || ret == -EINTR;
	if (ret && !is_under_way)
		client_port_release(sock, fd);
	if (ret && !is_under_way && ret != -ECONNREFUSED)
		return ret;
	memcpy(&sock->destination, addr, MIN(size, sizeof(sock->destination)));
	if (ret == -ECONNREFUSED)
		return convert_refused(sock, fd) ? 0 : ret;
	become_client(sock, fd);
	if (is_under_way)
		tcp_socket_set_connecting(sock, true);
	else
		tcp_note_connected(sock, fd);
	return ret;
}

API int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	struct direct_call direct;
	struct tcp_call tcp;
	int ret = BY_KERNEL;

	convert_if_refused(fd);
	if (tcp_call_begin(&tcp, fd)) {
		ret = connect_by_tcp(tcp.sock, fd, addr.__sockaddr__, len);
		tcp_call_end(&tcp);
	} else if (direct_call_begin(&direct, fd)) {
		ret = client_connect(direct.sock, fd, addr.__sockaddr__, len);
		direct_call_end(&direct);
	}
	return ret == BY_KERNEL ? REAL(connect)(fd, addr, len) : (int)libc_result(ret);
}

static int prepare_to_listen(int fd)
{
	struct tcp_socket *sock = tcp_socket_get(fd);
	int ret = 0;

	if (!sock)
		return 0;
	if (sock->role == ROLE_NONE && policy_get()->listen != LISTEN_TCP)
		ret = convert_to_listen(sock, fd);
	else if (sock->role == ROLE_NONE)
		sock->role = ROLE_LISTENER;
	object_put(&sock->object);
	return ret;
}

API int listen(int fd, int n)
{
	struct direct_call direct;
	int ret = prepare_to_listen(fd);

	if (ret)
		return (int)libc_result(ret);
	if (!direct_call_begin(&direct, fd))
		return REAL(listen)(fd, n);
	ret = listener_start(direct.sock, fd, n);
	direct_call_end(&direct);
	return ret == BY_KERNEL ? REAL(listen)(fd, n) : (int)libc_result(ret);
}

/*
 * Examines a listener that is direct, or came by exec or SCM_RIGHTS. Returns its address family, or
 * 0 if its connections may not move.
 */
static int examine_listener(int fd, bool *has_tcp_only_option)
{
	const int family = kernel_option(fd, SOL_SOCKET, SO_DOMAIN, AF_UNSPEC);

	if ((family != AF_INET && family != AF_INET6) ||
	    !rules_allow(&policy_get()->rules, family, SOCK_STREAM,
			 kernel_option(fd, SOL_SOCKET, SO_PROTOCOL, -1)))
		return 0;
	*has_tcp_only_option = kernel_options_need_tcp(fd);
	return family;
}

/* An accepted socket inherits its listener's options. */
static void track_accepted(int listener_fd, int fd, int flags)
{
	struct tcp_socket *listener = tcp_socket_get(listener_fd);
	bool has_tcp_only_option = listener && listener->has_tcp_only_option;
	const int family =
		listener ? listener->family : examine_listener(listener_fd, &has_tcp_only_option);

	if (family && !object_exists(listener_fd)) {
		listener = tcp_track(listener_fd, family, ROLE_LISTENER);
		if (listener)
			listener->has_tcp_only_option = has_tcp_only_option;
	}
	if (listener)
		object_put(&listener->object);
	if (family && has_tcp_only_option)
		trace_transport(fd, "TCP", "its listener has an option that needs TCP", 0);
	if (family && !has_tcp_only_option)
		track(fd, family, ROLE_SERVER, flags);
	else
		object_set(fd, NULL);
}

static int accept_for_program(int fd, __SOCKADDR_ARG addr, socklen_t *size, int flags)
{
	const int error = errno;
	struct direct_call direct;
	int ret = BY_KERNEL;

	if (direct_call_begin(&direct, fd)) {
		ret = listener_accept(direct.sock, fd, addr.__sockaddr__, size, flags);
		direct_call_end(&direct);
		if (ret >= 0 && object_exists(ret))
			return ret;
	}
	if (ret == BY_KERNEL) {
		ret = REAL(accept4)(fd, addr, size, flags);
		if (ret < 0 && free_descriptors())
			ret = REAL(accept4)(fd, addr, size, flags);
		ret = (int)negative_errno(ret);
	}
	if (ret < 0)
		return (int)libc_result(ret);
	if (process_is_sandboxed)
		object_set(ret, NULL);
	else
		track_accepted(fd, ret, flags);
	errno = error;
	return ret;
}

API int accept(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len)
{
	if (CALLED_BY_LIBRARY())
		return REAL(accept)(fd, addr, addr_len);
	return accept_for_program(fd, addr, addr_len, 0);
}

API int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len, int flags)
{
	if (CALLED_BY_LIBRARY())
		return REAL(accept4)(fd, addr, addr_len, flags);
	return accept_for_program(fd, addr, addr_len, flags);
}

API int shutdown(int fd, int how)
{
	struct direct_call direct;
	struct tcp_call tcp;
	int ret = BY_KERNEL;

	if (tcp_call_begin(&tcp, fd)) {
		ret = tcp_shut_down(tcp.sock, fd, how);
		tcp_call_end(&tcp);
	} else if (direct_call_begin(&direct, fd)) {
		ret = direct_shut_down(direct.sock, fd, how);
		direct_call_end(&direct);
	}
	return ret == BY_KERNEL ? REAL(shutdown)(fd, how) : (int)libc_result(ret);
}

static int ask_for_name(int fd, struct sockaddr *addr, socklen_t *size,
			int (*ask)(int rsocket, struct sockaddr *addr, socklen_t *size))
{
	struct direct_socket *sock = direct_get(fd);
	int ret = rsocket_of(sock, fd);

	if (ret >= 0)
		ret = (int)negative_errno(ON_PRIVATE_HEAP(ask(ret, addr, size)));
	if (sock)
		direct_put(sock);
	return ret;
}

API int getsockname(int fd, __SOCKADDR_ARG addr, socklen_t *len)
{
	const int ret = ask_for_name(fd, addr.__sockaddr__, len, rgetsockname);

	return ret == BY_KERNEL ? REAL(getsockname)(fd, addr, len) : (int)libc_result(ret);
}

API int getpeername(int fd, __SOCKADDR_ARG addr, socklen_t *len)
{
	const int ret = ask_for_name(fd, addr.__sockaddr__, len, rgetpeername);

	return ret == BY_KERNEL ? REAL(getpeername)(fd, addr, len) : (int)libc_result(ret);
}
