// SPDX-License-Identifier: BSD-2-Clause
/* Enhanced connection establishment in real handshakes, on QPs that only claim to have it. */
#include "suites.h"

#define VENDOR	     0xabcdef
#define OTHER_VENDOR 0x123456

/* The context of a QP. With vendor 0 the QP has no ECE. */
struct side {
	uint32_t vendor;
	uint32_t options;
	uint32_t allowed; /* takes effect at the next transition, so an early query misses it */
	char calls[128];
};

#define record(side, ...) append_word((side)->calls, sizeof((side)->calls), __VA_ARGS__)

static struct side client, server;
static struct pair pair;
static uint32_t reply_vendor;

static int query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	struct side *side = qp->qp_context;

	if (!side->vendor)
		return EOPNOTSUPP;
	*ece = (struct ibv_ece){ .vendor_id = side->vendor, .options = side->options };
	record(side, "query");
	return 0;
}

static int set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	struct side *side = qp->qp_context;

	if (!side->vendor)
		return EOPNOTSUPP;
	require(ece->vendor_id == side->vendor && !ece->comp_mask, "options of another vendor");
	side->allowed = ece->options;
	record(side, "set(%x)", ece->options);
	return 0;
}

static int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct side *side = qp->qp_context;

	side->options &= side->allowed;
	record(side, "%s", qp_state_name(attr->qp_state));
	return real_verbs.modify_qp(qp, attr, mask);
}

static void set_up(void)
{
	injected_verbs.query_ece = query_ece;
	injected_verbs.set_ece = set_ece;
	injected_verbs.modify_qp = modify_qp;
	client = (struct side){ .vendor = VENDOR, .options = 0xff0, .allowed = UINT32_MAX };
	server = (struct side){ .vendor = VENDOR, .options = 0x0ff, .allowed = UINT32_MAX };
	pair.listener = open_listener(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET));
	pair.client = open_client(pair.listener);
	pair.server = NULL;
}

static int give_qp(struct rdma_cm_id *id, struct side *side)
{
	struct ibv_qp_init_attr attr = qp_attributes(IBV_QPT_RC);

	attr.qp_context = side;
	return rdma_create_qp(id, NULL, &attr);
}

static void request_with_qp(void)
{
	assert_ok(give_qp(pair.client, &client));
	assert_ok(rdma_connect(pair.client, NULL));
	pair.server = take_request(pair.listener);
}

static void assert_remote(struct rdma_cm_id *id, uint32_t vendor, uint32_t options)
{
	struct ibv_ece ece;

	assert_ok(rdma_get_remote_ece(id, &ece));
	ck_assert_uint_eq(ece.vendor_id, vendor);
	ck_assert_uint_eq(ece.options, options);
}

static const struct {
	uint32_t client_vendor, server_vendor;
	const char *client_calls, *server_calls;
} handshakes[] = {
	{ VENDOR, VENDOR, "query INIT set(f0) RTR RTS query", "query set(ff0) INIT query RTR RTS" },
	{ VENDOR, OTHER_VENDOR, "query INIT set(0) RTR RTS query",
	  "query set(0) INIT query RTR RTS" },
	{ VENDOR, 0, "query INIT set(0) RTR RTS query", "INIT RTR RTS" },
	{ 0, VENDOR, "INIT RTR RTS", "query INIT RTR RTS" },
};

START_TEST(two_qps_agree_on_what_both_support)
{
	client.vendor = handshakes[_i].client_vendor;
	server.vendor = handshakes[_i].server_vendor;
	request_with_qp();
	assert_remote(pair.server, client.vendor, client.vendor ? client.options : 0);
	assert_ok(give_qp(pair.server, &server));
	pair_accept(&pair, NULL);
	ck_assert_str_eq(client.calls, handshakes[_i].client_calls);
	ck_assert_str_eq(server.calls, handshakes[_i].server_calls);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

START_TEST(a_reply_carries_the_vendor_of_the_request_and_the_local_options)
{
	struct rdma_conn_param param = { .qp_num = unused_qp_number() };
	struct ibv_ece offer = { .vendor_id = _i ? OTHER_VENDOR : VENDOR, .options = 0x33c };

	assert_ok(rdma_set_local_ece(pair.client, &offer));
	assert_ok(rdma_connect(pair.client, &param));
	pair.server = take_request(pair.listener);
	assert_ok(give_qp(pair.server, &server));
	assert_ok(rdma_accept(pair.server, NULL));
	expect_event(pair.client, RDMA_CM_EVENT_CONNECT_RESPONSE);
	assert_remote(pair.client, offer.vendor_id, _i ? 0 : 0x03c);

	assert_fails(rdma_get_remote_ece(pair.server, &offer), EINVAL);
	assert_fails(rdma_set_local_ece(pair.server, &offer), EINVAL);
	pair_close(&pair);
}
END_TEST

static void replace_reply_vendor(struct command *command)
{
	struct ucma_abi_event_resp *event = command->response;

	if (event->event == RDMA_CM_EVENT_CONNECT_RESPONSE)
		event->ece.vendor_id = reply_vendor;
}

static void accept_as_vendor(uint32_t vendor)
{
	request_with_qp();
	assert_ok(give_qp(pair.server, &server));
	reply_vendor = vendor;
	inject_after(UCMA_CMD_GET_EVENT, replace_reply_vendor);
	assert_ok(rdma_accept(pair.server, NULL));
}

START_TEST(a_reply_without_a_vendor_turns_the_options_off)
{
	accept_as_vendor(0);
	expect_event(pair.client, RDMA_CM_EVENT_ESTABLISHED);
	ck_assert_str_eq(client.calls, "query INIT set(0) RTR RTS query");
	pair_close(&pair);
}
END_TEST

START_TEST(a_reply_of_another_vendor_fails_the_connection)
{
	accept_as_vendor(OTHER_VENDOR);
	expect_status(pair.client, RDMA_CM_EVENT_CONNECT_ERROR, -EINVAL);
	ck_assert_str_eq(client.calls, "query INIT ERR");
	ck_assert_uint_eq(count_calls(UCMA_CMD_ACCEPT), 1);
	pair_close(&pair);
}
END_TEST

static const struct {
	int verb;
	const char *calls;
} reply_steps[] = {
	{ VERB_set_ece, "query INIT ERR" },
	{ VERB_query_ece, "query INIT set(f0) RTR RTS ERR" },
};

START_TEST(a_verb_that_fails_on_the_reply_fails_the_connection)
{
	accept_as_vendor(VENDOR);
	inject_failure(reply_steps[_i].verb, 1, ODD_ERROR);
	expect_status(pair.client, RDMA_CM_EVENT_CONNECT_ERROR, -ODD_ERROR);
	ck_assert_str_eq(client.calls, reply_steps[_i].calls);
	pair_close(&pair);
}
END_TEST

START_TEST(eopnotsupp_on_the_reply_is_no_error)
{
	accept_as_vendor(VENDOR);
	inject_failure(reply_steps[_i].verb, 1, EOPNOTSUPP);
	expect_event(pair.client, RDMA_CM_EVENT_ESTABLISHED);
	pair_close(&pair);
}
END_TEST

static const struct {
	int verb;
	unsigned int nth;
} creation_steps[] = { { VERB_query_ece, 1 }, { VERB_set_ece, 1 }, { VERB_query_ece, 2 } };

START_TEST(only_eopnotsupp_is_forgiven_when_the_qp_is_made)
{
	request_with_qp();
	inject_failure(creation_steps[_i].verb, creation_steps[_i].nth, ODD_ERROR);
	assert_fails(give_qp(pair.server, &server), ODD_ERROR);
	ck_assert_ptr_null(pair.server->qp);
	inject_failure(creation_steps[_i].verb, creation_steps[_i].nth, EOPNOTSUPP);
	assert_ok(give_qp(pair.server, &server));
	pair_accept(&pair, NULL);
	pair_close(&pair);
}
END_TEST

START_TEST(rejected_options_stop_the_qp_of_the_client)
{
	request_with_qp();
	assert_ok(rdma_reject_ece(pair.server, NULL, 0));
	expect_status(pair.client, RDMA_CM_EVENT_REJECTED, REJECT_ECE);
	ck_assert_str_eq(client.calls, "query INIT ERR");
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_injection_fixture(tests);
	tcase_add_checked_fixture(tests, set_up, NULL);
	add_table_test(tests, two_qps_agree_on_what_both_support, handshakes);
	tcase_add_loop_test(tests, a_reply_carries_the_vendor_of_the_request_and_the_local_options,
			    0, 2);
	tcase_add_test(tests, a_reply_without_a_vendor_turns_the_options_off);
	tcase_add_test(tests, a_reply_of_another_vendor_fails_the_connection);
	add_table_test(tests, a_verb_that_fails_on_the_reply_fails_the_connection, reply_steps);
	add_table_test(tests, eopnotsupp_on_the_reply_is_no_error, reply_steps);
	add_table_test(tests, only_eopnotsupp_is_forgiven_when_the_qp_is_made, creation_steps);
	tcase_add_test(tests, rejected_options_stop_the_qp_of_the_client);
}

const struct test_suite ece_suite = { "ece", FABRIC_IB_CM, add_tests, false };
