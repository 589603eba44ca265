// SPDX-License-Identifier: BSD-2-Clause
/* setsockopt() and getsockopt(). */
#include <netinet/tcp.h>
#include <string.h>

#include "preload/base/real.h"
#include "preload/direct/options.h"
#include "preload/direct/transport.h"
#include "preload/tcp/call.h"
#include "preload/tcp/client_port.h"
#include "preload/tcp/kernel.h"
#include "preload/tcp/tracking.h"
#include "preload/wrappers/conversion.h"

/* A move sets SO_LINGER itself, so the program may read or change it only on TCP. */
static bool is_borrowed(int level, int name)
{
	return level == SOL_SOCKET && name == SO_LINGER;
}

/*
 * Returns the connection to TCP and counts the call as a writer, so that no new move pauses the
 * stream.
 */
static void return_and_pause_moves(struct tcp_call *call)
{
	do
		tcp_return(call->sock, call->fd, "the program uses an option that a move affects");
	while (!tcp_call_enter_kernel(call, OUTPUT, &call->sock->shared.state->writers));
}

static int set_rdma_option(struct tcp_socket *sock, int name, const void *value, socklen_t size)
{
	if (name < 0 || name >= (int)ARRAY_SIZE(sock->rdma_options))
		return -ENOPROTOOPT;
	if (!value)
		return -EFAULT;
	if (size < sizeof(uint32_t))
		return -EINVAL;
	memcpy(&sock->rdma_options[name], value, sizeof(uint32_t));
	sock->rdma_options_set |= 1U << name;
	return 0;
}

/* The lock is needed because a move changes some options temporarily while holding it. */
static int set_in_kernel(struct tcp_socket *sock, int fd, int level, int name, const void *value,
			 socklen_t size)
{
	const bool is_moving = sock->move;
	int ret;

	if (is_moving)
		lock_acquire(&sock->lock);
	ret = (int)negative_errno(REAL(setsockopt)(fd, level, name, value, size));
	if (is_moving)
		lock_release(&sock->lock);
	return ret;
}

static int set_on_tcp(struct tcp_call *call, int level, int name, const void *value, socklen_t size)
{
	static const char reason[] = "the program has set an option that needs TCP";
	struct tcp_socket *sock = call->sock;
	int ret;

	if (level == SOL_RDMA)
		return set_rdma_option(sock, name, value, size);
	if (client_port_set_option(sock, level, name, value, size))
		return 0;
	if (is_borrowed(level, name))
		return_and_pause_moves(call);
	ret = set_in_kernel(sock, call->fd, level, name, value, size);
	if (ret)
		return ret;
	client_port_note_option(sock, level, name);
	sock->has_own_reuse_port |= level == SOL_SOCKET && name == SO_REUSEPORT;
	if (kernel_option_needs_tcp(call->fd, level, name)) {
		sock->has_tcp_only_option = true;
		tcp_socket_keep_on_tcp(sock, call->fd, reason);
	}
	return 0;
}

/*
 * Unlike tcp_call_begin(), this accepts sockets that stay on TCP: a listener's options are
 * inherited.
 */
static bool begin(struct tcp_call *call, int fd)
{
	struct tcp_socket *sock = tcp_socket_get(fd);

	if (sock)
		tcp_call_begin_with(call, sock, fd);
	return sock;
}

API int setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
	struct direct_call direct;
	struct tcp_call tcp;
	int ret = BY_KERNEL;

	/* Kernel TLS must not be switched on while bytes are still to be sent again. */
	if (level == IPPROTO_TCP && (optname == TCP_ULP || optname == TCP_REPAIR))
		tcp_keep_on_tcp(fd, "the program sets an option that needs TCP");
	if (begin(&tcp, fd)) {
		ret = set_on_tcp(&tcp, level, optname, optval, optlen);
		tcp_call_end(&tcp);
	} else if (direct_call_begin(&direct, fd)) {
		ret = direct_set_option(direct.sock, fd, level, optname, optval, optlen);
		direct_call_end(&direct);
	}
	if (ret == BY_KERNEL)
		return REAL(setsockopt)(fd, level, optname, optval, optlen);
	return (int)libc_result(ret);
}

static int get_rdma_option(struct tcp_socket *sock, int fd, int name, void *value, socklen_t *size)
{
	struct direct_socket *sample = direct_copy_of(sock, fd);
	int ret;

	if (!sample)
		return -ENOMEM;
	ret = direct_get_rdma_option(sample, name, value, size);
	direct_put(sample);
	return ret;
}

/* Returns true, and the value that the program expects, if the kernel's may differ from it. */
static bool get_own_value(struct tcp_socket *sock, int level, int name, int *value)
{
	if (client_port_get_option(sock, level, name, value))
		return true;
	if (level != SOL_SOCKET)
		return false;
	switch (name) {
	case SO_ERROR:
		*value = atomic_exchange(&sock->shared.state->error, 0);
		return *value;
	case SO_REUSEPORT:
		*value = 0;
		return !sock->has_own_reuse_port && sock->role == ROLE_CLIENT;
	case SO_RCVLOWAT:
		*value = 1;
		return sock->shared.state->owner;
	default:
		return false;
	}
}

static int get_on_tcp(struct tcp_call *call, int level, int name, void *value, socklen_t *size)
{
	struct tcp_socket *sock = call->sock;
	int answer;

	if (level == SOL_RDMA)
		return get_rdma_option(sock, call->fd, name, value, size);
	if (is_borrowed(level, name))
		return_and_pause_moves(call);
	if (REAL(getsockopt)(call->fd, level, name, value, size))
		return last_error();
	if (!get_own_value(sock, level, name, &answer))
		return 0;
	/* IPv4 answers in one byte if the buffer is shorter than an int. */
	if (level == IPPROTO_IP && *size == 1)
		*(uint8_t *)value = (uint8_t)answer;
	else
		memcpy(value, &answer, *size);
	return 0;
}

API int getsockopt(int fd, int level, int optname, void *optval, socklen_t *optlen)
{
	struct direct_call direct;
	struct tcp_call tcp;
	int ret = BY_KERNEL;

	convert_if_refused(fd);
	if (begin(&tcp, fd)) {
		ret = get_on_tcp(&tcp, level, optname, optval, optlen);
		tcp_call_end(&tcp);
	} else if (direct_call_begin(&direct, fd)) {
		ret = direct_get_option(direct.sock, fd, level, optname, optval, optlen);
		direct_call_end(&direct);
	}
	if (ret == BY_KERNEL)
		return REAL(getsockopt)(fd, level, optname, optval, optlen);
	return (int)libc_result(ret);
}
