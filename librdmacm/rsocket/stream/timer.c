// SPDX-License-Identifier: BSD-2-Clause
/*
 * A connected stream's timers, which share the socket's one: the tick while it is active, the idle
 * check while it has a large ring or an unused warning, the merge check while it is flooded with
 * short sends, and the probe, which finds out whether the peer's QP still exists. An idle stream
 * has only the last.
 */
#include "rsocket/stream/stream.h"

#include <sys/param.h>

#include "common/clock.h"
#include "rsocket/core/cm_thread.h"
#include "rsocket/stream/link_check.h"

/*
 * On iWARP the connecting end must send first: earlier data can be taken for part of the reply.
 * This library sends at once, but upstream's only when its application next calls, so the accepting
 * end waits only this long.
 */
#define FIRST_MESSAGE_TIMEOUT NS_PER_S

/*
 * The kernel sends a dead process's disconnect only once, so a reader would wait for ever if it is
 * lost. These probes fall on multiples of the step, so that many streams share a link check.
 */
#define DEFAULT_PROBE_INTERVAL (60 * NS_PER_S)
#define DEFAULT_PROBE_STEP     (2 * NS_PER_S)

#define EXIT_PROBE_INTERVAL  NS_PER_S
#define IDLE_CHECK_INTERVAL  (NS_PER_S / 2)
#define MERGE_CHECK_INTERVAL (250 * NS_PER_US)

static int64_t or_never(int64_t time)
{
	return time ? time : NEVER;
}

static void schedule(struct stream *stream)
{
	const int64_t first = MIN(or_never(stream->tick_at), or_never(stream->idle_check_at));
	const int64_t second = MIN(or_never(stream->merge_check_at), or_never(stream->probe_at));

	cm_thread_set_timer(&stream->sock, MIN(first, second));
}

static int64_t next_multiple(int64_t time, int64_t step)
{
	return (time / step + 1) * step;
}

/* Times fall on multiples of the tick, so that one wake-up serves many streams. */
static void start(struct stream *stream, int64_t *time, int64_t delay)
{
	if (*time || stream->disconnected)
		return;
	*time = next_multiple(clock_ns_after(delay), STREAM_TICK);
	schedule(stream);
}

void stream_schedule_tick(struct stream *stream)
{
	start(stream, &stream->tick_at, 0);
}

void stream_schedule_idle_check(struct stream *stream)
{
	start(stream, &stream->idle_check_at, IDLE_CHECK_INTERVAL);
}

void stream_schedule_merge_check(struct stream *stream)
{
	if (stream->merge_check_at)
		return;
	stream->merge_check_at = clock_ns_after(MERGE_CHECK_INTERVAL);
	schedule(stream);
}

/* On iWARP, TCP repeats the disconnect. */
static bool needs_default_probes(const struct stream *stream)
{
	return stream->warning.is_required && !stream->qp.iwarp && !stream->flow.finished &&
	       !stream->flow.is_exiting && !stream->sock.options.keepalive;
}

/* Returns 0 if the stream needs no probes. */
static int64_t probe_interval(const struct stream *stream)
{
	const struct socket_options *options = &stream->sock.options;

	if (stream->disconnected)
		return 0;
	if (stream->flow.is_exiting)
		return EXIT_PROBE_INTERVAL;
	if (options->keepalive)
		return options->keepalive_idle;
	return needs_default_probes(stream) ? DEFAULT_PROBE_INTERVAL : 0;
}

void stream_schedule_probe(struct stream *stream)
{
	const int64_t delay =
		stream->awaits_first_message ? FIRST_MESSAGE_TIMEOUT : probe_interval(stream);

	if (stream->probe_at && stream->probe_delay == delay)
		return;
	stream->probe_delay = delay;
	stream->probe_at = delay ? clock_ns_after(delay) : 0;
	if (delay && needs_default_probes(stream))
		stream->probe_at = next_multiple(stream->probe_at, DEFAULT_PROBE_STEP);
	schedule(stream);
}

static void tick(struct stream *stream)
{
	const uint64_t read = stream_read_position(stream) - stream->read_at_tick;
	const bool is_busy = read || stream->summary.sent_at_tick != stream->qp.writes;

	stream->tick_at = 0;
	stream->read_at_tick += read;
	if (read < stream->flow.ring.half.length)
		stream->stalled_at = stream->read_at_tick;
	if (stream->reader_must_wake)
		stream->reader_must_wake =
			!stream_qp_force_completion(&stream->qp, stream->id->port_num);
	stream_progress(stream);
	stream_tick_warning(stream);
	if (stream_tick_summary(stream, read) || stream->reader_must_wake)
		stream_schedule_tick(stream);
	stream_send_control(stream);
	/* In a burst the application polls the CQ itself, and its events would only cost time. */
	if (!is_busy || !stream->tick_at || (stream->unsent.size && !stream->merge_check_at) ||
	    stream->close_due)
		stream_watch_in_background(stream);
}

/* The application posts the merged sends itself for as long as it goes on sending. */
static void check_merged_sends(struct stream *stream)
{
	const bool goes_on = stream->merges != stream->merges_at_check;

	stream->merge_check_at = 0;
	stream->merges_at_check = stream->merges;
	stream_progress(stream);
	if (goes_on)
		stream_schedule_merge_check(stream);
	else if (stream->unsent.size)
		stream_watch_in_background(stream);
}

static void check_for_idleness(struct stream *stream)
{
	bool must_repeat;

	stream->idle_check_at = 0;
	stream_progress(stream);
	stream->qp.growth_was_denied = stream->qp.doubling_was_denied = false;
	must_repeat = stream_qp_shrink_send_ring(&stream->qp);
	must_repeat |= stream_shrink_receive_ring(stream);
	must_repeat |= stream_expire_warning(stream);
	stream_send_control(stream);
	if (must_repeat)
		stream_schedule_idle_check(stream);
}

static void probe(struct stream *stream)
{
	const bool was_waiting = stream->awaits_first_message;
	enum link_state link = LINK_ANSWERS;

	stream->probe_at = 0;
	stream->awaits_first_message = false;
	stream_progress(stream);
	rsock_mark_changed(&stream->sock, 0);
	/* Without keepalives, an idle stream must outlast an outage, as on TCP. */
	if (!stream->disconnected && needs_default_probes(stream))
		link = link_check(stream->id);
	if (link == LINK_UNKNOWN) {
		start(stream, &stream->probe_at, 0);
		return;
	}
	if ((link == LINK_ANSWERS && probe_interval(stream)) ||
	    (was_waiting && stream->has_reader && !stream->disconnected))
		stream_qp_probe(&stream->qp);
	stream_schedule_probe(stream);
}

void stream_on_timer(struct rsock *sock)
{
	struct stream *stream = stream_of(sock);
	const int64_t now = clock_now_ns();

	if (or_never(stream->tick_at) <= now)
		tick(stream);
	if (or_never(stream->merge_check_at) <= now)
		check_merged_sends(stream);
	if (or_never(stream->idle_check_at) <= now)
		check_for_idleness(stream);
	if (or_never(stream->probe_at) <= now)
		probe(stream);
	if (stream->is_abandoned)
		stream_release_abandoned(stream);
	if (sock->is_orphan)
		stream_finish_orphan(stream);
	if ((stream->is_abandoned || sock->is_orphan) && !stream->tick_at)
		stream->tick_at = clock_ns_after(STREAM_TICK);
	schedule(stream);
}
