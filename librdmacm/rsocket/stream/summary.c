// SPDX-License-Identifier: BSD-2-Clause
/*
 * When a process dies, the kernel disconnects its streams and drops the requests that the device
 * has not carried out. The survivor must then choose between an end of file and a reset. So each
 * end keeps a summary in the other's memory: how far it has read, and whether it is streaming.
 *
 * An end that is not streaming returns from a send only once the device has confirmed the data, so
 * its death loses nothing. Waiting would slow a long run of sends down. So after BURST of them the
 * end says that it is streaming, and takes that back once it has paused for a tick.
 */
#include "rsocket/stream/stream.h"

#include <sys/param.h>

#include "common/clock.h"

/*
 * A responder notices a lost packet at the next one. Without that, the requester would wait for its
 * time-out of a second or more.
 */
#define LOSS_PROBE_DELAY (4 * NS_PER_MS)

enum {
	/* A longer send counts as several. */
	BYTES_PER_CALL = 64 * 1024,
	/* A slow link may deliver only a part of a longer send within those limits. */
	LONGEST_SHORT_SEND = 4096,
};

/* Only a tick ends a burst, so a call in one need not read the clock. */
static void begin_call(struct burst *burst)
{
	if (burst->calls < BURST && clock_now_ns() - burst->last_call >= STREAM_TICK)
		burst->calls = 0;
}

/* Returns true if the calls before this one have made a burst. */
static bool end_call(struct burst *burst, size_t weight)
{
	if (burst->calls == BURST)
		return true;
	burst->calls = (unsigned int)MIN(burst->calls + weight, BURST);
	burst->last_call = clock_now_ns();
	return false;
}

static void set_streaming(struct stream *stream, bool is_streaming)
{
	struct summary *summary = &stream->summary;

	summary->is_due |= summary->is_streaming != is_streaming;
	summary->is_streaming = is_streaming;
	summary->skips_confirmation &= is_streaming;
	if (is_streaming)
		stream_schedule_tick(stream);
}

static void end_burst(struct stream *stream)
{
	set_streaming(stream, false);
	stream->summary.sends.calls = 0;
	stream->queued_in_burst = stream->merges = 0;
}

void stream_note_drained(struct stream *stream)
{
	if (stream->summary.sends.calls < BURST)
		set_streaming(stream, false);
}

/* While bytes are unread, the old position says as much as the new one. */
static void note_position(struct stream *stream)
{
	stream->summary.is_due |=
		!stream_unread(stream) && stream->summary.position != stream->flow.consumed;
}

void stream_send_summary(struct stream *stream)
{
	struct summary *summary = &stream->summary;
	struct control_message message;

	summary->is_due = false;
	summary->position = stream_read_position(stream);
	message = flow_make_summary(&stream->flow, summary->position, summary_warns(summary));
	stream_qp_send_control(&stream->qp, &message, summary->is_awaited ? POST_SIGNALLED : 0);
	stream->awaited = summary->posted = stream->qp.posted;
	stream_note_summary(stream);
}

void stream_note_receive(struct stream *stream)
{
	if (!stream->flow.peer.is_extended || stream_unread(stream))
		return;
	begin_call(&stream->summary.receives);
	if (end_call(&stream->summary.receives, 1) && !stream->flow.finished)
		stream_schedule_tick(stream);
	else
		note_position(stream);
}

bool stream_is_confirmed(struct stream *stream, struct qp_mark mark)
{
	if (!stream->id || stream->disconnected || stream->flow.closed || stream->qp.failure)
		return true;
	if (stream->awaits_first_message)
		return !stream->summary.is_due;
	return !stream->summary.is_due && stream_qp_confirm(&stream->qp, mark);
}

void stream_probe_for_loss(struct stream *stream)
{
	if (stream->id && !stream->qp.iwarp && !stream->disconnected)
		stream_qp_probe(&stream->qp);
}

static bool confirms_within(struct stream *stream, int64_t timeout, bool drains)
{
	struct deadline deadline = { .timeout = timeout };
	int ret = 0;

	while ((!ret || ret == -EINTR) &&
	       ((drains && stream->unsent.size) || !stream_is_confirmed(stream, stream->awaited)))
		ret = rsock_await(&stream->sock, &deadline);
	return ret != -EAGAIN;
}

static bool await_confirmation(struct stream *stream, int64_t limit, bool drains)
{
	const int cancel_state = lock_begin_uncancellable(&stream->sock.lock);
	bool is_confirmed;

	stream->summary.is_awaited = !stream->qp.confirms_by_read;
	stream_send_control(stream);
	stream->summary.is_awaited = false;
	is_confirmed = confirms_within(stream, MIN(limit, LOSS_PROBE_DELAY), drains);
	if (!is_confirmed && limit > LOSS_PROBE_DELAY) {
		stream_probe_for_loss(stream);
		is_confirmed = confirms_within(stream, limit - LOSS_PROBE_DELAY, drains);
	}
	lock_end_uncancellable(&stream->sock.lock, cancel_state);
	return is_confirmed;
}

bool stream_await_confirmation(struct stream *stream, int64_t limit)
{
	return await_confirmation(stream, limit, false);
}

static int64_t confirmation_limit(int64_t timeout)
{
	return timeout < LONGEST_CONFIRMATION ? LONGEST_NONBLOCKING_CONFIRMATION
					      : LONGEST_CONFIRMATION;
}

/* While a signalled request is outstanding, every send would wait in vain for its confirmation. */
static bool has_caught_up(const struct stream *stream)
{
	return !stream->unsent.size &&
	       stream->qp.completed.requests == stream->qp.signalled.requests;
}

void stream_begin_send(struct stream *stream, int64_t timeout)
{
	struct summary *summary = &stream->summary;

	if (!stream->flow.peer.is_extended)
		return;
	begin_call(&summary->sends);
	if (!summary->is_streaming || stream->unsent.size)
		return;
	/*
	 * A late confirmation alone starts no burst. Confirming resumes once it has come, or if
	 * this call can wait for longer than the last one.
	 */
	if (has_caught_up(stream) || (summary->waited_briefly && timeout >= LONGEST_CONFIRMATION))
		stream_note_drained(stream);
	/* The warning that the peer has will do for this send too. */
	if (stream->warning.is_required && !summary->is_streaming)
		summary_set_in_send(summary, true);
}

void stream_announce_send(struct stream *stream, size_t size)
{
	if (size <= LONGEST_SHORT_SEND || !stream_confirms_sends(stream))
		return;
	summary_set_in_send(&stream->summary, true);
	stream_send_control(stream);
}

/* Taking the warning back on a slow link would make each send that cannot block fail at first. */
static bool is_link_too_slow(struct stream *stream, int64_t timeout)
{
	struct warning *warning = &stream->warning;

	warning->is_late = warning->is_late && timeout < LONGEST_CONFIRMATION &&
			   !stream_await_confirmation(stream, LONGEST_NONBLOCKING_CONFIRMATION);
	return warning->is_late;
}

void stream_confirm_send(struct stream *stream, size_t size, int64_t timeout)
{
	struct summary *summary = &stream->summary;
	bool is_in_burst, is_too_slow;

	if (!stream->flow.peer.is_extended)
		return;
	if (!size && stream_awaits_warning(stream)) {
		stream_keep_warning(stream);
		return;
	}
	stream->warning.expires_at = stream->warning.expiries = 0;
	is_in_burst = end_call(&summary->sends, MAX(size / BYTES_PER_CALL, 1));
	is_too_slow = !summary->skips_confirmation && is_link_too_slow(stream, timeout);
	summary_set_in_send(summary, false);
	if (summary->skips_confirmation)
		return;
	if (stream->unsent.size || is_in_burst || is_too_slow)
		set_streaming(stream, true);
	note_position(stream);
	if (is_too_slow || !stream_await_confirmation(stream, confirmation_limit(timeout))) {
		set_streaming(stream, true);
		stream_send_control(stream);
	}
	summary->waited_briefly = timeout < LONGEST_CONFIRMATION;
	summary->sends.last_call = clock_now_ns();
	summary->skips_confirmation = summary->is_streaming;
}

void stream_update_summary(struct stream *stream)
{
	if (!stream->flow.peer.is_extended)
		return;
	summary_set_in_send(&stream->summary, false);
	if (stream->unsent.size)
		set_streaming(stream, true);
	else
		end_burst(stream);
	note_position(stream);
	stream_send_control(stream);
}

void stream_confirm_shutdown(struct stream *stream, int64_t timeout)
{
	if (!stream->flow.peer.is_extended)
		return;
	stream_update_summary(stream);
	await_confirmation(stream, confirmation_limit(timeout), true);
}

static bool has_paused(const struct stream *stream)
{
	return stream->summary.sent_at_tick == stream->qp.writes && has_caught_up(stream);
}

bool stream_tick_summary(struct stream *stream, bool has_read)
{
	struct summary *summary = &stream->summary;

	if (!stream->flow.peer.is_extended)
		return false;
	if (has_paused(stream))
		end_burst(stream);
	summary->sent_at_tick = stream->qp.writes;
	if (!has_read)
		summary->receives.calls = 0;
	if (!has_read || summary->is_due)
		note_position(stream);
	return summary->is_streaming || stream->queued_in_burst || summary->receives.calls == BURST;
}

bool stream_disconnect_would_mislead(const struct stream *stream)
{
	const struct summary *summary = &stream->summary;

	return stream->flow.peer.is_extended &&
	       !(summary_warns(summary) && !summary->is_due &&
		 stream_qp_is_confirmed(&stream->qp, summary->posted));
}

const char *stream_find_loss(const struct stream *stream, int status)
{
	const struct flow *flow = &stream->flow;

	/* Upstream's library leaves no summary, so only a full buffer shows unread data. */
	if (!flow->peer.is_extended)
		return status || !flow_send_room(flow) ? "left data unread" : NULL;
	if (!flow->finished && (status || flow_peer_is_streaming(flow)))
		return "its last sends may be missing";
	return stream->unsent.size || !flow_peer_has_read_all(flow) ? "left data unread" : NULL;
}
