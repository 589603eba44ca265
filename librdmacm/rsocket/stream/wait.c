// SPDX-License-Identifier: BSD-2-Clause
#include "common/preload_hooks.h"
#include "rsocket/stream/stream.h"

#include <poll.h>

#include "common/clock.h"
#include "common/fd.h"

static void set_blocking(struct stream *stream, bool blocks)
{
	if (stream->channel_blocks != blocks)
		fd_set_nonblocking(stream->qp.channel->fd, !blocks);
	stream->channel_blocks = blocks;
}

static int read_event(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(channel, &cq, &context))
		return last_error();
	ibv_ack_cq_events(cq, 1);
	return 0;
}

static void after_read(struct stream *stream, int ret)
{
	if (!ret)
		stream->armed = false;
	else if (ret != -EAGAIN && ret != -EINTR && !stream->qp.failure)
		stream->qp.failure = IBV_WC_FATAL_ERR;
	if (stream->armed || list_is_empty(&stream->sock.watches))
		stream_progress(stream);
	else
		stream_arm(stream);
}

void stream_on_wake(struct rsock *sock)
{
	struct stream *stream = stream_of(sock);

	if (stream->has_reader || sock->wake_fd < 0)
		return;
	set_blocking(stream, false);
	after_read(stream, read_event(stream->qp.channel));
}

static void stop_reading(struct stream *stream)
{
	rsock_lock(&stream->sock);
	stream->has_reader = false;
	rsock_mark_changed(&stream->sock, 0);
}

static void stop_reading_on_cancel(void *argument)
{
	struct stream *stream = argument;

	stop_reading(stream);
	stream->qp.event_lost |= stream->channel_blocks;
	stream->armed = false;
	stream_on_wake(&stream->sock);
	stream_arm(stream);
	rsock_leave(&stream->sock);
}

/* Returns 0 only if a CQ event was taken from the channel. */
static int block(struct ibv_comp_channel *channel, int64_t deadline)
{
	struct pollfd request = { .fd = channel->fd, .events = POLLIN };
	struct timespec left;

	if (preload_take_interruption(deadline >= NEVER - 1))
		return -EINTR;
	if (deadline == NEVER)
		return read_event(channel);
	left = clock_timespec(clock_ns_until(deadline));
	return ppoll(&request, 1, &left, NULL) < 0 && errno == EINTR ? -EINTR : -EAGAIN;
}

static int sleep_on_channel(struct stream *stream, int64_t deadline)
{
	struct ibv_comp_channel *channel = stream->qp.channel;
	int ret;

	set_blocking(stream, deadline == NEVER);
	stream->has_reader = true;
	rsock_unlock(&stream->sock);
	pthread_cleanup_push(stop_reading_on_cancel, stream);
	ret = block(channel, deadline);
	pthread_cleanup_pop(0);
	stop_reading(stream);

	/* A watcher leaves the CQ event to the reader, and gets no second edge for it. */
	if (ret == -EAGAIN || ret == -EINTR)
		stream_on_wake(&stream->sock);
	else
		after_read(stream, ret);
	return ret == -EINTR ? ret : 0;
}

int stream_sleep(struct rsock *sock, int64_t deadline)
{
	struct stream *stream = stream_of(sock);

	/* A QP that has failed has no completion left with which to wake a reader. */
	if (sock->wake_fd < 0 || stream->has_reader || stream->qp.failure)
		return rsock_sleep(sock, deadline);
	return stream_arm(stream) ? 0 : sleep_on_channel(stream, deadline);
}
