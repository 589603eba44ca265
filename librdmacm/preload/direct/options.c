// SPDX-License-Identifier: BSD-2-Clause
#include "preload/direct/options.h"

#include <netinet/tcp.h>
#include <string.h>

#include "common/fd.h"
#include "preload/base/real.h"
#include "preload/base/rsocket_calls.h"
#include "preload/direct/client.h"

/*
 * Until the transport is chosen, both the kernel socket and the rsocket need the option. A datagram
 * socket can still fall back to UDP.
 */
static int set_locked(struct direct_socket *sock, int fd, int level, int name, const void *value,
		      socklen_t size)
{
	int ret;

	if (sock->state == DIRECT_ON_KERNEL)
		return BY_KERNEL;
	if (sock->state == DIRECT_ON_RDMA) {
		if (sock->type == SOCK_DGRAM)
			REAL(setsockopt)(fd, level, name, value, size);
		return (int)negative_errno(rsetsockopt(sock->rsocket, level, name, value, size));
	}
	if (level != SOL_RDMA && REAL(setsockopt)(fd, level, name, value, size))
		return last_error();
	if (direct_has_own_rsocket(sock))
		rsetsockopt(sock->rsocket, level, name, value, size);
	ret = direct_record(sock, level, name, value, size);
	return level == SOL_RDMA || ret == -ENOMEM ? ret : 0;
}

int direct_set_option(struct direct_socket *sock, int fd, int level, int name, const void *value,
		      socklen_t size)
{
	int ret;

	lock_acquire(&sock->lock);
	ret = set_locked(sock, fd, level, name, value, size);
	lock_release(&sock->lock);
	return ret;
}

/* Lets the kernel check the arguments, and then changes its answer. */
static int answer_instead(int fd, int name, void *value, socklen_t *size, int answer)
{
	if (REAL(getsockopt)(fd, SOL_SOCKET, name, value, size))
		return last_error();
	memcpy(value, &answer, *size);
	return 0;
}

int direct_get_rdma_option(const struct direct_socket *sock, int name, void *value, socklen_t *size)
{
	const int sample = direct_open_rsocket(sock);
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

static int get_locked(const struct direct_socket *sock, int fd, int level, int name, void *value,
		      socklen_t *size)
{
	const bool has_state = sock->state == DIRECT_LISTENING || sock->state == DIRECT_TRYING;

	if (sock->state == DIRECT_ON_RDMA ||
	    (has_state && direct_has_own_rsocket(sock) && tells_state(level, name)))
		return (int)negative_errno(rgetsockopt(sock->rsocket, level, name, value, size));
	if (level == SOL_RDMA && sock->state != DIRECT_ON_KERNEL)
		return direct_get_rdma_option(sock, name, value, size);
	if (level == SOL_SOCKET && name == SO_ACCEPTCONN && sock->state == DIRECT_LISTENING)
		return answer_instead(fd, name, value, size, 1);
	return BY_KERNEL;
}

int direct_get_option(struct direct_socket *sock, int fd, int level, int name, void *value,
		      socklen_t *size)
{
	int ret;

	/* A program that reads SO_ERROR has seen the refusal, and would take 0 for success. */
	while (level == SOL_SOCKET && name == SO_ERROR && sock->state == DIRECT_TRYING)
		client_await_outcome(sock, fd, true);
	lock_acquire(&sock->lock);
	client_settle(sock, fd);
	ret = get_locked(sock, fd, level, name, value, size);
	lock_release(&sock->lock);
	return ret;
}

/* These options are copied: those that affect an rsocket, and those that programs read back. */
static const struct {
	int level;
	int name;
	bool is_doubled; /* the kernel reports twice the value that was set */
} taken_options[] = {
	{ SOL_SOCKET, SO_RCVBUF, true },	  { SOL_SOCKET, SO_SNDBUF, true },
	{ SOL_SOCKET, SO_RCVTIMEO, false },	  { SOL_SOCKET, SO_SNDTIMEO, false },
	{ SOL_SOCKET, SO_RCVLOWAT, false },	  { SOL_SOCKET, SO_LINGER, false },
	{ SOL_SOCKET, SO_REUSEADDR, false },	  { SOL_SOCKET, SO_KEEPALIVE, false },
	{ IPPROTO_TCP, TCP_KEEPIDLE, false },	  { IPPROTO_TCP, TCP_KEEPINTVL, false },
	{ IPPROTO_TCP, TCP_KEEPCNT, false },	  { IPPROTO_TCP, TCP_NODELAY, false },
	{ IPPROTO_TCP, TCP_USER_TIMEOUT, false }, { IPPROTO_IP, IP_TOS, false },
	{ IPPROTO_IPV6, IPV6_TCLASS, false },	  { IPPROTO_IPV6, IPV6_V6ONLY, false },
};

union option_value {
	int number;
	struct linger linger;
	struct timeval time;
	uint8_t bytes[sizeof(struct timeval)];
};

/* An option counts as set if a new socket has another value. */
static int take_option(struct direct_socket *sock, int fd, int fresh, size_t i)
{
	const int level = taken_options[i].level;
	const int name = taken_options[i].name;
	union option_value value = { .bytes = { 0 } };
	union option_value usual = value;
	socklen_t size = sizeof(value);

	if (REAL(getsockopt)(fresh, level, name, &usual, &size) ||
	    REAL(getsockopt)(fd, level, name, &value, &size) ||
	    !memcmp(value.bytes, usual.bytes, size))
		return 0;
	if (taken_options[i].is_doubled)
		value.number /= 2;
	return direct_record(sock, level, name, &value, size);
}

int direct_take_options(struct direct_socket *sock, int fd)
{
	const int fresh = REAL(socket)(sock->family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int ret = 0;

	if (fresh < 0)
		return last_error();
	for (size_t i = 0; i < ARRAY_SIZE(taken_options) && !ret; i++)
		ret = take_option(sock, fd, fresh, i);
	fd_close(fresh);
	return ret;
}

void direct_follow_flags(struct direct_socket *sock, int fd)
{
	lock_acquire(&sock->lock);
	if (direct_has_own_rsocket(sock) && !sock->hears_tcp && sock->state != DIRECT_TRYING)
		direct_copy_flags(fd, sock->rsocket);
	lock_release(&sock->lock);
}
