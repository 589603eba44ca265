// SPDX-License-Identifier: BSD-2-Clause
/* Scenarios that need no peer. */
#include <netdb.h>
#include <rdma/rdma_verbs.h>

#include "scenarios.h"
#include "steps.h"

#define PORT	  7471
#define PORT_TEXT "7471"

static struct rdma_cm_id *new_bound(struct rdma_event_channel *channel, enum rdma_port_space ps)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *id = new_id(channel, ps);

	insist(rdma_bind_addr(id, &address.sa));
	expect(id->verbs && id->pd);
	return id;
}

static void join_and_leave(const struct channels *channels)
{
	union address group = parse_address("239.1.2.3", 0);
	struct rdma_cm_id *id = new_bound(channels->client, RDMA_PS_UDP);
	bool joined;

	add_qp(id);
	do {
		insist(rdma_join_multicast(id, &group.sa, NULL));
		joined = ends_in(id, RDMA_CM_EVENT_MULTICAST_JOIN, RDMA_CM_EVENT_MULTICAST_ERROR);
		insist(rdma_leave_multicast(id, &group.sa));
	} while (!joined);
	end_id(id);
}

static void share_a_queue(const struct channels *channels)
{
	struct ibv_srq_init_attr attributes = { .attr = { .max_wr = QUEUE_DEPTH, .max_sge = 1 } };
	struct rdma_cm_id *id = new_bound(channels->client, RDMA_PS_TCP);

	insist(rdma_create_srq(id, NULL, &attributes));
	add_qp(id);
	expect(id->qp->srq == id->srq);
	end_id(id);
}

/*
 * On InfiniBand a local address has a route and an AF_IB entry. An answer with only one is wrong.
 */
static void check_and_free(struct rdma_addrinfo *list)
{
	const union address own = fabric_address(FIRST_DEVICE, AF_INET);

	expect(same_host(list->ai_dst_addr, &own.sa) && address_port(list->ai_dst_addr) == PORT);
	if (fabric_has(FABRIC_INFINIBAND))
		expect(list->ai_route && list->ai_next && list->ai_next->ai_connect);
	rdma_freeaddrinfo(list);
}

/* The resolver's failures come back as its own codes. */
static int as_errno(int code)
{
	if (code == EAI_MEMORY)
		errno = ENOMEM;
	return code == EAI_MEMORY || code == EAI_SYSTEM ? -1 : code;
}

static void look_up(const struct channels *unused)
{
	const char *node = fabric_address_text(FIRST_DEVICE, AF_INET);
	const struct rdma_addrinfo passive = { .ai_family = AF_INET, .ai_flags = RAI_PASSIVE };
	struct rdma_addrinfo *list;

	(void)unused;
	insist(as_errno(rdma_getaddrinfo(node, PORT_TEXT, NULL, &list)));
	check_and_free(list);
	insist(as_errno(rdma_getaddrinfo(NULL, PORT_TEXT, &passive, &list)));
	expect(address_port(list->ai_src_addr) == PORT);
	rdma_freeaddrinfo(list);
}

static void look_up_with_events(const struct channels *channels)
{
	union address source = fabric_address(FIRST_DEVICE, AF_INET);
	const struct rdma_addrinfo hints = { .ai_src_addr = &source.sa,
					     .ai_src_len = sizeof(source.sin) };
	const char *node = fabric_address_text(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *id = new_id(channels->client, RDMA_PS_TCP);
	struct rdma_addrinfo *list;

	insist(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, 0, 0));
	insist(rdma_migrate_id(id, channels->server));
	hear(id, RDMA_CM_EVENT_USER);

	do
		insist(rdma_resolve_addrinfo(id, node, PORT_TEXT, &hints));
	while (!ends_in(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED, RDMA_CM_EVENT_ADDRINFO_ERROR));
	insist(rdma_query_addrinfo(id, &list));
	check_and_free(list);

	insist(rdma_migrate_id(id, NULL));
	insist(rdma_resolve_addrinfo(id, node, PORT_TEXT, &hints));
	insist(rdma_query_addrinfo(id, &list));
	check_and_free(list);
	end_id(id);
}

static int list_devices(struct ibv_context ***list, int *count)
{
	*list = rdma_get_devices(count);
	return *list ? 0 : -1;
}

static void list_and_bind(const struct channels *channels)
{
	struct rdma_cm_id *id = new_bound(channels->client, RDMA_PS_TCP);
	struct ibv_context **list;
	int count;

	insist(list_devices(&list, &count));
	expect(count == 2 && list[0] == id->verbs);
	rdma_free_devices(list);
	end_id(id);
}

const struct scenario multicast_group = { "multicast", FABRIC_IB_CM, join_and_leave };
const struct scenario shared_queue = { "SRQ", 0, share_a_queue };
const struct scenario address_lookup = { "rdma_getaddrinfo", 0, look_up };
const struct scenario lookup_with_events = { "rdma_resolve_addrinfo", 0, look_up_with_events };
const struct scenario device_list = { "devices", 0, list_and_bind };
