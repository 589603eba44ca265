// SPDX-License-Identifier: BSD-2-Clause
#include "helpers.h"

#include <arpa/inet.h>

union ibv_gid gid_of(const char *prefix)
{
	union ibv_gid gid = { 0 };

	ck_assert_int_eq(inet_pton(AF_INET6, test_variable("%sGID", prefix), &gid), 1);
	return gid;
}

static int run_lookup(void *argument)
{
	struct lookup *lookup = argument;

	return rdma_getaddrinfo(lookup->node, SERVICE, &lookup->hints, &lookup->list);
}

void lookup_start(struct lookup *lookup)
{
	background_start(&lookup->job, run_lookup, lookup);
}

struct rdma_addrinfo *lookup_finish(struct lookup *lookup)
{
	assert_ok(background_finish(&lookup->job));
	return lookup->list;
}

struct rdma_addrinfo *look_up(const char *node, struct rdma_addrinfo hints)
{
	struct lookup lookup = { .node = node, .hints = hints };

	assert_ok(run_lookup(&lookup));
	return lookup.list;
}

struct ibv_path_record numbered_path(uint8_t number)
{
	struct ibv_path_record path;

	for (size_t i = 0; i < sizeof(path); i++)
		((uint8_t *)&path)[i] = number * 67 + i;
	path.mtu = 0x80 | (IBV_MTU_256 + number % 5);
	return path;
}

void expect_no_route(struct rdma_addrinfo *list)
{
	require(!list->ai_route && !list->ai_route_len, "the entry has a route");
	require(!list->ai_next && !list->ai_connect, "there is more than the plain entry");
	require(!(list->ai_flags & RAI_LOCAL_ROUTE), "the entry claims a local route");
	rdma_freeaddrinfo(list);
}

const struct ibv_path_record *path_of(const struct rdma_addrinfo *entry)
{
	const struct ibv_path_data *route = entry->ai_route;

	require(route && entry->ai_route_len == sizeof(*route), "the route has %zu bytes",
		entry->ai_route_len);
	require(route->flags == 0x2b && !route->reserved, "the route has other flags");
	return &route->path;
}

void expect_route(struct rdma_addrinfo *list, struct ibv_path_record path)
{
	ck_assert_mem_eq(path_of(list), &path, sizeof(path));
	rdma_freeaddrinfo(list);
}

void assert_address(const struct sockaddr *actual, socklen_t size, union address expected)
{
	require(actual, "an address is missing");
	ck_assert_uint_eq(size, address_size(&expected.sa));
	ck_assert_mem_eq(actual, &expected, size);
}

static union address path_end(const struct ibv_path_record *path, const union ibv_gid *gid,
			      uint64_t port_space, uint16_t port)
{
	union address end = wildcard_address(AF_IB);

	memcpy(&end.sib.sib_addr, gid, sizeof(*gid));
	end.sib.sib_pkey = path->pkey;
	end.sib.sib_flowinfo = htobe32((be32toh(path->flowlabel_hoplimit) & 0x0fffff00) >> 8);
	end.sib.sib_sid = htobe64(port_space << 16 | port);
	end.sib.sib_sid_mask = htobe64(port ? UINT64_MAX : RDMA_IB_IP_PS_MASK);
	return end;
}

void assert_native_entry(const struct rdma_addrinfo *entry, const struct ibv_path_record *path,
			 uint16_t source_port)
{
	require(entry && entry->ai_family == AF_IB, "the AF_IB entry is not in its place");
	assert_address(entry->ai_src_addr, entry->ai_src_len,
		       path_end(path, &path->sgid, entry->ai_port_space, source_port));
	assert_address(entry->ai_dst_addr, entry->ai_dst_len,
		       path_end(path, &path->dgid, entry->ai_port_space, SERVICE_PORT));
}

void assert_ip_header(const struct rdma_addrinfo *entry, union address source,
		      union address destination)
{
	const struct wire_header header = wire_header(source, destination);

	ck_assert_uint_eq(entry->ai_connect_len, sizeof(header));
	ck_assert_mem_eq(entry->ai_connect, &header, sizeof(header));
}

static void take_greeting(struct pair *pair, const char *greeting)
{
	struct rdma_cm_event *event =
		take_event(pair->listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);

	/* The private data lies at the same place for RC and UD. */
	ck_assert_str_eq(event->param.conn.private_data, greeting);
	pair->server = event->id;
	assert_ok(rdma_ack_cm_event(event));
}

static void accept_and_talk(struct pair *pair)
{
	struct rdma_cm_event *event;

	create_qp(pair->server);
	assert_ok(rdma_accept(pair->server, NULL));
	event = take_event(pair->client->channel, RDMA_CM_EVENT_ESTABLISHED);
	if (pair->client->qp_type == IBV_QPT_UD) {
		assert_datagram_passes(pair->client, &event->param.ud, pair->server);
	} else {
		expect_event(pair->server, RDMA_CM_EVENT_ESTABLISHED);
		assert_message_passes(pair->client, pair->server);
	}
	assert_ok(rdma_ack_cm_event(event));
}

void assert_entry_reaches(struct rdma_addrinfo *entry, struct rdma_cm_id *listener,
			  union address source)
{
	struct rdma_conn_param param = { .private_data = "hello", .private_data_len = 6 };
	struct ibv_qp_init_attr attributes = qp_attributes(entry->ai_qp_type);
	const long queries = fabric_counter("path_queries");
	struct pair pair = { .listener = listener };
	uint16_t port;

	assert_ok(rdma_create_ep(&pair.client, entry, NULL, &attributes));
	ck_assert_int_eq(rdma_get_peer_addr(pair.client)->sa_family, entry->ai_family);
	assert_ok(rdma_migrate_id(pair.client, open_channel()));
	assert_ok(rdma_connect(pair.client, &param));
	take_greeting(&pair, param.private_data);

	port = be16toh(rdma_get_src_port(pair.client));
	ck_assert_uint_ne(port, 0);
	if (address_port(&source.sa))
		ck_assert_uint_eq(port, address_port(&source.sa));
	ck_assert_uint_eq(be16toh(rdma_get_dst_port(pair.server)), port);
	ck_assert(same_host(rdma_get_peer_addr(pair.server), &source.sa));
	ck_assert(same_host(rdma_get_local_addr(pair.server), rdma_get_local_addr(listener)));

	accept_and_talk(&pair);
	ck_assert_int_eq(fabric_counter("path_queries"), queries);
	pair.listener = NULL;
	pair_close(&pair);
}
