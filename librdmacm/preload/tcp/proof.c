// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/proof.h"

#include <string.h>
#include <sys/random.h>

#include "preload/base/policy.h"
#include "preload/base/real.h"
#include "preload/tcp/counts.h"
#include "preload/tcp/epoll_keys.h"
#include "preload/tcp/kernel.h"
#include "preload/tcp/report.h"
#include "preload/tcp/threads.h"

/* How long the token is left in place for the threads that it has to wake. */
#define LONGEST_WAKING	    (NS_PER_S / 2)
#define TOKEN_POLL_INTERVAL NS_PER_MS

static const char knows_other_stream[] = "the RDMA peer does not know the TCP stream";

bool nonce_draw(struct nonce *nonce)
{
	return getrandom(nonce, sizeof(*nonce), GRND_NONBLOCK) == sizeof(*nonce);
}

/* The comparison takes constant time. */
bool nonce_equals(const struct nonce *a, const struct nonce *b)
{
	uint8_t difference = 0;

	for (size_t i = 0; i < NONCE_SIZE; i++)
		difference |= a->bytes[i] ^ b->bytes[i];
	return !difference;
}

/* A concurrent call makes the counts incomparable, so they are then taken to agree. */
bool proof_counts_agree(const struct move *move)
{
	const struct shared_state *state = move->sock->shared.state;
	const uint64_t sent = state->sent.bytes;
	const uint64_t received = state->received.bytes;

	if (!state->writers && !move_has_seen_every_send(move) && !state->writers &&
	    state->sent.bytes == sent)
		return false;
	return state->readers || kernel_has_delivered(move->fd, received) || state->readers ||
	       state->received.bytes != received;
}

static struct nonce nonce_xor(struct nonce a, const struct nonce *b)
{
	for (size_t i = 0; i < NONCE_SIZE; i++)
		a.bytes[i] ^= b->bytes[i];
	return a;
}

static void take_challenge(struct move *move, const struct move_message *message)
{
	if (be64toh(message->offset) != (uint32_t)move->digest) {
		move->sock->shared.state->stays_on_tcp = true;
		move->rings.fault = knows_other_stream;
		return;
	}
	move->peer_challenge = message->nonce;
	move->is_challenged = true;
}

static void take_echo(struct move *move, const struct nonce *secret)
{
	if (!nonce_equals(secret, &move->secret)) {
		move->rings.fault = "the RDMA peer does not hold the TCP connection";
		return;
	}
	move->output = OUTPUT_PROVEN;
	move->has_had_echo = true;
	move->is_challenged = false;
}

void proof_take_message(struct move *move, const struct move_message *message)
{
	if (message->type == MOVE_PAUSE && move->input == INPUT_ON_TCP) {
		move->peer_pause = *message;
		move->input = INPUT_PAUSE_ANNOUNCED;
		move->sock->input_limit = be64toh(message->offset);
	} else if (message->type == MOVE_CHALLENGE && move->output == OUTPUT_PAUSED) {
		take_challenge(move, message);
	} else if (message->type == MOVE_ECHO && move->output == OUTPUT_TOKEN_SENT) {
		take_echo(move, &message->nonce);
	} else if (message->type == MOVE_RESUME && move->input == INPUT_PROVEN &&
		   move->phase == PROVING && !move_is_proven(move)) {
		move->input = INPUT_ON_TCP;
		move_divert(move, INPUT, false);
	}
}

static void announce_pause(struct move *move)
{
	const struct shared_state *state = move->sock->shared.state;
	const bool has_read = state->received.bytes >= FIRST_BYTES;
	struct move_message pause = { .type = MOVE_PAUSE,
				      .flags = has_read ? PAUSE_HAS_READ : 0,
				      .offset = htobe64(state->sent.bytes) };

	move->digest = stream_count_digest(&state->sent, state->sent.bytes,
					   has_read ? &state->received : NULL);
	pause.digest = htobe16((uint16_t)(move->digest >> 48));
	rings_send_message(&move->rings, pause);
}

static void pause_output(struct move *move)
{
	const struct shared_state *state = move->sock->shared.state;
	const struct linger abortive = { .l_onoff = 1 };
	socklen_t size = sizeof(move->linger);

	move_divert(move, OUTPUT, true);
	if (state->writers)
		return;
	if (!kernel_is_established(move->fd)) {
		move_stop_for_good(move, "it is closing");
		return;
	}
	if (!move_has_seen_every_send(move)) {
		move_stop_for_good(move, move_bypasses_libc);
		return;
	}
	/* If this process dies with bytes in its rings, the kernel must send a reset, not a FIN. */
	REAL(getsockopt)(move->fd, SOL_SOCKET, SO_LINGER, &move->linger, &size);
	REAL(setsockopt)(move->fd, SOL_SOCKET, SO_LINGER, &abortive, sizeof(abortive));
	kernel_push(move->fd);
	move->output = OUTPUT_PAUSED;
	move->has_changed = true;
	announce_pause(move);
}

static void send_token(struct move *move)
{
	struct shared_state *state = move->sock->shared.state;
	struct move_token token;
	ssize_t sent;

	if (!nonce_draw(&move->secret) || !kernel_is_established(move->fd) ||
	    !move_has_seen_every_send(move)) {
		move_stop(move, "its token cannot be sent");
		return;
	}
	memcpy(move->secret.bytes, &move->rdma_port, sizeof(move->rdma_port));
	token = (struct move_token){ move->secret, nonce_xor(move->peer_challenge, &move->secret) };
	sent = REAL(send)(move->fd, &token, sizeof(token), MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent < 0) {
		if (errno == ECONNRESET || errno == ETIMEDOUT)
			state->error = errno;
		move_stop(move, "its token cannot be sent");
		return;
	}
	if (sent != sizeof(token)) {
		move_reset(move, "TCP has taken only a part of the token");
		return;
	}
	kernel_push(move->fd);
	state->sent.bytes += sizeof(token);
	report_token(move->sock, OUTPUT);
	move->token_was_sent = true;
	move->output = OUTPUT_TOKEN_SENT;
	move->echo_deadline = clock_ns_after(LONGEST_RETURN);
	/* A hidden token wakes no one. */
	rings_send_ack(&move->rings, true);
}

static bool has_reached_pause(const struct move *move)
{
	const struct shared_state *state = move->sock->shared.state;

	/* A send that the peer has read may not have been counted yet. */
	return !state->readers && state->received.bytes == be64toh(move->peer_pause.offset) &&
	       (!(move->peer_pause.flags & PAUSE_HAS_READ) || state->sent.bytes >= FIRST_BYTES);
}

static bool waits_through_libc(const struct move *move)
{
	const struct tcp_socket *sock = move->sock;

	return sock->is_read_through_libc || move->was_awaited || sock->shared.state->sleepers ||
	       !list_is_empty(&sock->registrations);
}

/* Each end reveals so few bits of the digest that an unauthorised peer learns almost nothing. */
static void challenge(struct move *move)
{
	const struct shared_state *state = move->sock->shared.state;
	const uint64_t digest =
		stream_count_digest(&state->received, state->received.bytes,
				    move->peer_pause.flags & PAUSE_HAS_READ ? &state->sent : NULL);
	const int has_raw_reader = thread_is_receiving(move->inode);

	if (has_raw_reader > 0 || !kernel_has_delivered(move->fd, state->received.bytes)) {
		move_stop_for_good(move, move_bypasses_libc);
	} else if (has_raw_reader < 0 && !waits_through_libc(move)) {
		/* After setuid(), /proc does not show a process its own system calls. */
		move->sock->needs_receive = true;
	} else if (be16toh(move->peer_pause.digest) != digest >> 48) {
		move_stop_for_good(move, knows_other_stream);
	} else if (!nonce_draw(&move->challenge)) {
		move_stop(move, "there are no random numbers");
	} else {
		move->input = INPUT_AWAITING_TOKEN;
		move->challenge_was_sent = true;
		move_hide_token(move, !state->sleepers);
		rings_send_message(&move->rings,
				   (struct move_message){ .type = MOVE_CHALLENGE,
							  .offset = htobe64((uint32_t)digest),
							  .nonce = move->challenge });
	}
}

/*
 * The challenge waits until the program has read up to the pause. The token can then be removed at
 * once, and is never left for a process without the preload.
 */
static void challenge_at_pause(struct move *move)
{
	if (move->sock->shared.state->received.bytes > be64toh(move->peer_pause.offset)) {
		move_stop(move, "the peer has sent more than it announced");
		return;
	}
	if (!has_reached_pause(move))
		return;
	/* A read that starts from now on sees the diversion. */
	move_divert(move, INPUT, true);
	if (!has_reached_pause(move))
		move_divert(move, INPUT, false);
	else if (loop_is_this_thread())
		challenge(move);
	else
		move_schedule(move, 0);
}

static void expect_no_token(struct move *move, const char *reason)
{
	move->input = INPUT_PAUSE_ANNOUNCED;
	move_hide_token(move, false);
	move_stop(move, reason);
}

/* A thread that fell asleep in the kernel before the diversion wakes only for bytes on TCP. */
static bool sleepers_are_awake(struct move *move)
{
	if (!move->sock->shared.state->sleepers || move->phase == RETURNING)
		return true;
	if (!move->sleepers_deadline)
		move->sleepers_deadline = clock_ns_after(LONGEST_WAKING);
	move_schedule(move, move->sleepers_deadline);
	if (clock_ns_until(move->sleepers_deadline))
		return false;
	move_stop(move, "a thread or a process is asleep on the kernel's socket");
	return move->phase == RETURNING;
}

static bool answers_challenge(const struct move *move, const struct move_token *token)
{
	const struct nonce answered = nonce_xor(token->answer, &token->secret);

	return nonce_equals(&answered, &move->challenge);
}

/*
 * A token is sent as one segment into an empty window, so a shorter run of bytes that outlasts the
 * return's deadline is the program's data.
 */
static bool cannot_be_token(const struct move *move, ssize_t size)
{
	return size > 0 && move->phase == RETURNING && !clock_ns_until(move->deadline);
}

void proof_take_token(struct move *move)
{
	const bool has_ended = kernel_events(move->fd, POLLRDHUP);
	struct move_token token;
	ssize_t size = 0;

	/* A receive that finds no data would consume the socket's pending error. */
	if (kernel_unread(move->fd))
		size = REAL(recv)(move->fd, &token, sizeof(token), MSG_PEEK | MSG_DONTWAIT);
	if (size != sizeof(token) && !move->peer_sent_no_token && !has_ended &&
	    !cannot_be_token(move, size))
		return;
	if (size != sizeof(token) || !answers_challenge(move, &token)) {
		expect_no_token(move, "no token has come by TCP");
		return;
	}
	if (memcmp(token.secret.bytes, &move->rdma_port, sizeof(move->rdma_port)) != 0) {
		move_reset(move, "a third party is relaying the RDMA connection");
		return;
	}
	if (!sleepers_are_awake(move))
		return;
	REAL(recv)(move->fd, &token, sizeof(token), MSG_DONTWAIT);
	move_hide_token(move, false);
	move->sock->shared.state->received.bytes += sizeof(token);
	report_token(move->sock, INPUT);
	move->input = INPUT_PROVEN;
	move->has_had_token = true;
	move->sleepers_deadline = 0;
	rings_send_message(&move->rings,
			   (struct move_message){ .type = MOVE_ECHO, .nonce = token.secret });
}

bool proof_may_pause(const struct move *move)
{
	return move->output == OUTPUT_ON_TCP &&
	       (move->has_had_token || (move->sock->role == ROLE_SERVER && !move->has_had_echo));
}

/*
 * A server that answers what it reads stops reading when its ring is full, and so never reaches the
 * client's pause.
 */
static bool blocks_clients_proof(const struct move *move)
{
	return move->output == OUTPUT_PROVEN && move->input == INPUT_PAUSE_ANNOUNCED &&
	       !move->has_had_token && rings_room(&move->rings) < move->rings.size / 2;
}

static void resume_output(struct move *move)
{
	const int ret = move_resend(move);

	if (ret == -EILSEQ)
		move_reset(move, move_bypasses_libc);
	else if (ret)
		move_stop(move, "TCP does not take what was held back");
	if (ret)
		return;
	move->rings.written = move->rings.acked = move->resent = 0;
	move->token_was_sent = false;
	rings_send_message(&move->rings, (struct move_message){ .type = MOVE_RESUME });
	move_restore_output(move);
}

void proof_advance(struct move *move)
{
	if (!move->sock->is_used_through_libc || !epoll_keys_are_complete(move->sock))
		return;
	if (move->input == INPUT_PAUSE_ANNOUNCED)
		challenge_at_pause(move);
	else if (move->input == INPUT_AWAITING_TOKEN)
		proof_take_token(move);
	if (move->phase == PROVING && move->hides_token)
		move_schedule(move, clock_ns_after(TOKEN_POLL_INTERVAL));
	if (move->phase == PROVING && blocks_clients_proof(move))
		resume_output(move);
	if (move->phase == PROVING && proof_may_pause(move))
		pause_output(move);
	if (move->phase == PROVING && move->output == OUTPUT_PAUSED && move->is_challenged)
		send_token(move);
	if (move->phase != PROVING || move->input != INPUT_PROVEN || move->output != OUTPUT_PROVEN)
		return;
	move->phase = ON_RDMA;
	move->has_moved = true;
	move->has_failed = false;
	move->has_changed = true;
	move->stalled_ticks = 0;
	move->ticks = 0;
	move->weight_mark = move->sock->weight;
	trace_transport(move->program_fd, "RDMA", "it is busy, and has moved", 0);
	report_move_done(move);
}
