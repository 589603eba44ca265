// SPDX-License-Identifier: BSD-2-Clause
/* Calls in the wrong state or with bad arguments. */
#include "scenario.h"

static void unknown_family(int variant UNUSED)
{
	struct sockaddr_storage storage = { .ss_family = AF_UNIX };
	struct sockaddr *unknown = (struct sockaddr *)&storage;
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	CALL(rdma_bind_addr(id, unknown));
	CALL(rdma_bind_addr(id, NULL));
	CALL(rdma_resolve_addr(id, NULL, unknown, TIMEOUT_MS));
	CALL(rdma_resolve_addr(id, NULL, NULL, TIMEOUT_MS));
	CALL(rdma_resolve_addr(id, unknown, service_address(), TIMEOUT_MS));
	CALL(rdma_ack_cm_event(NULL));
	CALL(rdma_get_cm_event(id->channel, NULL));
	describe_id("untouched", id);
}

static void unknown_port_space(int variant UNUSED)
{
	struct rdma_cm_id *id;

	CALL(rdma_create_id(NULL, &id, NULL, 0x7777));
}

static void wrong_state(int variant)
{
	struct rdma_conn_param param = { .qp_num = 100 };
	struct rdma_cm_id *id;

	if (variant == 0)
		id = new_id(RDMA_PS_TCP);
	else if (variant == 1)
		id = bound_id(RDMA_PS_TCP);
	else if (variant == 2)
		id = listening_id(RDMA_PS_TCP, own_host(0));
	else
		id = routed_id(RDMA_PS_TCP, own_host(0));

	CALL(rdma_reject(id, NULL, 0));
	CALL(rdma_notify(id, IBV_EVENT_COMM_EST));
	CALL(rdma_establish(id));
	CALL(rdma_disconnect(id));
	if (variant != 0) {
		CALL(rdma_accept(id, &param));
		CALL(rdma_resolve_route(id, TIMEOUT_MS));
		CALL(rdma_bind_addr(id, address(own_host(0), 0)));
	}
	if (variant == 1 || variant == 2)
		CALL(rdma_connect(id, &param));
	if (variant == 3)
		CALL(rdma_listen(id, 1));
	describe_id("afterwards", id);
	CALL(rdma_destroy_id(id));
}

static void already_connected(int variant UNUSED)
{
	struct connection pair = established_connection();

	CALL(rdma_connect(pair.client, NULL));
	CALL(rdma_establish(pair.client));
	CALL(rdma_listen(pair.client, 1));
	CALL(rdma_resolve_route(pair.client, TIMEOUT_MS));
	send_message(pair.client, pair.server);
	describe_id("afterwards", pair.client);
}

static void connect_with_nothing(int variant UNUSED)
{
	CALL(rdma_connect(routed_id(RDMA_PS_TCP, own_host(0)), NULL));
}

const struct scenario misuse_scenarios[] = {
	SCENARIO(unknown_family, 1, ON_ALL),	   SCENARIO(unknown_port_space, 1, ON_ALL),
	SCENARIO(wrong_state, 4, ON_ALL),	   SCENARIO(already_connected, 1, ON_ALL),
	SCENARIO(connect_with_nothing, 1, ON_ALL), { 0 },
};
