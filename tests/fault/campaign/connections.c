// SPDX-License-Identifier: BSD-2-Clause
/*
 * RC connections. In each turn the client writes to the server's window and sends a message. The
 * server checks both, refills the window and replies, and the client reads the window back.
 */
#include "ids.h"

enum {
	SIZE_BITS = 15
};

struct memory {
	uint8_t window[1 << SIZE_BITS]; /* comes first, since the greeting has its address */
	uint8_t in[1 << SIZE_BITS];
	uint8_t out[1 << SIZE_BITS];
};

enum part {
	WRITE,
	REQUEST,
	REPLY,
	READ,
	PARTS
};

static uint64_t key_of(const struct endpoint *endpoint, uint64_t turn, enum part part)
{
	return endpoint->session->id + turn * PARTS + part;
}

static size_t size_of(uint64_t key)
{
	return draw_size(key, 0, SIZE_BITS);
}

static bool post_receive(struct endpoint *endpoint, struct memory *memory)
{
	return !rdma_post_recv(endpoint->id, NULL, memory->in, sizeof(memory->in), endpoint->mr) ||
	       session_fail(endpoint->session, "rdma_post_recv", errno);
}

static enum ibv_wc_status transfer(struct endpoint *endpoint, enum ibv_wr_opcode opcode,
				   void *bytes, size_t size)
{
	struct ibv_sge sge = { (uintptr_t)bytes, (uint32_t)size, endpoint->mr->lkey };
	struct ibv_send_wr wr = { .opcode = opcode,
				  .sg_list = &sge,
				  .num_sge = size > 0,
				  .wr.rdma = { endpoint->theirs.address, endpoint->theirs.rkey } };
	struct ibv_send_wr *bad;

	REQUIRE(!ibv_post_send(endpoint->id->qp, &wr, &bad));
	return endpoint_complete_send(endpoint);
}

static bool succeeds(const struct endpoint *endpoint, enum ibv_wc_status status)
{
	return !status || session_fail(endpoint->session, "send-completion", (int)status);
}

static bool put(struct endpoint *endpoint, enum ibv_wr_opcode opcode, uint8_t *bytes, uint64_t key)
{
	pattern_fill(key, 0, bytes, size_of(key));
	endpoint->session->sent += size_of(key);
	return succeeds(endpoint,
			TIMED(endpoint->session, transfer(endpoint, opcode, bytes, size_of(key))));
}

static void check(const struct endpoint *endpoint, const uint8_t *bytes, uint64_t key)
{
	pattern_check(key, 0, bytes, size_of(key));
	endpoint->session->received += size_of(key);
}

/* An empty write is the keepalive: if it fails, the receive is flushed. */
static void await_receive(struct endpoint *endpoint, struct ibv_wc *wc)
{
	session_enter(endpoint->session, "rdma_get_recv_comp");
	while (!endpoint_await(endpoint, wc, false))
		transfer(endpoint, IBV_WR_RDMA_WRITE, NULL, 0);
}

static bool receive(struct endpoint *endpoint, struct memory *memory, uint64_t key)
{
	struct ibv_wc wc;

	await_receive(endpoint, &wc);
	if (wc.status)
		return session_fail(endpoint->session, "receive-completion", (int)wc.status);
	REQUIRE(wc.byte_len == size_of(key));
	check(endpoint, memory->in, key);
	return post_receive(endpoint, memory);
}

static bool ask(struct endpoint *endpoint, struct memory *memory, uint64_t turn)
{
	const uint64_t read_key = key_of(endpoint, turn, READ);

	sleep_ms(draw(read_key, 1, 150));
	if (!put(endpoint, IBV_WR_RDMA_WRITE, memory->out, key_of(endpoint, turn, WRITE)) ||
	    !put(endpoint, IBV_WR_SEND, memory->out, key_of(endpoint, turn, REQUEST)) ||
	    !receive(endpoint, memory, key_of(endpoint, turn, REPLY)) ||
	    !succeeds(endpoint,
		      transfer(endpoint, IBV_WR_RDMA_READ, memory->window, size_of(read_key))))
		return false;
	check(endpoint, memory->window, read_key);
	return true;
}

static bool reply(struct endpoint *endpoint, struct memory *memory, uint64_t turn)
{
	const uint64_t read_key = key_of(endpoint, turn, READ);

	if (!receive(endpoint, memory, key_of(endpoint, turn, REQUEST)))
		return false;
	check(endpoint, memory->window, key_of(endpoint, turn, WRITE));
	pattern_fill(read_key, 0, memory->window, size_of(read_key));
	return put(endpoint, IBV_WR_SEND, memory->out, key_of(endpoint, turn, REPLY));
}

static void converse(struct endpoint *endpoint, struct memory *memory)
{
	struct session *session = endpoint->session;
	const uint64_t turns = 1 + draw(session->id, 2, 8);
	uint64_t turn = 0;
	struct ibv_wc wc;

	endpoint_create_qp(endpoint, memory, sizeof(*memory));
	if (!endpoint->mr || !post_receive(endpoint, memory) || !endpoint_establish(endpoint))
		return;
	while (turn < turns && (session->is_client ? ask : reply)(endpoint, memory, turn))
		turn++;
	/* The client ends the connection, since it still has to read. */
	if (turn == turns && !session->is_client) {
		await_receive(endpoint, &wc);
		REQUIRE(wc.status == IBV_WC_WR_FLUSH_ERR);
	}
	if (draw(session->id, 3 + session->is_client, 4))
		endpoint_disconnect(endpoint);
}

void rc_visit(struct session *session)
{
	struct endpoint endpoint = { session };
	struct memory memory;

	if (endpoint_resolve(&endpoint, RDMA_PS_TCP))
		converse(&endpoint, &memory);
	endpoint_destroy(&endpoint);
}

static void answer(struct session *session, void *request)
{
	struct endpoint endpoint = endpoint_take(session, request);
	struct memory memory;

	converse(&endpoint, &memory);
	endpoint_destroy(&endpoint);
}

void rc_serve(const struct sockaddr_in *address)
{
	endpoint_serve(address, RDMA_PS_TCP, answer);
}
