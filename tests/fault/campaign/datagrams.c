// SPDX-License-Identifier: BSD-2-Clause
/*
 * Datagrams, on UD ids and on rsockets. The server echoes each one. Any may be lost or late, but
 * none may be damaged, repeated or given to another session.
 */
#include "ids.h"

#include <rdma/rsocket.h>

#define LONGEST_SILENCE (8 * NS_PER_S)

enum {
	PAYLOAD_BITS = 9,
	MOST_TRIES = 256,
	FAREWELL = MOST_TRIES,
};

struct datagram {
	uint64_t id;
	uint64_t number;
	uint8_t payload[1 << PAYLOAD_BITS];
};

/* receive() returns 0 after a short silence, and -1 once the session has failed. */
struct transport {
	bool (*send)(void *context, const struct datagram *datagram);
	ssize_t (*receive)(void *context, struct datagram *datagram);
};

static size_t size_of(const struct datagram *datagram)
{
	return offsetof(struct datagram, payload) +
	       draw_size(datagram->id, datagram->number, PAYLOAD_BITS);
}

static void check(const struct datagram *datagram, size_t size)
{
	REQUIRE(size > offsetof(struct datagram, payload) && size == size_of(datagram));
	pattern_check(datagram->id + datagram->number, 0, datagram->payload,
		      size - offsetof(struct datagram, payload));
}

static struct datagram datagram_of(const struct session *session, uint64_t number)
{
	struct datagram datagram = { session->id, number };

	pattern_fill(session->id + number, 0, datagram.payload, sizeof(datagram.payload));
	return datagram;
}

static void collect_echoes(struct session *session, struct transport transport, void *context)
{
	uint64_t missing = 1 + draw(session->id, 2, 12);
	int64_t deadline = clock_ns_after(LONGEST_SILENCE);
	bool was_echoed[MOST_TRIES] = { false };

	for (uint64_t number = 0; missing && number < MOST_TRIES && clock_ns_until(deadline);
	     number++) {
		struct datagram datagram = datagram_of(session, number);
		ssize_t size;

		sleep_ms(draw(~session->id, number, 100));
		if (!TIMED(session, transport.send(context, &datagram)))
			return;
		session->sent += size_of(&datagram);
		size = TIMED(session, transport.receive(context, &datagram));
		if (size < 0)
			return;
		if (!size)
			continue;
		check(&datagram, (size_t)size);
		REQUIRE(datagram.id == session->id && datagram.number <= number);
		REQUIRE(!was_echoed[datagram.number]);
		was_echoed[datagram.number] = true;
		session->received += (size_t)size;
		deadline = clock_ns_after(LONGEST_SILENCE);
		missing--;
	}
	if (missing)
		session_fail(session, "echo", ETIMEDOUT);
}

struct ud_end {
	struct endpoint endpoint;
	struct ibv_ah *ah;
	uint32_t peer_qp;
	struct {
		struct ibv_grh grh;
		struct datagram in;
		struct datagram out;
	} memory;
};

static void ud_post_receive(struct ud_end *end)
{
	REQUIRE(!rdma_post_recv(end->endpoint.id, NULL, &end->memory,
				sizeof(end->memory.grh) + sizeof(end->memory.in),
				end->endpoint.mr));
}

static bool ud_send(void *context, const struct datagram *datagram)
{
	struct ud_end *end = context;
	enum ibv_wc_status status;

	end->memory.out = *datagram;
	REQUIRE(!rdma_post_ud_send(end->endpoint.id, NULL, &end->memory.out, size_of(datagram),
				   end->endpoint.mr, 0, end->ah, end->peer_qp));
	status = endpoint_complete_send(&end->endpoint);
	return !status || session_fail(end->endpoint.session, "send-completion", (int)status);
}

static ssize_t ud_receive(void *context, struct datagram *datagram)
{
	struct ud_end *end = context;
	struct rdma_cm_id *id = end->endpoint.id;
	struct ibv_wc wc;

	if (!endpoint_await(&end->endpoint, &wc, false))
		return 0;
	if (wc.status) {
		session_fail(end->endpoint.session, "receive-completion", (int)wc.status);
		return -1;
	}
	if (!end->ah) {
		end->ah = ibv_create_ah_from_wc(id->pd, &wc, &end->memory.grh, id->port_num);
		end->peer_qp = wc.src_qp;
	}
	*datagram = end->memory.in;
	if (!end->ah) {
		session_fail(end->endpoint.session, "ibv_create_ah_from_wc", errno);
		return -1;
	}
	ud_post_receive(end);
	return (ssize_t)(wc.byte_len - sizeof(end->memory.grh));
}

static bool ud_establish(struct ud_end *end)
{
	endpoint_create_qp(&end->endpoint, &end->memory, sizeof(end->memory));
	REQUIRE(end->endpoint.mr);
	ud_post_receive(end);
	return endpoint_establish(&end->endpoint);
}

static void ud_destroy(struct ud_end *end)
{
	REQUIRE(!end->ah || !ibv_destroy_ah(end->ah));
	endpoint_destroy(&end->endpoint);
}

void ud_visit(struct session *session)
{
	const struct datagram farewell = datagram_of(session, FAREWELL);
	struct ud_end end = { { session } };

	if (endpoint_resolve(&end.endpoint, RDMA_PS_UDP) && ud_establish(&end)) {
		end.peer_qp = end.endpoint.service.qp_num;
		end.ah = ibv_create_ah(end.endpoint.id->pd, &end.endpoint.service.ah_attr);
		if (!end.ah)
			session_fail(session, "ibv_create_ah", errno);
	}
	if (end.ah) {
		collect_echoes(session, (struct transport){ ud_send, ud_receive }, &end);
		ud_send(&end, &farewell);
	}
	ud_destroy(&end);
}

/* Silence is no failure here: a repeated lookup brings a second id, which the client never uses. */
static void ud_echo(struct ud_end *end)
{
	struct session *session = end->endpoint.session;
	int64_t deadline = clock_ns_after(LONGEST_SILENCE);

	while (clock_ns_until(deadline)) {
		struct datagram datagram;
		const ssize_t size = TIMED(session, ud_receive(end, &datagram));

		if (size < 0)
			return;
		if (!size)
			continue;
		check(&datagram, (size_t)size);
		REQUIRE(datagram.id == session->id);
		if (datagram.number == FAREWELL || !ud_send(end, &datagram))
			return;
		deadline = clock_ns_after(LONGEST_SILENCE);
	}
}

static void ud_answer(struct session *session, void *request)
{
	struct ud_end end = { endpoint_take(session, request) };

	if (ud_establish(&end))
		ud_echo(&end);
	ud_destroy(&end);
}

void ud_serve(const struct sockaddr_in *address)
{
	endpoint_serve(address, RDMA_PS_UDP, ud_answer);
}

struct dgram_end {
	struct session *session;
	int fd;
};

static bool dgram_send(void *context, const struct datagram *datagram)
{
	const struct dgram_end *end = context;
	const ssize_t size =
		rsendto(end->fd, datagram, size_of(datagram), 0,
			(struct sockaddr *)&end->session->peer, sizeof(end->session->peer));

	REQUIRE(size < 0 || (size_t)size == size_of(datagram));
	return size >= 0 || session_fail(end->session, "rsendto", errno);
}

/* The server's echo for an earlier socket with this port may still arrive, as on UDP. */
static ssize_t dgram_receive(void *context, struct datagram *datagram)
{
	const struct dgram_end *end = context;
	const ssize_t size = rrecv(end->fd, datagram, sizeof(*datagram), 0);

	if (size < 0 && errno != EAGAIN) {
		session_fail(end->session, "rrecv", errno);
		return -1;
	}
	return size < 0 || datagram->id != end->session->id ? 0 : size;
}

void dgram_visit(struct session *session)
{
	const struct timeval timeout = { .tv_usec = 500000 };
	struct dgram_end end = { session, rsocket(AF_INET, SOCK_DGRAM, 0) };

	REQUIRE(end.fd >= 0);
	REQUIRE(!rsetsockopt(end.fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	collect_echoes(session, (struct transport){ dgram_send, dgram_receive }, &end);
	REQUIRE(!TIMED(session, rclose(end.fd)));
	session_report(session);
}

void dgram_serve(const struct sockaddr_in *address)
{
	const int fd = rsocket(AF_INET, SOCK_DGRAM, 0);

	REQUIRE(fd >= 0 && !rbind(fd, (const struct sockaddr *)address, sizeof(*address)));
	report_ready();
	for (;;) {
		struct session session = { 0 };
		socklen_t length = sizeof(session.peer);
		struct datagram datagram;
		const ssize_t size = rrecvfrom(fd, &datagram, sizeof(datagram), 0,
					       (struct sockaddr *)&session.peer, &length);

		REQUIRE(size >= 0);
		check(&datagram, (size_t)size);
		dgram_send(&(struct dgram_end){ &session, fd }, &datagram);
	}
}
