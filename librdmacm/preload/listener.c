// SPDX-License-Identifier: BSD-2-Clause
#include "preload/listener.h"

#include <rdma/rsocket.h>

#include "preload/exec.h"
#include "preload/handover.h"
#include "preload/policy.h"
#include "preload/real.h"
#include "sockaddr.h"
#include "util/clock.h"
#include "util/fork.h"
#include "util/macros.h"

enum {
	/* A process that has just ended keeps its port for a moment. */
	CLAIM_TRIES = 20,
	CLAIM_PAUSE_MS = 50,
};

static const char cannot_reopen[] = "RDMA cannot listen again after a fork or a change of user";

/* The kernel socket chooses the port, and keeps it from others. */
static int ensure_port(const struct conduit *conduit, int fd)
{
	union sockaddr_any addr = sockaddr_load(NULL);
	socklen_t size = sizeof(addr);

	if (REAL(getsockname)(fd, &addr.sa, &size))
		return last_error();
	if (sockaddr_port(&addr.sa))
		return 0;
	addr = sockaddr_from_host(conduit->family, &in6addr_any);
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
	ret = conduit_copy_address(fd, rsocket);
	if (!ret && rlisten(rsocket, backlog))
		ret = last_error();
	REAL(setsockopt)(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof(reuse));
	return ret;
}

static int open_listener(struct conduit *conduit, int fd)
{
	const int rsocket = conduit_open_rsocket(conduit);
	const int ret = rsocket < 0 ? rsocket : listen_beside(fd, rsocket, conduit->backlog);

	if (ret && rsocket >= 0)
		rclose(rsocket);
	if (!ret)
		conduit->rsocket = rsocket;
	return ret;
}

/* With two sources of connections, neither may block. */
static void set_flags(const struct conduit *listener, int fd)
{
	if (listener->hears_tcp)
		rfcntl(listener->rsocket, F_SETFL, O_NONBLOCK);
	else
		conduit_copy_flags(fd, listener->rsocket);
}

static int listen_on_rdma(struct conduit *conduit, int fd)
{
	int ret = open_listener(conduit, fd);

	if (ret == -EADDRINUSE || ret == -EACCES || (ret && !policy_get()->falls_back))
		return ret;
	if (ret) {
		conduit_enter(conduit, ON_KERNEL);
		conduit_trace(fd, "TCP", "RDMA cannot listen there", ret);
		return BY_KERNEL;
	}
	if (policy_get()->listens_to_both) {
		ret = REAL(listen)(fd, conduit->backlog) ? last_error() : 0;
		conduit->hears_tcp = !ret;
	}
	if (!conduit->hears_tcp)
		exec_mark(fd);
	conduit->generation = fork_generation();
	conduit->in_use = conduit->members;
	set_flags(conduit, fd);
	conduit_enter(conduit, LISTENING);
	conduit_trace(fd, conduit->hears_tcp ? "RDMA and TCP" : "RDMA",
		      ret ? "TCP cannot listen too" : "it listens", ret);
	return 0;
}

static int start_locked(struct conduit *conduit, int fd, int backlog)
{
	int ret;

	if (conduit->state == ON_RDMA || conduit->state == TRYING)
		return rlisten(conduit->rsocket, backlog) ? last_error() : 0;
	if (conduit->state != FRESH && conduit->state != LISTENING)
		return BY_KERNEL;
	conduit->backlog = backlog;
	if (conduit->state == LISTENING) {
		if (conduit->generation == fork_generation() && conduit->rsocket >= 0)
			rlisten(conduit->rsocket, backlog);
		return conduit->hears_tcp ? BY_KERNEL : 0;
	}
	if (policy_get()->fork_mode) {
		conduit_enter(conduit, FORK_LISTENING);
		conduit_trace(fd, "TCP", "it listens in fork mode", 0);
		return BY_KERNEL;
	}
	ret = ensure_port(conduit, fd);
	return ret ? ret : listen_on_rdma(conduit, fd);
}

int listener_start(struct conduit *conduit, int fd, int backlog)
{
	int ret;

	lock_acquire(&conduit->lock);
	ret = start_locked(conduit, fd, backlog);
	lock_release(&conduit->lock);
	return ret;
}

/* One that nobody knows of, so that the process waits as an idle worker does. */
static int open_idle_listener(const struct conduit *listener)
{
	union sockaddr_any addr = sockaddr_from_host(listener->family, &in6addr_loopback);
	const int fd = conduit_open_rsocket(listener);

	if (listener->family == AF_INET)
		addr.in.sin_addr.s_addr = htobe32(INADDR_LOOPBACK);
	if (fd >= 0 && !rbind(fd, &addr.sa, sockaddr_size(&addr.sa)))
		rlisten(fd, 0);
	return fd < 0 ? -1 : fd;
}

void listener_claim(struct conduit *listener, int fd)
{
	const struct timespec pause = clock_timespec(CLAIM_PAUSE_MS * NS_PER_MS);
	int ret;

	/* Another thread may have made it fall back. */
	if (listener->state != LISTENING)
		return;
	listener->in_use = true;
	if (listener->generation == fork_generation() && listener->rsocket >= 0)
		return;
	if (listener->rsocket >= 0)
		rclose(atomic_exchange(&listener->rsocket, -1));
	handover_request(listener);
	ret = open_listener(listener, fd);
	for (int tries = 1; ret == -EADDRINUSE && tries < CLAIM_TRIES; tries++) {
		nanosleep(&pause, NULL);
		ret = open_listener(listener, fd);
	}
	if (ret && ret != -EADDRINUSE && policy_get()->falls_back &&
	    !REAL(listen)(fd, listener->backlog)) {
		exec_unmark(fd);
		conduit_enter(listener, ON_KERNEL);
		conduit_trace(fd, "TCP", cannot_reopen, ret);
		return;
	}
	if (ret)
		listener->rsocket = open_idle_listener(listener);
	listener->generation = fork_generation();
	set_flags(listener, fd);
	if (!ret)
		conduit_trace(fd, "RDMA", "this process has taken the listener over", 0);
	else if (ret != -EADDRINUSE)
		conduit_trace(fd, listener->hears_tcp ? "TCP" : "nothing", cannot_reopen, ret);
	else
		conduit_trace(fd, listener->hears_tcp ? "TCP" : "nothing",
			      "only one process can accept by RDMA, unless both ends set "
			      "RDMAV_FORK_SAFE=1",
			      ret);
}

static int accept_rsocket(const struct conduit *listener, struct sockaddr *addr, socklen_t *size,
			  int flags)
{
	const int rsocket = raccept(listener->rsocket, addr, size);
	struct conduit *conduit;
	int ret;
	int fd;

	if (rsocket < 0)
		return last_error();
	conduit = conduit_create(listener->family, SOCK_STREAM, ON_RDMA);
	if (!conduit) {
		rclose(rsocket);
		return -ENOMEM;
	}
	conduit->rsocket = rsocket;
	fd = REAL(socket)(listener->family == AF_IB ? AF_INET : listener->family,
			  SOCK_STREAM | flags, 0);
	if (fd < 0) {
		ret = last_error();
		conduit_put(conduit);
		return ret;
	}
	if (flags & SOCK_NONBLOCK)
		rfcntl(rsocket, F_SETFL, O_NONBLOCK);
	conduit_use_rdma(conduit, fd, "it was accepted");
	ret = object_set(fd, &conduit->object);
	if (ret)
		REAL(close)(fd);
	return ret ? ret : fd;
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

static int accept_patience_ms(int fd)
{
	struct timeval limit = { 0 };
	socklen_t size = sizeof(limit);

	if (REAL(fcntl)(fd, F_GETFL) & O_NONBLOCK)
		return 0;
	REAL(getsockopt)(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, &size);
	if ((!limit.tv_sec && !limit.tv_usec) || limit.tv_sec >= INT_MAX / 1000)
		return -1;
	return (int)(limit.tv_sec * 1000 + (limit.tv_usec + 999) / 1000);
}

static int accept_either(struct conduit *listener, int fd, struct sockaddr *addr, socklen_t *size,
			 int flags)
{
	static atomic_uint turn;
	const int patience = accept_patience_ms(fd);
	int ret = -EAGAIN;

	while (ret == -EAGAIN) {
		struct pollfd sources[] = { { listener->rsocket, POLLIN, 0 }, { fd, POLLIN, 0 } };
		const int ready = rpoll(sources, ARRAY_SIZE(sources), patience);

		if (!ready)
			break;
		if (ready < 0) {
			ret = last_error();
			ret = ret == -EINTR && patience < 0 && handlers_restart() ? -EAGAIN : ret;
		} else if (sources[0].revents && (!sources[1].revents || turn++ % 2)) {
			ret = accept_rsocket(listener, addr, size, flags);
		} else {
			ret = accept_from_kernel(fd, addr, size, flags);
			if (ret >= 0)
				conduit_trace(ret, "TCP", "the client came by TCP", 0);
		}
	}
	return ret;
}

static int accept_for_fork_mode(struct conduit *listener, int fd, struct sockaddr *addr,
				socklen_t *size, int flags)
{
	const int accepted = accept_from_kernel(fd, addr, size, flags);
	struct conduit *conduit;

	if (accepted < 0)
		return accepted;
	conduit = conduit_create(listener->family, SOCK_STREAM, FORK_SERVER);
	if (conduit) {
		lock_acquire(&listener->lock);
		for (const struct recorded_option *option = listener->options; option;
		     option = option->next)
			conduit_record(conduit, option->level, option->name, option->value,
				       option->size);
		lock_release(&listener->lock);
	}
	if (conduit && !object_set(accepted, &conduit->object))
		return accepted;
	REAL(close)(accepted);
	return -ENOMEM;
}

int listener_accept(struct conduit *listener, int fd, struct sockaddr *addr, socklen_t *size,
		    int flags)
{
	if (flags & ~(SOCK_NONBLOCK | SOCK_CLOEXEC))
		return -EINVAL;
	if (listener->state == FORK_LISTENING)
		return accept_for_fork_mode(listener, fd, addr, size, flags);
	if (listener->state == ON_RDMA)
		return accept_rsocket(listener, addr, size, flags);
	if (listener->state != LISTENING)
		return BY_KERNEL;
	lock_acquire(&listener->lock);
	listener_claim(listener, fd);
	lock_release(&listener->lock);
	if (listener->state == ON_KERNEL)
		return BY_KERNEL;
	if (listener->hears_tcp)
		return accept_either(listener, fd, addr, size, flags);
	return accept_rsocket(listener, addr, size, flags);
}
