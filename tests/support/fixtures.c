// SPDX-License-Identifier: BSD-2-Clause
#include "fixtures.h"

#include <fcntl.h>
#include <rdma/rdma_verbs.h>
#include <sched.h>
#include <unistd.h>

#include "assertions.h"
#include "process.h"

struct rdma_event_channel *open_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	require(channel, "rdma_create_event_channel: %s", strerror(errno));
	return channel;
}

struct rdma_cm_id *create_id(struct rdma_event_channel *channel, enum rdma_port_space ps)
{
	struct rdma_cm_id *id;

	assert_ok(rdma_create_id(channel, &id, NULL, ps));
	return id;
}

void destroy_id(struct rdma_cm_id *id)
{
	if (id->qp)
		rdma_destroy_qp(id);
	if (id->srq)
		rdma_destroy_srq(id);
	assert_ok(rdma_destroy_id(id));
}

struct rdma_cm_id *open_id(enum rdma_port_space ps)
{
	return create_id(open_channel(), ps);
}

struct rdma_cm_id *open_bound(enum rdma_port_space ps, union address address)
{
	struct rdma_cm_id *id = open_id(ps);

	assert_ok(rdma_bind_addr(id, &address.sa));
	return id;
}

struct rdma_cm_id *open_on_device(enum rdma_port_space ps)
{
	return open_bound(ps, fabric_address(FIRST_DEVICE, AF_INET));
}

struct rdma_cm_id *open_listener(enum rdma_port_space ps, union address address)
{
	struct rdma_cm_id *id = open_bound(ps, address);

	assert_ok(rdma_listen(id, 0));
	return id;
}

struct rdma_cm_id *open_client(struct rdma_cm_id *listener)
{
	struct rdma_cm_id *id = open_id(listener->ps);

	resolve_route(id, listener_address(listener));
	return id;
}

void close_id(struct rdma_cm_id *id)
{
	struct rdma_event_channel *channel = id->channel;

	destroy_id(id);
	rdma_destroy_event_channel(channel);
}

union address listener_address(struct rdma_cm_id *listener)
{
	const struct sockaddr *bound = rdma_get_local_addr(listener);
	union address device = fabric_address(FIRST_DEVICE, bound->sa_family);

	return with_port(listener->verbs ? bound : &device.sa, address_port(bound));
}

/* A synchronous id has taken the event already. */
static void finish_step(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	if (id->event)
		require(id->event->event == type, "the id holds %s, not %s",
			rdma_event_str(id->event->event), rdma_event_str(type));
	else
		expect_event(id, type);
}

void resolve_address(struct rdma_cm_id *id, union address destination)
{
	assert_ok(rdma_resolve_addr(id, NULL, &destination.sa, RESOLVE_TIMEOUT_MS));
	finish_step(id, RDMA_CM_EVENT_ADDR_RESOLVED);
}

void resolve_route(struct rdma_cm_id *id, union address destination)
{
	resolve_address(id, destination);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	finish_step(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

struct rdma_cm_id *take_request(struct rdma_cm_id *listener)
{
	struct rdma_cm_event *event = take_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	struct rdma_cm_id *child = event->id;

	require(event->listen_id == listener, "the request is for another listener");
	assert_ok(rdma_ack_cm_event(event));
	return child;
}

struct ibv_qp_init_attr qp_attributes(enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr){
		.cap.max_send_wr = QUEUE_DEPTH,
		.cap.max_recv_wr = QUEUE_DEPTH,
		.cap.max_send_sge = 2,
		.cap.max_recv_sge = 2,
		.qp_type = type,
		.sq_sig_all = 1,
	};
}

void create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attributes = qp_attributes(id->qp_type);

	assert_ok(rdma_create_qp(id, NULL, &attributes));
}

struct ibv_qp_attr query_qp(struct ibv_qp *qp)
{
	int mask = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT | IBV_QP_QKEY | IBV_QP_AV |
		   IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_DEST_QPN |
		   IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_CAP |
		   IBV_QP_PATH_MTU | IBV_QP_PKEY_INDEX;
	struct ibv_qp_attr attributes = { 0 };
	struct ibv_qp_init_attr initial;

	assert_ok(ibv_query_qp(qp, &attributes, mask, &initial));
	return attributes;
}

struct pair pair_prepare(enum rdma_port_space ps, int family)
{
	struct pair pair = { .listener = open_listener(ps, fabric_address(FIRST_DEVICE, family)) };

	pair.client = open_client(pair.listener);
	create_qp(pair.client);
	return pair;
}

void pair_request(struct pair *pair, struct rdma_conn_param *param)
{
	assert_ok(rdma_connect(pair->client, param));
	pair->server = take_request(pair->listener);
	create_qp(pair->server);
}

void pair_accept(struct pair *pair, struct rdma_conn_param *param)
{
	assert_ok(rdma_accept(pair->server, param));
	expect_event(pair->client, RDMA_CM_EVENT_ESTABLISHED);
	if (pair->server->qp_type != IBV_QPT_UD)
		expect_event(pair->server, RDMA_CM_EVENT_ESTABLISHED);
}

struct pair pair_connect(int family)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, family);

	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	return pair;
}

void pair_disconnect(struct pair *pair)
{
	assert_ok(rdma_disconnect(pair->client));
	expect_event(pair->server, RDMA_CM_EVENT_DISCONNECTED);
	assert_ok(rdma_disconnect(pair->server));
	expect_event(pair->client, RDMA_CM_EVENT_DISCONNECTED);
}

void pair_close(struct pair *pair)
{
	if (pair->server)
		destroy_id(pair->server);
	if (pair->client)
		close_id(pair->client);
	if (pair->listener)
		close_id(pair->listener);
}

struct ibv_wc take_completion(struct ibv_cq *cq)
{
	struct ibv_wc completion;

	/* Polling leaves the CQ unarmed, and works for one that has no channel. */
	for (int waited_ms = 0; waited_ms < WAIT_LIMIT_MS; waited_ms++) {
		int count = ibv_poll_cq(cq, 1, &completion);

		require(count >= 0, "ibv_poll_cq returned %d", count);
		if (count)
			return completion;
		usleep(1000);
	}
	fail_at(HERE, "no completion arrived");
}

static struct ibv_mr *register_buffer(struct ibv_qp *qp, char *buffer, uint32_t size,
				      struct ibv_sge *sge)
{
	struct ibv_mr *mr = ibv_reg_mr(qp->pd, buffer, size, IBV_ACCESS_LOCAL_WRITE);

	require(mr, "ibv_reg_mr: %s", strerror(errno));
	*sge = (struct ibv_sge){ .addr = (uintptr_t)buffer, .length = size, .lkey = mr->lkey };
	return mr;
}

void assert_qps_carry_message(struct ibv_qp *from, struct ibv_qp *to)
{
	char sent[] = "a message over RDMA";
	char received[sizeof(sent)] = "";
	struct ibv_sge source, target;
	struct ibv_mr *source_mr = register_buffer(from, sent, sizeof(sent), &source);
	struct ibv_mr *target_mr = register_buffer(to, received, sizeof(received), &target);
	struct ibv_recv_wr receive = { .sg_list = &target, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr send = { .sg_list = &source, .num_sge = 1 }, *bad_send;

	send.opcode = IBV_WR_SEND;
	send.send_flags = IBV_SEND_SIGNALED;
	if (to->srq)
		assert_ok(ibv_post_srq_recv(to->srq, &receive, &bad_receive));
	else
		assert_ok(ibv_post_recv(to, &receive, &bad_receive));
	assert_ok(ibv_post_send(from, &send, &bad_send));
	ck_assert_int_eq(take_completion(from->send_cq).status, IBV_WC_SUCCESS);
	ck_assert_int_eq(take_completion(to->recv_cq).status, IBV_WC_SUCCESS);
	ck_assert_str_eq(received, sent);
	assert_ok(ibv_dereg_mr(source_mr));
	assert_ok(ibv_dereg_mr(target_mr));
}

void assert_message_passes(struct rdma_cm_id *from, struct rdma_cm_id *to)
{
	assert_qps_carry_message(from->qp, to->qp);
}

static int open_namespace(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	require(fd >= 0, "%s: %s", path, strerror(errno));
	return fd;
}

/* An id stays in the network namespace in which it was created. */
struct rdma_cm_id *open_on_peer(enum rdma_port_space ps)
{
	struct rdma_event_channel *channel = open_channel();
	int home = open_namespace("/proc/self/ns/net");
	int peer = open_namespace(test_variable("PEER_NETNS"));
	struct rdma_cm_id *id;

	assert_ok(setns(peer, CLONE_NEWNET));
	id = create_id(channel, ps);
	assert_ok(setns(home, CLONE_NEWNET));
	close(peer);
	close(home);
	return id;
}

int count_all_descriptors(void)
{
	rdma_free_devices(rdma_get_devices(NULL));
	return count_descriptors("");
}
