// SPDX-License-Identifier: BSD-2-Clause
/* A peer that breaks the protocol, played here with bare verbs, harms only its own connection. */
#include <rdma/rdma_verbs.h>

#include "common.h"

#define DATA(size)    (size)
#define CREDIT(limit) (0x80000000U + (limit))
#define IOMAP(index)  (0xc0000000U + (index))
#define CONTROL(what) (0xe0000000U + (what))

/* Written out again, so that the library's own layout is under test too. */
struct hello {
	uint8_t version;
	uint8_t flags;
	__be16 credits;
	__be16 window;
	uint8_t reserved;
	uint8_t iomaps;
	__be64 table_addr;
	__be32 table_key;
	__be32 table_slots;
	__be64 buffer_addr;
	__be32 buffer_key;
	__be32 buffer_length;
};

struct rogue {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct hello own;
	struct hello victim;
	int fd; /* the victim's */
	struct {
		uint32_t word;
		uint64_t payload[3];
		uint8_t table[32];
		uint8_t buffer[64];
	} memory;
};

static int listener;
static struct ends bystander;

static void start_bystander(void)
{
	listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	set_number(listener, SOL_RDMA, RDMA_RQSIZE, 16);
	set_number(listener, SOL_RDMA, RDMA_IOMAPSIZE, 1);
	bystander = connect_ends(open_socket(AF_INET, SOCK_STREAM), listener);
}

static void check_bystander(void)
{
	const struct ends later = connect_ends(open_socket(AF_INET, SOCK_STREAM), listener);

	assert_ends_work(bystander);
	assert_ends_work(later);
	close_ends(bystander);
	close_ends(later);
	assert_ok(rclose(listener));
}

static void equip(struct rogue *rogue, struct rdma_cm_id *id)
{
	*rogue = (struct rogue){ .id = id };
	create_qp(id);
	rogue->mr = rdma_reg_write(id, &rogue->memory, sizeof(rogue->memory));
	ck_assert_ptr_nonnull(rogue->mr);
	for (int i = 0; i < QUEUE_DEPTH; i++)
		assert_ok(rdma_post_recv(id, NULL, rogue->memory.buffer, 4, rogue->mr));
	rogue->own = (struct hello){
		.version = 1,
		.credits = htobe16(16),
		.table_addr = htobe64((uintptr_t)rogue->memory.table),
		.table_key = htobe32(rogue->mr->rkey),
		.table_slots = htobe32(2),
		.buffer_addr = htobe64((uintptr_t)rogue->memory.buffer),
		.buffer_key = htobe32(rogue->mr->rkey),
		.buffer_length = htobe32(8),
	};
}

static void prepare(struct rogue *rogue)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	resolve_route(id, local_address(listener));
	equip(rogue, id);
}

static void knock(struct rogue *rogue, uint8_t size)
{
	/* The victim may reset before it acknowledges, and with 7 Soft-RoCE retries for ever. */
	struct rdma_conn_param param = { .private_data = &rogue->own,
					 .private_data_len = size,
					 .retry_count = 6,
					 .rnr_retry_count = 7 };

	assert_ok(rdma_connect(rogue->id, &param));
}

static void join(struct rogue *rogue)
{
	struct rdma_cm_event *event;

	prepare(rogue);
	knock(rogue, sizeof(rogue->own));
	event = take_event(rogue->id->channel, RDMA_CM_EVENT_ESTABLISHED);
	memcpy(&rogue->victim, event->param.conn.private_data, sizeof(rogue->victim));
	assert_ok(rdma_ack_cm_event(event));
	rogue->fd = raccept(listener, NULL, NULL);
	ck_assert_int_ge(rogue->fd, 0);
}

static void dismiss(struct rogue *rogue)
{
	assert_ok(rdma_dereg_mr(rogue->mr));
	close_id(rogue->id);
}

static void leave(struct rogue *rogue)
{
	dismiss(rogue);
	assert_ok(rclose(rogue->fd));
}

static enum ibv_wc_status post(struct rogue *rogue, struct ibv_send_wr request, void *bytes,
			       uint32_t size)
{
	struct ibv_sge sge = { (uintptr_t)bytes, size, rogue->mr->lkey };
	struct ibv_send_wr *refused;

	request.sg_list = &sge;
	request.num_sge = size > 0;
	assert_ok(ibv_post_send(rogue->id->qp, &request, &refused));
	return take_completion(rogue->id->send_cq).status;
}

static enum ibv_wc_status write_payload(struct rogue *rogue, uint64_t addr, __be32 key,
					uint32_t size)
{
	const struct ibv_send_wr request = { .opcode = IBV_WR_RDMA_WRITE,
					     .wr.rdma = { addr, be32toh(key) } };

	return post(rogue, request, rogue->memory.payload, size);
}

static void say(struct rogue *rogue, uint32_t word)
{
	const struct ibv_send_wr immediate = { .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
					       .wr.rdma.rkey = be32toh(rogue->victim.table_key),
					       .imm_data = htobe32(word) };

	rogue->memory.word = word;
	if (fabric_has(FABRIC_IWARP))
		post(rogue, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }, &rogue->memory.word, 4);
	else
		post(rogue, immediate, NULL, 0);
}

/* Writes into the victim's slots, or with an offset of 32 into its iomap table. */
static void write_table(struct rogue *rogue, size_t offset, uint32_t size)
{
	ck_assert_int_eq(write_payload(rogue, be64toh(rogue->victim.table_addr) + offset,
				       rogue->victim.table_key, size),
			 IBV_WC_SUCCESS);
}

static void too_many_bytes(struct rogue *rogue)
{
	say(rogue, DATA(be32toh(rogue->victim.buffer_length) + 1));
}

static void credits_beyond_its_queue(struct rogue *rogue)
{
	say(rogue, CREDIT(17));
}

static void credits_taken_back(struct rogue *rogue)
{
	say(rogue, CREDIT(15));
}

static void index_beyond_the_table(struct rogue *rogue)
{
	say(rogue, IOMAP(1));
}

static void region_that_wraps(struct rogue *rogue)
{
	memset(rogue->memory.payload, 0xff, sizeof(rogue->memory.payload));
	write_table(rogue, 32, 24);
	say(rogue, IOMAP(0));
}

static void buffer_that_wraps(struct rogue *rogue)
{
	memset(rogue->memory.payload, 0xff, sizeof(rogue->memory.payload));
	write_table(rogue, 16, 16);
	say(rogue, CREDIT(16));
}

static void unknown_type(struct rogue *rogue)
{
	say(rogue, 0x20000004);
}

static void send_of_nothing(struct rogue *rogue)
{
	post(rogue, (struct ibv_send_wr){ .opcode = IBV_WR_SEND }, NULL, 0);
}

static void (*const offences[])(struct rogue *rogue) = {
	too_many_bytes,	   credits_beyond_its_queue, credits_taken_back, index_beyond_the_table,
	region_that_wraps, buffer_that_wraps,	     unknown_type,	 send_of_nothing,
};

START_TEST(an_offence_resets_only_that_connection)
{
	struct rogue rogue;
	char byte;

	for (size_t i = 0; i < ARRAY_SIZE(offences); i++) {
		join(&rogue);
		offences[i](&rogue);
		errno = 0;
		require(rrecv(rogue.fd, &byte, 1, 0) == -1 && errno == ECONNRESET,
			"offence %zu gave: %s", i, strerror(errno));
		assert_fails(rsend(rogue.fd, "x", 1, 0), EPIPE);
		assert_ok(rdma_ack_cm_event(
			take_event(rogue.id->channel, RDMA_CM_EVENT_DISCONNECTED)));
		leave(&rogue);
	}
}
END_TEST

START_TEST(unknown_control_messages_are_skipped)
{
	struct rogue rogue;
	char text[8];

	join(&rogue);
	ck_assert_uint_eq(rogue.victim.reserved, 0);
	say(&rogue, CONTROL(1));
	say(&rogue, CONTROL(12345));
	say(&rogue, 0x40000004);
	memcpy(rogue.memory.payload, "hello", 5);
	write_payload(&rogue, be64toh(rogue.victim.buffer_addr), rogue.victim.buffer_key, 5);
	say(&rogue, DATA(5));
	say(&rogue, CONTROL(2));
	ck_assert_int_eq(rrecv(rogue.fd, text, sizeof(text), MSG_WAITALL), 5);
	ck_assert_mem_eq(text, "hello", 5);
	leave(&rogue);
}
END_TEST

START_TEST(another_connections_key_is_useless)
{
	struct rogue first;
	struct rogue second;
	char text[5];

	join(&first);
	join(&second);
	memcpy(first.memory.payload, "first", 5);
	memcpy(second.memory.payload, "rogue", 5);
	write_payload(&first, be64toh(first.victim.buffer_addr), first.victim.buffer_key, 5);
	say(&first, DATA(5));
	await_events(first.fd, POLLIN);
	write_payload(&second, be64toh(first.victim.buffer_addr), first.victim.buffer_key, 5);
	assert_ok(rdma_disconnect(second.id));
	await_events(second.fd, POLLRDHUP);
	ck_assert_int_eq(rrecv(first.fd, text, sizeof(text), 0), 5);
	ck_assert_mem_eq(text, "first", 5);
	leave(&first);
	leave(&second);
}
END_TEST

START_TEST(a_senseless_request_is_rejected)
{
	for (int fault = 0; fault < 6; fault++) {
		struct rogue rogue;

		prepare(&rogue);
		rogue.own.version += fault == 0;
		rogue.own.credits &= fault == 1 ? 0 : UINT16_MAX;
		rogue.own.table_slots = htobe32(fault == 2 ? 1 : 2);
		rogue.own.buffer_length &= fault == 3 ? 0 : UINT32_MAX;
		rogue.own.buffer_addr |= fault == 4 ? UINT64_MAX : 0;
		knock(&rogue, fault == 5 ? 8 : sizeof(rogue.own));
		assert_ok(rdma_ack_cm_event(take_event(rogue.id->channel, RDMA_CM_EVENT_REJECTED)));
		dismiss(&rogue);
	}
}
END_TEST

START_TEST(a_reply_of_another_version_fails_the_connect)
{
	struct rdma_cm_id *plain =
		open_listener(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET));
	const union address address = listener_address(plain);
	const int fd = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
	struct rogue rogue;
	struct rdma_conn_param param = { .private_data = &rogue.own,
					 .private_data_len = sizeof(rogue.own) };

	assert_fails(rconnect(fd, &address.sa, sizeof(address.sin)), EINPROGRESS);
	equip(&rogue, take_request(plain));
	rogue.own.version = 2;
	assert_ok(rdma_accept(rogue.id, &param));
	ck_assert(await_events(fd, POLLOUT) & POLLERR);
	ck_assert_int_eq(get_number(fd, SOL_SOCKET, SO_ERROR), ENOTSUP);
	assert_ok(rclose(fd));
	assert_ok(rdma_dereg_mr(rogue.mr));
	destroy_id(rogue.id);
	close_id(plain);
}
END_TEST

/* Upstream's client sends nothing until its application calls, and iWARP's server has to wait. */
START_TEST(a_server_can_speak_first_to_a_silent_client)
{
	struct rogue rogue;

	join(&rogue);
	ck_assert_int_eq(rsend(rogue.fd, "greeting", 8, 0), 8);
	leave(&rogue);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, start_bystander, check_bystander);
	tcase_add_test(tests, an_offence_resets_only_that_connection);
	tcase_add_test(tests, unknown_control_messages_are_skipped);
	tcase_add_test(tests, another_connections_key_is_useless);
	tcase_add_test(tests, a_senseless_request_is_rejected);
	tcase_add_test(tests, a_reply_of_another_version_fails_the_connect);
	tcase_add_test(tests, a_server_can_speak_first_to_a_silent_client);
}

const struct test_suite rogue_suite = { "rogue", FABRIC_DEVICES, add_tests, false };
