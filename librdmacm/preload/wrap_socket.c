// SPDX-License-Identifier: BSD-2-Clause
/* The calls that create, connect and configure sockets. */
#include <netinet/tcp.h>
#include <rdma/rsocket.h>

#include "preload/carrier.h"
#include "preload/client.h"
#include "preload/listener.h"
#include "preload/policy.h"
#include "util/fork.h"

enum {
	TYPE_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC
};

/* These have no TCP to fall back on, so they get their rsocket at once. */
static int go_direct(struct conduit *conduit, int fd)
{
	const int rsocket = conduit_open_rsocket(conduit);

	if (rsocket >= 0) {
		conduit->rsocket = rsocket;
		conduit_copy_flags(fd, rsocket);
		conduit_use_rdma(conduit, fd, "it was created");
		return 0;
	}
	if (conduit->family == AF_IB || !policy_get()->falls_back)
		return rsocket;
	conduit->state = ON_KERNEL;
	conduit_trace(fd, "UDP", "there is no rsocket to be had", rsocket);
	return 0;
}

static int carry(int fd, int family, int type)
{
	struct conduit *conduit = conduit_create(family, type, FRESH);
	int ret;

	if (!conduit)
		return -ENOMEM;
	ret = family == AF_IB || type == SOCK_DGRAM ? go_direct(conduit, fd) : 0;
	if (!ret)
		return object_set(fd, &conduit->object);
	conduit_put(conduit);
	return ret;
}

static int create(int family, int type_and_flags, int protocol)
{
	const int type = type_and_flags & ~TYPE_FLAGS;
	const bool wanted = rules_allow(&policy_get()->rules, family, type, protocol);
	const int fd = REAL(socket)(wanted && family == AF_IB ? AF_INET : family, type_and_flags,
				    protocol);
	int ret;

	if (fd < 0)
		return last_error();
	if (!wanted && (type == SOCK_STREAM || type == SOCK_DGRAM))
		conduit_trace(fd, type == SOCK_STREAM ? "TCP" : "UDP",
			      "no line of preload_config selects it", 0);
	ret = wanted ? carry(fd, family, type) : object_set(fd, NULL);
	if (ret)
		REAL(close)(fd);
	return ret ? ret : fd;
}

API int socket(int domain, int type, int protocol)
{
	const bool ours = (domain == AF_INET || domain == AF_INET6 || domain == AF_IB) &&
			  !CALLED_FROM_WITHIN() && !objects_are_borrowed();

	return (int)ours_or(ours ? create(domain, type, protocol) : BY_KERNEL,
			    REAL(socket)(domain, type, protocol));
}

/* Evaluates `call`, which returns -1 with errno set, with `rsocket` if that carries the socket. */
#define if_on_rdma(conduit, fd, rsocket, call)                         \
	__extension__({                                                \
		const int(rsocket) = carrier_to_ask(conduit, fd);      \
                                                                       \
		(rsocket) < 0 ? (rsocket) : (int)negative_errno(call); \
	})

/* One that is still TRYING answers for itself. */
static int carrier_to_ask(struct conduit *conduit, int fd)
{
	const int ret = carrier_for(conduit, fd, TO_ASK, 0);

	return ret == -EAGAIN ? conduit->rsocket : ret;
}

static int bind_ours(struct conduit *conduit, int fd, const struct sockaddr *addr, socklen_t size)
{
	conduit->bound = true;
	return if_on_rdma(conduit, fd, rsocket, rbind(rsocket, addr, size));
}

API int bind(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	return (int)ours_or(
		with_conduit(fd, conduit, bind_ours(conduit, fd, addr.__sockaddr__, len)),
		REAL(bind)(fd, addr, len));
}

API int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	return (int)ours_or(
		with_conduit(fd, conduit, client_connect(conduit, fd, addr.__sockaddr__, len)),
		REAL(connect)(fd, addr, len));
}

API int listen(int fd, int n)
{
	return (int)ours_or(with_conduit(fd, conduit, listener_start(conduit, fd, n)),
			    REAL(listen)(fd, n));
}

static int accept_ours(int fd, struct sockaddr *addr, socklen_t *size, int flags)
{
	return (int)with_conduit(fd, conduit, listener_accept(conduit, fd, addr, size, flags));
}

API int accept(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len)
{
	return (int)ours_or(accept_ours(fd, addr.__sockaddr__, addr_len, 0),
			    REAL(accept)(fd, addr, addr_len));
}

API int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len, int flags)
{
	return (int)ours_or(accept_ours(fd, addr.__sockaddr__, addr_len, flags),
			    REAL(accept4)(fd, addr, addr_len, flags));
}

static int shut_down(struct conduit *conduit, int fd, int how)
{
	int rsocket;

	if (conduit->state == LISTENING) {
		if (conduit->hears_tcp)
			REAL(shutdown)(fd, how);
		return (int)negative_errno(rshutdown(conduit->rsocket, how));
	}
	/* In fork mode the end of file has to go the way that the data would. */
	rsocket = conduit->state == TRYING ? carrier_to_ask(conduit, fd)
					   : carrier_for(conduit, fd, TO_SEND, 0);
	if (rsocket == -EAGAIN)
		return BY_KERNEL;
	if (rsocket >= 0 && conduit->state == TRYING) {
		lock_acquire(&conduit->lock);
		conduit_use_rdma(conduit, fd, "it was shut down while connecting");
		lock_release(&conduit->lock);
	}
	return rsocket < 0 ? rsocket : (int)negative_errno(rshutdown(rsocket, how));
}

API int shutdown(int fd, int how)
{
	return (int)ours_or(with_conduit(fd, conduit, shut_down(conduit, fd, how)),
			    REAL(shutdown)(fd, how));
}

API int getsockname(int fd, __SOCKADDR_ARG addr, socklen_t *len)
{
	return (int)ours_or(with_conduit(fd, conduit,
					 if_on_rdma(conduit, fd, rsocket,
						    rgetsockname(rsocket, addr.__sockaddr__, len))),
			    REAL(getsockname)(fd, addr, len));
}

API int getpeername(int fd, __SOCKADDR_ARG addr, socklen_t *len)
{
	return (int)ours_or(with_conduit(fd, conduit,
					 if_on_rdma(conduit, fd, rsocket,
						    rgetpeername(rsocket, addr.__sockaddr__, len))),
			    REAL(getpeername)(fd, addr, len));
}

static bool has_own_rsocket(const struct conduit *conduit)
{
	return conduit->rsocket >= 0 && conduit->generation == fork_generation();
}

/* Until the transport is chosen, both must have the option. A datagram socket can still change. */
static int set_locked(struct conduit *conduit, int fd, int level, int name, const void *value,
		      socklen_t size)
{
	int ret;

	if (conduit->state == ON_KERNEL)
		return BY_KERNEL;
	if (conduit->state == ON_RDMA) {
		if (conduit->type == SOCK_DGRAM)
			REAL(setsockopt)(fd, level, name, value, size);
		return (int)negative_errno(rsetsockopt(conduit->rsocket, level, name, value, size));
	}
	if (level != SOL_RDMA && REAL(setsockopt)(fd, level, name, value, size))
		return last_error();
	if (has_own_rsocket(conduit))
		rsetsockopt(conduit->rsocket, level, name, value, size);
	ret = conduit_record(conduit, level, name, value, size);
	return level == SOL_RDMA || ret == -ENOMEM ? ret : 0;
}

static int set_option(struct conduit *conduit, int fd, int level, int name, const void *value,
		      socklen_t size)
{
	int ret;

	lock_acquire(&conduit->lock);
	ret = set_locked(conduit, fd, level, name, value, size);
	lock_release(&conduit->lock);
	return ret;
}

API int setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
	return (int)ours_or(
		with_conduit(fd, conduit, set_option(conduit, fd, level, optname, optval, optlen)),
		REAL(setsockopt)(fd, level, optname, optval, optlen));
}

/* Lets the kernel check the arguments, and then changes its answer. */
static int answer_instead(int fd, int name, void *value, socklen_t *size, int answer)
{
	if (REAL(getsockopt)(fd, SOL_SOCKET, name, value, size))
		return last_error();
	memcpy(value, &answer, *size);
	return 0;
}

static int get_rdma_option(const struct conduit *conduit, int name, void *value, socklen_t *size)
{
	const int sample = conduit_open_rsocket(conduit);
	int ret;

	if (sample < 0)
		return sample;
	ret = (int)negative_errno(rgetsockopt(sample, SOL_RDMA, name, value, size));
	rclose(sample);
	return ret;
}

static bool tells_state(int level, int name)
{
	return (level == SOL_SOCKET && name == SO_ACCEPTCONN) ||
	       (level == IPPROTO_TCP && name == TCP_INFO);
}

static int get_locked(struct conduit *conduit, int fd, int level, int name, void *value,
		      socklen_t *size)
{
	const int error = conduit->error;

	if (conduit->state == ON_RDMA ||
	    (conduit->state == LISTENING && has_own_rsocket(conduit) && tells_state(level, name)))
		return (int)negative_errno(rgetsockopt(conduit->rsocket, level, name, value, size));
	if (level == SOL_RDMA && conduit->state != ON_KERNEL)
		return get_rdma_option(conduit, name, value, size);
	if (level == SOL_SOCKET && name == SO_ACCEPTCONN && conduit->state == LISTENING)
		return answer_instead(fd, name, value, size, 1);
	if (level != SOL_SOCKET || name != SO_ERROR || !error)
		return BY_KERNEL;
	conduit->error = 0;
	return answer_instead(fd, name, value, size, error);
}

static int get_option(struct conduit *conduit, int fd, int level, int name, void *value,
		      socklen_t *size)
{
	int ret;

	lock_acquire(&conduit->lock);
	client_settle(conduit, fd);
	ret = get_locked(conduit, fd, level, name, value, size);
	lock_release(&conduit->lock);
	return ret;
}

API int getsockopt(int fd, int level, int optname, void *optval, socklen_t *optlen)
{
	return (int)ours_or(
		with_conduit(fd, conduit, get_option(conduit, fd, level, optname, optval, optlen)),
		REAL(getsockopt)(fd, level, optname, optval, optlen));
}
