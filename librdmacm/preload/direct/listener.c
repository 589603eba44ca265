// SPDX-License-Identifier: BSD-2-Clause
#include "preload/direct/listener.h"

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/fork.h"
#include "common/macros.h"
#include "common/sockaddr.h"
#include "preload/base/handlers.h"
#include "preload/base/policy.h"
#include "preload/base/real.h"
#include "preload/base/rsocket_calls.h"
#include "preload/direct/handover.h"
#include "preload/direct/registration.h"
#include "preload/direct/socket.h"

enum {
	/* A process that has just ended keeps its port for a moment. */
	CLAIM_TRIES = 20,
	CLAIM_PAUSE_MS = 50,
};

static const char cannot_reopen[] = "RDMA cannot listen again after a fork or a change of user";

/* The kernel socket chooses the port, and reserves it. */
static int ensure_port(const struct direct_socket *sock, int fd)
{
	union sockaddr_any addr = sockaddr_load(NULL);
	socklen_t size = sizeof(addr);

	if (REAL(getsockname)(fd, &addr.sa, &size))
		return last_error();
	if (sockaddr_port(&addr.sa))
		return 0;
	addr = sockaddr_from_host(sock->family, &in6addr_any);
	return REAL(bind)(fd, &addr.sa, sockaddr_size(&addr.sa)) ? last_error() : 0;
}

/* Soft-iWARP listens on the same TCP port, which the kernel socket has to allow. */
static int listen_beside(int fd, int rsocket, int backlog)
{
	socklen_t size = sizeof(int);
	const int yes = 1;
	int reuse = 0;
	int ret;

	REAL(getsockopt)(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, &size);
	REAL(setsockopt)(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
	ret = direct_copy_address(fd, rsocket);
	if (!ret && rlisten(rsocket, backlog))
		ret = last_error();
	REAL(setsockopt)(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof(reuse));
	return ret;
}

static int open_listener(struct direct_socket *sock, int fd)
{
	const int rsocket = direct_open_rsocket(sock);
	const int ret = rsocket < 0 ? rsocket : listen_beside(fd, rsocket, sock->backlog);

	if (ret && rsocket >= 0)
		rclose(rsocket);
	if (!ret)
		sock->rsocket = rsocket;
	return ret;
}

/* A listener on both transports must not block in raccept(), or it would miss TCP clients. */
static void set_flags(const struct direct_socket *listener, int fd)
{
	if (listener->hears_tcp)
		rfcntl(listener->rsocket, F_SETFL, O_NONBLOCK);
	else
		direct_copy_flags(fd, listener->rsocket);
}

static int listen_on_rdma(struct direct_socket *sock, int fd)
{
	int ret = open_listener(sock, fd);

	if (ret == -EADDRINUSE || ret == -EACCES || (ret && !policy_get()->falls_back))
		return ret;
	if (ret) {
		direct_enter(sock, DIRECT_ON_KERNEL);
		trace_transport(fd, "TCP", "RDMA cannot listen there", ret);
		return BY_KERNEL;
	}
	if (policy_get()->listen != LISTEN_RDMA) {
		ret = REAL(listen)(fd, sock->backlog) ? last_error() : 0;
		sock->hears_tcp = !ret;
	}
	if (!sock->hears_tcp)
		exec_mark(fd);
	sock->generation = fork_generation();
	sock->in_use = !list_is_empty(&sock->registrations);
	set_flags(sock, fd);
	direct_enter(sock, DIRECT_LISTENING);
	trace_transport(fd, sock->hears_tcp ? "RDMA and TCP" : "RDMA",
			ret ? "TCP cannot listen too" : "it listens", ret);
	return 0;
}

static int start_locked(struct direct_socket *sock, int fd, int backlog)
{
	int ret;

	if (sock->state == DIRECT_ON_RDMA || sock->state == DIRECT_TRYING)
		return rlisten(sock->rsocket, backlog) ? last_error() : 0;
	if (sock->state != DIRECT_NEW && sock->state != DIRECT_LISTENING)
		return BY_KERNEL;
	sock->backlog = backlog;
	if (sock->state == DIRECT_LISTENING) {
		if (sock->generation == fork_generation() && sock->rsocket >= 0)
			rlisten(sock->rsocket, backlog);
		return sock->hears_tcp ? BY_KERNEL : 0;
	}
	ret = ensure_port(sock, fd);
	return ret ? ret : listen_on_rdma(sock, fd);
}

int listener_start(struct direct_socket *sock, int fd, int backlog)
{
	int ret;

	lock_acquire(&sock->lock);
	ret = start_locked(sock, fd, backlog);
	lock_release(&sock->lock);
	return ret;
}

/* Listens on an unadvertised loopback port, so that the process waits as an idle worker does. */
static int open_idle_listener(const struct direct_socket *listener)
{
	union sockaddr_any addr = sockaddr_from_host(listener->family, &in6addr_loopback);
	const int fd = direct_open_rsocket(listener);

	if (listener->family == AF_INET)
		addr.in.sin_addr.s_addr = htobe32(INADDR_LOOPBACK);
	if (fd >= 0 && !rbind(fd, &addr.sa, sockaddr_size(&addr.sa)))
		rlisten(fd, 0);
	return fd < 0 ? -1 : fd;
}

void listener_claim(struct direct_socket *listener, int fd)
{
	const struct timespec pause = clock_timespec(CLAIM_PAUSE_MS * NS_PER_MS);
	int ret;

	/* Another thread may have made the listener fall back to TCP. */
	if (listener->state != DIRECT_LISTENING)
		return;
	listener->in_use = true;
	if (listener->generation == fork_generation() && listener->rsocket >= 0)
		return;
	direct_close_rsocket(listener);
	handover_request(listener);
	ret = open_listener(listener, fd);
	for (int tries = 1; ret == -EADDRINUSE && tries < CLAIM_TRIES; tries++) {
		nanosleep(&pause, NULL);
		ret = open_listener(listener, fd);
	}
	if (ret && ret != -EADDRINUSE && policy_get()->falls_back &&
	    !REAL(listen)(fd, listener->backlog)) {
		exec_unmark(fd);
		direct_enter(listener, DIRECT_ON_KERNEL);
		trace_transport(fd, "TCP", cannot_reopen, ret);
		return;
	}
	if (ret)
		listener->rsocket = open_idle_listener(listener);
	listener->generation = fork_generation();
	set_flags(listener, fd);
	if (!ret)
		trace_transport(fd, "RDMA", "this process has taken the listener over", 0);
	else if (ret != -EADDRINUSE)
		trace_transport(fd, listener->hears_tcp ? "TCP" : "nothing", cannot_reopen, ret);
	else
		trace_transport(fd, listener->hears_tcp ? "TCP" : "nothing",
				"only one process can accept by RDMA", ret);
}

static void close_unless_kept(void *fd)
{
	if (*(int *)fd >= 0)
		fd_close(*(int *)fd);
}

static int publish(const struct direct_socket *listener, int fd, int rsocket, int flags)
{
	struct direct_socket *sock = direct_create(listener->family, SOCK_STREAM, DIRECT_ON_RDMA);

	if (!sock) {
		rsetsockopt(rsocket, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			    sizeof(struct linger));
		rclose(rsocket);
		return -ENOMEM;
	}
	sock->rsocket = rsocket;
	if (flags & SOCK_NONBLOCK)
		rfcntl(rsocket, F_SETFL, O_NONBLOCK);
	direct_use_rdma(sock, fd, "it was accepted");
	return object_set(fd, &sock->object);
}

/* As in the kernel, the descriptor is allocated first, so that EMFILE loses no client. */
static int accept_rsocket(const struct direct_socket *listener, struct sockaddr *addr,
			  socklen_t *size, int flags)
{
	int fd = REAL(socket)(listener->family == AF_IB ? AF_INET : listener->family,
			      SOCK_STREAM | flags, 0);
	struct cleanup cleanup;
	int ret;

	if (fd < 0)
		return last_error();
	cleanup_push(&cleanup, close_unless_kept, &fd);
	ret = (int)negative_errno(raccept(listener->rsocket, addr, size));
	if (ret >= 0)
		ret = publish(listener, fd, ret, flags);
	if (!ret) {
		ret = fd;
		fd = -1;
	}
	cleanup_run(&cleanup);
	return ret;
}

static int accept_from_kernel(int fd, struct sockaddr *addr, socklen_t *size, int flags)
{
	const int accepted = REAL(accept4)(fd, addr, size, flags);

	if (accepted < 0)
		return last_error();
	object_set(accepted, NULL);
	return accepted;
}

/* poll() does not tell which signal came, so SA_RESTART counts only if every handler has it. */
static bool handlers_restart(void)
{
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_DFL &&
		    action.sa_handler != SIG_IGN && !(action.sa_flags & SA_RESTART))
			return false;
	}
	return true;
}

static int accept_timeout_ms(int fd)
{
	struct timeval limit = { 0 };
	socklen_t size = sizeof(limit);

	if (REAL(fcntl)(fd, F_GETFL) & O_NONBLOCK)
		return 0;
	REAL(getsockopt)(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, &size);
	if (!limit.tv_sec && !limit.tv_usec)
		return -1;
	return clock_poll_timeout(clock_ns_after(clock_ns_of(limit.tv_sec, limit.tv_usec * 1000)));
}

static int accept_either(struct direct_socket *listener, int fd, struct sockaddr *addr,
			 socklen_t *size, int flags)
{
	static atomic_uint turn;
	const int timeout = accept_timeout_ms(fd);
	int ret = -EAGAIN;

	while (ret == -EAGAIN) {
		struct pollfd sources[] = { { listener->rsocket, POLLIN, 0 }, { fd, POLLIN, 0 } };
		const int ready = rpoll(sources, ARRAY_SIZE(sources), timeout);

		if (!ready)
			break;
		if (ready < 0) {
			ret = last_error();
			ret = ret == -EINTR && timeout < 0 && handlers_restart() ? -EAGAIN : ret;
			interruption_clear();
		} else if (sources[0].revents && (!sources[1].revents || turn++ % 2)) {
			ret = accept_rsocket(listener, addr, size, flags);
		} else {
			ret = accept_from_kernel(fd, addr, size, flags);
			if (ret >= 0)
				trace_transport(ret, "TCP", "the client came by TCP", 0);
		}
	}
	return ret;
}

int listener_accept(struct direct_socket *listener, int fd, struct sockaddr *addr, socklen_t *size,
		    int flags)
{
	if (flags & ~(SOCK_NONBLOCK | SOCK_CLOEXEC))
		return -EINVAL;
	if (listener->state == DIRECT_ON_RDMA)
		return accept_rsocket(listener, addr, size, flags);
	if (listener->state != DIRECT_LISTENING)
		return BY_KERNEL;
	lock_acquire(&listener->lock);
	listener_claim(listener, fd);
	lock_release(&listener->lock);
	if (listener->state == DIRECT_ON_KERNEL)
		return BY_KERNEL;
	if (listener->hears_tcp)
		return accept_either(listener, fd, addr, size, flags);
	return accept_rsocket(listener, addr, size, flags);
}

static void suspend(struct object *object, int fd)
{
	struct direct_socket *sock = direct_of(object);

	(void)fd;
	lock_acquire(&sock->lock);
	if (sock->state == DIRECT_LISTENING && direct_has_own_rsocket(sock)) {
		const int rsocket = atomic_exchange(&sock->rsocket, -1);

		sock->suspended = true;
		registrations_move(sock);
		rclose(rsocket);
	}
	lock_release(&sock->lock);
}

void listeners_suspend(void)
{
	direct_for_each(suspend);
}

static void resume(struct object *object, int fd)
{
	struct direct_socket *sock = direct_of(object);

	lock_acquire(&sock->lock);
	if (sock->suspended) {
		const bool in_use = sock->in_use;

		sock->suspended = false;
		listener_claim(sock, fd);
		sock->in_use = in_use;
		registrations_move(sock);
	}
	lock_release(&sock->lock);
}

void listeners_resume(void)
{
	direct_for_each(resume);
}
