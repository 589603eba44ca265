// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/listen.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/trace.h"
#include "rsocket/core/cm_thread.h"
#include "rsocket/proto/address.h"
#include "rsocket/stream/connect.h"

enum {
	/* Also the number of requests that may wait, unanswered, beyond the backlog. */
	MAX_BACKLOG = 4096,
	/* For the requests that the steward has not read yet. */
	KERNEL_BACKLOG = 1024,
};

int stream_create(const struct rsock_ops *ops, int family, struct stream **result)
{
	struct stream *stream = calloc(1, sizeof(*stream));
	int ret;

	if (!stream)
		return -ENOMEM;
	rsock_init(&stream->sock, ops, family, SOCK_STREAM);
	TAILQ_INIT(&stream->backlog.waiting.streams);
	TAILQ_INIT(&stream->backlog.answered.streams);
	TAILQ_INIT(&stream->backlog.complete.streams);
	ret = steward_join(&stream->sock);
	if (ret)
		free(stream);
	else
		*result = stream;
	return ret;
}

/* A NULL queue takes it out of the one that it is in. */
static void move(struct stream *stream, struct stream_queue *queue)
{
	if (stream->queue) {
		TAILQ_REMOVE(&stream->queue->streams, stream, in_queue);
		stream->queue->count--;
	}
	stream->queue = queue;
	if (queue) {
		TAILQ_INSERT_TAIL(&queue->streams, stream, in_queue);
		queue->count++;
	}
}

static void drop(struct stream *stream)
{
	move(stream, NULL);
	rsock_discard(&stream->sock);
}

/* Exhaustion is the application's to mend, so the next raccept() reports it. */
static void report_loss(struct stream *listener, int ret)
{
	trace_error(listener->id, "a connection request is rejected: %s", trace_result(ret));
	if (!is_exhaustion(ret))
		return;
	listener->sock.error = -ret;
	rsock_note(&listener->sock, READABLE);
}

static int answer(struct stream *stream)
{
	const struct hello peer = stream->flow.peer;
	const int ret = stream_open_link(stream);
	struct wire_hello hello;
	struct rdma_conn_param param = {
		.private_data = &hello,
		.private_data_len = sizeof(hello),
		/* An iWARP adapter may open the connection with a read of nothing. */
		.responder_resources = stream->link.iwarp,
		.flow_control = 1,
		.rnr_retry_count = 7,
	};

	if (ret)
		return ret;
	stream_start_flow(stream, &peer);
	hello = wire_hello_build(&stream->flow.own);
	return rdma_accept(stream->id, &param) ? last_error() : 0;
}

/* As on Linux, one more than the limit is let in. */
static void admit(struct stream *listener)
{
	struct backlog *backlog = &listener->backlog;

	while (backlog->waiting.count &&
	       backlog->answered.count + backlog->complete.count <= backlog->limit) {
		struct stream *stream = TAILQ_FIRST(&backlog->waiting.streams);
		int ret;

		move(stream, &backlog->answered);
		rsock_lock(&stream->sock);
		ret = answer(stream);
		rsock_unlock(&stream->sock);
		if (ret) {
			report_loss(listener, ret);
			drop(stream);
		}
	}
}

static int start_listening(struct stream *stream)
{
	int ret = steward_start(&stream->sock);

	if (!ret)
		ret = stream_bind_anyhow(stream);
	if (ret)
		return ret;
	ret = stream_split_families(stream);
	if (!ret && (rdma_listen(stream->id, KERNEL_BACKLOG) ||
		     (stream->ipv4_id && rdma_listen(stream->ipv4_id, KERNEL_BACKLOG))))
		ret = last_error();
	/* An id cannot stop listening, so the next try needs new ones. */
	if (ret && stream->ipv4_id)
		stream_release(stream);
	return ret == -EADDRNOTAVAIL ? -EADDRINUSE : ret;
}

int stream_listen(struct stream *stream, int backlog)
{
	int ret = 0;

	if (stream->state == STREAM_IDLE)
		ret = start_listening(stream);
	else if (stream->state != STREAM_LISTENING && stream->state != STREAM_DEAF)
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
	entry_hold(&listener->sock.entry);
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

static int take_request(struct stream *listener, const struct cm_news *news)
{
	const size_t size = news->conn.private_data_len;
	const size_t skip = listener->sock.family == AF_IB ? MIN(size, RDMA_IP_HEADER_SIZE) : 0;
	struct stream *stream;
	struct hello peer;
	int ret = wire_hello_parse(news->private_data + skip, size - skip, &peer);

	if (ret)
		return refuse(listener->id, -ret, "%s is not an rsocket of our version",
			      sockaddr_format(rdma_get_peer_addr(news->id)).text);
	if (listener->state != STREAM_LISTENING)
		return -ECONNREFUSED;
	if (listener->backlog.waiting.count >= MAX_BACKLOG)
		return refuse(listener->id, ECONNREFUSED, "too many requests await raccept");
	ret = stream_create(listener->sock.ops, listener->sock.family, &stream);
	if (ret)
		return ret;
	adopt(stream, listener, news->id);
	stream->flow.peer = peer;
	move(stream, &listener->backlog.waiting);
	admit(listener);
	return 0;
}

void stream_on_listener_news(struct stream *listener, const struct cm_news *news)
{
	int ret;

	if (news->type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
		stream_stop_listening(listener, 1);
		stream_release(listener);
		listener->state = STREAM_IDLE;
		listener->sock.error = ENODEV;
	} else if (news->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		ret = take_request(listener, news);
		if (ret) {
			report_loss(listener, ret);
			rdma_destroy_id(news->id);
		}
	}
}

static void settle(struct stream *stream, bool established)
{
	struct stream *listener = stream->listener;

	stream->listener = NULL;
	rsock_unlock(&stream->sock);
	rsock_lock(&listener->sock);
	if (stream->queue && established) {
		move(stream, &listener->backlog.complete);
		rsock_note(&listener->sock, READABLE);
	} else if (stream->queue) {
		drop(stream);
		admit(listener);
	}
	rsock_leave(&listener->sock);
	rsock_lock(&stream->sock);
}

void stream_on_request_news(struct stream *stream, const struct cm_news *news)
{
	switch (news->type) {
	/* Without a confirmation, which was lost, the peer may yet have sent data and closed. */
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_ESTABLISHED:
		if (stream->link.qp)
			stream_establish(stream);
		if (stream->link.qp && news->type == RDMA_CM_EVENT_DISCONNECTED)
			stream_on_disconnect(stream, news->status);
		settle(stream, stream->link.qp);
		break;
	case RDMA_CM_EVENT_REJECTED:
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		settle(stream, false);
		break;
	default:
		break;
	}
}

int stream_await_connection(struct stream *listener)
{
	struct rsock *sock = &listener->sock;
	struct patience patience = rsock_patience(sock, 0, sock->habits.receive_timeout);
	int ret = 0;

	while (!ret && !listener->backlog.complete.count) {
		if (sock->error && listener->state <= STREAM_LISTENING)
			return rsock_take_error(sock);
		if (listener->state != STREAM_LISTENING)
			return refuse(listener->id, EINVAL, "the socket is not listening");
		ret = rsock_await(sock, &patience);
	}
	return ret;
}

struct stream *stream_take_connection(struct stream *listener)
{
	struct stream *stream = TAILQ_FIRST(&listener->backlog.complete.streams);

	move(stream, NULL);
	admit(listener);
	return stream;
}

static void abort_all(struct stream_queue *queue, int64_t deadline)
{
	while (queue->count) {
		struct stream *stream = TAILQ_FIRST(&queue->streams);

		rsock_lock(&stream->sock);
		stream->sock.habits.linger = (struct linger){ .l_onoff = 1 };
		stream->close_by = deadline;
		rsock_unlock(&stream->sock);
		drop(stream);
	}
}

void stream_stop_listening(struct stream *listener, int64_t deadline)
{
	listener->state = STREAM_DEAF;
	abort_all(&listener->backlog.waiting, deadline);
	abort_all(&listener->backlog.answered, deadline);
	abort_all(&listener->backlog.complete, deadline);
	rsock_note(&listener->sock, UINT32_MAX);
}
