// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/stream.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/trace.h"
#include "rsocket/core/cm_thread.h"
#include "rsocket/proto/address.h"

enum {
	/* Also the number of requests that may wait, unanswered, beyond the backlog. */
	MAX_BACKLOG = 4096,
	/* For the requests that the CM thread has not read yet. */
	KERNEL_BACKLOG = 1024,
};

/* A request outlasts exhaustion of this length, which is less than any client's time-out. */
#define EXHAUSTION_LIMIT (3 * NS_PER_S)
#define RETRY_INTERVAL	 (50 * NS_PER_MS)

int stream_create(const struct rsock_ops *ops, int family, struct stream **result)
{
	struct stream *stream = calloc(1, sizeof(*stream));
	int ret;

	if (!stream)
		return -ENOMEM;
	rsock_init(&stream->sock, ops, family, SOCK_STREAM);
	ret = cm_thread_get(&stream->sock);
	if (ret) {
		free(stream);
		return ret;
	}
	*result = stream;
	return 0;
}

static struct stream *first_of(const struct stream_queue *queue)
{
	return list_entry(queue->streams.first, struct stream, in_queue);
}

/* Moves the stream to the end of `queue`. A NULL queue only removes it from its present one. */
static void move(struct stream *stream, struct stream_queue *queue)
{
	if (stream->queue) {
		list_remove(&stream->queue->streams, &stream->in_queue);
		stream->queue->count--;
	}
	stream->queue = queue;
	if (queue) {
		list_append(&queue->streams, &stream->in_queue);
		queue->count++;
	}
}

static void drop(struct stream *stream)
{
	move(stream, NULL);
	rsock_discard(&stream->sock);
}

/* Only the application can fix an exhaustion, so the next raccept() reports it. */
static void report(struct stream *listener, const char *outcome, int ret)
{
	trace_error(listener->id, "a connection request %s: %s", outcome, trace_result(ret));
	if (!is_exhaustion(ret))
		return;
	listener->sock.error = -ret;
	rsock_mark_changed(&listener->sock, READABLE);
}

static int accept_request(struct stream *stream)
{
	const struct hello peer = stream->flow.peer;
	struct wire_hello hello;
	struct rdma_conn_param param = {
		.private_data = &hello,
		.private_data_len = sizeof(hello),
		/* An iWARP adapter may also open the connection with a zero-length read. */
		.responder_resources = stream->qp.iwarp,
		.initiator_depth = stream->qp.iwarp && peer.is_extended,
		.flow_control = 1,
		.rnr_retry_count = 7,
	};

	stream_start_flow(stream, &peer);
	hello = wire_hello_build(&stream->flow.own);
	return rdma_accept(stream->id, &param) ? last_error() : 0;
}

/* Frees what a failure leaves, since the request may go on waiting. */
static int open_qp(struct stream *stream)
{
	const int ret = stream_open_qp(stream);

	if (ret)
		stream_qp_close(&stream->qp, stream->id);
	return ret;
}

/* Returns false once the exhaustion has lasted too long. */
static bool retry_later(struct stream *listener, int ret)
{
	struct backlog *backlog = &listener->backlog;

	if (!backlog->retry_until) {
		backlog->retry_until = clock_ns_after(EXHAUSTION_LIMIT);
		report(listener, "has to wait", ret);
	}
	if (!clock_ns_until(backlog->retry_until))
		return false;
	cm_thread_set_timer(&listener->sock, clock_ns_after(RETRY_INTERVAL));
	return true;
}

/* Returns false if the first waiting request has to go on waiting. */
static bool answer_first(struct stream *listener)
{
	struct backlog *backlog = &listener->backlog;
	struct stream *stream = first_of(&backlog->waiting);
	bool can_retry;
	int ret;

	rsock_lock(&stream->sock);
	ret = open_qp(stream);
	can_retry = is_exhaustion(ret);
	if (!ret)
		ret = accept_request(stream);
	rsock_unlock(&stream->sock);
	if (can_retry && retry_later(listener, ret))
		return false;
	if (ret) {
		report(listener, "is rejected", ret);
		drop(stream);
		return true;
	}
	move(stream, &backlog->answered);
	if (backlog->retry_until)
		listener->sock.error = 0;
	backlog->retry_until = 0;
	return true;
}

/* As on Linux, the backlog admits one connection more than its limit. */
static void admit(struct stream *listener)
{
	struct backlog *backlog = &listener->backlog;

	while (backlog->waiting.count &&
	       backlog->answered.count + backlog->complete.count <= backlog->limit)
		if (!answer_first(listener))
			return;
	backlog->retry_until = 0;
}

void stream_on_listener_timer(struct stream *listener)
{
	admit(listener);
}

static int listen_on_ids(struct stream *stream)
{
	if (stream->port)
		return shared_port_listen(stream->port);
	if (rdma_listen(stream->id, KERNEL_BACKLOG) ||
	    (stream->ipv4_id && rdma_listen(stream->ipv4_id, KERNEL_BACKLOG)))
		return last_error();
	return 0;
}

static int start_listening(struct stream *stream)
{
	int ret = cm_thread_start();

	if (ret)
		return ret;
	ret = stream_bind_listener(stream);
	if (!ret)
		ret = listen_on_ids(stream);
	if (!ret)
		return 0;
	/* An id cannot stop listening, so the next try needs new ids. */
	if (stream->ipv4_id)
		stream_release(stream);
	stream_undo_autobind(stream);
	return ret == -EADDRNOTAVAIL ? -EADDRINUSE : ret;
}

int stream_listen(struct stream *stream, int backlog)
{
	int ret = 0;

	if (stream->state == STREAM_IDLE)
		ret = start_listening(stream);
	else if (stream->state != STREAM_LISTENING && stream->state != STREAM_LISTEN_SHUT)
		ret = refuse(stream->id, EINVAL, "the socket has been connected");
	if (ret)
		return ret;
	stream->state = STREAM_LISTENING;
	stream->backlog.limit = MIN((uint32_t)backlog, MAX_BACKLOG);
	admit(stream);
	return 0;
}

static void adopt(struct stream *stream, struct stream *listener, struct rdma_cm_id *id)
{
	const union sockaddr_any local = sockaddr_load(rdma_get_local_addr(id));
	const union sockaddr_any peer = sockaddr_load(rdma_get_peer_addr(id));
	struct rsock *sock = &stream->sock;

	id->context = sock;
	stream->id = id;
	stream->state = STREAM_REQUESTED;
	stream->listener = listener;
	entry_get(&listener->sock.entry);
	sock->sizes = listener->sock.sizes;
	sock->sizes_fixed = true;
	sock->for_preload = listener->sock.for_preload;
	sock->local = address_unmap(&local);
	sock->peer = address_unmap(&peer);
	if (sockaddr_is_loopback(&listener->sock.local)) {
		sockaddr_set_host(&sock->local, &listener->sock.local);
		sockaddr_set_host(&sock->peer, &listener->sock.local);
	}
}

static int take_request(struct stream *listener, const struct cm_event *event)
{
	const size_t size = event->conn.private_data_len;
	const size_t skip = listener->sock.family == AF_IB ? MIN(size, RDMA_IP_HEADER_SIZE) : 0;
	struct stream *stream;
	struct hello peer;
	int ret = wire_hello_parse(event->private_data + skip, size - skip, &peer);

	if (ret)
		return refuse(listener->id, -ret, "%s is not an rsocket of our version",
			      sockaddr_format(rdma_get_peer_addr(event->id)).text);
	if (listener->state != STREAM_LISTENING)
		return -ECONNREFUSED;
	if (listener->backlog.waiting.count >= MAX_BACKLOG)
		return refuse(listener->id, ECONNREFUSED, "too many requests await raccept");
	ret = stream_create(listener->sock.ops, listener->sock.family, &stream);
	if (ret)
		return ret;
	adopt(stream, listener, event->id);
	stream->flow.peer = peer;
	move(stream, &listener->backlog.waiting);
	admit(listener);
	return 0;
}

void stream_on_listener_event(struct stream *listener, const struct cm_event *event)
{
	int ret;

	if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
		stream_stop_listening(listener, 1);
		stream_release(listener);
		listener->state = STREAM_IDLE;
		listener->sock.error = ENODEV;
	} else if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		ret = take_request(listener, event);
		if (ret) {
			report(listener, "is rejected", ret);
			rdma_destroy_id(event->id);
		}
	}
}

static void finish_request(struct stream *stream, bool established)
{
	struct stream *listener = stream->listener;

	stream->listener = NULL;
	rsock_unlock(&stream->sock);
	rsock_lock(&listener->sock);
	if (stream->queue && established) {
		move(stream, &listener->backlog.complete);
		rsock_mark_changed(&listener->sock, READABLE);
	} else if (stream->queue) {
		drop(stream);
		admit(listener);
	}
	rsock_leave(&listener->sock);
	rsock_lock(&stream->sock);
}

void stream_on_request_event(struct stream *stream, const struct cm_event *event)
{
	switch (event->type) {
	/* If the ready-to-use message was lost, the peer may still have sent data and closed. */
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_ESTABLISHED:
		if (stream->qp.ibv_qp)
			stream_establish(stream);
		if (stream->qp.ibv_qp && event->type == RDMA_CM_EVENT_DISCONNECTED)
			stream_on_disconnect(stream, event->status);
		finish_request(stream, stream->qp.ibv_qp);
		break;
	case RDMA_CM_EVENT_REJECTED:
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		finish_request(stream, false);
		break;
	default:
		break;
	}
}

int stream_await_connection(struct stream *listener)
{
	struct rsock *sock = &listener->sock;
	struct deadline deadline = rsock_deadline(sock, 0, sock->options.receive_timeout);
	int ret = 0;

	while (!ret && !listener->backlog.complete.count) {
		if (sock->error && listener->state <= STREAM_LISTENING)
			return rsock_take_error(sock);
		if (listener->state != STREAM_LISTENING)
			return refuse(listener->id, EINVAL, "the socket is not listening");
		ret = rsock_await(sock, &deadline);
	}
	return ret;
}

struct stream *stream_take_connection(struct stream *listener)
{
	struct stream *stream = first_of(&listener->backlog.complete);

	move(stream, NULL);
	admit(listener);
	return stream;
}

static void take_all(struct stream_queue *queue, struct list *streams)
{
	while (queue->count) {
		struct stream *stream = first_of(queue);

		move(stream, NULL);
		list_append(streams, &stream->in_queue);
	}
}

static void abort_stream(struct stream *stream, int64_t deadline)
{
	rsock_lock(&stream->sock);
	stream->sock.options.linger = (struct linger){ .l_onoff = 1 };
	stream->close_by = deadline;
	rsock_unlock(&stream->sock);
	rsock_discard(&stream->sock);
}

void stream_stop_listening(struct stream *listener, int64_t deadline)
{
	struct list streams = { 0 };

	listener->state = STREAM_LISTEN_SHUT;
	listener->backlog.retry_until = 0;
	take_all(&listener->backlog.waiting, &streams);
	take_all(&listener->backlog.answered, &streams);
	take_all(&listener->backlog.complete, &streams);
	rsock_mark_changed(&listener->sock, UINT32_MAX);
	if (list_is_empty(&streams))
		return;
	/* An abort waits for the peer, and the CM thread must not wait for the lock meanwhile. */
	rsock_unlock(&listener->sock);
	while (!list_is_empty(&streams))
		abort_stream(list_entry(list_pop(&streams), struct stream, in_queue), deadline);
	rsock_lock(&listener->sock);
}

void stream_dissolve_listener(struct stream *listener)
{
	stream_stop_listening(listener, clock_ns_after(NS_PER_S));
	/* Another thread may have closed the socket, or made it listen again. */
	if (listener->sock.closed || listener->state != STREAM_LISTEN_SHUT)
		return;
	listener->state = STREAM_IDLE;
	stream_release(listener);
	/* An id cannot stop listening, so a new one keeps the address. */
	if (listener->bound.sa.sa_family && !listener->port)
		stream_autobind(listener);
	stream_undo_autobind(listener);
}
