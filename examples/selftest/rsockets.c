// SPDX-License-Identifier: BSD-2-Clause
/* The checks of rsockets. */
#include <errno.h>
#include <rdma/rsocket.h>
#include <stdatomic.h>
#include <string.h>

#include <unistd.h>

#include "../address.h"
#include "side.h"

/* More than a stream's rings hold, so that flow control takes part. */
#define STREAM_SIZE (512 * 1024 + 3)

#define DATAGRAM_ROUNDS 16
#define ROUND_PAUSE_US	10000
#define DATAGRAM_SIZE	128

/* Datagrams go by UDP until the socket has a route, and only the trace tells when that is. */
enum route {
	ROUTE_PENDING,
	ROUTE_READY,
	ROUTE_FAILED
};

static _Atomic enum route route;
static char route_failure[FACT_SIZE];

static void await_rsocket(struct side *side, int fd)
{
	struct pollfd fds[] = {
		{ .fd = fd, .events = POLLIN },
		{ .fd = side->control, .events = POLLRDHUP },
	};

	attempt_check(rpoll(fds, 2, -1) < 0);
	if (!fds[0].revents)
		abandon(side);
}

/* Returns a socket on side->own, and its port. */
static int bind_rsocket(struct side *side, int type, uint16_t *port)
{
	socklen_t size = sizeof(side->own);
	union address bound;
	int fd;

	attempt_step("create an rsocket");
	fd = rsocket(side->own.any.sa_family, type, 0);
	attempt_check(fd < 0);
	attempt_step("bind to the address");
	attempt_check(rbind(fd, &side->own.any, address_size(&side->own)));
	attempt_check(rgetsockname(fd, &bound.any, &size));
	*port = address_port(&bound.any);
	return fd;
}

static int connect_stream(struct side *side)
{
	uint16_t port;
	const int fd = bind_rsocket(side, SOCK_STREAM, &port);
	int accepted;

	if (!side->is_listener) {
		share_port(side, 0);
		attempt_step("connect");
		attempt_check(rconnect(fd, &side->other.any, address_size(&side->other)));
		return fd;
	}
	attempt_step("listen");
	attempt_check(rlisten(fd, 1));
	share_port(side, port);
	attempt_step("accept");
	await_rsocket(side, fd);
	accepted = raccept(fd, NULL, NULL);
	attempt_check(accepted < 0 || rclose(fd));
	return accepted;
}

static void send_stream(struct side *side, int fd, uint8_t *buffer)
{
	attempt_step("send the stream");
	fill_message(side, buffer, STREAM_SIZE);
	for (size_t done = 0; done < STREAM_SIZE;) {
		const ssize_t sent = rsend(fd, buffer + done, STREAM_SIZE - done, MSG_NOSIGNAL);

		attempt_check(sent < 0);
		done += (size_t)sent;
	}
	attempt_check(rshutdown(fd, SHUT_WR));
}

static void receive_stream(struct side *side, int fd, uint8_t *buffer)
{
	size_t done = 0;
	ssize_t got;

	attempt_step("receive the stream");
	do {
		await_rsocket(side, fd);
		got = rrecv(fd, buffer + done, STREAM_SIZE + 1 - done, 0);
		attempt_check(got < 0);
		done += (size_t)got;
	} while (got && done <= STREAM_SIZE);
	if (done != STREAM_SIZE)
		fail_with("%zu bytes came instead of %d", done, STREAM_SIZE);
	verify_message(side, buffer, STREAM_SIZE);
}

void check_stream_rsockets(struct side *side)
{
	static uint8_t buffer[STREAM_SIZE + 1];
	const int fd = connect_stream(side);

	await_other_side(side);
	if (!side->is_listener)
		send_stream(side, fd, buffer);
	receive_stream(side, fd, buffer);
	if (side->is_listener)
		send_stream(side, fd, buffer);
	await_other_side(side);
	attempt_step("close the rsocket");
	attempt_check(rclose(fd));
}

/* A repeated datagram might go by UDP, and so hide the loss of those that went by RDMA. */
static void send_datagram(struct side *side, int fd, size_t size)
{
	uint8_t buffer[DATAGRAM_SIZE + DATAGRAM_ROUNDS];

	attempt_step("send a datagram");
	fill_message(side, buffer, size);
	attempt_check(rsendto(fd, buffer, size, 0, &side->other.any, address_size(&side->other)) <
		      0);
}

static void receive_datagram(struct side *side, int fd, size_t size)
{
	uint8_t buffer[DATAGRAM_SIZE + DATAGRAM_ROUNDS];
	union address from;
	ssize_t got;

	attempt_step("receive a datagram");
	await_rsocket(side, fd);
	got = rrecvfrom(fd, buffer, sizeof(buffer), 0, &from.any, &(socklen_t){ sizeof(from) });
	attempt_check(got < 0);
	if ((size_t)got != size)
		fail_with("%zd bytes came instead of %zu", got, size);
	verify_message(side, buffer, size);
	if (side->is_listener)
		side->other = from;
}

static void echo_datagram(struct side *side, int fd, size_t size)
{
	if (!side->is_listener) {
		usleep(ROUND_PAUSE_US);
		send_datagram(side, fd, size);
	}
	receive_datagram(side, fd, size);
	if (side->is_listener)
		send_datagram(side, fd, size);
}

static void note_route(void *context, enum rdma_log_level level, const void *id,
		       const char *message)
{
	(void)context, (void)id;
	if (route != ROUTE_PENDING || !strstr(message, "datagrams to "))
		return;
	set_fact(route_failure, "%s", message);
	route = level == RDMA_LOG_ERROR ? ROUTE_FAILED : ROUTE_READY;
}

static void await_routes(struct side *side, int fd)
{
	bool is_ready;

	do {
		echo_datagram(side, fd, DATAGRAM_SIZE);
		if (route == ROUTE_FAILED)
			fail_with("%s", route_failure);
		is_ready = route == ROUTE_READY;
	} while (!exchange(side, is_ready, true) || !is_ready);
}

void check_datagram_rsockets(struct side *side)
{
	uint16_t port;
	const int fd = bind_rsocket(side, SOCK_DGRAM, &port);

	attempt_check(rdma_set_log_callback(RDMA_LOG_INFO, note_route, NULL));
	share_port(side, port);
	await_routes(side, fd);
	for (size_t size = DATAGRAM_SIZE; size < DATAGRAM_SIZE + DATAGRAM_ROUNDS; size++)
		echo_datagram(side, fd, size);

	await_other_side(side);
	attempt_step("close the rsocket");
	attempt_check(rclose(fd));
}
