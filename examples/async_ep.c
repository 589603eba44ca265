// SPDX-License-Identifier: BSD-2-Clause
#include "async_ep.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "cli.h"

#define RESOLVE_TIMEOUT_MS 2000
/* A DISCONNECTED event can overtake the acknowledgement of the last send. */
#define LAST_ACK_TIMEOUT_MS 1000
/* Retry counts have three bits on the wire. */
#define MAX_RETRIES 7

bool ep_debug;

struct rdma_event_channel *ep_create_channel(void)
{
	struct rdma_event_channel *channel;
	struct rlimit files;

	/* Each endpoint takes a descriptor or two, and the usual soft limit is only 1024. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}

	channel = rdma_create_event_channel();
	if (!channel) {
		fail_call("rdma_create_event_channel", errno);
		return NULL;
	}
	/* The library keeps some events to itself, so a readable channel may still have none. */
	if (fcntl(channel->fd, F_SETFL, O_NONBLOCK)) {
		fail_call("fcntl", errno);
		rdma_destroy_event_channel(channel);
		return NULL;
	}
	return channel;
}

int ep_open(struct async_ep *ep, struct rdma_event_channel *channel, enum rdma_port_space space)
{
	return rdma_create_id(channel, &ep->id, ep, space) ? fail_call("rdma_create_id", errno) : 0;
}

void ep_close(struct async_ep *ep)
{
	if (!ep->id)
		return;
	/* Destroy the QP before what it uses. Destroying the id rejects or disconnects the peer. */
	if (ep->id->qp)
		rdma_destroy_qp(ep->id);
	else if (ep->qp)
		ibv_destroy_qp(ep->qp);
	if (ep->ah)
		ibv_destroy_ah(ep->ah);
	if (ep->mr)
		ibv_dereg_mr(ep->mr);
	free(ep->send_buffer);
	if (ep->send_cq)
		ibv_destroy_cq(ep->send_cq);
	if (ep->recv_cq)
		ibv_destroy_cq(ep->recv_cq);
	if (ep->completions)
		ibv_destroy_comp_channel(ep->completions);
	rdma_destroy_id(ep->id);
	*ep = (struct async_ep){ 0 };
}

static bool has_seen(const struct async_ep *ep, enum rdma_cm_event_type type)
{
	return ep->events_seen & (1U << type);
}

/* Once there is a route, the only address error is a datagram service with the wrong qkey. */
static int fail_address(const struct async_ep *ep, const struct rdma_cm_event *event)
{
	if (event->status != -EINVAL || !has_seen(ep, RDMA_CM_EVENT_ROUTE_RESOLVED))
		return fail_event(event);
	if (ep->qkey)
		return fail("qkey mismatch: the server's qkey is not the expected 0x%08x",
			    ep->qkey);
	return fail("qkey mismatch: the server has a qkey of its own, which only a client that "
		    "names it by GID can adopt");
}

/* Reads the channel's next event, if any, and records it in the endpoint that it is for. */
static int take_event(struct rdma_event_channel *channel, bool may_disconnect)
{
	struct rdma_cm_event *event;
	struct async_ep *ep;
	int result = 0;

	if (rdma_get_cm_event(channel, &event))
		return errno == EAGAIN ? 0 : fail_call("rdma_get_cm_event", errno);
	if (ep_debug)
		printf("event %s, status %d\n", rdma_event_str(event->event), event->status);

	/* A request's new id starts out with its listener's context. */
	ep = event->id->context;
	ep->events_seen |= 1U << event->event;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		ep->request = event->id;
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
	case RDMA_CM_EVENT_MULTICAST_JOIN:
		if (event->id->qp_type == IBV_QPT_UD)
			ep->peer = event->param.ud;
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		if (!may_disconnect)
			result = fail_event(event);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
		result = fail_address(ep, event);
		break;
	case RDMA_CM_EVENT_ADDR_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
	case RDMA_CM_EVENT_ADDR_CHANGE:
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		result = fail_event(event);
	}
	rdma_ack_cm_event(event);
	return result;
}

int ep_await_event(struct async_ep *ep, enum rdma_cm_event_type type)
{
	struct pollfd channel = { .fd = ep->id->channel->fd, .events = POLLIN };

	while (!has_seen(ep, type)) {
		if (has_seen(ep, RDMA_CM_EVENT_DISCONNECTED))
			return fail("the peer disconnected");
		if (poll(&channel, 1, -1) < 0)
			return fail_call("poll", errno);
		/* A disconnect is fatal to a server that is still waiting for more clients. */
		if (take_event(ep->id->channel, type != RDMA_CM_EVENT_CONNECT_REQUEST))
			return -1;
	}
	return 0;
}

int ep_resolve_addr(struct async_ep *ep, struct sockaddr *source, struct sockaddr *destination)
{
	if (rdma_resolve_addr(ep->id, source, destination, RESOLVE_TIMEOUT_MS))
		return fail_call("rdma_resolve_addr", errno);
	return ep_await_event(ep, RDMA_CM_EVENT_ADDR_RESOLVED);
}

int ep_resolve_route(struct async_ep *ep)
{
	if (rdma_resolve_route(ep->id, RESOLVE_TIMEOUT_MS))
		return fail_call("rdma_resolve_route", errno);
	return ep_await_event(ep, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

int ep_listen(struct async_ep *ep, struct sockaddr *address)
{
	if (rdma_bind_addr(ep->id, address))
		return fail_call("rdma_bind_addr", errno);
	/* A backlog of 0 asks for the longest that the kernel allows. */
	return rdma_listen(ep->id, 0) ? fail_call("rdma_listen", errno) : 0;
}

int ep_take_request(struct async_ep *listener, struct async_ep *ep)
{
	listener->events_seen = 0;
	if (ep_await_event(listener, RDMA_CM_EVENT_CONNECT_REQUEST))
		return -1;
	ep->id = listener->request;
	ep->id->context = ep;
	return 0;
}

struct rdma_conn_param ep_conn_param(const struct async_ep *ep)
{
	/* On a GID, private data would have to start with a zero byte. These programs send none. */
	return (struct rdma_conn_param){
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = MAX_RETRIES,
		.rnr_retry_count = MAX_RETRIES,
		.qp_num = ep->qp->qp_num,
		.qkey = ep->qkey,
	};
}

static uint32_t receive_size(const struct async_ep *ep)
{
	return ep->message_size + (ep->id->qp_type == IBV_QPT_UD ? sizeof(struct ibv_grh) : 0);
}

static int create_buffers(struct async_ep *ep, uint32_t message_size)
{
	/* Rounded up to keep the receive buffer aligned. */
	size_t send_size = (message_size | 7U) + 1, total;

	ep->message_size = message_size;
	total = send_size + receive_size(ep);
	ep->send_buffer = calloc(1, total);
	if (!ep->send_buffer)
		return fail_call("calloc", errno);
	ep->receive_buffer = ep->send_buffer + send_size;
	ep->mr = ibv_reg_mr(ep->id->pd, ep->send_buffer, total, IBV_ACCESS_LOCAL_WRITE);
	return ep->mr ? 0 : fail_call("ibv_reg_mr", errno);
}

int ep_prepare_qp(struct async_ep *ep, uint32_t depth, uint32_t message_size,
		  struct ibv_qp_init_attr *attr)
{
	struct ibv_context *device = ep->id->verbs;

	if (create_buffers(ep, message_size))
		return -1;
	ep->completions = ibv_create_comp_channel(device);
	if (!ep->completions)
		return fail_call("ibv_create_comp_channel", errno);
	errno = 0; /* not every provider sets it */
	ep->send_cq = ibv_create_cq(device, (int)depth, NULL, ep->completions, 0);
	if (ep->send_cq)
		ep->recv_cq = ibv_create_cq(device, (int)depth, NULL, ep->completions, 0);
	if (!ep->recv_cq)
		return fail_call("ibv_create_cq", errno);

	*attr = (struct ibv_qp_init_attr){
		.send_cq = ep->send_cq,
		.recv_cq = ep->recv_cq,
		.cap.max_send_wr = depth,
		.cap.max_recv_wr = depth,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.qp_type = ep->id->qp_type,
		.sq_sig_all = 1,
	};
	return 0;
}

int ep_create_qp(struct async_ep *ep, uint32_t depth, uint32_t message_size)
{
	struct ibv_qp_init_attr attr;

	if (ep_prepare_qp(ep, depth, message_size, &attr))
		return -1;
	if (rdma_create_qp(ep->id, NULL, &attr))
		return fail_call("rdma_create_qp", errno);
	ep->qp = ep->id->qp;
	return 0;
}

int ep_post_receives(struct async_ep *ep, uint32_t count)
{
	struct ibv_sge sge = { (uintptr_t)ep->receive_buffer, receive_size(ep), ep->mr->lkey };
	struct ibv_recv_wr request = { .sg_list = &sge, .num_sge = 1 }, *bad;

	for (uint32_t i = 0; i < count; i++) {
		int error = ibv_post_recv(ep->qp, &request, &bad);

		if (error)
			return fail_call("ibv_post_recv", error);
	}
	return 0;
}

int ep_post(struct async_ep *ep, struct ibv_send_wr *request)
{
	struct ibv_send_wr *bad;
	int error = ibv_post_send(ep->qp, request, &bad);

	return error ? fail_call("ibv_post_send", error) : 0;
}

int ep_post_send(struct async_ep *ep)
{
	struct ibv_sge sge = { (uintptr_t)ep->send_buffer, ep->message_size, ep->mr->lkey };
	struct ibv_send_wr request = { .opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1 };

	if (ep->id->qp_type == IBV_QPT_UD) {
		/* The immediate data tells the receiver which QP to answer. */
		request.opcode = IBV_WR_SEND_WITH_IMM;
		request.imm_data = htobe32(ep->qp->qp_num);
		request.wr.ud.ah = ep->ah;
		request.wr.ud.remote_qpn = ep->peer.qp_num;
		request.wr.ud.remote_qkey = ep->peer.qkey;
	}
	return ep_post(ep, &request);
}

/* Sleeps until a CQ event or a CM event. Returns 1 if one came, 0 on time-out, or -1. */
static int await_wakeup(struct async_ep *ep, int timeout_ms)
{
	struct pollfd fds[] = {
		{ .fd = ep->id->channel->fd, .events = POLLIN },
		{ .fd = ep->completions->fd, .events = POLLIN },
	};
	int ready = poll(fds, 2, timeout_ms);
	struct ibv_cq *cq;
	void *context;

	if (ready <= 0)
		return ready ? fail_call("poll", errno) : 0;
	if (fds[0].revents)
		return take_event(ep->id->channel, true) ? -1 : 1;
	if (ibv_get_cq_event(ep->completions, &cq, &context))
		return fail_call("ibv_get_cq_event", errno);
	ibv_ack_cq_events(cq, 1);
	return 1;
}

/* Returns 1 with a completion, 0 with the CQ empty and armed, or -1. */
static int poll_or_arm(struct ibv_cq *cq, struct ibv_wc *completion)
{
	int count = ibv_poll_cq(cq, 1, completion);

	if (!count) {
		int error = ibv_req_notify_cq(cq, 0);

		if (error)
			return fail_call("ibv_req_notify_cq", error);
		/* A completion that came just before the arming raises no event. */
		count = ibv_poll_cq(cq, 1, completion);
	}
	return count < 0 ? fail("ibv_poll_cq failed") : count;
}

static int await_completion(struct async_ep *ep, struct ibv_cq *cq, struct ibv_wc *completion)
{
	const bool sending = cq == ep->send_cq;

	for (;;) {
		const bool closed = has_seen(ep, RDMA_CM_EVENT_DISCONNECTED);
		int timeout_ms = ep->timeout_s ? (int)ep->timeout_s * 1000 : -1;
		int found = poll_or_arm(cq, completion);

		if (found < 0)
			return -1;
		if (found && completion->status == IBV_WC_SUCCESS)
			return 0;
		if (found && closed)
			return EP_CLOSED;
		/* A flush only echoes the end of the connection; an event will give the cause. */
		if (found && completion->status == IBV_WC_WR_FLUSH_ERR)
			continue;
		if (found)
			return fail("%s failed: %s", sending ? "send" : "receive",
				    ibv_wc_status_str(completion->status));

		if (closed)
			timeout_ms = sending ? LAST_ACK_TIMEOUT_MS : 0;
		found = await_wakeup(ep, timeout_ms);
		if (found < 0)
			return -1;
		if (!found)
			return closed ? EP_CLOSED : fail("nothing came for %u s", ep->timeout_s);
	}
}

int ep_await_send(struct async_ep *ep)
{
	struct ibv_wc completion;

	return await_completion(ep, ep->send_cq, &completion);
}

int ep_await_receive(struct async_ep *ep, struct ibv_wc *completion)
{
	return await_completion(ep, ep->recv_cq, completion);
}
