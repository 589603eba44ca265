// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/return.h"

#include "preload/base/real.h"
#include "preload/tcp/kernel.h"
#include "preload/tcp/proof.h"

void return_take_stop(struct move *move, const struct move_message *message)
{
	move->peer_has_stopped = true;
	move->peer_sent_no_token = !(message->flags & STOP_TOKEN_WAS_SENT);
	if (message->flags & STOP_FOR_GOOD)
		move->sock->shared.state->stays_on_tcp = true;
}

static bool knows_resend_offset(const struct move *move)
{
	return move->peer_has_stopped || move->rings.acked >= move->rings.posted;
}

static void return_output(struct move *move, bool is_reset)
{
	const char *fault = move->rings.fault;
	int ret;

	if (move->output == OUTPUT_ON_TCP || is_reset) {
		move_restore_output(move);
		return;
	}
	/* Until the token is echoed, the peer's program may have read it as data. */
	if (move->output == OUTPUT_TOKEN_SENT) {
		move_schedule(move, move->echo_deadline);
		if (fault || !clock_ns_until(move->echo_deadline))
			move_reset(move,
				   fault ? fault : "the peer has not taken its token in time");
		return;
	}
	if (move->output != OUTPUT_RESENDING && !knows_resend_offset(move)) {
		if (fault)
			move_reset(move, fault);
		return;
	}
	move->output = OUTPUT_RESENDING;
	ret = move_resend(move);
	if (!ret || ret == -ECONNRESET || ret == -ETIMEDOUT || ret == -EPIPE)
		move_restore_output(move);
	else if (ret == -EILSEQ)
		move_reset(move, move_bypasses_libc);
	else if (ret != -EAGAIN)
		move_reset(move, "TCP does not take the bytes that the peer has not read");
}

static bool has_input_beyond_pause(const struct move *move)
{
	const uint64_t arrived = move->sock->shared.state->received.bytes + kernel_unread(move->fd);

	if (move->input == INPUT_PROVEN)
		return kernel_unread(move->fd);
	return move->input != INPUT_ON_TCP && arrived > be64toh(move->peer_pause.offset);
}

/*
 * Only MOVE_STOP says that bytes beyond the peer's pause continue the stream. Without it they may
 * come from a send that bypassed the peer's wrappers. A peer that is not proven may be a stranger,
 * and must not be able to stop or reset the connection.
 */
static bool tcp_input_is_in_order(struct move *move, bool is_reset, bool must_finish)
{
	const bool is_proven = move_is_proven(move);

	if (move->peer_has_stopped || move->has_no_reader || !has_input_beyond_pause(move))
		return true;
	if (is_proven ? (is_reset || move->rings.fault) && rings_unread(&move->rings) : is_reset) {
		move_reset(move, "the peer has not confirmed the return to TCP");
		return false;
	}
	if (is_reset || move->rings.fault || (!is_proven && must_finish))
		return true;
	move_divert(move, INPUT, true);
	return false;
}

static void return_input(struct move *move, bool is_reset, bool must_finish)
{
	if (move->input == INPUT_AWAITING_TOKEN)
		proof_take_token(move);
	if (move->phase != RETURNING)
		return;
	/* The next reader would take a token that is still in flight for data. */
	if (move->input == INPUT_AWAITING_TOKEN && !(move->has_no_reader && move->rings.fault))
		return;
	if (!must_finish && move->awaited_bytes && kernel_unread(move->fd) < move->awaited_bytes &&
	    !kernel_events(move->fd, POLLRDHUP))
		return;
	if (!tcp_input_is_in_order(move, is_reset, must_finish))
		return;
	move->input = INPUT_RETURNED;
	move_hide_token(move, false);
	if (!move->shuts_input)
		move_divert(move, INPUT, false);
}

/* Without our last messages, a peer that has sent anything would have to reset the connection. */
static bool peer_is_informed(const struct move *move, bool must_finish)
{
	const struct rings *rings = &move->rings;
	const bool needs_them = move->challenge_was_sent &&
				(!move_is_proven(move) || rings->reported != rings->received);

	return rings->fault || rings_messages_are_delivered(rings) || (must_finish && !needs_them);
}

/* A killed peer's RDMA disconnect may come before its TCP reset, and begin a return. */
static bool peer_may_be_dead(const struct move *move)
{
	return move->has_moved && move->rings.fault && !move->peer_has_stopped && move->fd >= 0;
}

/* The program's calls already go to the kernel, so the wait for a reset delays only the report. */
static bool may_finish(const struct move *move, bool must_finish)
{
	if (peer_may_be_dead(move))
		return must_finish || move->is_demanded || move->reset_at != NEVER;
	return peer_is_informed(move, must_finish);
}

void return_advance(struct move *move)
{
	const bool is_reset = !move_check_fd(move) || kernel_events(move->fd, 0);
	const bool must_finish = is_reset || !clock_ns_until(move->deadline);
	bool has_returned;

	if (move->input != INPUT_RETURNED)
		return_input(move, is_reset, must_finish);
	if (move->phase == RETURNING && move->output != OUTPUT_RETURNED)
		return_output(move, is_reset);
	if (move->phase != RETURNING)
		return;
	has_returned = move->input == INPUT_RETURNED && move->output == OUTPUT_RETURNED;
	if (has_returned && is_reset && peer_may_be_dead(move))
		move_end_after_reset(move, move->rings.fault);
	else if (has_returned && (is_reset || may_finish(move, must_finish)))
		move_end(move, move->reason, 0);
	else if (!clock_ns_until(move->reset_at))
		move_reset(
			move,
			"the peer has not helped to return it to TCP in time; it may be stopped");
	else
		move_schedule(move, must_finish || move->reset_at < move->deadline
					    ? move->reset_at
					    : move->deadline);
}
