// SPDX-License-Identifier: BSD-2-Clause
#include "fixture.h"

#include <arpa/inet.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <stdlib.h>
#include <string.h>

#include "describe.h"
#include "transcript.h"

#define ADDRESS_SLOTS 16

uint16_t service_port;
static bool iwarp;

const char *setting(const char *name)
{
	const char *value = getenv(name);

	require(name, value);
	return value;
}

void fixture_find_transport(void)
{
	struct ibv_device **device = ibv_get_device_list(NULL);

	REQUIRE(device);
	while (*device && strcmp(ibv_get_device_name(*device), setting("RDMA_TEST_DEVICE")) != 0)
		device++;
	REQUIRE(*device);
	iwarp = (*device)->transport_type == IBV_TRANSPORT_IWARP;
}

bool on_iwarp(void)
{
	return iwarp;
}

void forgo_local_routes(void)
{
	REQUIRE(setenv("RDMACM_LOOPBACK_PROT", "none", 1) == 0);
}

struct sockaddr *address(const char *host, uint16_t port)
{
	static _Thread_local struct sockaddr_storage slots[ADDRESS_SLOTS];
	static _Thread_local unsigned int next;
	struct sockaddr_storage *slot = &slots[next++ % ADDRESS_SLOTS];
	struct sockaddr_in6 *in6 = (void *)slot;
	struct sockaddr_in *in = (void *)slot;

	memset(slot, 0, sizeof(*slot));
	if (strchr(host, ':')) {
		in6->sin6_family = AF_INET6;
		in6->sin6_port = htons(port);
		REQUIRE(inet_pton(AF_INET6, host, &in6->sin6_addr) == 1);
	} else {
		in->sin_family = AF_INET;
		in->sin_port = htons(port);
		REQUIRE(inet_pton(AF_INET, host, &in->sin_addr) == 1);
	}
	return (struct sockaddr *)slot;
}

const char *own_host(int variant)
{
	return setting(variant ? "RDMA_TEST_ADDR6" : "RDMA_TEST_ADDR");
}

const char *other_host(void)
{
	return setting("RDMA_TEST_OTHER_ADDR");
}

struct sockaddr_ib native_address(const char *gid, enum rdma_port_space space, uint16_t port)
{
	struct sockaddr_ib native = {
		.sib_family = AF_IB,
		.sib_pkey = htobe16(0xffff),
		.sib_sid = htobe64((uint64_t)space << 16 | port),
		.sib_sid_mask = htobe64(UINT64_MAX),
	};

	REQUIRE(inet_pton(AF_INET6, gid, &native.sib_addr) == 1);
	return native;
}

struct sockaddr *service_address(void)
{
	return address(own_host(0), service_port);
}

const uint8_t *pattern(void)
{
	static _Thread_local uint8_t bytes[UINT8_MAX];

	for (int i = 0; i < UINT8_MAX; i++)
		bytes[i] = i + 1;
	return bytes;
}

struct ibv_qp_init_attr qp_template(enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr){
		.cap = { .max_send_wr = 5, .max_recv_wr = 9, .max_send_sge = 1, .max_recv_sge = 2 },
		.qp_type = type,
		.sq_sig_all = 1,
	};
}

struct ibv_cq *new_cq(struct rdma_cm_id *id)
{
	struct ibv_cq *cq = ibv_create_cq(id->verbs, 30, NULL, NULL, 0);

	REQUIRE(cq);
	return cq;
}

struct ibv_pd *new_pd(struct rdma_cm_id *id)
{
	struct ibv_pd *pd = ibv_alloc_pd(id->verbs);

	REQUIRE(pd);
	return pd;
}

void add_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = qp_template(id->qp_type);

	MUST(rdma_create_qp(id, NULL, &attr));
}

struct rdma_cm_id *new_id(enum rdma_port_space space)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id;

	REQUIRE(channel);
	/* Any pointer that is particular to the id will do as its context. */
	MUST(rdma_create_id(channel, &id, (char *)channel + 1, space));
	return id;
}

struct rdma_cm_id *bound_id(enum rdma_port_space space)
{
	struct rdma_cm_id *id = new_id(space);

	MUST(rdma_bind_addr(id, address(own_host(0), 0)));
	return id;
}

struct rdma_cm_id *listening_id(enum rdma_port_space space, const char *host)
{
	struct rdma_cm_id *id = new_id(space);

	MUST(rdma_bind_addr(id, address(host, service_port)));
	MUST(rdma_listen(id, 4));
	return id;
}

void resolve_address(struct rdma_cm_id *id, const char *host)
{
	MUST(rdma_resolve_addr(id, NULL, address(host, service_port), TIMEOUT_MS));
	pass_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
}

void resolve_route(struct rdma_cm_id *id)
{
	MUST(rdma_resolve_route(id, TIMEOUT_MS));
	pass_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

struct rdma_cm_id *routed_id(enum rdma_port_space space, const char *host)
{
	struct rdma_cm_id *id = new_id(space);

	resolve_address(id, host);
	resolve_route(id);
	return id;
}

struct rdma_cm_event *quiet_event(struct rdma_cm_id *id)
{
	struct rdma_cm_event *event;

	REQUIRE(rdma_get_cm_event(id->channel, &event) == 0);
	return event;
}

struct rdma_cm_event *take_event(struct rdma_cm_id *id)
{
	struct rdma_cm_event *event;

	MUST(rdma_get_cm_event(id->channel, &event));
	describe_event(event);
	return event;
}

struct rdma_cm_id *pass_event(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event = take_event(id);
	struct rdma_cm_id *owner = event->id;

	require(rdma_event_str(type), event->event == type);
	MUST(rdma_ack_cm_event(event));
	return owner;
}

void note_whether_event_waits(struct rdma_event_channel *channel)
{
	struct pollfd readable = { .fd = channel->fd, .events = POLLIN };

	CALL(poll(&readable, 1, 0));
}

struct connection prepare_connection(enum rdma_port_space space, const char *host)
{
	struct connection connection = { .listener = listening_id(space, host) };

	connection.client = routed_id(space, host);
	add_qp(connection.client);
	return connection;
}

void request_connection(struct connection *connection, struct rdma_conn_param *param)
{
	MUST(rdma_connect(connection->client, param));
	connection->server = pass_event(connection->listener, RDMA_CM_EVENT_CONNECT_REQUEST);
	add_qp(connection->server);
}

void await_established(struct connection *connection)
{
	pass_event(connection->client, RDMA_CM_EVENT_ESTABLISHED);
	if (connection->server->qp_type != IBV_QPT_UD)
		pass_event(connection->server, RDMA_CM_EVENT_ESTABLISHED);
	describe_id("client", connection->client);
	describe_id("server", connection->server);
}

struct connection established_connection(void)
{
	struct connection connection = prepare_connection(RDMA_PS_TCP, own_host(0));

	request_connection(&connection, NULL);
	MUST(rdma_accept(connection.server, NULL));
	await_established(&connection);
	return connection;
}

void send_message(struct rdma_cm_id *from, struct rdma_cm_id *to)
{
	char sent[] = "a message";
	char received[64] = "";
	struct ibv_mr *send_mr = rdma_reg_msgs(from, sent, sizeof(sent));
	struct ibv_mr *receive_mr = rdma_reg_msgs(to, received, sizeof(received));
	struct ibv_wc wc;

	REQUIRE(send_mr && receive_mr);
	MUST(rdma_post_recv(to, NULL, received, sizeof(received), receive_mr));
	MUST(rdma_post_send(from, NULL, sent, sizeof(sent), send_mr, 0));
	REQUIRE(rdma_get_send_comp(from, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	REQUIRE(rdma_get_recv_comp(to, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	note("received", "%u bytes: %s", wc.byte_len, received);
	MUST(rdma_dereg_mr(send_mr));
	MUST(rdma_dereg_mr(receive_mr));
}

void send_datagram(struct connection *pair, struct rdma_ud_param *peer)
{
	struct {
		struct ibv_grh grh;
		char text[16];
	} received = { 0 };
	char sent[] = "a datagram";
	struct ibv_mr *receive_mr = rdma_reg_msgs(pair->server, &received, sizeof(received));
	struct ibv_mr *send_mr = rdma_reg_msgs(pair->client, sent, sizeof(sent));
	struct ibv_ah *ah = ibv_create_ah(pair->client->pd, &peer->ah_attr);
	struct ibv_wc wc;

	REQUIRE(receive_mr && send_mr && ah);
	MUST(rdma_post_recv(pair->server, NULL, &received, sizeof(received), receive_mr));
	MUST(rdma_post_ud_send(pair->client, NULL, sent, sizeof(sent), send_mr, 0, ah,
			       peer->qp_num));
	REQUIRE(rdma_get_recv_comp(pair->server, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
	note("received", "%u bytes: %s", wc.byte_len, received.text);
}
