// SPDX-License-Identifier: BSD-2-Clause
#include "helpers.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "datagrams.h"

const struct kind kinds[] = {
	{ RDMA_PS_TCP, AF_INET },  { RDMA_PS_TCP, AF_INET6 }, { RDMA_PS_UDP, AF_INET },
	{ RDMA_PS_UDP, AF_INET6 }, { RDMA_PS_TCP, AF_IB },    { RDMA_PS_UDP, AF_IB },
};

int ip_kind_count(void)
{
	return fabric_has(FABRIC_IB_CM) ? 4 : 2;
}

int kind_count(void)
{
	return fabric_has(FABRIC_INFINIBAND) ? (int)ARRAY_SIZE(kinds) : ip_kind_count();
}

int port_count(void)
{
	return fabric_has(FABRIC_INFINIBAND) ? 3 : 2;
}

const char *port_variable(int port, const char *name)
{
	const char *later = port == port_count() ? "OTHER_" : "PORT2_";

	return test_variable("%s%s", port == 1 ? "" : later, name);
}

uint16_t second_pkey(void)
{
	return (uint16_t)strtoul(test_variable("PKEY2"), NULL, 0);
}

void assert_on_port(struct rdma_cm_id *id, int port)
{
	bool last = port == port_count();

	require(id->verbs, "the id has no device");
	ck_assert_str_eq(ibv_get_device_name(id->verbs->device),
			 fabric_device_name(last ? OTHER_DEVICE : FIRST_DEVICE));
	ck_assert_int_eq(id->port_num, last ? 1 : port);
}

union address kind_address(struct kind kind, const char *text)
{
	union address ip = parse_address(text, 0);
	union address native = wildcard_address(AF_IB);

	if (kind.family != AF_IB)
		return ip;
	memcpy(&native.sib.sib_addr, &ip.sin6.sin6_addr, sizeof(native.sib.sib_addr));
	native.sib.sib_pkey = htobe16(DEFAULT_PKEY);
	native.sib.sib_sid = htobe64((uint64_t)kind.ps << 16);
	native.sib.sib_sid_mask = UINT64_MAX;
	return native;
}

union address port_address(struct kind kind, int port)
{
	const char *ip = kind.family == AF_INET ? "ADDR" : "ADDR6";

	return kind_address(kind, port_variable(port, kind.family == AF_IB ? "GID" : ip));
}

union address any_address(struct kind kind)
{
	return kind_address(kind, kind.family == AF_INET ? "0.0.0.0" : "::");
}

union address loopback_address(struct kind kind, uint32_t index)
{
	union address address = kind_address(kind, kind.family == AF_INET ? "127.0.0.1" : "::1");

	if (kind.family == AF_INET)
		address.sin.sin_addr.s_addr = htonl(INADDR_LOOPBACK + index);
	else if (kind.family == AF_INET6)
		address.sin6.sin6_scope_id = index;
	else
		address.sib.sib_scope_id = index;
	return address;
}

union address towards(struct rdma_cm_id *listener, union address host)
{
	return with_port(&host.sa, ntohs(rdma_get_src_port(listener)));
}

const struct sockaddr_ib *as_native(const struct sockaddr *address)
{
	ck_assert_int_eq(address->sa_family, AF_IB);
	return (const struct sockaddr_ib *)address;
}

struct host_text {
	char text[INET6_ADDRSTRLEN + 32];
};

/* The family, the host and its scope. */
static struct host_text describe(const struct sockaddr *address)
{
	union address copy = with_port(address, 0);
	char host[INET6_ADDRSTRLEN] = "";
	unsigned long long scope = 0;
	struct host_text result;

	if (address->sa_family == AF_INET) {
		inet_ntop(AF_INET, &copy.sin.sin_addr, host, sizeof(host));
	} else if (address->sa_family == AF_INET6) {
		inet_ntop(AF_INET6, &copy.sin6.sin6_addr, host, sizeof(host));
		scope = copy.sin6.sin6_scope_id;
	} else if (address->sa_family == AF_IB) {
		inet_ntop(AF_INET6, &copy.sib.sib_addr, host, sizeof(host));
		scope = copy.sib.sib_scope_id;
	}
	snprintf(result.text, sizeof(result.text), "%u/%s%%%llu", address->sa_family, host, scope);
	return result;
}

void assert_host_at(struct place place, const struct sockaddr *address, union address expected)
{
	struct host_text found = describe(address);
	struct host_text wanted = describe(&expected.sa);

	if (strcmp(found.text, wanted.text) != 0)
		fail_at(place, "the address is %s, not %s", found.text, wanted.text);
}

void resolve_from(struct rdma_cm_id *id, union address *source, union address destination)
{
	assert_ok(rdma_resolve_addr(id, source ? &source->sa : NULL, &destination.sa,
				    RESOLVE_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

struct rdma_cm_id *open_towards(struct rdma_cm_id *listener, union address *source,
				union address host)
{
	struct rdma_cm_id *client = open_id(listener->ps);

	resolve_from(client, source, towards(listener, host));
	return client;
}

struct rdma_cm_id *open_wide_listener(struct kind kind, int port)
{
	bool needs_gid = kind.family == AF_IB && kind.ps == RDMA_PS_UDP;

	return open_listener(kind.ps, needs_gid ? port_address(kind, port) : any_address(kind));
}

void finish_connection(struct pair *pair)
{
	if (pair->client->qp_type == IBV_QPT_UD) {
		assert_ok(rdma_accept(pair->server, NULL));
		assert_datagrams_flow(pair, take_target(pair->client));
	} else {
		pair_accept(pair, NULL);
		assert_message_passes(pair->client, pair->server);
		assert_message_passes(pair->server, pair->client);
		pair_disconnect(pair);
	}
	destroy_id(pair->server);
	close_id(pair->client);
	pair->server = NULL;
	pair->client = NULL;
}

void assert_loops_back(struct rdma_cm_id *listener, struct rdma_cm_id *client, int port)
{
	struct pair pair = { .listener = listener, .client = client };

	assert_on_port(client, port);
	create_qp(client);
	pair_request(&pair, NULL);
	assert_on_port(pair.server, port);
	finish_connection(&pair);
}

int set_qkey_option(struct rdma_cm_id *id, uint32_t qkey)
{
	return rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_QKEY, &qkey, sizeof(qkey));
}

struct pair native_pair(uint16_t pkey)
{
	const struct kind kind = { RDMA_PS_UDP, AF_IB };
	union address service = port_address(kind, 1);
	union address source = port_address(kind, port_count());
	struct pair pair = { 0 };

	service.sib.sib_pkey = htobe16(pkey);
	source.sib.sib_pkey = htobe16(pkey);
	pair.listener = open_listener(kind.ps, service);
	pair.client = open_towards(pair.listener, &source, service);
	return pair;
}
