// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/stream.h"

#include "common/clock.h"
#include "common/stat.h"
#include "common/trace.h"
#include "rsocket/core/cm_thread.h"
#include "rsocket/proto/address.h"

enum {
	RESOLVE_TIMEOUT_MS = 8000,
	/* InfiniBand's reason for a request whose QP number the peer knows from a connection. */
	REJECT_STALE = 10,
	MOST_STALE_REJECTIONS = 16,
};

void stream_fail(struct stream *stream, int error)
{
	trace_error(stream->id, "cannot connect to %s: %s",
		    sockaddr_format(&stream->sock.peer.sa).text, trace_result(-error));
	if (error == ECONNREFUSED)
		stat_count(STAT_REFUSED);
	stream->state = STREAM_FAILED;
	stream->sock.error = error;
	stream_release(stream);
	rsock_mark_changed(&stream->sock, UINT32_MAX);
}

void stream_cancel_connect(struct stream *stream)
{
	stream_fail(stream, ECONNRESET);
	stream->state = STREAM_IDLE;
	stream->connect_unreported = false;
	stream->sock.sizes_fixed = false;
}

/* An abandoned request keeps its port until it is answered. */
static bool awaits_own_port(const struct stream *stream)
{
	return stream->abandoned_requests && stream->bound.sa.sa_family;
}

/* A connecting socket must show its address at once, but the id has one only once resolved. */
static void predict_local_address(struct rsock *sock)
{
	union sockaddr_any source;

	if (sock->family != AF_IB && sockaddr_is_wildcard(&sock->local) &&
	    host_find_source(&sock->peer, &source))
		sockaddr_set_host(&sock->local, &source);
}

static int resolve_address(struct stream *stream, union sockaddr_any *addr)
{
	int ret = cm_thread_start();

	if (ret)
		return ret;
	if (awaits_own_port(stream))
		return refuse(NULL, EALREADY, "the last attempt has not ended yet");
	ret = stream_bind_client(stream, addr->sa.sa_family);
	if (ret)
		return ret;
	return rdma_resolve_addr(stream->id, NULL, &addr->sa, RESOLVE_TIMEOUT_MS) ? last_error()
										  : 0;
}

static int start(struct stream *stream, union sockaddr_any addr)
{
	struct rsock *sock = &stream->sock;
	int ret;

	if (addr.sa.sa_family != sock->family && sock->options.v6_only > 0)
		return refuse(NULL, ENETUNREACH, "IPV6_V6ONLY rules out a mapped address");
	address_wildcard_to_loopback(&addr);
	ret = resolve_address(stream, &addr);
	if (ret) {
		stream_undo_autobind(stream);
		return ret;
	}
	stream->connect_by =
		sock->options.user_timeout ? clock_ns_after(sock->options.user_timeout) : NEVER;
	cm_thread_set_timer(sock, stream->connect_by);
	stream->state = STREAM_CONNECTING;
	stream->connect_unreported = true;
	stream->stale_rejections = 0;
	sock->peer = addr;
	sock->error = 0;
	sock->sizes_fixed = true;
	return 0;
}

/* Connecting to AF_UNSPEC ends whatever the socket is doing. */
static int connect_unspec(struct stream *stream)
{
	switch (stream->state) {
	case STREAM_CONNECTED:
		return stream_dissolve(stream);
	case STREAM_CONNECTING:
		stream_cancel_connect(stream);
		return 0;
	case STREAM_LISTENING:
	case STREAM_LISTEN_SHUT:
		stream_dissolve_listener(stream);
		return 0;
	default:
		stream->state = STREAM_IDLE;
		stream->connect_unreported = false;
		stream->sock.sizes_fixed = false;
		return 0;
	}
}

static int connect_to(struct stream *stream, const union sockaddr_any *addr)
{
	struct rsock *sock = &stream->sock;
	struct deadline deadline = rsock_deadline(sock, 0, sock->options.send_timeout);
	int ret = 0;
	bool fresh;

	while (!ret && stream->state == STREAM_IDLE && awaits_own_port(stream))
		ret = rsock_await(sock, &deadline);
	if (ret && ret != -EAGAIN)
		return ret;
	fresh = stream->state == STREAM_IDLE;
	ret = fresh ? start(stream, *addr) : 0;
	if (!ret && !stream->connect_unreported)
		return -EISCONN;
	while (!ret && stream->state == STREAM_CONNECTING)
		ret = rsock_await(sock, &deadline);
	if (stream->state == STREAM_CONNECTING)
		predict_local_address(sock);
	if (ret == -EAGAIN && stream->state == STREAM_CONNECTING)
		return fresh ? -EINPROGRESS : -EALREADY;
	if (ret)
		return ret;

	stream->connect_unreported = false;
	if (stream->state == STREAM_CONNECTED)
		return 0;
	/* As with Linux's TCP, the socket can try again once its failure has been reported. */
	if (stream->state == STREAM_FAILED) {
		stream->state = STREAM_IDLE;
		sock->sizes_fixed = false;
	}
	return sock->error ? rsock_take_error(sock) : -ECONNABORTED;
}

int stream_connect(struct rsock *sock, const union sockaddr_any *addr)
{
	return addr->sa.sa_family ? connect_to(stream_of(sock), addr)
				  : connect_unspec(stream_of(sock));
}

static int find_route(struct stream *stream)
{
	struct rsock *sock = &stream->sock;
	int failed;

	sock->local = sockaddr_load(rdma_get_local_addr(stream->id));
	if (sockaddr_is_loopback(&sock->peer) && !sockaddr_is_specific(&stream->bound))
		sockaddr_set_host(&sock->local, &sock->peer);
	if (stream->route)
		failed = rdma_set_option(stream->id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH,
					 stream->route, stream->route_size);
	else
		failed = rdma_resolve_route(stream->id, RESOLVE_TIMEOUT_MS);
	return failed ? last_error() : 0;
}

static int take_reply(struct stream *stream, const struct rdma_conn_param *reply)
{
	struct hello peer;
	const int ret = wire_hello_parse(reply->private_data, reply->private_data_len, &peer);

	if (ret)
		return refuse(stream->id, -ret, "the listener is not an rsocket of our version");
	stream_start_flow(stream, &peer);
	stream_establish(stream);
	return 0;
}

/* Connects again with a new QP, from the port that the program may have seen already. */
static int start_again(struct stream *stream)
{
	const union sockaddr_any bound = stream->bound;
	union sockaddr_any peer = stream->sock.peer;
	int ret;

	stream_release(stream);
	if (!bound.sa.sa_family && peer.sa.sa_family != AF_IB)
		stream->bound =
			address_wildcard(peer.sa.sa_family, sockaddr_port(&stream->sock.local.sa));
	ret = resolve_address(stream, &peer);
	stream->bound = bound;
	return ret;
}

static int advance(struct stream *stream, const struct cm_event *event)
{
	switch (event->type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return find_route(stream);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return stream_send_request(stream);
	case RDMA_CM_EVENT_ESTABLISHED:
		return take_reply(stream, &event->conn);
	case RDMA_CM_EVENT_REJECTED:
		if (event->status == REJECT_STALE &&
		    stream->stale_rejections++ < MOST_STALE_REJECTIONS)
			return start_again(stream);
		return -ECONNREFUSED;
	case RDMA_CM_EVENT_DISCONNECTED:
		return -ECONNRESET;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return -ENODEV;
	case RDMA_CM_EVENT_ADDR_ERROR:
		return event->status < 0 && event->status != -ETIMEDOUT ? event->status
									: -EHOSTUNREACH;
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return is_exhaustion(event->status) ? event->status : -EHOSTUNREACH;
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_CONNECT_ERROR:
		return event->status < 0 ? event->status : -ETIMEDOUT;
	default:
		return 0;
	}
}

void stream_on_connect_event(struct stream *stream, const struct cm_event *event)
{
	int ret = advance(stream, event);

	/* A port with no subnet manager gives EAGAIN, which to a socket's user means "wait". */
	if (ret == -EAGAIN)
		ret = -ENETUNREACH;
	if (ret)
		stream_fail(stream, -ret);
}
