// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/move.h"

#include <sys/param.h>

#include "common/stat.h"
#include "preload/base/hidden_fd.h"
#include "preload/base/policy.h"
#include "preload/tcp/counts.h"
#include "preload/tcp/epoll_keys.h"
#include "preload/tcp/futex.h"
#include "preload/tcp/kernel.h"
#include "preload/tcp/report.h"

#define LONGEST_MEETING	   (5 * NS_PER_S)
#define LONGEST_CONNECTING (5 * NS_PER_S)
/* How long a return waits for what is optional: a confirmation, or the first resent bytes. */
#define RETURN_GRACE NS_PER_S
#define FIRST_PAUSE  (25 * NS_PER_MS)

enum {
	/*
	 * After more than MOST_QUICK_RETRIES failures, attempts come only at multiples of
	 * RETRY_PERIOD seconds.
	 */
	MOST_QUICK_RETRIES = 8,
	RETRY_PERIOD = 30,
	/* A connection of small messages sends less than this while RDMA is set up. */
	TCP_ALLOWANCE = 256 * 1024,
};

const char move_bypasses_libc[] = "the program uses it without libc";
atomic_uint moves_active;

void move_start(struct move *move, struct tcp_socket *sock, int fd)
{
	*move = (struct move){
		.sock = sock,
		.setup = { .listener = -1, .side = -1 },
		.phase = MEETING,
		.deadline = clock_ns_after(LONGEST_MEETING),
		.has_failed = true,
		.fd = fd,
		.program_fd = fd,
		.inode = kernel_inode(fd),
		.reset_at = NEVER,
	};
	object_hold(&sock->object);
	moves_active++;
	sock->move = move;
	/* The reason for the last failure says more, while the attempts repeat. */
	if (!sock->failures)
		report_tcp(sock, fd, "it is busy, and is trying to move", 0);
}

void move_schedule(struct move *move, int64_t time)
{
	if (time >= move->due)
		return;
	move->due = time;
	loop_wake_by(time);
}

bool move_check_fd(struct move *move)
{
	if (move->fd >= 0 && kernel_inode(move->fd) != move->inode)
		move->fd = -1;
	return move->fd >= 0;
}

bool move_claim(struct move *move)
{
	struct shared_state *state = move->sock->shared.state;
	unsigned int nobody = 0;
	int ret;

	if (!move_check_fd(move) ||
	    !atomic_compare_exchange_strong(&state->owner, &nobody, loop_id())) {
		move_end(move, "another process is moving it", 0);
		return false;
	}
	move->phase = CONNECTING;
	move->deadline = clock_ns_after(LONGEST_CONNECTING);
	move->tcp_limit = state->sent.bytes + TCP_ALLOWANCE;
	move_schedule(move, move->deadline);
	ret = loop_watch(move->fd, EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, &move->watch);
	if (ret)
		move_end(move, "it cannot be watched", ret);
	else if (state->stays_on_tcp)
		move_end(move, "another process needs the kernel's socket", 0);
	else if (!epoll_keys_start(move->sock))
		move_stop_for_good(move, "another process has it, or its set, in epoll");
	return move->phase == CONNECTING;
}

static uint32_t readiness(const struct move *move)
{
	uint32_t ready = move_unread(move) || move->shuts_input ? INPUT_EVENTS : 0;

	if (move->phase == DRAINING)
		ready |= EPOLLERR | EPOLLHUP | EPOLLRDHUP;
	/* As with TCP, a socket is writable only if a sizeable send would not block. */
	if (move->shuts_output ||
	    (move_accepts_sends(move) && rings_room(&move->rings) >= move->rings.size / 2))
		ready |= OUTPUT_EVENTS;
	return ready & ~tcp_kernel_events(move->sock->diverted);
}

static void publish(struct move *move, uint32_t edges)
{
	struct tcp_socket *sock = move->sock;
	const uint32_t ready = readiness(move);
	const uint64_t received = move->is_connected ? move->rings.received : 0;

	edges |= (ready & ~sock->ready) | (received == move->published_received ? 0 : INPUT_EVENTS);
	move->published_received = received;
	if (edges || move->has_changed)
		tcp_socket_wake(sock);
	move->has_changed = false;
	if (!edges && ready == sock->ready)
		return;
	sock->ready = ready;
	epoll_keys_update(sock, edges);
}

void move_publish(struct move *move)
{
	if (move->phase != ENDED)
		publish(move, 0);
}

void move_divert(struct move *move, unsigned int directions, bool diverted)
{
	struct tcp_socket *sock = move->sock;
	const unsigned int before = sock->diverted;

	sock->diverted = diverted ? before | directions : before & ~directions;
	if (sock->diverted != before)
		publish(move, EVERY_EDGE);
}

void move_hide_token(struct move *move, bool hides)
{
	const int above_token = sizeof(struct move_token) + 1;

	/* The program may have set its own value in the meantime. */
	if (hides || (move->hides_token &&
		      kernel_option(move->fd, SOL_SOCKET, SO_RCVLOWAT, 0) == above_token))
		kernel_set_option(move->fd, SOL_SOCKET, SO_RCVLOWAT, hides ? above_token : 1);
	move->hides_token = hides;
}

bool move_has_seen_every_send(const struct move *move)
{
	return kernel_has_sent(move->fd, tcp_socket_sent_sequence(move->sock));
}

int move_resend(struct move *move)
{
	struct rings *rings = &move->rings;

	if (rings->acked == rings->written)
		return 0;
	if (!move_has_seen_every_send(move))
		return -EILSEQ;
	while (rings->acked < rings->written) {
		const uint8_t *bytes;
		const uint32_t size = rings_unacked(rings, &bytes);
		const struct iovec iov = { (void *)(uintptr_t)bytes, size };
		struct cursor cursor = { &iov, 0, size };
		ssize_t sent = negative_errno(
			REAL(send)(move->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL));

		/* The peer may not read until the program's call has returned. */
		if (sent == -EAGAIN)
			sent = kernel_send_urgently(move->fd, bytes, size);
		if (sent == -ECONNRESET || sent == -ETIMEDOUT)
			move->sock->shared.state->error = (int)-sent;
		if (sent < 0)
			return (int)sent;
		rings->acked += (uint64_t)sent;
		move->resent += (uint64_t)sent;
		stream_count_add(&move->sock->shared.state->sent, &cursor, (size_t)sent);
	}
	/* Another thread's raw send may have come between the first check and the resent bytes. */
	return move_has_seen_every_send(move) ? 0 : -EILSEQ;
}

void move_restore_output(struct move *move)
{
	if (move->output != OUTPUT_ON_TCP)
		REAL(setsockopt)
	(move->fd, SOL_SOCKET, SO_LINGER, &move->linger, sizeof(move->linger));
	move->output = move->phase == PROVING ? OUTPUT_ON_TCP : OUTPUT_RETURNED;
	if (!move->shuts_output)
		move_divert(move, OUTPUT, false);
}

/* The time is chosen by the wall clock, on which the two ends roughly agree. */
void move_postpone(struct tcp_socket *sock)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	sock->next_attempt = clock_ns_after((RETRY_PERIOD - now.tv_sec % RETRY_PERIOD) * NS_PER_S);
	sock->failures = MOST_QUICK_RETRIES;
}

static void plan_next_attempt(const struct move *move)
{
	struct tcp_socket *sock = move->sock;

	sock->failures = move->has_failed ? sock->failures + 1 : 0;
	if (sock->failures > MOST_QUICK_RETRIES)
		move_postpone(sock);
	else if (sock->failures > 1)
		sock->next_attempt = clock_ns_after(FIRST_PAUSE << sock->failures);
	tcp_socket_restart_count(sock);
}

static void release_kernel_socket(struct move *move)
{
	if (!move_check_fd(move))
		return;
	loop_unwatch(move->fd);
	move_hide_token(move, false);
	if (move->shuts_input)
		REAL(shutdown)(move->fd, SHUT_RD);
	if (move->shuts_output)
		REAL(shutdown)(move->fd, SHUT_WR);
	if (move->fd != move->program_fd)
		hidden_fd_close(move->fd);
}

static void release_ownership(struct shared_state *state)
{
	unsigned int own = loop_id();

	if (state->owner != own)
		return;
	state->return_wanted = false;
	atomic_compare_exchange_strong(&state->owner, &own, 0);
	futex_wake_all(&state->owner);
}

static void end(struct move *move)
{
	struct tcp_socket *sock = move->sock;

	report_move_ended(move);
	if (move->phase != MEETING) {
		release_kernel_socket(move);
		sock->diverted = 0;
		sock->input_limit = 0;
		sock->ready = 0;
		epoll_keys_stop(sock);
		release_ownership(sock->shared.state);
	}
	move->phase = ENDED;
	move->deadline = clock_ns_after(RETURN_GRACE);
	plan_next_attempt(move);
	sock->move = NULL;
	tcp_socket_wake(sock);
	move_schedule(move, 0);
	if (!--moves_active)
		futex_wake_all(&moves_active);
}

void move_end(struct move *move, const char *reason, int ret)
{
	if (move->phase == ENDED)
		return;
	/* A reset has been traced already. */
	if (move->phase != DRAINING) {
		trace_transport(move->program_fd, "TCP", reason, ret);
		report_tcp(move->sock, move->fd, reason, ret);
		stat_count(move->has_moved ? STAT_RETURNS : STAT_FALLBACKS);
	}
	end(move);
}

static void note_reset(const struct move *move, const char *reason)
{
	trace_error(NULL, "preload: fd %d is reset: %s", move->program_fd, reason);
	report_reset(move->sock, move->fd, reason);
	move->sock->shared.state->stays_on_tcp = true;
}

void move_end_after_reset(struct move *move, const char *reason)
{
	note_reset(move, reason);
	end(move);
}

void move_reset(struct move *move, const char *reason)
{
	const bool drains = move->phase == ON_RDMA && rings_unread(&move->rings);

	note_reset(move, reason);
	if (move_check_fd(move))
		kernel_abort(move->fd);
	if (!drains) {
		end(move);
		return;
	}
	move->phase = DRAINING;
	move->output = OUTPUT_RETURNED;
	move_divert(move, OUTPUT, false);
}

static void note_bypass(struct move *move)
{
	if (!move->drain_deadline)
		move->drain_deadline = clock_ns_after(LONGEST_RETURN);
	move->sock->shared.state->stays_on_tcp = true;
}

/*
 * A send that bypassed the wrappers has put bytes on TCP which belong after the ring's. So none of
 * the ring's can be resent, and the peer has to read them all first. Returns true once it has, and
 * resets the connection if it will not.
 */
static bool drain_ring(struct move *move)
{
	int64_t deadline;

	note_bypass(move);
	if (move->fd >= 0 && move->rings.acked == move->rings.written)
		return true;
	deadline = MIN(move->drain_deadline, move->reset_at);
	if (move->fd < 0 || move->phase != ON_RDMA || move->peer_has_stopped || move->rings.fault ||
	    !clock_ns_until(deadline))
		move_reset(move, "the program has used it without libc while it was on RDMA");
	else
		move_schedule(move, deadline);
	return false;
}

static bool is_bypassed(struct move *move)
{
	return move->drain_deadline || (move_accepts_sends(move) &&
					!(move_check_fd(move) && move_has_seen_every_send(move)));
}

static void send_stop(struct move *move)
{
	const bool for_good = move->sock->shared.state->stays_on_tcp;
	const struct move_message stop = {
		.type = MOVE_STOP,
		.flags = (move->token_was_sent ? STOP_TOKEN_WAS_SENT : 0) |
			 (for_good ? STOP_FOR_GOOD : 0),
		.offset = htobe64(move->rings.consumed),
	};

	rings_send_message(&move->rings, stop);
}

void move_stop(struct move *move, const char *reason)
{
	if (move->phase < PROVING || move->phase == DRAINING) {
		move_end(move, reason, 0);
		return;
	}
	if (move->phase > ON_RDMA)
		return;
	if (is_bypassed(move) && !drain_ring(move))
		return;
	/*
	 * Wait for the bytes that poll() or a peek has promised, as far as SO_RCVBUF surely holds
	 * them.
	 */
	move->awaited_bytes = MIN(move_unread(move),
				  (uint32_t)kernel_option(move->fd, SOL_SOCKET, SO_RCVBUF, 0) / 8);
	move->phase = RETURNING;
	move->reason = move->drain_deadline ? move_bypasses_libc : reason;
	move->deadline = clock_ns_after(RETURN_GRACE);
	move->has_changed = true;
	move_schedule(move, move->deadline);
	send_stop(move);
}

void move_stop_for_bypass(struct move *move)
{
	note_bypass(move);
	move_stop(move, move_bypasses_libc);
}

void move_stop_for_good(struct move *move, const char *reason)
{
	move->sock->shared.state->stays_on_tcp = true;
	move_stop(move, reason);
}
