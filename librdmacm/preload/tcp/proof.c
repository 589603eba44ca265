// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/proof.h"

#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "preload/base/policy.h"
#include "preload/base/real.h"
#include "preload/tcp/epoll_keys.h"
#include "preload/tcp/kernel.h"

/* How long the token is left in place for the threads that it has to wake. */
#define LONGEST_WAKING (NS_PER_S / 2)

static const char goes_round_libc[] = "the program uses it without libc";

bool nonce_draw(struct nonce *nonce)
{
	return getrandom(nonce, sizeof(*nonce), GRND_NONBLOCK) == sizeof(*nonce);
}

/* In constant time. */
bool nonce_equals(const struct nonce *a, const struct nonce *b)
{
	uint8_t difference = 0;

	for (size_t i = 0; i < NONCE_SIZE; i++)
		difference |= a->bytes[i] ^ b->bytes[i];
	return !difference;
}

/* A call that is under way, or that ends meanwhile, leaves the question open. */
static bool count_agrees(int fd, atomic_uint *calls, _Atomic uint64_t *count,
			 bool (*kernel_agrees)(int fd, uint64_t bytes))
{
	const uint64_t before = *count;

	return *calls || kernel_agrees(fd, before) || *calls || *count != before;
}

bool proof_counts_agree(const struct move *move)
{
	struct shared_state *state = move->sock->shared.state;

	return count_agrees(move->fd, &state->writers, &state->sent, kernel_has_sent) &&
	       count_agrees(move->fd, &state->readers, &state->received, kernel_has_delivered);
}

void proof_take_message(struct move *move, const struct move_message *message)
{
	if (message->type == MOVE_PAUSE && move->input == INPUT_ON_TCP) {
		move->peer_pause = be64toh(message->offset);
		move->input = INPUT_PAUSE_ANNOUNCED;
	} else if (message->type == MOVE_CHALLENGE && move->output == OUTPUT_PAUSED) {
		move->peer_challenge = message->nonce;
		move->is_challenged = true;
	} else if (message->type == MOVE_ECHO && move->output == OUTPUT_TOKEN_SENT) {
		if (nonce_equals(&message->nonce, &move->secret))
			move->output = OUTPUT_PROVEN;
		else
			move->rings.fault = "the RDMA peer does not hold the TCP connection";
	}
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
	if (!kernel_has_sent(move->fd, state->sent)) {
		move_stop_for_good(move, goes_round_libc);
		return;
	}
	/* Should this process die with bytes in its rings, the kernel then sends a reset, not a
	 * FIN. */
	REAL(getsockopt)(move->fd, SOL_SOCKET, SO_LINGER, &move->linger, &size);
	REAL(setsockopt)(move->fd, SOL_SOCKET, SO_LINGER, &abortive, sizeof(abortive));
	kernel_push(move->fd);
	move->output = OUTPUT_PAUSED;
	move->has_changed = true;
	rings_send_message(&move->rings, (struct move_message){ .type = MOVE_PAUSE,
								.offset = htobe64(state->sent) });
}

static void send_token(struct move *move)
{
	struct shared_state *state = move->sock->shared.state;
	struct move_token token = { .challenge = move->peer_challenge };
	ssize_t sent;

	if (!nonce_draw(&move->secret) || !kernel_is_established(move->fd) ||
	    !kernel_has_sent(move->fd, state->sent)) {
		move_stop(move, "its token cannot be sent");
		return;
	}
	token.secret = move->secret;
	sent = REAL(send)(move->fd, &token, sizeof(token), MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent < 0) {
		if (errno != EAGAIN)
			state->error = errno;
		move_stop(move, "its token cannot be sent");
		return;
	}
	if (sent != sizeof(token)) {
		move_reset(move, "TCP has taken only a part of the token");
		return;
	}
	kernel_push(move->fd);
	state->sent += sizeof(token);
	move->token_was_sent = true;
	move->output = OUTPUT_TOKEN_SENT;
	move->echo_deadline = clock_ns_after(LONGEST_RETURN);
}

static bool has_reached_pause(const struct move *move)
{
	const struct shared_state *state = move->sock->shared.state;

	return !state->readers && state->received == move->peer_pause;
}

/* Only then can the token be removed at once, and so never be left to a process without us. */
static void challenge_at_pause(struct move *move)
{
	if (move->sock->shared.state->received > move->peer_pause) {
		move_stop(move, "the peer has sent more than it announced");
		return;
	}
	if (!has_reached_pause(move))
		return;
	/* A read that starts from now on sees the diversion. */
	move_divert(move, INPUT, true);
	if (!has_reached_pause(move)) {
		move_divert(move, INPUT, false);
	} else if (!kernel_has_delivered(move->fd, move->peer_pause)) {
		move_stop_for_good(move, goes_round_libc);
	} else if (!nonce_draw(&move->challenge)) {
		move_stop(move, "there are no random numbers");
	} else {
		move->input = INPUT_AWAITING_TOKEN;
		move->challenge_was_sent = true;
		rings_send_message(&move->rings, (struct move_message){ .type = MOVE_CHALLENGE,
									.nonce = move->challenge });
	}
}

static void expect_no_token(struct move *move, const char *reason)
{
	move->input = INPUT_RETURNED;
	move_divert(move, INPUT, false);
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

void proof_take_token(struct move *move)
{
	const bool has_ended = kernel_events(move->fd, POLLRDHUP);
	struct move_token token;
	ssize_t size = 0;

	/* A receive that finds nothing would take the socket's pending error. */
	if (kernel_unread(move->fd))
		size = REAL(recv)(move->fd, &token, sizeof(token), MSG_PEEK | MSG_DONTWAIT);
	size = MAX(size, 0);
	if (move->peer_sent_no_token ||
	    memcmp(&token.challenge, &move->challenge, MIN((size_t)size, NONCE_SIZE)) != 0 ||
	    (size < NONCE_SIZE && (has_ended || (size && move->rings.fault)))) {
		expect_no_token(move, "no token has come by TCP");
		return;
	}
	if (size < (ssize_t)sizeof(token)) {
		if (has_ended)
			move_reset(move, "only a part of the peer's token has come");
		return;
	}
	if (!sleepers_are_awake(move))
		return;
	REAL(recv)(move->fd, &token, sizeof(token), MSG_DONTWAIT);
	move->sock->shared.state->received += sizeof(token);
	move->input = INPUT_PROVEN;
	rings_send_message(&move->rings,
			   (struct move_message){ .type = MOVE_ECHO, .nonce = token.secret });
}

static bool may_pause(const struct move *move)
{
	return move->output == OUTPUT_ON_TCP &&
	       (move->sock->role == ROLE_SERVER || move->input == INPUT_PROVEN);
}

void proof_advance(struct move *move)
{
	if (!epoll_keys_are_complete(move->sock))
		return;
	if (move->input == INPUT_PAUSE_ANNOUNCED)
		challenge_at_pause(move);
	else if (move->input == INPUT_AWAITING_TOKEN)
		proof_take_token(move);
	if (move->phase == PROVING && may_pause(move))
		pause_output(move);
	if (move->phase == PROVING && move->output == OUTPUT_PAUSED && move->is_challenged)
		send_token(move);
	if (move->phase != PROVING || move->input != INPUT_PROVEN || move->output != OUTPUT_PROVEN)
		return;
	move->phase = ON_RDMA;
	move->has_failed = false;
	move->has_changed = true;
	move->stalled_ticks = 0;
	move->weight_mark = move->sock->weight;
	trace_transport(move->program_fd, "RDMA", "it is busy, and has moved", 0);
}
