// SPDX-License-Identifier: BSD-2-Clause
#include "pair.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "measure.h"

enum {
	TIMEOUT_MS = 2000,
	WARM_UP = 5,
	DEPTH = 4,
	RETRIES = 7,
	FIRST_MADE_UP_QP = 0x10000,
};

static enum rdma_port_space port_space(const struct service *service)
{
	return service->kind == KIND_UD ? RDMA_PS_UDP : RDMA_PS_TCP;
}

static bool is_remote(void)
{
	return strcmp(guest_variable("RDMA_TEST_FABRIC"), "ib") == 0;
}

static void enter_namespace(int fd)
{
	MUST(fd >= 0 && setns(fd, CLONE_NEWNET) == 0 && close(fd) == 0);
}

/* An id belongs to the namespace in which it was created. */
static void start_listening(struct service *service)
{
	const bool remote = is_remote();
	const int home = remote ? open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC) : -1;
	struct rdma_cm_id *id;

	service->address = guest_address(remote ? "RDMA_TEST_PEER_ADDR" : "RDMA_TEST_ADDR", 0);
	if (remote)
		enter_namespace(open(guest_variable("RDMA_TEST_PEER_NETNS"), O_RDONLY | O_CLOEXEC));
	MUST(rdma_create_id(service->server_channel, &id, NULL, port_space(service)) == 0);
	MUST(rdma_bind_addr(id, (struct sockaddr *)&service->address) == 0);
	MUST(rdma_listen(id, 0) == 0);
	if (remote)
		enter_namespace(home);
	((struct sockaddr_in *)&service->address)->sin_port = rdma_get_src_port(id);
	service->listener = id;
}

void service_open(struct service *service, enum kind kind)
{
	*service = (struct service){ .kind = kind };
	MUST(service->client_channel = rdma_create_event_channel());
	MUST(service->server_channel = rdma_create_event_channel());
	start_listening(service);
	service_cycle(service, WARM_UP);
}

void service_move(struct service *service)
{
	struct rdma_cm_id *former = service->listener;

	start_listening(service);
	MUST(rdma_destroy_id(former) == 0);
}

/* Returns the id of the next event. */
static struct rdma_cm_id *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	MUST(rdma_get_cm_event(channel, &event) == 0);
	if (event->event != type || event->status)
		errx(EXIT_FAILURE, "expected %s, but got %s with status %d", rdma_event_str(type),
		     rdma_event_str(event->event), event->status);
	id = event->id;
	MUST(rdma_ack_cm_event(event) == 0);
	return id;
}

void pair_resolve_address(struct service *service, struct pair *pair)
{
	struct sockaddr *address = (struct sockaddr *)&service->address;

	MUST(rdma_create_id(service->client_channel, &pair->client, NULL, port_space(service)) ==
	     0);
	MUST(rdma_resolve_addr(pair->client, NULL, address, TIMEOUT_MS) == 0);
	MUST(expect(service->client_channel, RDMA_CM_EVENT_ADDR_RESOLVED) == pair->client);
}

void pair_request_route(struct pair *pair)
{
	MUST(rdma_resolve_route(pair->client, TIMEOUT_MS) == 0);
}

void service_await_route(struct service *service)
{
	expect(service->client_channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

/* Gives @id its QP, and returns the parameters with which it connects or accepts. */
static struct rdma_conn_param equip(enum kind kind, struct rdma_cm_id *id, struct ibv_cq **cq)
{
	static _Atomic uint32_t made_up_qp = FIRST_MADE_UP_QP;
	struct rdma_conn_param param = {
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = RETRIES,
		.rnr_retry_count = RETRIES,
	};
	struct ibv_qp_init_attr attr = {
		.cap = { DEPTH, DEPTH, 1, 1, 0 },
		.qp_type = kind == KIND_UD ? IBV_QPT_UD : IBV_QPT_RC,
	};

	if (kind == KIND_NO_QP) {
		param.qp_num = made_up_qp++;
		return param;
	}
	if (!*cq)
		MUST(*cq = ibv_create_cq(id->verbs, DEPTH, NULL, NULL, 0));
	attr.send_cq = attr.recv_cq = *cq;
	MUST(rdma_create_qp(id, NULL, &attr) == 0);
	return param;
}

void pair_connect(struct service *service, struct pair *pair)
{
	struct rdma_conn_param param = equip(service->kind, pair->client, &service->client_cq);

	MUST(rdma_connect(pair->client, &param) == 0);
	pair->server = expect(service->server_channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	param = equip(service->kind, pair->server, &service->server_cq);
	MUST(rdma_accept(pair->server, &param) == 0);
	if (service->kind == KIND_NO_QP) {
		expect(service->client_channel, RDMA_CM_EVENT_CONNECT_RESPONSE);
		MUST(rdma_establish(pair->client) == 0);
	} else {
		expect(service->client_channel, RDMA_CM_EVENT_ESTABLISHED);
	}
	if (service->kind != KIND_UD)
		expect(service->server_channel, RDMA_CM_EVENT_ESTABLISHED);
}

void pair_open(struct service *service, struct pair *pair)
{
	pair_resolve_address(service, pair);
	pair_request_route(pair);
	service_await_route(service);
	pair_connect(service, pair);
}

static void destroy(struct rdma_cm_id *id)
{
	if (id->qp)
		rdma_destroy_qp(id);
	MUST(rdma_destroy_id(id) == 0);
}

void pair_close(struct service *service, struct pair *pair)
{
	if (service->kind != KIND_UD) {
		MUST(rdma_disconnect(pair->client) == 0);
		expect(service->server_channel, RDMA_CM_EVENT_DISCONNECTED);
		MUST(rdma_disconnect(pair->server) == 0);
		expect(service->client_channel, RDMA_CM_EVENT_DISCONNECTED);
	}
	destroy(pair->server);
	destroy(pair->client);
}

void service_cycle(struct service *service, int count)
{
	for (int i = 0; i < count; i++) {
		struct pair pair;

		pair_open(service, &pair);
		pair_close(service, &pair);
	}
}
