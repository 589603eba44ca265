// SPDX-License-Identifier: BSD-2-Clause
#include "mock_peer.h"

struct mock_peer *mock_create(void)
{
	struct mock_peer *mock = calloc(1, sizeof(*mock));

	require(mock, "no memory");
	mock->id = open_on_device(RDMA_PS_TCP);
	return mock;
}

/* Returns what the library needs to reach the ring. */
static struct move_ring open_qp(struct mock_peer *mock)
{
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);

	attributes.cap.max_recv_wr = MOVE_CREDITS;
	assert_ok(rdma_create_qp(mock->id, NULL, &attributes));
	mock->mr = ibv_reg_mr(mock->id->pd, &mock->memory, sizeof(mock->memory),
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	require(mock->mr, "ibv_reg_mr: %m");
	for (size_t slot = 0; slot < MOVE_CREDITS; slot++) {
		struct ibv_sge sge = { (uintptr_t)&mock->memory.received[slot],
				       sizeof(struct move_message), mock->mr->lkey };
		struct ibv_recv_wr request = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 };
		struct ibv_recv_wr *refused;

		assert_ok(ibv_post_recv(mock->id->qp, &request, &refused));
	}
	return (struct move_ring){
		.addr = htobe64((uintptr_t)mock->memory.ring),
		.key = htobe32(mock->mr->rkey),
		.size = htobe32(LARGE_RING),
	};
}

static struct rdma_conn_param parameters_with(const struct move_ring *ring)
{
	return (struct rdma_conn_param){
		.private_data = ring,
		.private_data_len = sizeof(*ring),
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
}

static void take_ring(struct mock_peer *mock, const struct rdma_cm_event *event)
{
	ck_assert_uint_ge(event->param.conn.private_data_len, sizeof(mock->library_ring));
	memcpy(&mock->library_ring, event->param.conn.private_data, sizeof(mock->library_ring));
}

int dial_client(union address source, union address client)
{
	for (int waited_ms = 0;; waited_ms++) {
		const int side = plain_socket(SOCK_STREAM, source);

		if (!syscall(SYS_connect, side, &client.sa, address_size(&client.sa)))
			return side;
		require(waited_ms < WAIT_LIMIT_MS, "the client does not listen: %m");
		assert_ok(close(side));
		usleep(1000);
	}
}

void mock_invite(struct mock_peer *mock, int side, union address server)
{
	const struct move_invitation invitation = {
		.magic = htobe64(MOVE_MAGIC),
		.server_port = server.sin.sin_port,
		.rdma_port = rdma_get_src_port(mock->id),
		.ring_size = htobe32(LARGE_RING),
	};

	assert_ok(rdma_listen(mock->id, 1));
	/* The client may have hung up. */
	send(side, &invitation, sizeof(invitation), MSG_NOSIGNAL);
}

void mock_accept(struct mock_peer *mock)
{
	struct rdma_cm_event *event = take_event(mock->id->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	struct rdma_conn_param parameters;
	struct move_ring ring;

	mock->id = event->id;
	take_ring(mock, event);
	assert_ok(rdma_ack_cm_event(event));
	ring = open_qp(mock);
	parameters = parameters_with(&ring);
	assert_ok(rdma_accept(mock->id, &parameters));
	expect_event(mock->id, RDMA_CM_EVENT_ESTABLISHED);
}

struct move_invitation take_invitation(int side_listener)
{
	const int side = accept_next(side_listener);
	struct move_invitation invitation;

	await_input(side);
	ck_assert_int_eq(read(side, &invitation, sizeof(invitation)), sizeof(invitation));
	ck_assert_uint_eq(be64toh(invitation.magic), MOVE_MAGIC);
	return invitation;
}

bool mock_connect(struct mock_peer *mock, struct move_invitation invitation)
{
	const union address server = first_address();
	struct rdma_conn_param parameters;
	struct rdma_cm_event *event;
	struct move_ring ring;
	bool is_accepted;

	resolve_route(mock->id, with_port(&server.sa, be16toh(invitation.rdma_port)));
	ring = open_qp(mock);
	ring.secret = invitation.secret;
	parameters = parameters_with(&ring);
	assert_ok(rdma_connect(mock->id, &parameters));
	await_input(mock->id->channel->fd);
	assert_ok(rdma_get_cm_event(mock->id->channel, &event));
	is_accepted = event->event == RDMA_CM_EVENT_ESTABLISHED;
	if (is_accepted)
		take_ring(mock, event);
	else
		ck_assert_int_eq(event->event, RDMA_CM_EVENT_REJECTED);
	assert_ok(rdma_ack_cm_event(event));
	/* The server never sends first. */
	if (is_accepted)
		mock_send(mock, (struct move_message){ .type = MOVE_ACK });
	return is_accepted;
}

static void post(struct mock_peer *mock, struct ibv_send_wr request, const void *bytes, size_t size)
{
	struct ibv_sge sge = { (uintptr_t)mock->memory.sent, (uint32_t)size, mock->mr->lkey };
	struct ibv_send_wr *refused;

	ck_assert_uint_le(size, sizeof(mock->memory.sent));
	memcpy(mock->memory.sent, bytes, size);
	request.sg_list = &sge;
	request.num_sge = 1;
	request.send_flags = IBV_SEND_SIGNALED | IBV_SEND_SOLICITED;
	assert_ok(ibv_post_send(mock->id->qp, &request, &refused));
	take_completion(mock->id->send_cq);
}

void mock_send(struct mock_peer *mock, struct move_message message)
{
	message.taken = htobe32(mock->messages_taken);
	post(mock, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }, &message, sizeof(message));
}

void mock_write(struct mock_peer *mock, const char *text)
{
	const struct ibv_send_wr request = {
		.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
		.imm_data = htobe32((uint32_t)strlen(text)),
		.wr.rdma = { be64toh(mock->library_ring.addr) + mock->bytes_written,
			     be32toh(mock->library_ring.key) },
	};

	post(mock, request, text, strlen(text));
	mock->bytes_written += strlen(text);
}

struct move_message mock_await(struct mock_peer *mock, enum move_message_type type)
{
	for (;;) {
		const struct ibv_wc wc = take_completion(mock->id->recv_cq);
		struct move_message message = { .type = MOVE_DATA };

		require(!wc.status, "the library has hung up before message %d", type);
		mock->messages_taken++;
		if (!(wc.wc_flags & IBV_WC_WITH_IMM))
			message = mock->memory.received[wc.wr_id];
		if (message.type == type)
			return message;
	}
}

bool mock_ring_is_untouched(const struct mock_peer *mock)
{
	static const char zeros[LARGE_RING];

	return !memcmp(mock->memory.ring, zeros, sizeof(zeros));
}

static uint64_t digest_of(const char *stream)
{
	uint64_t digest = 0;

	for (; *stream; stream++) {
		digest += (uint8_t)*stream + UINT64_C(0x9e3779b97f4a7c15);
		digest = (digest ^ digest >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
		digest = (digest ^ digest >> 27) * UINT64_C(0x94d049bb133111eb);
		digest ^= digest >> 31;
	}
	return digest;
}

struct move_message pause_after(const char *stream)
{
	return (struct move_message){
		.type = MOVE_PAUSE,
		.digest = htobe16((uint16_t)(digest_of(stream) >> 48)),
		.offset = htobe64(strlen(stream)),
	};
}

struct move_message challenge_after(const char *stream, struct nonce nonce)
{
	return (struct move_message){
		.type = MOVE_CHALLENGE,
		.offset = htobe64((uint32_t)digest_of(stream)),
		.nonce = nonce,
	};
}

struct move_token token_for(struct nonce challenge, __be16 rdma_port)
{
	struct nonce secret = { "..chosen by mock" };

	memcpy(secret.bytes, &rdma_port, sizeof(rdma_port));
	for (size_t i = 0; i < NONCE_SIZE; i++)
		challenge.bytes[i] ^= secret.bytes[i];
	return (struct move_token){ .secret = secret, .answer = challenge };
}
