// SPDX-License-Identifier: BSD-2-Clause
#include "side.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define INLINE_SIZE    32
#define MAX_RETRIES    7
#define MAX_PORT_TRIES 10
/* On AF_IB the kernel takes the first two bytes for the start of an IP header, so they are 0. */
#define PRIVATE_DATA_OFFSET 2
#define PRIVATE_DATA_SIZE   16

void open_id(struct side *side)
{
	attempt_step("create an id");
	side->channel = rdma_create_event_channel();
	attempt_check(!side->channel);
	attempt_check(rdma_create_id(side->channel, &side->id, NULL, side->space));
	set_address_port(&side->own, side->space, 0);
}

static void verify_private_data(const struct side *side, const struct rdma_conn_param *param)
{
	attempt_step("receive the private data");
	if (param->private_data_len < PRIVATE_DATA_OFFSET + PRIVATE_DATA_SIZE)
		fail_with("only %u bytes came", param->private_data_len);
	verify_message(side, (const uint8_t *)param->private_data + PRIVATE_DATA_OFFSET,
		       PRIVATE_DATA_SIZE);
}

void await_event(struct side *side, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	await_fd(side, side->channel->fd);
	attempt_check(rdma_get_cm_event(side->channel, &event));
	if (event->event != type)
		fail_with("%s (%s, status %d)", rdma_event_status_str(event->event, event->status),
			  rdma_event_str(event->event), event->status);
	/* param.conn and param.ud both start with the private data. */
	if (type == (side->is_listener ? RDMA_CM_EVENT_CONNECT_REQUEST : RDMA_CM_EVENT_ESTABLISHED))
		verify_private_data(side, &event->param.conn);
	side->id = event->id;
	side->ud = event->param.ud;
	rdma_ack_cm_event(event);
}

/*
 * Call after listening or connecting has failed. Soft-iWARP needs the TCP port of the id's number,
 * which the kernel ignores when it picks that number. Any other failure ends the job.
 */
static void expect_clash_with_tcp(const struct side *side, int tries)
{
	attempt_check(errno != EADDRINUSE || !side->path->port.is_iwarp || tries == MAX_PORT_TRIES);
}

static void close_id(struct side *side)
{
	attempt_step("destroy the id");
	if (side->mr) {
		rdma_destroy_qp(side->id);
		if (side->id->srq)
			rdma_destroy_srq(side->id);
		attempt_check(rdma_dereg_mr(side->mr));
		side->mr = NULL;
		free(side->out);
	}
	attempt_check(rdma_destroy_id(side->id));
	attempt_check(side->listener && rdma_destroy_id(side->listener));
	rdma_destroy_event_channel(side->channel);
}

static void listen_on_free_port(struct side *side)
{
	attempt_step("listen");
	for (int tries = 1; rdma_listen(side->id, 1); tries++) {
		expect_clash_with_tcp(side, tries);
		close_id(side);
		bind_id(side);
		attempt_step("listen");
	}
}

void start_listening(struct side *side)
{
	listen_on_free_port(side);
	side->listener = side->id;
	share_port(side, be16toh(rdma_get_src_port(side->id)));
}

void await_request(struct side *side)
{
	attempt_step("receive the connection request");
	await_event(side, RDMA_CM_EVENT_CONNECT_REQUEST);
}

static void resolve_route(struct side *side)
{
	/* With no source, the check shows that the loopback address selects the port. */
	struct sockaddr *source = side->is_loopback ? NULL : &side->own.any;

	attempt_step("resolve the address");
	attempt_check(rdma_resolve_addr(side->id, source, &side->other.any, RESOLVE_TIMEOUT_MS));
	await_event(side, RDMA_CM_EVENT_ADDR_RESOLVED);
	if (!is_on_port(side->id, &side->path->port))
		fail_with("it leads to another port");
	attempt_step("resolve the route");
	attempt_check(rdma_resolve_route(side->id, RESOLVE_TIMEOUT_MS));
	await_event(side, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void bind_id(struct side *side)
{
	open_id(side);
	attempt_step("bind to the address");
	attempt_check(rdma_bind_addr(side->id, &side->own.any));
}

void find_other_side(struct side *side)
{
	if (side->is_listener) {
		bind_id(side);
		start_listening(side);
	} else {
		open_id(side);
		share_port(side, 0);
		resolve_route(side);
	}
}

static void register_buffers(struct side *side)
{
	/* The target of a read on iWARP needs IBV_ACCESS_REMOTE_WRITE too. */
	const int access =
		IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

	attempt_step("register memory");
	side->out = calloc(2, BUFFER_SIZE);
	attempt_check(!side->out);
	side->in = side->out + BUFFER_SIZE;
	side->mr = ibv_reg_mr(side->id->pd, side->out, 2 * (size_t)BUFFER_SIZE, access);
	if (!side->mr && (errno == ENOMEM || errno == EPERM))
		fail_with("%s; see ulimit -l", strerror(errno));
	attempt_check(!side->mr);
}

void create_qp(struct side *side)
{
	struct ibv_qp_init_attr attr = { .qp_type = side->qp_type, .sq_sig_all = 1 };

	if (side->qp_type != IBV_QPT_XRC_RECV) {
		attr.cap.max_send_wr = attr.cap.max_send_sge = 1;
		attr.cap.max_inline_data = INLINE_SIZE;
	}
	if (side->qp_type == IBV_QPT_RC || side->qp_type == IBV_QPT_UD)
		attr.cap.max_recv_wr = attr.cap.max_recv_sge = 1;

	attempt_step("create a QP");
	if (rdma_create_qp(side->id, NULL, &attr)) {
		/* Not every device has inline data. */
		attr.cap.max_inline_data = 0;
		attempt_check(rdma_create_qp(side->id, NULL, &attr));
	}
	side->max_inline = attr.cap.max_inline_data;
	register_buffers(side);
}

/* Returns the result of rdma_accept() or rdma_connect(). */
static int accept_or_connect(struct side *side)
{
	uint8_t data[PRIVATE_DATA_OFFSET + PRIVATE_DATA_SIZE] = { 0 };
	struct rdma_conn_param param = {
		.private_data = data,
		.private_data_len = sizeof(data),
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = MAX_RETRIES,
		.rnr_retry_count = MAX_RETRIES,
		.qkey = side->qkey,
	};

	fill_message(side, data + PRIVATE_DATA_OFFSET, PRIVATE_DATA_SIZE);
	attempt_step(side->is_listener ? "accept" : "connect");
	return side->is_listener ? rdma_accept(side->id, &param) : rdma_connect(side->id, &param);
}

void establish(struct side *side)
{
	for (int tries = 1; accept_or_connect(side); tries++) {
		attempt_check(side->is_listener);
		expect_clash_with_tcp(side, tries);
		close_id(side);
		open_id(side);
		resolve_route(side);
		create_qp(side);
	}
	if (!side->is_listener || side->qp_type != IBV_QPT_UD)
		await_event(side, RDMA_CM_EVENT_ESTABLISHED);
}

void connect_sides(struct side *side)
{
	find_other_side(side);
	if (side->is_listener)
		await_request(side);
	create_qp(side);
	establish(side);
}

void close_side(struct side *side)
{
	await_other_side(side);
	if (side->qp_type != IBV_QPT_UD) {
		attempt_step("disconnect");
		attempt_check(!side->is_listener && rdma_disconnect(side->id));
		await_event(side, RDMA_CM_EVENT_DISCONNECTED);
		/* On iWARP the connection is gone already, and the call may say so. */
		if (side->is_listener)
			rdma_disconnect(side->id);
		await_other_side(side);
	}
	close_id(side);
}

static struct ibv_wc await_completion(struct side *side, struct ibv_cq *cq)
{
	struct ibv_wc completion;
	bool is_armed = false;
	void *context;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &completion))) {
		if (is_armed) {
			await_fd(side, cq->channel->fd);
			attempt_check(ibv_get_cq_event(cq->channel, &cq, &context));
			ibv_ack_cq_events(cq, 1);
		} else {
			attempt_check(rdma_seterrno(ibv_req_notify_cq(cq, 0)));
		}
		is_armed = !is_armed;
	}
	if (count < 0)
		fail_with("the completion queue cannot be polled");
	if (completion.status != IBV_WC_SUCCESS)
		fail_with("%s (status %d, vendor error %#x)", ibv_wc_status_str(completion.status),
			  completion.status, completion.vendor_err);
	return completion;
}

void post_receive(struct side *side)
{
	attempt_check(rdma_post_recv(side->id, NULL, side->in, BUFFER_SIZE, side->mr));
}

void perform(struct side *side, struct ibv_send_wr request, const uint8_t *buffer, uint32_t size)
{
	struct ibv_sge sge = { .addr = (uintptr_t)buffer, .length = size, .lkey = side->mr->lkey };
	struct ibv_send_wr *bad;

	request.sg_list = &sge;
	request.num_sge = size > 0;
	if (size && size <= side->max_inline && request.opcode != IBV_WR_RDMA_READ)
		request.send_flags |= IBV_SEND_INLINE;
	attempt_check(rdma_seterrno(ibv_post_send(side->id->qp, &request, &bad)));
	await_completion(side, side->id->send_cq);
}

struct ibv_wc await_receive(struct side *side)
{
	return await_completion(side, side->id->recv_cq);
}
