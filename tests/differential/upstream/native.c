// SPDX-License-Identifier: BSD-2-Clause
/* Native InfiniBand addresses, and routes with no daemon. */
#include <stdlib.h>
#include <string.h>

#include "scenario.h"
#include "simulator.h"

#define MAX_RC_DATA 92

static const enum rdma_port_space spaces[] = { RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB };

static const char *own_gid(void)
{
	return setting("RDMA_TEST_GID");
}

static struct rdma_cm_id *native_listener(enum rdma_port_space space, const char *gid)
{
	struct sockaddr_ib local = native_address(gid, space, service_port);
	struct rdma_cm_id *id = new_id(space);

	MUST(rdma_bind_addr(id, (struct sockaddr *)&local));
	MUST(rdma_listen(id, 4));
	describe_id("listener", id);
	return id;
}

static struct rdma_cm_id *native_client(enum rdma_port_space space, const char *gid,
					struct sockaddr_ib destination)
{
	struct sockaddr_ib source = native_address(gid, space, 0);
	struct rdma_cm_id *id = new_id(space);

	MUST(rdma_resolve_addr(id, (struct sockaddr *)&source, (struct sockaddr *)&destination,
			       TIMEOUT_MS));
	pass_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	describe_id("address resolved", id);
	resolve_route(id);
	add_qp(id);
	describe_id("route resolved", id);
	return id;
}

/* From the second port to the first, or to the other device. */
static void native_connection(int variant)
{
	const enum rdma_port_space space = spaces[variant / 2];
	const char *gid = variant % 2 ? setting("RDMA_TEST_OTHER_GID") : own_gid();
	uint8_t data[MAX_RC_DATA] = { 0 };
	struct rdma_conn_param request = { .private_data = data, .private_data_len = sizeof(data) };
	struct connection pair = { .listener = native_listener(space, gid) };

	/* The receiving kernel reads the first two bytes. */
	memcpy(data + 2, pattern(), sizeof(data) - 2);
	pair.client = native_client(space, setting("RDMA_TEST_PORT2_GID"),
				    native_address(gid, space, service_port));
	request_connection(&pair, &request);
	MUST(rdma_accept(pair.server, NULL));
	if (space == RDMA_PS_UDP) {
		send_datagram(&pair, &take_event(pair.client)->param.ud);
		describe_id("client", pair.client);
		describe_id("server", pair.server);
		return;
	}
	await_established(&pair);
	send_message(pair.client, pair.server);
	MUST(rdma_disconnect(pair.client));
	pass_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
}

static void native_refusals(int variant)
{
	const enum rdma_port_space space = spaces[variant];
	struct sockaddr_ib stranger = native_address("fe80::77", space, service_port);
	struct rdma_cm_id *id = new_id(space);

	CALL(rdma_bind_addr(id, (struct sockaddr *)&stranger));
	id = native_client(space, own_gid(), native_address(own_gid(), space, service_port));
	MUST(rdma_connect(id, NULL));
	take_event(id);
}

static void native_child(int variant)
{
	const enum rdma_port_space space = spaces[variant];
	struct connection pair = { .listener = native_listener(space, "::") };
	const struct sockaddr_ib own = native_address(own_gid(), space, 0);
	const struct sockaddr_ib *local;

	pair.client = routed_id(space, own_host(0));
	add_qp(pair.client);
	MUST(rdma_connect(pair.client, NULL));
	/* The private data has the client's port, which changes from run to run. */
	pair.server = quiet_event(pair.listener)->id;
	local = (const void *)rdma_get_local_addr(pair.server);
	differs("native-child", "yes");
	FACT(rdma_get_dst_port(pair.server) == rdma_get_src_port(pair.client));
	if (space == RDMA_PS_UDP)
		differs("native-child", "yes");
	FACT(!memcmp(&local->sib_addr, &own.sib_addr, sizeof(own.sib_addr)));
}

/* Upstream's library can offer just one other qkey: the link's, in the port space of IPoIB. */
static void adopted_qkey(int variant UNUSED)
{
	const struct sockaddr_in *host = (const void *)service_address();
	const struct {
		uint8_t version, ip_version;
		__be16 port;
		__be32 source[4], destination[4];
	} header = {
		0, 4 << 4, 0, { [3] = host->sin_addr.s_addr }, { [3] = host->sin_addr.s_addr }
	};
	struct rdma_conn_param request = { .private_data = &header,
					   .private_data_len = sizeof(header) };
	struct connection pair = { .listener = listening_id(RDMA_PS_IPOIB, own_host(0)) };

	pair.client = native_client(RDMA_PS_UDP, own_gid(),
				    native_address(own_gid(), RDMA_PS_IPOIB, service_port));
	request_connection(&pair, &request);
	MUST(rdma_accept(pair.server, NULL));
	differs("qkey", "RDMA_CM_EVENT_ESTABLISHED");
	note("answer", "%s", rdma_event_str(quiet_event(pair.client)->event));
}

static long path_queries(void)
{
	char text[32];
	FILE *counter;

	if (on_simulator())
		return simulator_counter("path_queries");
	counter = fopen("/sys/devices/memib/counters/path_queries", "r");
	REQUIRE(counter && fgets(text, sizeof(text), counter));
	fclose(counter);
	return strtol(text, NULL, 10);
}

static void local_route(int variant)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct rdma_addrinfo *list;
	long before;

	MUST(rdma_getaddrinfo(own_host(variant), "7471", NULL, &list));
	describe_address("ai_dst_addr", list->ai_dst_addr);
	differs("local-route", "yes");
	FACT(list->ai_route);

	resolve_address(id, own_host(variant));
	before = path_queries();
	resolve_route(id);
	differs("local-route", "no");
	FACT(path_queries() > before);
}

const struct scenario native_scenarios[] = {
	SCENARIO(native_connection, 2 * COUNT(spaces), ON_INFINIBAND),
	SCENARIO(native_refusals, 2, ON_INFINIBAND),
	SCENARIO(native_child, 2, ON_INFINIBAND),
	SCENARIO(adopted_qkey, 1, ON_INFINIBAND),
	SCENARIO(local_route, 2, ON_INFINIBAND),
	{ 0 },
};
