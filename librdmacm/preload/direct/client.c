// SPDX-License-Identifier: BSD-2-Clause
#include "preload/direct/client.h"

#include <netinet/tcp.h>

#include "common/fork.h"
#include "preload/base/policy.h"
#include "preload/base/real.h"
#include "preload/base/rsocket_calls.h"
#include "preload/base/silent_hosts.h"

enum {
	DNS_PORT = 53
};

static struct silent_hosts hosts_without_rdma;

static bool is_name_server(const struct sockaddr *addr, socklen_t size)
{
	const struct sockaddr_in *ip = (const void *)addr;

	/* The port is in the same place in both families. */
	return addr && size >= sizeof(*ip) &&
	       (addr->sa_family == AF_INET || addr->sa_family == AF_INET6) &&
	       be16toh(ip->sin_port) == DNS_PORT;
}

bool client_keep_dns_on_kernel(struct direct_socket *sock, int fd, const struct sockaddr *addr,
			       socklen_t size)
{
	union sockaddr_any local = sockaddr_load(NULL);
	socklen_t local_size = sizeof(local);

	if (sock->type != SOCK_DGRAM || !is_name_server(addr, size))
		return false;
	lock_acquire(&sock->lock);
	if (sock->state == DIRECT_ON_RDMA) {
		rgetsockname(sock->rsocket, &local.sa, &local_size);
		direct_enter(sock, DIRECT_ON_KERNEL);
		direct_close_rsocket(sock);
		if (sockaddr_port(&local.sa))
			(void)REAL(bind)(fd, &local.sa, local_size);
		trace_transport(fd, "UDP", "it talks to a name server", 0);
	}
	lock_release(&sock->lock);
	return true;
}

static int open_client(struct direct_socket *sock, int fd)
{
	const int rsocket = direct_open_rsocket(sock);

	if (rsocket < 0)
		return rsocket;
	sock->rsocket = rsocket;
	sock->generation = fork_generation();
	direct_copy_flags(fd, rsocket);
	return sock->is_bound ? direct_copy_address(fd, rsocket) : 0;
}

static int call_rconnect(const struct direct_socket *sock)
{
	const struct sockaddr *addr = &sock->destination.sa;

	return (int)negative_errno(rconnect(sock->rsocket, addr, sockaddr_size(addr)));
}

/* Sets the rsocket's connect time-out to `limit` ms, or for 0 to the program's TCP_USER_TIMEOUT. */
static void limit_connecting(const struct direct_socket *sock, int fd, int limit)
{
	socklen_t size = sizeof(int);
	int ms = 0;

	REAL(getsockopt)(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &ms, &size);
	rsetsockopt(sock->rsocket, IPPROTO_TCP, TCP_USER_TIMEOUT, limit ? &limit : &ms, size);
}

bool client_may_try(const union sockaddr_any *destination)
{
	return !is_name_server(&destination->sa, sizeof(*destination)) && can_lock_memory() &&
	       !silent_hosts_has(&hosts_without_rdma, destination);
}

static void give_up(struct direct_socket *sock, int fd, int ret)
{
	if (ret == -ETIMEDOUT || ret == -EHOSTUNREACH)
		silent_hosts_add(&hosts_without_rdma, &sock->destination);
	trace_info(NULL, "preload: fd %d is refused by TCP, and RDMA cannot connect: %s", fd,
		   trace_result(ret));
}

int client_try(struct direct_socket *sock, int fd)
{
	int ret = open_client(sock, fd);

	if (!ret) {
		rfcntl(sock->rsocket, F_SETFL, O_NONBLOCK);
		limit_connecting(sock, fd, policy_get()->connect_ms);
		ret = call_rconnect(sock);
	}
	if (ret && ret != -EINPROGRESS) {
		give_up(sock, fd, ret);
		return ret;
	}
	sock->state = DIRECT_TRYING;
	return 0;
}

/* Clears the refusal from the kernel socket, which would give an error and then an end of file. */
static void forget_refusal(int fd)
{
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };
	socklen_t size = sizeof(int);
	int error;

	(void)REAL(connect)(fd, &nowhere, sizeof(nowhere));
	REAL(getsockopt)(fd, SOL_SOCKET, SO_ERROR, &error, &size);
}

void client_settle(struct direct_socket *sock, int fd)
{
	struct pollfd outcome = { sock->rsocket, POLLOUT | POLLIN, 0 };
	struct tcp_info info = { .tcpi_state = TCP_SYN_SENT };
	socklen_t size = sizeof(info);
	int ret = 0;

	if (sock->state != DIRECT_TRYING)
		return;
	/* Use the TCP state, since a connection with no room to send has no poll() event. */
	rpoll(&outcome, 1, 0);
	if (rgetsockopt(sock->rsocket, IPPROTO_TCP, TCP_INFO, &info, &size))
		info.tcpi_state = TCP_CLOSE;
	if (info.tcpi_state == TCP_SYN_SENT)
		return;
	/* A success is left for the program's next connect() to report. */
	if (info.tcpi_state == TCP_CLOSE)
		ret = call_rconnect(sock);
	if (ret && ret != -EISCONN) {
		give_up(sock, fd, ret);
		direct_enter(sock, DIRECT_ON_KERNEL);
		return;
	}
	forget_refusal(fd);
	limit_connecting(sock, fd, 0);
	direct_copy_flags(fd, sock->rsocket);
	direct_use_rdma(sock, fd, "TCP was refused, and it has connected directly");
}

int client_await_outcome(struct direct_socket *sock, int fd, bool may_wait)
{
	for (;;) {
		struct pollfd outcome = { sock->rsocket, POLLIN | POLLOUT, 0 };

		lock_acquire(&sock->lock);
		client_settle(sock, fd);
		lock_release(&sock->lock);
		if (sock->state != DIRECT_TRYING)
			return 0;
		if (!may_wait)
			return -EAGAIN;
		if (rpoll(&outcome, 1, -1) < 0)
			return last_error();
	}
}

/*
 * Prepares a connect() with RDMACM_PRELOAD_FALLBACK=none. After 0, the socket's state says whether
 * the rsocket or the kernel makes the call.
 */
static int start(struct direct_socket *sock, int fd, const struct sockaddr *addr, socklen_t size)
{
	int ret;

	if (!addr || size < sizeof(struct sockaddr_in) || addr->sa_family != sock->family)
		return 0;
	if (is_name_server(addr, size)) {
		direct_enter(sock, DIRECT_ON_KERNEL);
		trace_transport(fd, "TCP", "it talks to a name server", 0);
		return 0;
	}
	/* Soft-iWARP connects from the same TCP port, which the kernel socket has to allow. */
	if (sock->is_bound)
		REAL(setsockopt)(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	ret = open_client(sock, fd);
	if (!ret) {
		direct_use_rdma(sock, fd, "it connects, and may not fall back");
		return 0;
	}
	trace_transport(fd, "nothing", "RDMA cannot connect, and it may not fall back", ret);
	direct_close_rsocket(sock);
	return ret;
}

static bool calls_off(const struct sockaddr *addr, socklen_t size)
{
	return addr && size >= sizeof(sa_family_t) && addr->sa_family == AF_UNSPEC;
}

int client_connect(struct direct_socket *sock, int fd, const struct sockaddr *addr, socklen_t size)
{
	int ret = 0;

	if (client_keep_dns_on_kernel(sock, fd, addr, size))
		return BY_KERNEL;
	lock_acquire(&sock->lock);
	if (sock->state == DIRECT_NEW) {
		ret = start(sock, fd, addr, size);
	} else if (sock->state == DIRECT_TRYING && calls_off(addr, size)) {
		direct_enter(sock, DIRECT_ON_KERNEL);
		direct_close_rsocket(sock);
	}
	lock_release(&sock->lock);
	if (!ret && sock->state == DIRECT_TRYING)
		ret = client_await_outcome(sock, fd, !(REAL(fcntl)(fd, F_GETFL) & O_NONBLOCK));
	if (ret)
		return ret == -EAGAIN ? -EALREADY : ret;
	if (sock->state == DIRECT_ON_RDMA)
		return (int)negative_errno(rconnect(sock->rsocket, addr, size));
	return sock->state == DIRECT_LISTENING ? -EISCONN : BY_KERNEL;
}
