// SPDX-License-Identifier: BSD-2-Clause
#include "preload/fork_mode.h"

#include <rdma/rsocket.h>
#include <semaphore.h>

#include "preload/policy.h"
#include "preload/real.h"
#include "sockaddr.h"
#include "util/clock.h"
#include "util/fork.h"
#include "util/macros.h"

enum {
	/* For a client that has the go-ahead, and for the servers that queue behind that one. */
	LONGEST_CLIENT_MS = 30000,
	LONGEST_TURN_S = 60,
	/* A client ends TCP once it has connected, which can be just before we hear of that. */
	LONGEST_STRAGGLER_MS = 2000,
	/* Less than a client waits for the go-ahead. */
	LONGEST_PORT_MS = 8000,
	PORT_PAUSE_MS = 20,
};

static const char go_ahead[4];

static void stay_on_tcp(struct conduit *conduit, int fd, const char *reason, int ret)
{
	const bool allowed = policy_get()->falls_back;

	if (!allowed)
		REAL(shutdown)(fd, SHUT_RDWR);
	conduit_enter(conduit, ON_KERNEL);
	conduit_trace(fd, allowed ? "TCP" : "nothing", reason, ret);
}

static void move_to_rdma(struct conduit *conduit, int fd, int rsocket)
{
	conduit_copy_flags(fd, rsocket);
	conduit->rsocket = rsocket;
	conduit->generation = fork_generation();
	conduit_use_rdma(conduit, fd, "fork mode has moved it");
	REAL(shutdown)(fd, SHUT_RDWR);
}

/* The processes take turns, since each needs the same port. The name is upstream's too. */
static sem_t *take_turn(void)
{
	const struct timespec limit = clock_timespec(clock_ns_after(LONGEST_TURN_S * NS_PER_S));
	sem_t *turn = sem_open("/rsocket_fork", O_CREAT | O_RDWR, 0770, 1);

	if (turn == SEM_FAILED)
		return NULL;
	/* If its holder has died, the post that follows sets it right again. */
	sem_clockwait(turn, CLOCK_MONOTONIC, &limit);
	return turn;
}

static void end_turn(sem_t *turn)
{
	int free_turns = 0;

	if (!turn)
		return;
	if (!sem_getvalue(turn, &free_turns) && free_turns <= 0)
		sem_post(turn);
	sem_close(turn);
}

/* -EBUSY if another RDMA listener has the port. Soft-iWARP fails later, on TCP's own listener. */
static int listen_on_same_port(const struct conduit *conduit, int fd, bool has_turn)
{
	union sockaddr_any addr = sockaddr_load(NULL);
	union sockaddr_any wildcard = sockaddr_from_host(conduit->family, &in6addr_any);
	const int listener = conduit_open_rsocket(conduit);
	socklen_t size = sizeof(addr);
	const int yes = 1;
	int ret;

	if (listener < 0)
		return listener;
	REAL(getsockname)(fd, &addr.sa, &size);
	sockaddr_set_port(&wildcard, sockaddr_port(&addr.sa));
	rsetsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
	if (rbind(listener, &wildcard.sa, sockaddr_size(&wildcard.sa)))
		ret = errno == EADDRINUSE ? -EBUSY : last_error();
	else if (rlisten(listener, 1))
		ret = errno == EADDRINUSE && !has_turn ? -EBUSY : last_error();
	else
		return listener;
	rclose(listener);
	return ret;
}

/* The semaphore may be another user's, or have timed out, so the port itself has to keep the
 * servers apart. */
static int listen_once_free(const struct conduit *conduit, int fd, bool has_turn)
{
	const struct timespec pause = clock_timespec(PORT_PAUSE_MS * NS_PER_MS);
	const int64_t deadline = clock_now_ms() + LONGEST_PORT_MS;
	int ret;

	while ((ret = listen_on_same_port(conduit, fd, has_turn)) == -EBUSY &&
	       clock_now_ms() < deadline)
		nanosleep(&pause, NULL);
	return ret;
}

static bool has_data(int fd)
{
	char byte;

	return REAL(recv)(fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
}

static int await_client(int listener, int fd)
{
	struct pollfd sources[] = { { listener, POLLIN, 0 }, { fd, POLLIN, 0 } };
	const int ready = rpoll(sources, ARRAY_SIZE(sources), LONGEST_CLIENT_MS);
	int rsocket;

	if (ready <= 0)
		return ready ? last_error() : -ETIMEDOUT;
	if (!sources[0].revents && (has_data(fd) || rpoll(sources, 1, LONGEST_STRAGGLER_MS) != 1))
		return -ECONNREFUSED;
	rsocket = raccept(listener, NULL, NULL);
	return rsocket < 0 ? last_error() : rsocket;
}

static int send_go_ahead(int fd, int listener)
{
	/* The client would reach a listener that is meant for another. */
	if (listener == -EBUSY)
		return -EADDRINUSE;
	/* It has tired of waiting, and would take the bytes for data. */
	if (has_data(fd))
		return -EPROTO;
	/* Sent even after another failure, since the client waits for it. Its connect then fails.
	 */
	return REAL(send)(fd, go_ahead, sizeof(go_ahead), MSG_NOSIGNAL) < 0 ? last_error() : 0;
}

static int meet_client(const struct conduit *conduit, int fd)
{
	sem_t *turn = take_turn();
	const int listener = listen_once_free(conduit, fd, turn);
	int ret = send_go_ahead(fd, listener);

	if (!ret)
		ret = listener < 0 ? listener : await_client(listener, fd);
	/* If it came later, it would meet the listener that is meant for another. */
	if (ret == -ETIMEDOUT)
		REAL(shutdown)(fd, SHUT_RDWR);
	if (listener >= 0)
		rclose(listener);
	end_turn(turn);
	return ret;
}

void fork_mode_serve(struct conduit *conduit, int fd)
{
	int rsocket;

	if (conduit->state != FORK_SERVER)
		return;
	if (has_data(fd)) {
		stay_on_tcp(conduit, fd, "the client is not in fork mode", -EPROTO);
		return;
	}
	rsocket = meet_client(conduit, fd);
	if (rsocket < 0)
		stay_on_tcp(conduit, fd, "the client has not come by RDMA", rsocket);
	else
		move_to_rdma(conduit, fd, rsocket);
}

static int meet_server(const struct conduit *conduit, int fd)
{
	struct pollfd tcp = { fd, POLLRDHUP, 0 };
	const int rsocket = REAL(poll)(&tcp, 1, 0) ? -ECONNRESET : conduit_open_rsocket(conduit);
	union sockaddr_any server;
	socklen_t size = sizeof(server);
	int ret;

	/* The program may have tried other addresses before this one. */
	if (rsocket < 0 ||
	    (!REAL(getpeername)(fd, &server.sa, &size) && !rconnect(rsocket, &server.sa, size)))
		return rsocket;
	ret = last_error();
	rclose(rsocket);
	return ret;
}

void fork_mode_follow(struct conduit *conduit, int fd, bool patient)
{
	struct pollfd tcp = { fd, POLLIN, 0 };
	char first[sizeof(go_ahead)];
	int rsocket;

	if (conduit->state != FORK_CLIENT)
		return;
	if (REAL(poll)(&tcp, 1, 0) != 1) {
		if (!patient)
			stay_on_tcp(conduit, fd, "the server is not in fork mode", -ETIMEDOUT);
		return;
	}
	/* Reading would take the error, which is the program's. */
	if (tcp.revents & (POLLERR | POLLHUP) ||
	    REAL(recv)(fd, first, sizeof(first), MSG_PEEK | MSG_DONTWAIT) != sizeof(first) ||
	    memcmp(first, go_ahead, sizeof(first)) != 0) {
		stay_on_tcp(conduit, fd, "the server is not in fork mode, or not there", -EPROTO);
		return;
	}
	REAL(recv)(fd, first, sizeof(first), MSG_DONTWAIT);
	rsocket = meet_server(conduit, fd);
	if (rsocket < 0)
		stay_on_tcp(conduit, fd, "RDMA cannot connect", rsocket);
	else
		move_to_rdma(conduit, fd, rsocket);
}
