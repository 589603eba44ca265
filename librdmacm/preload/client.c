// SPDX-License-Identifier: BSD-2-Clause
#include "preload/client.h"

#include <netinet/tcp.h>
#include <rdma/rsocket.h>

#include "preload/policy.h"
#include "preload/real.h"
#include "sockaddr.h"
#include "util/fork.h"
#include "util/macros.h"

enum {
	DNS_PORT = 53
};

static bool is_name_server(const struct sockaddr *addr, socklen_t size)
{
	const struct sockaddr_in *ip = (const void *)addr;

	/* The port is in the same place in both families. */
	return addr && size >= sizeof(*ip) &&
	       (addr->sa_family == AF_INET || addr->sa_family == AF_INET6) &&
	       be16toh(ip->sin_port) == DNS_PORT;
}

bool client_spare_dns(struct conduit *conduit, int fd, const struct sockaddr *addr, socklen_t size)
{
	union sockaddr_any local = sockaddr_load(NULL);
	socklen_t local_size = sizeof(local);

	if (conduit->type != SOCK_DGRAM || !is_name_server(addr, size))
		return false;
	lock_acquire(&conduit->lock);
	if (conduit->state == ON_RDMA) {
		rgetsockname(conduit->rsocket, &local.sa, &local_size);
		conduit_enter(conduit, ON_KERNEL);
		rclose(atomic_exchange(&conduit->rsocket, -1));
		if (sockaddr_port(&local.sa))
			(void)REAL(bind)(fd, &local.sa, local_size);
		conduit_trace(fd, "UDP", "it talks to a name server", 0);
	}
	lock_release(&conduit->lock);
	return true;
}

/* Undoes what open_client() has allowed. The rsocket has the program's value. */
static void restore_reuse(const struct conduit *conduit, int fd)
{
	socklen_t size = sizeof(int);
	int reuse;

	if (conduit->bound && conduit->rsocket >= 0 &&
	    !rgetsockopt(conduit->rsocket, SOL_SOCKET, SO_REUSEADDR, &reuse, &size))
		REAL(setsockopt)(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, size);
}

/* Starts to connect before any other thread can see the kernel socket, and without waiting. */
static void fall_back(struct conduit *conduit, int fd, int cause)
{
	const int flags = REAL(fcntl)(fd, F_GETFL);

	restore_reuse(conduit, fd);
	REAL(fcntl)(fd, F_SETFL, flags | O_NONBLOCK);
	if (REAL(connect)(fd, (struct sockaddr *)&conduit->destination,
			  conduit->destination_size) &&
	    errno != EINPROGRESS)
		conduit->error = errno;
	REAL(fcntl)(fd, F_SETFL, flags);
	conduit_enter(conduit, ON_KERNEL);
	conduit_trace(fd, "TCP", "RDMA cannot connect", cause);
}

static void copy_user_timeout(int fd, int rsocket, int fallback)
{
	socklen_t size = sizeof(int);
	int ms = 0;

	REAL(getsockopt)(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &ms, &size);
	rsetsockopt(rsocket, IPPROTO_TCP, TCP_USER_TIMEOUT, ms ? &ms : &fallback, sizeof(int));
}

static void conclude(struct conduit *conduit, int fd, int ret)
{
	if (ret == -EINPROGRESS || ret == -EALREADY || ret == -EINTR) {
		conduit_enter(conduit, TRYING);
	} else if (!ret || ret == -EISCONN) {
		copy_user_timeout(fd, conduit->rsocket, 0);
		conduit_use_rdma(conduit, fd, "it has connected");
	} else {
		fall_back(conduit, fd, ret);
	}
}

static int call_rconnect(const struct conduit *conduit)
{
	const struct sockaddr *addr = (const void *)&conduit->destination;

	return rconnect(conduit->rsocket, addr, conduit->destination_size) ? last_error() : 0;
}

void client_settle(struct conduit *conduit, int fd)
{
	struct pollfd outcome = { conduit->rsocket, POLLOUT | POLLIN, 0 };
	struct tcp_info info = { .tcpi_state = TCP_SYN_SENT };
	socklen_t size = sizeof(info);

	if (conduit->state != TRYING || conduit->dialling)
		return;
	/* Only the state tells, since a connection with no room to send is ready for nothing. */
	rpoll(&outcome, 1, 0);
	if (rgetsockopt(conduit->rsocket, IPPROTO_TCP, TCP_INFO, &info, &size))
		info.tcpi_state = TCP_CLOSE;
	/* A success is left for the program's next connect() to report. */
	if (info.tcpi_state != TCP_SYN_SENT)
		conclude(conduit, fd, info.tcpi_state == TCP_CLOSE ? call_rconnect(conduit) : 0);
}

static int open_client(struct conduit *conduit, int fd)
{
	const int rsocket = conduit_open_rsocket(conduit);

	if (rsocket < 0)
		return rsocket;
	conduit->rsocket = rsocket;
	conduit->generation = fork_generation();
	conduit_copy_flags(fd, rsocket);
	if (policy_get()->falls_back)
		copy_user_timeout(fd, rsocket, policy_get()->connect_ms);
	if (!conduit->bound)
		return 0;
	/* Soft-iWARP connects from the same TCP port, which the kernel socket has to allow. */
	REAL(setsockopt)(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	return conduit_copy_address(fd, rsocket);
}

static void stop_dialling(void *argument)
{
	struct conduit *conduit = argument;

	lock_acquire(&conduit->lock);
	conduit->dialling = false;
	lock_release(&conduit->lock);
}

/* Gives the lock up meanwhile, since the call may block. */
static int dial(struct conduit *conduit)
{
	int ret;

	conduit->dialling = true;
	lock_release(&conduit->lock);
	pthread_cleanup_push(stop_dialling, conduit);
	ret = call_rconnect(conduit);
	pthread_cleanup_pop(0);
	lock_acquire(&conduit->lock);
	conduit->dialling = false;
	return ret;
}

static int start_strictly(struct conduit *conduit, int fd, int ret)
{
	if (!ret) {
		conduit_use_rdma(conduit, fd, "it connects, and may not fall back");
		return BY_KERNEL;
	}
	conduit_trace(fd, "nothing", "RDMA cannot connect, and it may not fall back", ret);
	if (conduit->rsocket >= 0)
		rclose(atomic_exchange(&conduit->rsocket, -1));
	return ret;
}

/* BY_KERNEL here means that the state now tells who makes the call. */
static int start(struct conduit *conduit, int fd, const struct sockaddr *addr, socklen_t size)
{
	const struct policy *policy = policy_get();
	int ret;

	if (!addr || size < sizeof(struct sockaddr_in) || size > sizeof(conduit->destination) ||
	    addr->sa_family != conduit->family)
		return BY_KERNEL;
	memcpy(&conduit->destination, addr, size);
	conduit->destination_size = size;
	if (is_name_server(addr, size)) {
		conduit_enter(conduit, ON_KERNEL);
		conduit_trace(fd, "TCP", "it talks to a name server", 0);
		return BY_KERNEL;
	}
	if (policy->fork_mode) {
		conduit_enter(conduit, FORK_CLIENT);
		return BY_KERNEL;
	}
	ret = open_client(conduit, fd);
	if (!policy->falls_back)
		return start_strictly(conduit, fd, ret);
	if (ret)
		fall_back(conduit, fd, ret);
	else
		conduit->state = TRYING;
	return BY_KERNEL;
}

static void start_afresh(struct conduit *conduit)
{
	conduit_enter(conduit, FRESH);
	if (conduit->rsocket >= 0)
		rclose(atomic_exchange(&conduit->rsocket, -1));
}

/* Under the lock. `fell_back` says that TCP has only just begun to connect. */
static int try_rdma(struct conduit *conduit, int fd, const struct sockaddr *addr, socklen_t size,
		    bool *fell_back)
{
	int ret = conduit->state == FRESH ? start(conduit, fd, addr, size) : BY_KERNEL;

	if (conduit->state == TRYING && conduit->dialling)
		return -EALREADY;
	if (conduit->state == TRYING && addr && size >= sizeof(sa_family_t) &&
	    addr->sa_family == AF_UNSPEC)
		start_afresh(conduit);
	if (conduit->state == TRYING) {
		ret = dial(conduit);
		conclude(conduit, fd, ret);
		ret = conduit->state == ON_KERNEL ? BY_KERNEL : ret;
	}
	if (conduit->state == LISTENING)
		return -EISCONN;
	if (conduit->state == ON_KERNEL && conduit->error) {
		ret = -conduit->error;
		conduit->error = 0;
	}
	*fell_back = conduit->state == ON_KERNEL;
	return ret;
}

/* The program's first call must not sound like a second. */
static int follow_tcp(int fd, const struct sockaddr *addr, socklen_t size)
{
	if (!REAL(connect)(fd, addr, size) || errno == EISCONN)
		return 0;
	return errno == EALREADY ? -EINPROGRESS : last_error();
}

int client_connect(struct conduit *conduit, int fd, const struct sockaddr *addr, socklen_t size)
{
	const enum conduit_state before = conduit->state;
	bool fell_back = false;
	bool watched;
	int ret;

	if (client_spare_dns(conduit, fd, addr, size))
		return BY_KERNEL;
	lock_acquire(&conduit->lock);
	watched = conduit->members;
	ret = try_rdma(conduit, fd, addr, size, &fell_back);
	lock_release(&conduit->lock);
	if (ret == BY_KERNEL && conduit->state == ON_RDMA)
		return rconnect(conduit->rsocket, addr, size) ? last_error() : 0;
	if (!fell_back || before != FRESH)
		return ret;
	if (ret == BY_KERNEL)
		ret = follow_tcp(fd, addr, size);

	/* Both have failed, so a retry starts with RDMA. An epoll set could no longer follow it. */
	if (ret && ret != -EINPROGRESS && ret != -EINTR && !watched) {
		lock_acquire(&conduit->lock);
		start_afresh(conduit);
		lock_release(&conduit->lock);
	}
	return ret;
}
