// SPDX-License-Identifier: BSD-2-Clause
/* Puts the parts of a stream together. */
#include "rsocket/stream/stream.h"

#include <stdlib.h>

#include "rsocket/core/cm_thread.h"

static void progress(struct rsock *sock)
{
	stream_progress(stream_of(sock));
}

static void arm(struct rsock *sock)
{
	stream_arm(stream_of(sock), CQ_ARMED);
}

static void on_connection_event(struct stream *stream, const struct cm_event *event)
{
	if (event->type == RDMA_CM_EVENT_DISCONNECTED) {
		stream_on_disconnect(stream, event->status);
	} else if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
		stream_progress(stream);
		stream_reset(stream, ENODEV);
	}
}

static void on_cm_event(struct rsock *sock, const struct cm_event *event)
{
	struct stream *stream = stream_of(sock);

	switch (stream->state) {
	case STREAM_LISTENING:
	case STREAM_LISTEN_SHUT:
		stream_on_listener_event(stream, event);
		break;
	case STREAM_CONNECTING:
		stream_on_connect_event(stream, event);
		break;
	case STREAM_REQUESTED:
		stream_on_request_event(stream, event);
		break;
	case STREAM_CONNECTED:
		on_connection_event(stream, event);
		break;
	default:
		break;
	}
}

static void on_timer(struct rsock *sock)
{
	struct stream *stream = stream_of(sock);

	/* A timer of the previous connection may have expired just before it was replaced. */
	if (stream->state == STREAM_CONNECTING && !clock_ns_until(stream->connect_by))
		stream_fail(stream, ETIMEDOUT);
	else if (stream->state == STREAM_CONNECTED)
		stream_on_timer(sock);
	else if (stream->state == STREAM_LISTENING)
		stream_on_listener_timer(stream);
}

static void on_option(struct rsock *sock)
{
	struct stream *stream = stream_of(sock);

	if (stream->state == STREAM_CONNECTED && !stream->awaits_first_message)
		stream_schedule_probe(stream);
}

static bool has_peer(const struct rsock *sock)
{
	const struct stream *stream = const_stream_of(sock);

	return stream->state == STREAM_CONNECTED && !stream_is_over(stream);
}

static void close_stream(struct rsock *sock)
{
	shared_port_leave(stream_of(sock));
	stream_close(sock);
}

static void free_stream(struct rsock *sock)
{
	struct stream *stream = stream_of(sock);

	stream_release(stream);
	cm_thread_put(sock);
	free(stream->route);
	free(stream);
}

const struct rsock_ops stream_ops = {
	.progress = progress,
	.arm = arm,
	.on_wake = stream_on_wake,
	.on_background_wake = stream_on_background_wake,
	.on_cm_event = on_cm_event,
	.on_timer = on_timer,
	.on_option = on_option,
	.sleep = stream_sleep,
	.readiness = stream_readiness,
	.report = stream_report,
	.plan_fast_paths = stream_plan_fast_paths,
	.bind = stream_bind,
	.connect = stream_connect,
	.shutdown = stream_shutdown,
	.send = stream_send,
	.receive = stream_receive,
	.has_peer = has_peer,
	.flush = stream_flush,
	.close = close_stream,
	.free = free_stream,
};
