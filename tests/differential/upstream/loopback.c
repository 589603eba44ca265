// SPDX-License-Identifier: BSD-2-Clause
/* Loopback addresses. Variant 1 of each scenario turns our handling off, and so differs nowhere. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>

#include "scenario.h"
#include "simulator.h"

static bool kernel_decides;

static void choose_handling(int variant)
{
	kernel_decides = variant;
	if (kernel_decides)
		REQUIRE(setenv("RDMACM_LOOPBACK_ADDR", "kernel", 1) == 0);
}

static void differs_by_default(const char *key, const char *our_value)
{
	if (!kernel_decides)
		differs(key, our_value);
}

/* Whether the listener gets a request before the client gets a refusal. */
static bool is_heard(struct rdma_cm_id *client, struct rdma_cm_id *listener)
{
	struct pollfd channels[] = { { .fd = listener->channel->fd, .events = POLLIN },
				     { .fd = client->channel->fd, .events = POLLIN } };
	struct ibv_qp_init_attr attr = qp_template(client->qp_type);
	struct rdma_cm_event *request;

	if (rdma_resolve_route(client, TIMEOUT_MS))
		return false;
	REQUIRE(quiet_event(client)->event == RDMA_CM_EVENT_ROUTE_RESOLVED);
	REQUIRE(rdma_create_qp(client, NULL, &attr) == 0);
	REQUIRE(fcntl(channels[0].fd, F_SETFL, O_NONBLOCK) == 0);
	if (rdma_connect(client, NULL))
		return false;
	while (rdma_get_cm_event(listener->channel, &request)) {
		if (channels[1].revents)
			return false;
		REQUIRE(poll(channels, COUNT(channels), -1) > 0);
	}
	REQUIRE(rdma_reject(request->id, NULL, 0) == 0);
	return true;
}

static void loopback_connects(int variant)
{
	struct rdma_cm_id *listener, *client;

	choose_handling(variant);
	listener = listening_id(RDMA_PS_TCP, "0.0.0.0");
	client = new_id(RDMA_PS_TCP);
	resolve_address(client, "127.0.0.1");
	describe_address("peer", rdma_get_peer_addr(client));
	differs_by_default("loopback-port", "yes");
	FACT(is_heard(client, listener));
}

static void loopback_chooses_a_port(int variant)
{
	struct rdma_cm_id *first, *second;

	choose_handling(variant);
	first = new_id(RDMA_PS_TCP);
	second = new_id(RDMA_PS_TCP);
	resolve_address(first, "127.0.0.2");
	resolve_address(second, "127.0.0.3");
	differs_by_default("loopback-port", "no");
	FACT(first->verbs == second->verbs && first->port_num == second->port_num);
}

/* The kernel's own choice of a port needs a pkey, and an iWARP port has none. */
static void loopback_resolves(int variant)
{
	struct rdma_cm_id *id;

	choose_handling(variant);
	id = new_id(RDMA_PS_TCP);
	differs_by_default("loopback-port", "0");
	CALL(rdma_resolve_addr(id, NULL, address("127.0.0.1", service_port), TIMEOUT_MS));
}

static void loopback_listener(int variant)
{
	const int peer = open(setting("RDMA_TEST_PEER_NETNS"), O_RDONLY);
	struct rdma_cm_id *listener, *client;

	choose_handling(variant);
	listener = listening_id(RDMA_PS_TCP, "127.0.0.1");
	REQUIRE(setns(peer, CLONE_NEWNET) == 0);
	client = new_id(RDMA_PS_TCP);
	/* tests/sim/run has one namespace, so only its address makes a client the peer's. */
	if (on_simulator())
		REQUIRE(!rdma_bind_addr(client, address(setting("RDMA_TEST_PEER_ADDR"), 0)));
	resolve_address(client, own_host(0));
	describe_address("client", rdma_get_local_addr(client));
	differs_by_default("loopback-listener", "no");
	FACT(is_heard(client, listener));
}

const struct scenario loopback_scenarios[] = {
	SCENARIO(loopback_connects, 2, ON_IB_CM),
	SCENARIO(loopback_chooses_a_port, 2, ON_IB_CM),
	SCENARIO(loopback_resolves, 2, ON_IWARP),
	SCENARIO(loopback_listener, 2, ON_INFINIBAND),
	{ 0 },
};
