// SPDX-License-Identifier: BSD-2-Clause
/*
 * Streams, on rsockets or on libc's sockets under the preload library. The client sends the
 * session's id, the ends take turns to send, and the last sender closes. Only keepalives limit the
 * waits, so that a lost wake-up hangs.
 */
#include "node.h"

#include <netinet/tcp.h>
#include <rdma/rsocket.h>
#include <sys/param.h>

#define SOCKETS(call, ...) (workload->variant ? call(__VA_ARGS__) : r##call(__VA_ARGS__))

enum {
	CHUNK_BITS = 17,
	TURN_BITS = 20,
	TCP_TIMEOUT_MS = 8000,
};

struct stream {
	struct session *session;
	int fd;
	int flags;
	uint64_t calls;
	uint8_t buffer[1 << CHUNK_BITS];
};

static void set_option(int fd, int level, int name, int value)
{
	REQUIRE(!SOCKETS(setsockopt, fd, level, name, &value, sizeof(value)));
}

static void keep_alive(int fd)
{
	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 2);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
	set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, TCP_TIMEOUT_MS);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

static bool may_retry(const struct stream *stream, short events)
{
	struct pollfd entry = { .fd = stream->fd, .events = events };

	if (errno != EAGAIN || !(stream->flags & MSG_DONTWAIT))
		return false;
	REQUIRE(TIMED(stream->session, SOCKETS(poll, &entry, 1, -1)) == 1);
	return true;
}

static bool send_all(struct stream *stream, const uint8_t *bytes, size_t size)
{
	struct session *session = stream->session;

	while (size) {
		const ssize_t count = TIMED(session, SOCKETS(send, stream->fd, bytes, size,
							     stream->flags | MSG_NOSIGNAL));

		if (count < 0 && may_retry(stream, POLLOUT))
			continue;
		if (count < 0)
			return session_fail(session, "send", errno);
		report_send(session, (size_t)count);
		session->sent += (size_t)count;
		bytes += count;
		size -= (size_t)count;
	}
	return true;
}

static ssize_t receive_some(struct stream *stream, void *bytes, size_t size)
{
	struct session *session = stream->session;
	ssize_t count;

	do
		count = TIMED(session, SOCKETS(recv, stream->fd, bytes, size, stream->flags));
	while (count < 0 && may_retry(stream, POLLIN));
	if (count < 0)
		session_fail(session, "recv", errno);
	else
		session->received += (size_t)count;
	session->saw_end_of_file = !count;
	return count;
}

/* Each end picks its own sizes, and either stays in a burst or keeps leaving it. */
static size_t next_chunk(struct stream *stream, size_t left)
{
	const uint64_t key = stream->session->id + 2 + stream->session->is_client;
	const size_t size = draw_size(key, stream->calls++, CHUNK_BITS);

	if (draw(key, UINT64_MAX, 2))
		sleep_ms(draw(key + 4, stream->calls, 6));
	else if (!draw(key + 2, stream->calls, 12))
		sleep_ms(draw(key + 4, stream->calls, 200));
	return MIN(size, left);
}

static bool send_turn(struct stream *stream, uint64_t key, size_t length)
{
	for (size_t done = 0, size; done < length; done += size) {
		size = next_chunk(stream, length - done);
		pattern_fill(key, done, stream->buffer, size);
		if (!send_all(stream, stream->buffer, size))
			return false;
	}
	return true;
}

static bool receive_turn(struct stream *stream, uint64_t key, size_t length)
{
	for (size_t done = 0; done < length;) {
		const ssize_t count =
			receive_some(stream, stream->buffer, next_chunk(stream, length - done));

		if (count <= 0)
			return session_fail(stream->session, "recv", 0);
		pattern_check(key, done, stream->buffer, (size_t)count);
		done += (size_t)count;
	}
	return true;
}

static void take_turns(struct stream *stream)
{
	const uint64_t id = stream->session->id;
	const uint64_t turns = 1 + draw(id, 1, 8);
	bool sends = !stream->session->is_client;

	stream->flags = draw(id, 2 + stream->session->is_client, 2) ? MSG_DONTWAIT : 0;
	for (uint64_t turn = 0; turn < turns; turn++) {
		const size_t length = draw_size(id, 10 + turn, TURN_BITS);

		sends = !sends;
		if (!(sends ? send_turn : receive_turn)(stream, id + turn, length))
			return;
	}
	if (sends && draw(id, 4, 2))
		return;
	if (sends && TIMED(stream->session, SOCKETS(shutdown, stream->fd, SHUT_WR)))
		session_fail(stream->session, "shutdown", errno);
	else
		REQUIRE(receive_some(stream, stream->buffer, 1) <= 0);
}

/* The report comes first, because the host may crash once the peer has seen the close. */
static void finish(const struct stream *stream)
{
	session_report(stream->session);
	TIMED(stream->session, SOCKETS(close, stream->fd));
}

void stream_visit(struct session *session)
{
	struct stream stream = { session, SOCKETS(socket, AF_INET, SOCK_STREAM, 0) };
	struct sockaddr_in own = { 0 };
	socklen_t size = sizeof(own);

	REQUIRE(stream.fd >= 0);
	keep_alive(stream.fd);
	if (TIMED(session, SOCKETS(connect, stream.fd, (struct sockaddr *)&session->peer, size))) {
		session_fail(session, "connect", errno);
	} else {
		REQUIRE(!SOCKETS(getsockname, stream.fd, (struct sockaddr *)&own, &size));
		session->client_port = ntohs(own.sin_port);
		if (send_all(&stream, (const uint8_t *)&session->id, sizeof(session->id)))
			take_turns(&stream);
	}
	finish(&stream);
}

struct accepted {
	int fd;
	struct sockaddr_in peer;
};

static void answer(struct session *session, void *argument)
{
	struct accepted *accepted = argument;
	struct stream stream = { session, accepted->fd };
	uint64_t id = 0;

	session->peer = accepted->peer;
	session->client_port = ntohs(accepted->peer.sin_port);
	free(accepted);
	keep_alive(stream.fd);
	while (session->received < sizeof(id) &&
	       receive_some(&stream, (uint8_t *)&id + session->received,
			    sizeof(id) - session->received) > 0)
		;
	if (session->received == sizeof(id)) {
		session->id = id;
		take_turns(&stream);
	} else {
		session_fail(session, "recv", 0);
	}
	finish(&stream);
}

void stream_serve(const struct sockaddr_in *address)
{
	const int listener = SOCKETS(socket, AF_INET, SOCK_STREAM, 0);

	REQUIRE(listener >= 0);
	set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
	REQUIRE(!SOCKETS(bind, listener, (const struct sockaddr *)address, sizeof(*address)));
	REQUIRE(!SOCKETS(listen, listener, 64));
	report_ready();
	for (;;) {
		struct accepted *accepted = malloc(sizeof(*accepted));
		socklen_t size = sizeof(accepted->peer);

		REQUIRE(accepted);
		accepted->fd = SOCKETS(accept, listener, (struct sockaddr *)&accepted->peer, &size);
		REQUIRE(accepted->fd >= 0);
		session_spawn(answer, accepted);
	}
}
