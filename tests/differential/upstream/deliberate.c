// SPDX-License-Identifier: BSD-2-Clause
/* Scenarios that exist to pin a row of docs/differences.md. */
#include <fcntl.h>
#include <infiniband/ib.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <sys/syscall.h>

#include "blocking.h"
#include "scenario.h"

#define GROUP "239.1.2.3"

static void null_argument(int variant)
{
	differs("null-argument", "-1 EINVAL");
	if (variant == 0)
		CALL(rdma_destroy_id(NULL));
	else if (variant == 1)
		CALL(rdma_listen(NULL, 1));
	else
		CALL(rdma_connect(NULL, NULL));
}

static void no_device(int variant)
{
	struct ibv_srq_init_attr srq_attr = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_qp_init_attr qp_attr = qp_template(IBV_QPT_RC);
	struct rdma_conn_param param = { .qp_num = 100 };
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	differs("no-device", "-1 EINVAL");
	if (variant == 0)
		CALL(rdma_resolve_route(id, TIMEOUT_MS));
	else if (variant == 1)
		CALL(rdma_connect(id, &param));
	else if (variant == 2)
		CALL(rdma_accept(id, &param));
	else if (variant == 3)
		CALL(rdma_create_qp(id, NULL, &qp_attr));
	else
		CALL(rdma_create_srq(id, NULL, &srq_attr));
}

static void accept_with_nothing(int variant UNUSED)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));

	MUST(rdma_connect(pair.client, NULL));
	pair.server = pass_event(pair.listener, RDMA_CM_EVENT_CONNECT_REQUEST);
	differs("no-device", "-1 EINVAL");
	CALL(rdma_accept(pair.server, NULL));
}

static void accept_survives(int variant UNUSED)
{
	struct rdma_conn_param excess = { .private_data = pattern(), .private_data_len = 197 };
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));

	request_connection(&pair, NULL);
	CALL(rdma_accept(pair.server, &excess));
	differs("accept-survives", "0");
	CALL(rdma_accept(pair.server, NULL));
}

static void follow_up_status(int variant UNUSED)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));
	struct ibv_qp_attr failed = { .qp_state = IBV_QPS_ERR };
	struct rdma_cm_event *event;

	request_connection(&pair, NULL);
	MUST(ibv_modify_qp(pair.client->qp, &failed, IBV_QP_STATE));
	MUST(rdma_accept(pair.server, NULL));
	MUST(rdma_get_cm_event(pair.client->channel, &event));
	note("event", "%s", rdma_event_str(event->event));
	differs("follow-up-status", "yes");
	FACT(event->status == -EINVAL);
}

/* On such an id, a call that would wait for an event fails with EAGAIN instead. */
static void make_nonblocking(struct rdma_cm_id *id)
{
	MUST(rdma_migrate_id(id, NULL));
	MUST(fcntl(id->channel->fd, F_SETFL, O_NONBLOCK));
}

static void disconnect_after_the_end(int variant UNUSED)
{
	struct connection pair = established_connection();

	MUST(rdma_disconnect(pair.server));
	pass_event(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	make_nonblocking(pair.client);
	differs("sync-disconnect", "0");
	CALL(rdma_disconnect(pair.client));
}

static void not_listening(int variant UNUSED)
{
	struct rdma_cm_id *id = bound_id(RDMA_PS_TCP);
	struct rdma_cm_id *child;

	make_nonblocking(id);
	differs("not-listening", "-1 EINVAL");
	CALL(rdma_get_request(id, &child));
}

static struct rdma_cm_id *listener_with_request(bool synchronous)
{
	struct connection pair = prepare_connection(RDMA_PS_TCP, own_host(0));
	struct pollfd readable = { .events = POLLIN };

	if (synchronous)
		MUST(rdma_migrate_id(pair.listener, NULL));
	MUST(rdma_connect(pair.client, NULL));
	readable.fd = pair.listener->channel->fd;
	REQUIRE(poll(&readable, 1, -1) == 1);
	return pair.listener;
}

static void migrate_listener(int variant UNUSED)
{
	struct rdma_cm_id *listener = listener_with_request(false);
	struct rdma_cm_id *child;

	make_nonblocking(listener);
	differs("migrate-listener", "0");
	CALL(rdma_get_request(listener, &child));
}

static void request_holds_listener(int variant UNUSED)
{
	struct rdma_cm_id *listener = listener_with_request(true);
	struct rdma_cm_id *child;

	MUST(rdma_get_request(listener, &child));
	differs("request-holds-listener", "returns 0");
	note_whether_it_blocks(SYS_futex, rdma_destroy_id, listener);
}

static int leave_group(struct rdma_cm_id *id)
{
	return rdma_leave_multicast(id, address(GROUP, 0));
}

static void synchronous_leave(int variant UNUSED)
{
	struct rdma_cm_id *id = bound_id(RDMA_PS_UDP);

	MUST(rdma_migrate_id(id, NULL));
	MUST(rdma_join_multicast(id, address(GROUP, 0), NULL));
	differs("sync-leave", "returns 0");
	note_whether_it_blocks(SYS_futex, leave_group, id);
}

static void destroy_attached_qp(int variant UNUSED)
{
	struct ibv_qp_init_attr attr = qp_template(IBV_QPT_UD);
	struct rdma_cm_id *id = bound_id(RDMA_PS_UDP);
	struct ibv_pd *pd = new_pd(id);

	MUST(rdma_create_qp(id, pd, &attr));
	MUST(rdma_join_multicast(id, address(GROUP, 0), NULL));
	pass_event(id, RDMA_CM_EVENT_MULTICAST_JOIN);
	rdma_destroy_qp(id);
	differs("destroy-attached-qp", "0");
	CALL(ibv_dealloc_pd(pd));
}

static void lone_send_cq(int variant UNUSED)
{
	struct ibv_qp_init_attr attr = qp_template(IBV_QPT_RC);
	struct rdma_cm_id *id = bound_id(RDMA_PS_TCP);
	int channel_fd;

	attr.recv_cq = new_cq(id);
	MUST(rdma_create_qp(id, NULL, &attr));
	channel_fd = id->send_cq_channel->fd;
	rdma_destroy_qp(id);
	differs("send-cq-leak", "-1 EBADF");
	CALL(fcntl(channel_fd, F_GETFD));
}

static void failed_create(int variant UNUSED)
{
	struct ibv_qp_init_attr_ex attr = { .cap = qp_template(IBV_QPT_RC).cap,
					    .qp_type = IBV_QPT_RC };

	attr.cap.max_send_sge = 100000;
	CALL(rdma_create_qp_ex(bound_id(RDMA_PS_TCP), &attr));
	differs("failed-create", "no");
	FACT(attr.send_cq || attr.recv_cq);
}

static void default_pd_stays(int variant UNUSED)
{
	struct rdma_cm_id *id = bound_id(RDMA_PS_TCP);
	struct ibv_context *verbs = id->verbs;
	const uint32_t handle = id->pd->handle;
	struct ibv_pd *next;

	MUST(rdma_destroy_id(id));
	/* The kernel hands out the lowest free handle. */
	next = ibv_alloc_pd(verbs);
	REQUIRE(next);
	differs("default-pd", "no");
	FACT(next->handle == handle);
}

static void second_srq(int variant UNUSED)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct rdma_cm_id *id = bound_id(RDMA_PS_TCP);

	MUST(rdma_create_srq(id, NULL, &attr));
	differs("second-srq", "-1 EINVAL");
	CALL(rdma_create_srq(id, NULL, &attr));
}

static void bad_hints(int variant UNUSED)
{
	struct rdma_addrinfo gid = { .ai_flags = RAI_FAMILY | RAI_NUMERICHOST, .ai_family = AF_IB };
	struct rdma_addrinfo stub = { .ai_src_addr = service_address(), .ai_src_len = 3 };
	struct rdma_addrinfo *list;

	differs("ipv4-as-gid", "yes");
	FACT(rdma_getaddrinfo(own_host(0), "7471", &gid, &list) < -1);
	differs("hint-lengths", "-1 EINVAL");
	CALL(rdma_getaddrinfo(own_host(0), "7471", &stub, &list));
}

/*
 * Scenarios that leave a request unanswered avoid iWARP, where the process would linger for 10 s.
 */
const struct scenario deliberate_scenarios[] = {
	SCENARIO(null_argument, 3, ON_ALL),
	SCENARIO(no_device, 5, ON_ALL),
	SCENARIO(accept_with_nothing, 1, ON_IB_CM),
	SCENARIO(accept_survives, 1, ON_IB_CM),
	SCENARIO(follow_up_status, 1, ON_IB_CM),
	SCENARIO(disconnect_after_the_end, 1, ON_IB_CM),
	SCENARIO(not_listening, 1, ON_ALL),
	SCENARIO(migrate_listener, 1, ON_IB_CM),
	SCENARIO(request_holds_listener, 1, ON_IB_CM),
	SCENARIO(synchronous_leave, 1, ON_IB_CM),
	SCENARIO(destroy_attached_qp, 1, ON_IB_CM),
	SCENARIO(lone_send_cq, 1, ON_ALL),
	SCENARIO(failed_create, 1, ON_ALL),
	SCENARIO(default_pd_stays, 1, ON_ALL | NOT_SIMULATED),
	SCENARIO(second_srq, 1, ON_ALL),
	SCENARIO(bad_hints, 1, ON_ALL),
	{ 0 },
};
