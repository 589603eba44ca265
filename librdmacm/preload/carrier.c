// SPDX-License-Identifier: BSD-2-Clause
#include "preload/carrier.h"

#include <rdma/rsocket.h>

#include "preload/client.h"
#include "preload/fork_mode.h"
#include "preload/listener.h"
#include "preload/policy.h"
#include "util/clock.h"
#include "util/fork.h"

enum {
	/* How long a client in fork mode holds its first data back for the server's go-ahead. */
	LONGEST_GO_AHEAD_MS = 10000,
	LOOK_AROUND_MS = 20,
};

static bool may_wait(int fd, int flags)
{
	return !(flags & MSG_DONTWAIT) && !(REAL(fcntl)(fd, F_GETFL) & O_NONBLOCK);
}

static int await_outcome(struct conduit *conduit, int fd, enum purpose purpose, int flags)
{
	for (;;) {
		struct pollfd outcome = { conduit->rsocket, POLLIN | POLLOUT, 0 };

		lock_acquire(&conduit->lock);
		client_settle(conduit, fd);
		lock_release(&conduit->lock);
		if (conduit->state != TRYING)
			return 0;
		if (purpose == TO_ASK || !may_wait(fd, flags))
			return -EAGAIN;
		if (rpoll(&outcome, 1, -1) < 0)
			return last_error();
	}
}

static void follow_if_called(struct conduit *conduit, int fd)
{
	if (conduit->state != FORK_CLIENT || conduit->generation != fork_generation())
		return;
	lock_acquire(&conduit->lock);
	fork_mode_follow(conduit, fd, true);
	lock_release(&conduit->lock);
}

/* The servers take turns, and the one whose turn it is may be waiting for another of our sockets.
 */
static void await_turn(const struct conduit *conduit, int fd)
{
	const int64_t deadline = clock_now_ms() + LONGEST_GO_AHEAD_MS;
	struct pollfd tcp = { fd, POLLIN, 0 };

	while (conduit->state == FORK_CLIENT && clock_now_ms() < deadline &&
	       REAL(poll)(&tcp, 1, LOOK_AROUND_MS) <= 0)
		for_each_conduit(follow_if_called);
}

/* A send waits even on a non-blocking socket, which TCP has already called writable. */
static int await_go_ahead(struct conduit *conduit, int fd, enum purpose purpose, int flags)
{
	struct pollfd tcp = { fd, POLLIN | POLLOUT, 0 };
	char byte;

	if (purpose == TO_RECEIVE &&
	    REAL(recv)(fd, &byte, 1, MSG_PEEK | (flags & MSG_DONTWAIT)) < 0)
		return last_error();
	if (purpose == TO_SEND && !REAL(poll)(&tcp, 1, 0) && !may_wait(fd, flags))
		return -EAGAIN;
	if (purpose == TO_SEND)
		await_turn(conduit, fd);
	lock_acquire(&conduit->lock);
	fork_mode_follow(conduit, fd, purpose != TO_SEND);
	lock_release(&conduit->lock);
	return 0;
}

static int settle(struct conduit *conduit, int fd, enum purpose purpose, int flags)
{
	if (conduit->state == TRYING)
		return await_outcome(conduit, fd, purpose, flags);
	if (conduit->state == FORK_CLIENT && purpose != TO_ASK)
		return await_go_ahead(conduit, fd, purpose, flags);
	if (conduit->state == FORK_SERVER && purpose != TO_ASK) {
		lock_acquire(&conduit->lock);
		fork_mode_serve(conduit, fd);
		lock_release(&conduit->lock);
	}
	return 0;
}

int carrier_for(struct conduit *conduit, int fd, enum purpose purpose, int flags)
{
	const int ret = conduit->state == ON_RDMA ? 0 : settle(conduit, fd, purpose, flags);

	if (ret)
		return ret;
	if (conduit->state != ON_RDMA) {
		const int error = purpose == TO_ASK ? 0 : atomic_exchange(&conduit->error, 0);

		return error ? -error : BY_KERNEL;
	}
	if (conduit->generation != fork_generation())
		return refuse(NULL, EACCES,
			      "preload: fd %d was on RDMA before a fork; a server that accepts and "
			      "then forks needs RDMAV_FORK_SAFE=1 at both ends",
			      fd);
	return conduit->rsocket;
}

void carrier_prepare_wait(struct conduit *conduit, int fd)
{
	if (conduit->state == LISTENING)
		listener_claim(conduit, fd);
	fork_mode_serve(conduit, fd);
}

bool carrier_screen(struct conduit *conduit, int fd, uint32_t events)
{
	if (conduit->state == TRYING) {
		client_settle(conduit, fd);
		return false;
	}
	if (conduit->state != FORK_CLIENT || !(events & (EPOLLIN | EPOLLRDNORM)))
		return true;
	fork_mode_follow(conduit, fd, true);
	return conduit->state == FORK_CLIENT;
}
