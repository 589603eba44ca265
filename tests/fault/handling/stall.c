// SPDX-License-Identifier: BSD-2-Clause
#include "stall.h"

#define SILENT_HOST	  "192.0.2.77"
#define OTHER_SILENT_HOST "198.51.100.77"

/* An iWARP peer's kernel answers the later steps by itself, and only IPoIB has to ask for hosts. */
int stall_count(void)
{
	if (fabric_has(FABRIC_INFINIBAND))
		return STALL_KINDS;
	return fabric_has(FABRIC_IB_CM) ? STALL_RESOLVE_ADDR : STALL_ACCEPT;
}

union address silent_address(enum fabric_device device)
{
	return parse_address(device == FIRST_DEVICE ? SILENT_HOST : OTHER_SILENT_HOST, 7471);
}

static struct rdma_cm_id *waiting_id(const struct stall *stall)
{
	if (stall->kind == STALL_GET_REQUEST)
		return stall->pair.listener;
	return stall->kind == STALL_ACCEPT ? stall->pair.server : stall->pair.client;
}

void stall_prepare(struct stall *stall, enum stall_kind kind, enum fabric_device device)
{
	const enum rdma_port_space ps = kind == STALL_DATAGRAM_CONNECT ? RDMA_PS_UDP : RDMA_PS_TCP;
	union address address = fabric_address(device, AF_INET);
	struct pair *pair = &stall->pair;

	*stall = (struct stall){ .kind = kind, .device = device };
	pair->listener = open_listener(ps, address);
	stall->channel = pair->listener->channel;
	pair->client = create_id(stall->channel, ps);
	if (kind == STALL_RESOLVE_ADDR) {
		assert_ok(rdma_bind_addr(pair->client, &address.sa));
	} else {
		resolve_route(pair->client, listener_address(pair->listener));
		create_qp(pair->client);
	}
	if (kind == STALL_ACCEPT || kind == STALL_DISCONNECT)
		pair_request(pair, NULL);
	if (kind == STALL_DISCONNECT)
		pair_accept(pair, NULL);
	stall->id = waiting_id(stall);
	assert_ok(rdma_migrate_id(stall->id, NULL));
}

int stall_call(void *argument)
{
	struct stall *stall = argument;
	union address silent = silent_address(stall->device);

	switch (stall->kind) {
	case STALL_GET_REQUEST:
		return rdma_get_request(stall->id, &stall->pair.server);
	case STALL_ACCEPT:
		return rdma_accept(stall->id, NULL);
	case STALL_DISCONNECT:
		return rdma_disconnect(stall->id);
	case STALL_RESOLVE_ADDR:
		return rdma_resolve_addr(stall->id, NULL, &silent.sa, DISTANT_MS);
	default:
		return rdma_connect(stall->id, NULL);
	}
}

/* Soft-iWARP miscounts its references if a listener goes before it has taken a connection in. */
static void await_request(const struct stall *stall)
{
	if (stall->kind == STALL_CONNECT && !stall->pair.server)
		await_queued_event(stall->channel);
}

void stall_start(struct stall *stall, long system_call)
{
	background_start(&stall->job, stall_call, stall);
	background_await_sleep(&stall->job, system_call);
	await_request(stall);
}

void let_silent_host_answer(bool answers)
{
	if (!answers)
		shell(on_simulator() ? "fabric control address remove 3 " SILENT_HOST
				     : "ip neighbour delete " SILENT_HOST " dev $RDMA_TEST_NETDEV");
	else if (on_simulator())
		shell("fabric control address add 3 " SILENT_HOST "/32");
	else
		shell("read -r link </sys/class/net/$RDMA_TEST_OTHER_NETDEV/address\n"
		      "ip neighbour replace " SILENT_HOST " lladdr $link dev $RDMA_TEST_NETDEV");
}

/* Does the peer's part, and returns the event that ends the wait. */
static enum rdma_cm_event_type answer(struct stall *stall)
{
	struct pair *pair = &stall->pair;

	switch (stall->kind) {
	case STALL_GET_REQUEST:
		assert_ok(rdma_connect(pair->client, NULL));
		return RDMA_CM_EVENT_CONNECT_REQUEST;
	case STALL_ACCEPT:
		expect_event(pair->client, RDMA_CM_EVENT_ESTABLISHED);
		return RDMA_CM_EVENT_ESTABLISHED;
	case STALL_DISCONNECT:
		expect_event(pair->server, RDMA_CM_EVENT_DISCONNECTED);
		assert_ok(rdma_disconnect(pair->server));
		return RDMA_CM_EVENT_DISCONNECTED;
	case STALL_RESOLVE_ADDR:
		let_silent_host_answer(true);
		return RDMA_CM_EVENT_ADDR_RESOLVED;
	default:
		pair->server = take_request(pair->listener);
		create_qp(pair->server);
		assert_ok(rdma_accept(pair->server, NULL));
		if (stall->kind == STALL_CONNECT)
			expect_event(pair->server, RDMA_CM_EVENT_ESTABLISHED);
		return RDMA_CM_EVENT_ESTABLISHED;
	}
}

void stall_complete(struct stall *stall)
{
	const enum rdma_cm_event_type type = answer(stall);

	assert_ok(background_finish(&stall->job));
	assert_holds(stall->kind == STALL_GET_REQUEST ? stall->pair.server : stall->id, type);
	if (stall->kind == STALL_CONNECT || stall->kind == STALL_ACCEPT)
		assert_message_passes(stall->pair.client, stall->pair.server);
	if (stall->kind == STALL_RESOLVE_ADDR)
		let_silent_host_answer(false);
	/* TIMEWAIT_EXIT may follow a disconnection at any time. */
	if (stall->kind != STALL_DISCONNECT) {
		assert_no_event(stall->id->channel);
		assert_no_event(stall->channel);
	}
}

static void destroy_if(struct rdma_cm_id **member, const struct rdma_cm_id *only)
{
	if (*member && (!only || *member == only)) {
		destroy_id(*member);
		*member = NULL;
	}
}

static void destroy_members(struct pair *pair, const struct rdma_cm_id *only)
{
	destroy_if(&pair->server, only);
	destroy_if(&pair->listener, only);
	destroy_if(&pair->client, only);
}

void stall_destroy_id(struct stall *stall)
{
	destroy_members(&stall->pair, stall->id);
}

void stall_close(struct stall *stall)
{
	await_request(stall);
	destroy_members(&stall->pair, NULL);
	rdma_destroy_event_channel(stall->channel);
}
