// SPDX-License-Identifier: BSD-2-Clause
#include "link.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "cli.h"

#define RESOLVE_TIMEOUT_MS 2000
/* News of a disconnection can overtake the acknowledgement of the last send. */
#define LAST_ACK_TIMEOUT_MS 1000
/* Retry counts have three bits on the wire. */
#define MAX_RETRIES 7

bool link_debug;

struct rdma_event_channel *link_create_channel(void)
{
	struct rdma_event_channel *channel;
	struct rlimit files;

	/* Each link takes a descriptor or two, and the usual soft limit is only 1024. */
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

int link_open(struct link *link, struct rdma_event_channel *channel, enum rdma_port_space space)
{
	return rdma_create_id(channel, &link->id, link, space) ? fail_call("rdma_create_id", errno)
							       : 0;
}

void link_close(struct link *link)
{
	if (!link->id)
		return;
	/* The QP goes before all that it uses. Destroying the id rejects or disconnects the peer.
	 */
	if (link->id->qp)
		rdma_destroy_qp(link->id);
	else if (link->qp)
		ibv_destroy_qp(link->qp);
	if (link->ah)
		ibv_destroy_ah(link->ah);
	if (link->mr)
		ibv_dereg_mr(link->mr);
	free(link->outbox);
	if (link->send_cq)
		ibv_destroy_cq(link->send_cq);
	if (link->recv_cq)
		ibv_destroy_cq(link->recv_cq);
	if (link->completions)
		ibv_destroy_comp_channel(link->completions);
	rdma_destroy_id(link->id);
	*link = (struct link){ 0 };
}

static bool has_seen(const struct link *link, enum rdma_cm_event_type type)
{
	return link->events_seen & (1U << type);
}

/* Once there is a route, the only address error is a datagram service with the wrong qkey. */
static int fail_address(const struct link *link, const struct rdma_cm_event *event)
{
	if (event->status != -EINVAL || !has_seen(link, RDMA_CM_EVENT_ROUTE_RESOLVED))
		return fail_event(event);
	if (link->qkey)
		return fail("qkey mismatch: the server's qkey is not the expected 0x%08x",
			    link->qkey);
	return fail("qkey mismatch: the server has a qkey of its own, which only a client that "
		    "names it by GID can adopt");
}

/* Notes the channel's next event, if it has one, in the link that the event is for. */
static int take_event(struct rdma_event_channel *channel, bool may_disconnect)
{
	struct rdma_cm_event *event;
	struct link *link;
	int result = 0;

	if (rdma_get_cm_event(channel, &event))
		return errno == EAGAIN ? 0 : fail_call("rdma_get_cm_event", errno);
	if (link_debug)
		printf("event %s, status %d\n", rdma_event_str(event->event), event->status);

	/* A request's new id starts out with its listener's context. */
	link = event->id->context;
	link->events_seen |= 1U << event->event;

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		link->request = event->id;
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
	case RDMA_CM_EVENT_MULTICAST_JOIN:
		if (event->id->qp_type == IBV_QPT_UD)
			link->peer = event->param.ud;
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		if (!may_disconnect)
			result = fail_event(event);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
		result = fail_address(link, event);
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

int link_await_event(struct link *link, enum rdma_cm_event_type type)
{
	struct pollfd channel = { .fd = link->id->channel->fd, .events = POLLIN };

	while (!has_seen(link, type)) {
		if (has_seen(link, RDMA_CM_EVENT_DISCONNECTED))
			return fail("the peer disconnected");
		if (poll(&channel, 1, -1) < 0)
			return fail_call("poll", errno);
		/* A server that loses one client while it gathers the rest will never have all. */
		if (take_event(link->id->channel, type != RDMA_CM_EVENT_CONNECT_REQUEST))
			return -1;
	}
	return 0;
}

int link_resolve_addr(struct link *link, struct sockaddr *source, struct sockaddr *destination)
{
	if (rdma_resolve_addr(link->id, source, destination, RESOLVE_TIMEOUT_MS))
		return fail_call("rdma_resolve_addr", errno);
	return link_await_event(link, RDMA_CM_EVENT_ADDR_RESOLVED);
}

int link_resolve_route(struct link *link)
{
	if (rdma_resolve_route(link->id, RESOLVE_TIMEOUT_MS))
		return fail_call("rdma_resolve_route", errno);
	return link_await_event(link, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

int link_listen(struct link *link, struct sockaddr *address)
{
	if (rdma_bind_addr(link->id, address))
		return fail_call("rdma_bind_addr", errno);
	/* A backlog of 0 asks for the longest that the kernel allows. */
	return rdma_listen(link->id, 0) ? fail_call("rdma_listen", errno) : 0;
}

int link_take_request(struct link *listener, struct link *link)
{
	listener->events_seen = 0;
	if (link_await_event(listener, RDMA_CM_EVENT_CONNECT_REQUEST))
		return -1;
	link->id = listener->request;
	link->id->context = link;
	return 0;
}

struct rdma_conn_param link_conn_param(const struct link *link)
{
	/* On a GID, private data would have to start with a zero byte. These programs send none. */
	return (struct rdma_conn_param){
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = MAX_RETRIES,
		.rnr_retry_count = MAX_RETRIES,
		.qp_num = link->qp->qp_num,
		.qkey = link->qkey,
	};
}

static uint32_t inbox_size(const struct link *link)
{
	return link->message_size + (link->id->qp_type == IBV_QPT_UD ? sizeof(struct ibv_grh) : 0);
}

static int create_buffers(struct link *link, uint32_t message_size)
{
	/* Rounded up to keep the inbox aligned. */
	size_t outbox_size = (message_size | 7U) + 1, total;

	link->message_size = message_size;
	total = outbox_size + inbox_size(link);
	link->outbox = calloc(1, total);
	if (!link->outbox)
		return fail_call("calloc", errno);
	link->inbox = link->outbox + outbox_size;
	link->mr = ibv_reg_mr(link->id->pd, link->outbox, total, IBV_ACCESS_LOCAL_WRITE);
	return link->mr ? 0 : fail_call("ibv_reg_mr", errno);
}

int link_prepare_qp(struct link *link, uint32_t depth, uint32_t message_size,
		    struct ibv_qp_init_attr *attr)
{
	struct ibv_context *device = link->id->verbs;

	if (create_buffers(link, message_size))
		return -1;
	link->completions = ibv_create_comp_channel(device);
	if (!link->completions)
		return fail_call("ibv_create_comp_channel", errno);
	link->send_cq = ibv_create_cq(device, (int)depth, NULL, link->completions, 0);
	if (link->send_cq)
		link->recv_cq = ibv_create_cq(device, (int)depth, NULL, link->completions, 0);
	if (!link->recv_cq)
		return fail_call("ibv_create_cq", errno);

	*attr = (struct ibv_qp_init_attr){
		.send_cq = link->send_cq,
		.recv_cq = link->recv_cq,
		.cap.max_send_wr = depth,
		.cap.max_recv_wr = depth,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.qp_type = link->id->qp_type,
		.sq_sig_all = 1,
	};
	return 0;
}

int link_create_qp(struct link *link, uint32_t depth, uint32_t message_size)
{
	struct ibv_qp_init_attr attr;

	if (link_prepare_qp(link, depth, message_size, &attr))
		return -1;
	if (rdma_create_qp(link->id, NULL, &attr))
		return fail_call("rdma_create_qp", errno);
	link->qp = link->id->qp;
	return 0;
}

int link_post_receives(struct link *link, uint32_t count)
{
	struct ibv_sge inbox = { (uintptr_t)link->inbox, inbox_size(link), link->mr->lkey };
	struct ibv_recv_wr request = { .sg_list = &inbox, .num_sge = 1 }, *bad;

	for (uint32_t i = 0; i < count; i++) {
		int error = ibv_post_recv(link->qp, &request, &bad);

		if (error)
			return fail_call("ibv_post_recv", abs(error));
	}
	return 0;
}

int link_post(struct link *link, struct ibv_send_wr *request)
{
	struct ibv_send_wr *bad;
	int error = ibv_post_send(link->qp, request, &bad);

	return error ? fail_call("ibv_post_send", abs(error)) : 0;
}

int link_post_send(struct link *link)
{
	struct ibv_sge outbox = { (uintptr_t)link->outbox, link->message_size, link->mr->lkey };
	struct ibv_send_wr request = { .opcode = IBV_WR_SEND, .sg_list = &outbox, .num_sge = 1 };

	if (link->id->qp_type == IBV_QPT_UD) {
		/* The immediate data tells the receiver which QP to answer. */
		request.opcode = IBV_WR_SEND_WITH_IMM;
		request.imm_data = htobe32(link->qp->qp_num);
		request.wr.ud.ah = link->ah;
		request.wr.ud.remote_qpn = link->peer.qp_num;
		request.wr.ud.remote_qkey = link->peer.qkey;
	}
	return link_post(link, &request);
}

/* Sleeps until a CQ or the event channel has news. Returns 1 if so, 0 on time-out, or -1. */
static int await_news(struct link *link, int timeout_ms)
{
	struct pollfd fds[] = {
		{ .fd = link->id->channel->fd, .events = POLLIN },
		{ .fd = link->completions->fd, .events = POLLIN },
	};
	int ready = poll(fds, 2, timeout_ms);
	struct ibv_cq *cq;
	void *context;

	if (ready <= 0)
		return ready ? fail_call("poll", errno) : 0;
	if (fds[0].revents)
		return take_event(link->id->channel, true) ? -1 : 1;
	if (ibv_get_cq_event(link->completions, &cq, &context))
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
			return fail_call("ibv_req_notify_cq", abs(error));
		/* A completion that came just before the arming raises no event. */
		count = ibv_poll_cq(cq, 1, completion);
	}
	return count < 0 ? fail("ibv_poll_cq failed") : count;
}

static int await_completion(struct link *link, struct ibv_cq *cq, struct ibv_wc *completion)
{
	const bool sending = cq == link->send_cq;

	for (;;) {
		const bool closed = has_seen(link, RDMA_CM_EVENT_DISCONNECTED);
		int timeout_ms = link->timeout_s ? (int)link->timeout_s * 1000 : -1;
		int found = poll_or_arm(cq, completion);

		if (found < 0)
			return -1;
		if (found && completion->status == IBV_WC_SUCCESS)
			return 0;
		if (found && closed)
			return LINK_CLOSED;
		/* A flush only echoes the end of the connection; an event will give the cause. */
		if (found && completion->status == IBV_WC_WR_FLUSH_ERR)
			continue;
		if (found)
			return fail("%s failed: %s", sending ? "send" : "receive",
				    ibv_wc_status_str(completion->status));

		if (closed)
			timeout_ms = sending ? LAST_ACK_TIMEOUT_MS : 0;
		found = await_news(link, timeout_ms);
		if (found < 0)
			return -1;
		if (!found)
			return closed ? LINK_CLOSED
				      : fail("nothing came for %u s", link->timeout_s);
	}
}

int link_await_send(struct link *link)
{
	struct ibv_wc completion;

	return await_completion(link, link->send_cq, &completion);
}

int link_await_receive(struct link *link, struct ibv_wc *completion)
{
	return await_completion(link, link->recv_cq, completion);
}
