// SPDX-License-Identifier: BSD-2-Clause
/* Routes from Debian's ibacm. It answers for this host's own addresses at once. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "blocking.h"
#include "scenario.h"

#define HEADER_PORT_OFFSET 2

static const char greeting[] = "\0\0data";

static struct rdma_addrinfo *look_up_service(const char *node, const struct rdma_addrinfo *hints)
{
	struct rdma_addrinfo *list;
	char service[8];

	snprintf(service, sizeof(service), "%u", service_port);
	MUST(rdma_getaddrinfo(node, service, hints, &list));
	REQUIRE(list->ai_route);
	return list;
}

static struct rdma_addrinfo *look_up_pair(int family_variant, enum rdma_port_space space)
{
	struct rdma_addrinfo hints = { .ai_port_space = space };
	struct rdma_addrinfo *list = look_up_service(own_host(family_variant), &hints);

	REQUIRE(list->ai_family == AF_IB && list->ai_next);
	describe_addrinfo(list);
	return list;
}

/* Each family, RC and UD, and each of the two entries. */
static void acm_endpoint(int variant)
{
	const enum rdma_port_space space = variant & 2 ? RDMA_PS_UDP : RDMA_PS_TCP;
	const bool native = variant & 4;
	struct connection pair = { .listener = listening_id(space, own_host(variant & 1)) };
	struct rdma_addrinfo *list = look_up_pair(variant & 1, space);
	struct ibv_qp_init_attr attr = qp_template(list->ai_qp_type);
	struct rdma_conn_param request = { .private_data = pattern(), .private_data_len = 20 };

	MUST(rdma_create_ep(&pair.client, native ? list : list->ai_next, NULL, &attr));
	rdma_freeaddrinfo(list);
	describe_id("endpoint", pair.client);
	MUST(rdma_migrate_id(pair.client, rdma_create_event_channel()));
	request_connection(&pair, &request);
	describe_address("server", rdma_get_local_addr(pair.server));
	if (native)
		differs("header-port", "yes");
	FACT(rdma_get_dst_port(pair.server) == rdma_get_src_port(pair.client));
	MUST(rdma_accept(pair.server, NULL));
	if (space == RDMA_PS_UDP) {
		send_datagram(&pair, &take_event(pair.client)->param.ud);
		return;
	}
	pass_event(pair.client, RDMA_CM_EVENT_ESTABLISHED);
	pass_event(pair.server, RDMA_CM_EVENT_ESTABLISHED);
	send_message(pair.client, pair.server);
}

/*
 * The client resolves the first entry itself. It either sends ai_connect to an IP listener, or no
 * header to a listener that has bound to the same entry, as QEMU does.
 */
static void acm_first_entry_by_hand(int sends_header)
{
	struct rdma_addrinfo *list = look_up_pair(0, RDMA_PS_TCP);
	struct connection pair = { .client = new_id(RDMA_PS_TCP) };
	const size_t offset = sends_header ? list->ai_connect_len : 0;
	char data[64] = "";
	struct rdma_conn_param request = { .private_data = data,
					   .private_data_len =
						   (uint8_t)(offset + sizeof(greeting)) };
	struct rdma_cm_event *event;

	if (sends_header) {
		pair.listener = listening_id(RDMA_PS_TCP, own_host(0));
	} else {
		pair.listener = new_id(RDMA_PS_TCP);
		MUST(rdma_bind_addr(pair.listener, list->ai_dst_addr));
		MUST(rdma_listen(pair.listener, 1));
	}
	memcpy(data, list->ai_connect, offset);
	memcpy(data + offset, greeting, sizeof(greeting));
	MUST(rdma_resolve_addr(pair.client, list->ai_src_addr, list->ai_dst_addr, TIMEOUT_MS));
	MUST(rdma_ack_cm_event(quiet_event(pair.client)));
	MUST(rdma_set_option(pair.client, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, list->ai_route,
			     list->ai_route_len));
	rdma_freeaddrinfo(list);
	MUST(rdma_ack_cm_event(quiet_event(pair.client)));
	add_qp(pair.client);
	MUST(rdma_connect(pair.client, &request));
	event = quiet_event(pair.listener);
	REQUIRE(!memcmp(event->param.conn.private_data, greeting, sizeof(greeting)));
}

static void acm_resolves_a_route(int variant)
{
	forgo_local_routes();
	describe_id("routed", routed_id(RDMA_PS_TCP, own_host(variant)));
}

static void acm_hinted_source(int variant UNUSED)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP,
				       .ai_src_addr = address(own_host(0), 1111),
				       .ai_src_len = sizeof(struct sockaddr_in) };
	struct rdma_addrinfo *list = look_up_service(own_host(0), &hints);
	__be16 port;

	REQUIRE(list->ai_connect);
	describe_address("ai_src_addr", list->ai_src_addr);
	describe_addrinfo(list->ai_next);
	memcpy(&port, (char *)list->ai_connect + HEADER_PORT_OFFSET, sizeof(port));
	differs("header-port", "1111");
	note("the header's port", "%u", be16toh(port));
}

static void acm_gid(int variant UNUSED)
{
	struct rdma_addrinfo hints = { .ai_flags = RAI_FAMILY | RAI_NUMERICHOST,
				       .ai_family = AF_IB,
				       .ai_port_space = RDMA_PS_TCP };
	struct rdma_addrinfo *list = look_up_service(setting("RDMA_TEST_GID"), &hints);

	describe_address("ai_src_addr", list->ai_src_addr);
	describe_address("ai_dst_addr", list->ai_dst_addr);
	differs("acm-entries", "no");
	FACT(list->ai_next);
}

static void acm_ipoib(int variant UNUSED)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_IPOIB };
	struct rdma_addrinfo *list = look_up_service(own_host(0), &hints);
	struct rdma_cm_id *id;

	differs("acm-entries", "no");
	FACT(list->ai_family == AF_IB);
	differs("acm-entries", "0");
	CALL(rdma_create_ep(&id, list, NULL, NULL));
}

static int start_route(struct rdma_cm_id *id)
{
	return rdma_resolve_route(id, TIMEOUT_MS);
}

static void acm_silent(int variant UNUSED)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	FILE *file = fopen(IBACM_PROCESS_FILE, "r");
	char text[32];
	pid_t daemon;

	REQUIRE(file && fgets(text, sizeof(text), file));
	fclose(file);
	daemon = (pid_t)strtol(text, NULL, 10);
	forgo_local_routes();
	resolve_address(id, own_host(0));
	REQUIRE(daemon > 1 && kill(daemon, SIGSTOP) == 0);
	differs("acm-wait", "returns 0");
	note_whether_it_blocks(SYS_recvfrom, start_route, id);
	REQUIRE(kill(daemon, SIGCONT) == 0);
	pass_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

const struct scenario acm_scenarios[] = {
	SCENARIO(acm_endpoint, 8, WITH_IBACM),
	SCENARIO(acm_first_entry_by_hand, 2, WITH_IBACM),
	SCENARIO(acm_resolves_a_route, 2, WITH_IBACM),
	SCENARIO(acm_hinted_source, 1, WITH_IBACM),
	SCENARIO(acm_gid, 1, WITH_IBACM),
	SCENARIO(acm_ipoib, 1, WITH_IBACM),
	SCENARIO(acm_silent, 1, WITH_IBACM | NOT_SIMULATED),
	{ 0 },
};
