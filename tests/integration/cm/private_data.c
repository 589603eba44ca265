// SPDX-License-Identifier: BSD-2-Clause
/* Private data in each message: what arrives, and how much fits. */
#include "suites.h"

/* One way to connect, with the room in each of its messages. */
static const struct protocol {
	enum rdma_port_space ps;
	uint8_t connect, accept, reject;
	enum rdma_cm_event_type refusal;
} ib_protocols[] = {
	{ RDMA_PS_TCP, 56, 196, 148, RDMA_CM_EVENT_REJECTED },
	{ RDMA_PS_IB, 56, 196, 148, RDMA_CM_EVENT_REJECTED },
	{ RDMA_PS_UDP, 180, 136, 136, RDMA_CM_EVENT_UNREACHABLE },
};

/* The software driver adds 4 bytes of read depths, and counts the sum in 8 bits. */
static const struct protocol iwarp_protocol = { RDMA_PS_TCP, 251, 251, 251,
						RDMA_CM_EVENT_REJECTED };

static const struct protocol *protocol_at(int index)
{
	return fabric_has(FABRIC_IB_CM) ? &ib_protocols[index] : &iwarp_protocol;
}

static int protocol_count(void)
{
	return fabric_has(FABRIC_IB_CM) ? ARRAY_SIZE(ib_protocols) : 1;
}

/* iWARP delivers the true length; the InfiniBand protocol pads to the room in the message. */
static struct rdma_cm_id *expect_data(struct rdma_event_channel *channel,
				      enum rdma_cm_event_type type, uint8_t length, uint8_t room)
{
	struct rdma_cm_event *event = take_event(channel, type);
	struct rdma_cm_id *id = event->id;
	bool datagram = id->qp_type == IBV_QPT_UD;
	const void *data = datagram ? event->param.ud.private_data : event->param.conn.private_data;
	size_t size =
		datagram ? event->param.ud.private_data_len : event->param.conn.private_data_len;

	ck_assert_uint_eq(size, fabric_has(FABRIC_IB_CM) ? room : length);
	if (size == 0)
		ck_assert_ptr_null(data);
	else
		/* Zeros follow, even past the length: programs read the data as a string. */
		assert_pattern(data, UINT8_MAX, length);
	assert_ok(rdma_ack_cm_event(event));
	return id;
}

static void connect_with(struct pair *pair, const struct protocol *protocol, uint8_t length)
{
	struct rdma_conn_param param = param_with_data(length);

	assert_ok(rdma_connect(pair->client, &param));
	pair->server = expect_data(pair->listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST, length,
				   protocol->connect);
	create_qp(pair->server);
}

static void accept_with(struct pair *pair, const struct protocol *protocol, uint8_t length)
{
	struct rdma_conn_param param = param_with_data(length);

	assert_ok(rdma_accept(pair->server, &param));
	expect_data(pair->client->channel, RDMA_CM_EVENT_ESTABLISHED, length, protocol->accept);
}

static void reject_with(struct pair *pair, const struct protocol *protocol, uint8_t length)
{
	assert_ok(rdma_reject(pair->server, param_with_data(length).private_data, length));
	expect_data(pair->client->channel, protocol->refusal, length, protocol->reject);
}

START_TEST(connect_and_accept_carry_any_length_that_fits)
{
	const struct protocol *protocol = protocol_at(_i);
	const uint8_t lengths[][2] = { { 0, 0 },
				       { 1, 9 },
				       { protocol->connect, protocol->accept } };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct pair pair = pair_prepare(protocol->ps, AF_INET);

		connect_with(&pair, protocol, lengths[i][0]);
		accept_with(&pair, protocol, lengths[i][1]);
		pair_close(&pair);
	}
}
END_TEST

START_TEST(reject_carries_any_length_that_fits)
{
	const struct protocol *protocol = protocol_at(_i);
	const uint8_t lengths[] = { 5, protocol->reject };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct pair pair = pair_prepare(protocol->ps, AF_INET);

		connect_with(&pair, protocol, 0);
		reject_with(&pair, protocol, lengths[i]);
		pair_close(&pair);
	}
}
END_TEST

START_TEST(data_lasts_until_its_event_is_acknowledged)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_conn_param param = param_with_data(20);
	struct rdma_cm_event *request;

	assert_ok(rdma_connect(pair.client, &param));
	request = take_event(pair.listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	pair.server = request->id;
	create_qp(pair.server);
	pair_accept(&pair, NULL);
	assert_pattern(request->param.conn.private_data, request->param.conn.private_data_len, 20);
	assert_ok(rdma_ack_cm_event(request));
	pair_close(&pair);
}
END_TEST

START_TEST(too_much_for_connect_or_accept_can_be_repeated_with_less)
{
	const struct protocol *protocol = protocol_at(_i);
	struct pair pair = pair_prepare(protocol->ps, AF_INET);
	struct rdma_conn_param longest = param_with_data(UINT8_MAX);
	struct rdma_conn_param over = param_with_data(protocol->connect + 1);

	assert_fails(rdma_connect(pair.client, &over), EINVAL);
	assert_fails(rdma_connect(pair.client, &longest), EINVAL);
	connect_with(&pair, protocol, protocol->connect);

	over = param_with_data(protocol->accept + 1);
	assert_fails(rdma_accept(pair.server, &over), EINVAL);
	assert_fails(rdma_accept(pair.server, &longest), EINVAL);
	accept_with(&pair, protocol, protocol->accept);
	if (pair.client->qp_type == IBV_QPT_RC)
		assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

START_TEST(too_much_for_reject_can_be_repeated_with_less)
{
	const struct protocol *protocol = protocol_at(_i);
	struct pair pair = pair_prepare(protocol->ps, AF_INET);
	const void *data = param_with_data(UINT8_MAX).private_data;

	connect_with(&pair, protocol, 0);
	assert_fails(rdma_reject(pair.server, data, protocol->reject + 1), EINVAL);
	assert_fails(rdma_reject_ece(pair.server, data, UINT8_MAX), EINVAL);
	reject_with(&pair, protocol, protocol->reject);
	pair_close(&pair);
}
END_TEST

START_TEST(a_length_beside_a_null_pointer_is_ignored)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	pair_request(&pair, NULL);
	assert_ok(rdma_reject(pair.server, NULL, 8));
	expect_rejection(pair.client);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_length_beside_a_null_pointer_is_ignored);
	tcase_add_loop_test(tests, connect_and_accept_carry_any_length_that_fits, 0,
			    protocol_count());
	tcase_add_loop_test(tests, reject_carries_any_length_that_fits, 0, protocol_count());
	tcase_add_test(tests, data_lasts_until_its_event_is_acknowledged);
	tcase_add_loop_test(tests, too_much_for_connect_or_accept_can_be_repeated_with_less, 0,
			    protocol_count());
	tcase_add_loop_test(tests, too_much_for_reject_can_be_repeated_with_less, 0,
			    protocol_count());
}

const struct test_suite private_data_suite = {
	.name = "private_data",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
