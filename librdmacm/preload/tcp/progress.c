// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/progress.h"

#include <sys/param.h>

#include "preload/base/policy.h"
#include "preload/base/real.h"
#include "preload/tcp/call.h"
#include "preload/tcp/epoll_keys.h"
#include "preload/tcp/kernel.h"
#include "preload/tcp/proof.h"
#include "preload/tcp/report.h"
#include "preload/tcp/return.h"

#define TICK	     (NS_PER_S / 4)
#define UNARMED_TIME (5 * NS_PER_MS)

enum {
	STALL_TICKS = 2,
	UNREAD_TICKS = 8,
	IDLE_TICKS = 20,
	MOST_IGNORED_MOVES = 3,
	/* A connection that gains more weight than this in IDLE_TICKS is never idle. */
	MOST_IDLE_WEIGHT = 64 * 1024,
	/* A program that gains this much between two wake-ups polls the CQ often enough itself. */
	POLLING_WEIGHT = 16 * LEAST_WEIGHT,
};

static void take_message(void *context, const struct move_message *message)
{
	struct move *move = context;

	if (message->type == MOVE_STOP)
		return_take_stop(move, message);
	else if (message->type == MOVE_REQUEST_STOP)
		move->peer_requests_stop = true;
	else
		proof_take_message(move, message);
}

/* Makes bulk sends wait during set-up, or TCP would carry the data that RDMA is meant for. */
static void delay_bulk_sends(struct move *move)
{
	/* A program that is blocked in a send does not read up to the peer's pause. */
	const bool has_to_read = move->phase == PROVING && move->input < INPUT_AWAITING_TOKEN &&
				 kernel_unread(move->fd);

	if (move->sock->shared.state->sent.bytes > move->tcp_limit &&
	    epoll_keys_are_complete(move->sock))
		move_divert(move, OUTPUT, !has_to_read);
}

static void on_fault(struct move *move)
{
	/* The peer cannot learn how much of the ring was read, so it will reset the connection. */
	if (move_unread(move) || move->rings.acked != move->rings.posted)
		move_reset(move, move->rings.fault);
	else
		move_stop(move, move->rings.fault);
}

static void check_for_stop(struct move *move)
{
	if (move->peer_has_stopped || move->peer_requests_stop) {
		move_stop(move, move->reason ? move->reason : "the peer has returned it");
	} else if (move->rings.fault) {
		move->has_failed = true;
		on_fault(move);
	} else if (move->sock->shared.state->return_wanted) {
		move->reset_at = MIN(move->reset_at, clock_ns_after(LONGEST_RETURN));
		move_stop(move, move->sock->shared.state->stays_on_tcp
					? "another process needs the kernel's socket"
					: "another process uses it");
	} else if (move->drain_deadline) {
		move_stop(move, move_bypasses_libc);
	}
}

static void advance(struct move *move)
{
	/* On iWARP the accepting end must not send first. */
	if (move->phase == CONNECTING && move->is_connected &&
	    (move->sock->role == ROLE_CLIENT || move->rings.messages_taken)) {
		move->phase = PROVING;
		move->has_changed = true;
		rings_send_ack(&move->rings, true);
		move_schedule(move, clock_ns_after(TICK));
	}
	if (move->phase >= CONNECTING && move->phase <= ON_RDMA)
		check_for_stop(move);
	if (move->phase == CONNECTING ||
	    (move->phase == PROVING && !proof_may_pause(move) && move->output == OUTPUT_ON_TCP))
		delay_bulk_sends(move);
	if (move->phase == PROVING)
		proof_advance(move);
	if (move->phase == RETURNING)
		return_advance(move);
}

static bool epoll_needs_cq_events(const struct move *move)
{
	return !list_is_empty(&move->sock->registrations) && !move->polled_until;
}

static enum arming wanted_arming(const struct move *move)
{
	const struct tcp_socket *sock = move->sock;

	if (move->phase != ON_RDMA || sock->has_waiters || sock->wakeups ||
	    epoll_needs_cq_events(move) || move->rings.posted < move->rings.written)
		return ARMED_ALL;
	return move->unarmed_until ? ARMED_NOT : ARMED_SOLICITED;
}

/* Waking for a busy program's messages would only take its lock and its processor. */
static void note_wake_up(struct move *move)
{
	const uint64_t weight = move->sock->weight;
	const bool is_polled = move->phase == ON_RDMA && !epoll_needs_cq_events(move) &&
			       weight - move->weight_at_wake_up >= POLLING_WEIGHT;

	move->weight_at_wake_up = weight;
	move->unarmed_until = is_polled ? clock_ns_after(UNARMED_TIME) : 0;
	if (is_polled)
		move_schedule(move, move->unarmed_until);
}

/* A peer that has sent by TCP too waits to learn that the ring is read. */
static bool has_just_drained(const struct move *move)
{
	const struct rings *rings = &move->rings;

	return move->has_input_on_tcp && !rings_unread(rings) && rings->consumed != rings->reported;
}

/* Returns true if the CQ has just been armed, and must be polled again. */
static bool flush(struct move *move)
{
	if (move_posts_sends(move))
		rings_send_data(&move->rings);
	if (move->phase == ON_RDMA || move->phase == PROVING)
		rings_send_ack(&move->rings, has_just_drained(move));
	if (move->phase == DRAINING && !move_unread(move))
		move_end(move, NULL, 0);
	move_publish(move);
	if (!move->is_connected)
		return false;
	/* The background thread has to handle a refusal by the device, or a fault. */
	if (move->rings.was_refused || (move->rings.fault && move->phase <= ON_RDMA))
		move_schedule(move, 0);
	return rings_arm(&move->rings, wanted_arming(move));
}

void move_take_completions(struct move *move, struct ibv_wc *completions, int count)
{
	const uint64_t acked = move->rings.acked;

	rings_take_completions(&move->rings, completions, count, take_message, move);
	move->has_changed |= move->rings.acked != acked;
	advance(move);
}

void move_progress(struct move *move)
{
	do {
		struct ibv_wc completions[POLL_BATCH];
		const int count = move->is_connected
					  ? ibv_poll_cq(move->rings.cq, POLL_BATCH, completions)
					  : 0;

		if (count)
			move_take_completions(move, completions, count);
		else
			advance(move);
	} while (flush(move));
}

void move_flush(struct move *move)
{
	if (flush(move))
		move_progress(move);
}

void move_arm(struct move *move)
{
	if (move->is_connected && rings_arm(&move->rings, ARMED_ALL))
		move_progress(move);
}

/* The time is a multiple of UNARMED_TIME, so that one wake-up serves all moves. */
void move_begin_polling(struct move *move, int64_t now)
{
	move->polled_until = (now / UNARMED_TIME + 2) * UNARMED_TIME;
	move_schedule(move, move->polled_until);
}

void move_demand_return(struct move *move, const char *reason, int64_t deadline)
{
	move->reset_at = MIN(move->reset_at, deadline);
	move->is_demanded = true;
	if (move->phase < ON_RDMA)
		move->has_failed = false;
	move_progress(move);
	move_stop(move, reason);
	move_progress(move);
}

void move_on_cq_event(struct move *move)
{
	move->rings.arming = ARMED_NOT;
	if (!move->unarmed_until)
		note_wake_up(move);
	move_progress(move);
	if (move->phase == ENDED)
		move_schedule(move, 0);
}

/* A FIN or a reset that follows a return comes after MOVE_STOP, so the CQ is polled first. */
static void check_tcp(struct move *move)
{
	const int events = kernel_events(move->fd, POLLRDHUP);

	if (!events)
		return;
	move_progress(move);
	if (move->phase == ON_RDMA && events & ~POLLRDHUP)
		move_reset(move, "its TCP connection has failed; the peer may have been killed");
	else if (move->phase < ON_RDMA || (move->phase == ON_RDMA && !move_unread(move)))
		move_stop_for_good(move, "it is closing");
}

/* The rings stay in use until the peer answers, so a stopped peer blocks no call. */
static void request_stop(struct move *move, const char *reason)
{
	if (move->reason || move->phase != ON_RDMA)
		return;
	/* The peer would stop with bytes unread, which could not be sent again in their place. */
	if (move_check_fd(move) && !move_has_seen_every_send(move)) {
		move_stop_for_bypass(move);
		return;
	}
	move->reason = reason;
	rings_send_message(&move->rings, (struct move_message){ .type = MOVE_REQUEST_STOP });
}

void move_on_tcp_event(struct move *move)
{
	if (move->phase <= ON_RDMA)
		check_tcp(move);
	move_progress(move);
	if (move->phase == ON_RDMA && kernel_unread(move->fd)) {
		move->has_input_on_tcp = true;
		request_stop(move, "the peer sends by TCP");
		move_flush(move);
	}
}

static bool has_stalled(struct move *move, uint64_t mark, bool is_waiting)
{
	move->stalled_ticks =
		is_waiting && mark == move->progress_mark ? move->stalled_ticks + 1 : 0;
	move->progress_mark = mark;
	return move->stalled_ticks >= STALL_TICKS;
}

static void tick_while_proving(struct move *move)
{
	const uint64_t received = move->sock->shared.state->received.bytes;
	const bool is_draining = move->input == INPUT_PAUSE_ANNOUNCED;
	/* While sends wait in the ring, the program's reads do not count as progress. */
	const uint64_t mark = move->rings.messages_taken + (move->rings.written ? 0 : received);
	/* With a threshold of 0, the proofs wait for the programs' first calls. */
	const bool is_waiting = policy_get()->after_bytes || move->rings.written ||
				received > sizeof(struct move_token) ||
				move->sock->shared.state->sent.bytes > sizeof(struct move_token);

	if (move->input <= INPUT_PAUSE_ANNOUNCED && !proof_counts_agree(move))
		move_stop_for_good(move, move_bypasses_libc);
	else if (!epoll_keys_are_complete(move->sock) && move->ticks > IDLE_TICKS / 4)
		move_stop(move, "a one-shot epoll registration has not been armed again");
	else if (has_stalled(move, mark, is_waiting))
		move_stop(move, "the programs have not read up to the point of the move");
	else if (is_draining && received != move->reported_mark)
		rings_send_ack(&move->rings, true);
	move->reported_mark = received;
}

static void check_idleness(struct move *move)
{
	const uint32_t threshold = policy_get()->after_bytes;
	const uint64_t weight = move->sock->weight;

	if (threshold && weight - move->weight_mark <= MIN(threshold / 16, MOST_IDLE_WEIGHT))
		request_stop(move, "it is idle");
	else if (!move_check_fd(move) || !move_has_seen_every_send(move))
		move_stop_for_good(move, move_bypasses_libc);
	else
		check_tcp(move);
	move->weight_mark = weight;
}

/*
 * A wait or a receive that bypasses the wrappers gets only data on TCP. A program that has shown
 * that it waits through them is given longer to read.
 */
static void check_for_missed_data(struct move *move)
{
	struct tcp_socket *sock = move->sock;
	const bool is_trusted = move->was_awaited || !list_is_empty(&sock->registrations) ||
				move->rings.consumed >= move->rings.size;
	const bool is_ignored = move_unread(move) && move->rings.consumed == move->consumed_mark;

	move->consumed_mark = move->rings.consumed;
	move->ignored_ticks = is_ignored ? move->ignored_ticks + 1 : 0;
	if (move->ignored_ticks != (is_trusted ? UNREAD_TICKS : STALL_TICKS))
		return;
	if (!is_trusted && ++sock->ignored_moves == MOST_IGNORED_MOVES)
		sock->shared.state->stays_on_tcp = true;
	request_stop(move, "the program does not notice its data; it may wait without libc");
}

static void tick_on_rdma(struct move *move)
{
	struct rings *rings = &move->rings;

	if (rings->consumed != rings->reported)
		rings_send_ack(rings, true);
	/* TCP buffers far more than a ring does, and programs may depend on that. */
	if (has_stalled(move, rings->acked, rings_room(rings) < rings->size / 2)) {
		move->has_failed = true;
		request_stop(move, "the peer is not reading");
	}
	check_for_missed_data(move);
	if (move->phase == ON_RDMA && move->ticks % IDLE_TICKS == 0)
		check_idleness(move);
}

/* Ticks fall on multiples of TICK, so that one wake-up serves all moves. */
static void tick(struct move *move)
{
	const int64_t now = clock_now_ns();
	const bool is_due = move->next_tick && now >= move->next_tick;

	if (is_due || !move->next_tick)
		move->next_tick = (now / TICK + 1) * TICK;
	move_schedule(move, move->next_tick);
	if (!is_due)
		return;
	if (++move->ticks % IDLE_TICKS == 0 && move->phase >= PROVING && move->phase <= RETURNING)
		rings_probe(&move->rings);
	if (epoll_keys_are_unwanted(move->sock))
		move_stop_for_good(move, "another process waits on its epoll set");
	else if (move->phase == PROVING)
		tick_while_proving(move);
	else if (move->phase == ON_RDMA)
		tick_on_rdma(move);
}

/* The background thread has the current credentials, so the device accepts its doorbell. */
static void recover_from_refusal(struct move *move)
{
	move->rings.was_refused = false;
	move_stop_for_good(move, "a thread that predates a change of user has used it");
	rings_send_ack(&move->rings, true);
	move_progress(move);
	if (move->rings.was_refused && !move->rings.fault)
		move->rings.fault = "the RDMA device refuses this process";
	move->rings.was_refused = false;
}

void move_on_timer(struct move *move)
{
	if (move->is_connected && move->rings.was_refused)
		recover_from_refusal(move);
	if (move->polled_until && clock_ns_until(move->polled_until))
		move_schedule(move, move->polled_until);
	else
		move->polled_until = 0;
	if (move->unarmed_until && clock_ns_until(move->unarmed_until))
		move_schedule(move, move->unarmed_until);
	else if (move->unarmed_until)
		note_wake_up(move);
	move_progress(move);
	if (move->phase == RETURNING && move->sock->shared.state->return_wanted)
		move->reset_at = MIN(move->reset_at, clock_ns_after(LONGEST_RETURN));
	if (move->phase == DRAINING && move->sock->shared.state->return_wanted)
		move_end(move, NULL, 0);
	if (move->phase > MEETING && move->phase < ENDED)
		tick(move);
	move_progress(move);
	report_counts(move);
}
