// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/stream/stream.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/stat.h"
#include "common/trace.h"
#include "rsocket/core/cm_thread.h"

static_assert(offsetof(struct stream, sock) == 0, "stream_of() is a cast");

int stream_open_qp(struct stream *stream)
{
	const int ret = stream_qp_open(&stream->qp, stream->id, &stream->sock.sizes);
	const uint32_t iomaps = stream->qp.sizes.iomaps;

	if (ret)
		return ret;
	stream->sock.sizes = stream->qp.sizes;
	stream->channel_blocks = true;
	stream->flow.own = stream_qp_hello(&stream->qp);
	stream->flow.offered = stream->flow.own.buffer.length;
	stream->flow.own.window = stream_window(stream);
	stream->flow.regions = iomaps ? calloc(iomaps, sizeof(struct wire_iomap)) : NULL;
	return iomaps && !stream->flow.regions ? -ENOMEM : 0;
}

void stream_start_flow(struct stream *stream, const struct hello *peer)
{
	const struct hello own = stream->flow.own;

	flow_start(&stream->flow, &own, peer, stream_qp_memory(&stream->qp), stream->flow.regions);
	if (stream->qp.iwarp)
		flow_spare_credits(&stream->flow);
	stream->qp.confirms_by_read = stream->qp.iwarp && peer->is_extended;
	stream->qp.peer_table = peer->table;
	stream_start_receive_ring(stream);
}

void stream_establish(struct stream *stream)
{
	int ret;

	stream->awaits_first_message = stream->qp.iwarp && stream->state == STREAM_REQUESTED;
	stream->state = STREAM_CONNECTED;
	stat_count(STAT_CONNECTED);
	stream_start_warnings(stream);
	rsock_mark_changed(&stream->sock, 0);
	ret = rsock_set_wake_fd(&stream->sock, stream->qp.channel->fd);
	if (ret)
		stream_reset(stream, -ret);
	stream_progress(stream);
	stream_watch_in_background(stream);
	stream_schedule_probe(stream);
}

void stream_release(struct stream *stream)
{
	/* Once rclose() has returned, the peer must not reach the application's memory. */
	iomaps_clear(&stream->iomaps);
	if (stream->request)
		stream_abandon_request(stream);
	byte_queue_clear(&stream->overflow);
	if (!stream->id || stream->has_reader)
		return;
	cm_thread_unwatch_wake_fd(&stream->sock);
	rsock_clear_wake_fd(&stream->sock);
	byte_queue_clear(&stream->unsent);
	stream_qp_close(&stream->qp, stream->id);
	free(stream->flow.regions);
	stream->flow = (struct flow){ 0 };
	rdma_destroy_id(stream->id);
	if (stream->ipv4_id)
		rdma_destroy_id(stream->ipv4_id);
	stream->id = stream->ipv4_id = NULL;
	stream->sock.ids_retired++;
}

void stream_disconnect(struct stream *stream)
{
	if (stream->disconnected)
		return;
	stream->disconnected = true;
	rdma_disconnect(stream->id);
	rsock_mark_changed(&stream->sock, 0);
}

void stream_reset(struct stream *stream, int error)
{
	if (stream->reset)
		return;
	/* TCP reports a reset as EPIPE once the peer has sent its FIN. */
	if (error == ECONNRESET && stream->flow.finished)
		error = EPIPE;
	if (!stream_is_over(stream)) {
		stream->sock.error = error;
		stat_count(STAT_RESET);
	}
	stream->reset = true;
	byte_queue_clear(&stream->unsent);
	stream_disconnect(stream);
	rsock_mark_changed(&stream->sock, UINT32_MAX);
}

static void reset_for(struct stream *stream, int error, const char *cause, const char *detail)
{
	trace_error(stream->id, "the connection to %s is reset: %s%s",
		    sockaddr_format(&stream->sock.peer.sa).text, cause, detail);
	stream_reset(stream, error);
}

/*
 * The kernel repeats a disconnect until the link is back, and the peer would then take the loss for
 * an end of file. It sends only one for an id that is destroyed. So the peer hears nothing, as
 * after a time-out of TCP.
 */
static void abandon(struct stream *stream)
{
	stream_schedule_tick(stream);
	stream->is_abandoned = stream->disconnected = true;
}

void stream_release_abandoned(struct stream *stream)
{
	struct byte_queue unread;

	stream_empty_ring(stream);
	unread = stream->overflow;
	stream->overflow = (struct byte_queue){ 0 };
	stream_release(stream);
	stream->overflow = unread;
	stream->is_abandoned = stream->id;
}

static void reset_for_request(struct stream *stream, enum ibv_wc_status failure)
{
	const bool would_mislead = stream_disconnect_would_mislead(stream);

	stream->has_silent_loss =
		would_mislead && stream->unconfirmed && !stream->warning.is_required;
	if (failure != IBV_WC_RETRY_EXC_ERR) {
		reset_for(stream, ECONNRESET,
			  "a work request failed: ", ibv_wc_status_str(failure));
		return;
	}
	if (would_mislead)
		abandon(stream);
	reset_for(stream, ETIMEDOUT, "the peer does not answer; check the link", "");
}

static void end_without_close(struct stream *stream, int status)
{
	const char *loss = stream_find_loss(stream, status);

	/* A peer disconnects in answer to our reset too. */
	if (stream->close_due & CLOSE_RESET)
		stream_reset(stream, ECONNRESET);
	else if (loss)
		reset_for(stream, ECONNRESET, "the peer is gone, and ", loss);
	else
		stream->flow.finished = stream->flow.closed = true;
	rsock_mark_changed(&stream->sock, READABLE);
}

/*
 * The kernel can free a dead process's memory before it disconnects. A living peer with this
 * library revokes no key that the stream uses, apart from those of riomap(). The disconnect of a
 * process that has exited is sent only once, and may be lost.
 */
static bool shows_peers_death(const struct stream *stream)
{
	const enum ibv_wc_status failure = stream->qp.failure;

	if (!failure || !stream->flow.peer.is_extended || stream->disconnected ||
	    stream->flow.closed)
		return false;
	return (failure == IBV_WC_REM_ACCESS_ERR && !stream->unconfirmed_iomap) ||
	       (failure == IBV_WC_RETRY_EXC_ERR && stream->flow.is_exiting);
}

static void reset_on_failure(struct stream *stream)
{
	const enum ibv_wc_status failure = stream->qp.failure;

	if (shows_peers_death(stream) && !stream->flow.fault && !stream->flow.aborted) {
		stream_disconnect(stream);
		end_without_close(stream, 0);
	}
	if (stream->reset)
		return;
	if (stream->flow.fault)
		reset_for(stream, ECONNRESET, "the peer broke the protocol: ", stream->flow.fault);
	else if (stream->flow.aborted)
		reset_for(stream, ECONNRESET, "the peer aborted it, or left data unread", "");
	else if (stream->flow.closed && stream->unsent.size)
		reset_for(stream, ECONNRESET, "the peer closed it before all data had arrived", "");
	else if (!failure || stream->disconnected || stream->flow.closed)
		return;
	/* iWARP flushes its queues just before it reports a disconnect. */
	else if (failure != IBV_WC_WR_FLUSH_ERR || !stream->qp.iwarp)
		reset_for_request(stream, failure);
}

static bool can_send_control(const struct stream *stream)
{
	return !stream->awaits_first_message && !stream->disconnected &&
	       !(stream->close_sent & CLOSE_DISCONNECT) && stream_qp_has_control_room(&stream->qp);
}

static void send_close_message(struct stream *stream, enum close_message close_message,
			       enum wire_control value)
{
	const struct control_message message = { .word = wire_word(WIRE_CONTROL, value) };

	if (!(stream->close_due & ~stream->close_sent & close_message) || !can_send_control(stream))
		return;
	stream_qp_send_control(&stream->qp, &message, POST_SIGNALLED);
	stream->close_sent |= close_message;
	stream->awaited = stream->qp.posted;
}

void stream_send_control(struct stream *stream)
{
	struct flow *flow = &stream->flow;

	if (stream->state != STREAM_CONNECTED || !stream->id)
		return;
	if (flow->limits_peer || flow_is_full(flow))
		stream_make_room(stream);
	while (flow_update_is_due(flow) && !flow->closed && can_send_control(stream)) {
		const struct control_message update = flow_make_update(flow, stream_window(stream));

		stream_qp_replenish(&stream->qp);
		stream_qp_send_control(&stream->qp, &update, 0);
	}
	stream_free_unused_rings(stream);
	if (stream->unsent.size && !stream->disconnected && !flow->closed)
		stream_post_unsent(stream);
	stream->summary.is_due &= !flow->closed && !(stream->close_sent & CLOSE_DISCONNECT);
	if (stream->summary.is_due && can_send_control(stream))
		stream_send_summary(stream);
	if (stream->warning.is_missing)
		stream_check_warning(stream);
	if (stream->close_due && !stream->unsent.size && !flow->closed) {
		send_close_message(stream, CLOSE_FIN, WIRE_SHUTDOWN);
		send_close_message(stream, CLOSE_RESET, WIRE_RESET);
		send_close_message(stream, CLOSE_DISCONNECT, WIRE_DISCONNECT);
	}
	reset_on_failure(stream);
}

/* Soft-iWARP's disconnect goes by TCP, which repeats it. */
void stream_announce_exit(struct stream *stream)
{
	const struct control_message message = { .word = wire_word(WIRE_CONTROL, WIRE_EXITING),
						 .is_urgent = true };

	if (!stream->flow.peer.is_extended || stream->qp.iwarp || stream->flow.closed ||
	    !can_send_control(stream))
		return;
	stream_qp_send_control(&stream->qp, &message, POST_SIGNALLED);
	stream->awaited = stream->qp.posted;
}

void stream_handle_completions(struct stream *stream, uint64_t arrived)
{
	stream->awaits_first_message &= !stream->qp.has_received;
	stream->unconfirmed &=
		!stream_qp_is_confirmed(&stream->qp, stream->awaited) || stream->unsent.size;
	stream->unconfirmed_iomap &= stream->unconfirmed;
	rsock_mark_changed(&stream->sock, stream_count_arrivals(stream) == arrived ? 0 : READABLE);
	if (stream->stalls.began_at && stream_count_arrivals(stream) != arrived)
		stream_end_stall(stream);
	if (unlikely(stream->flow.is_exiting))
		stream_schedule_probe(stream);
	reset_on_failure(stream);
}

bool stream_progress(struct stream *stream)
{
	const uint64_t arrived = stream_count_arrivals(stream);
	bool found;

	if (stream->state != STREAM_CONNECTED || !stream->id)
		return false;
	found = stream_qp_poll(&stream->qp, &stream->flow);
	if (found)
		stream_handle_completions(stream, arrived);
	stream_send_control(stream);
	return found;
}

bool stream_arm(struct stream *stream, enum cq_arming arming)
{
	if (stream->arming >= arming || stream->sock.wake_fd < 0)
		return false;
	stream->arming = arming;
	if (ibv_req_notify_cq(stream->qp.cq, arming == CQ_ARMED_SOLICITED) && !stream->qp.failure) {
		stream->qp.failure = IBV_WC_FATAL_ERR;
		reset_on_failure(stream);
		return true;
	}
	/* Completions from before the arming raise no event. */
	return stream_progress(stream);
}

void stream_on_disconnect(struct stream *stream, int status)
{
	/* Disconnect first, or stream_progress() could send to a peer that is gone, and fail. */
	stream_disconnect(stream);
	stream_progress(stream);
	if (!stream->flow.closed && !stream->reset)
		end_without_close(stream, status);
}

uint32_t stream_low_water(const struct stream *stream)
{
	const struct sizes *sizes = &stream->sock.sizes;

	/* The peer may never be able to fill more than half of a ring that has no overflow. */
	return MIN((uint32_t)stream->sock.options.receive_low_water,
		   sizes->has_own_receive_buffer ? sizes->receive_buffer / 2 : DEFAULT_BUFFERING);
}

static uint32_t connection_readiness(const struct stream *stream)
{
	const struct flow *flow = &stream->flow;
	const bool cannot_send = stream->write_shut || stream->reset;
	uint32_t ready = 0;

	if (stream_at_eof(stream))
		ready |= READABLE | EPOLLRDHUP | (cannot_send ? EPOLLHUP : 0);
	if (stream_unread(stream) >= stream_low_water(stream))
		ready |= READABLE;
	if (cannot_send || flow->closed ||
	    (!stream->awaits_first_message && !stream->unsent.size && flow_send_room(flow) &&
	     stream_qp_write_room(&stream->qp) && !stream_awaits_warning(stream)))
		ready |= WRITABLE;
	return ready;
}

uint32_t stream_readiness(const struct rsock *sock)
{
	const struct stream *stream = const_stream_of(sock);
	const uint32_t error = sock->error ? EPOLLERR : 0;

	switch (stream->state) {
	case STREAM_CONNECTED:
		return error | connection_readiness(stream);
	case STREAM_LISTENING:
		return error || stream->backlog.complete.count ? READABLE : 0;
	case STREAM_FAILED:
		return error | READABLE | WRITABLE | EPOLLRDHUP | EPOLLHUP;
	case STREAM_IDLE:
	case STREAM_LISTEN_SHUT:
		return error | WRITABLE | EPOLLHUP;
	default:
		return 0;
	}
}
