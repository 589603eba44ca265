/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A move: one period of a TCP connection on RDMA, from its set-up to the return.
 *
 *   MEETING -> CONNECTING -> PROVING -> ON_RDMA -> RETURNING -> ENDED
 *
 * setup.c runs the first two phases, proof.c the third and return.c the fifth. This file has what
 * they share. Any thread that holds the socket's lock may advance a move, and every function here
 * needs that lock.
 */
#ifndef PRELOAD_TCP_MOVE_H
#define PRELOAD_TCP_MOVE_H

#include "common/clock.h"
#include "preload/tcp/loop.h"
#include "preload/tcp/rings.h"
#include "preload/tcp/socket.h"

/* How long a call that needs the kernel's socket waits for the peer before it resets. */
#define LONGEST_RETURN (10 * NS_PER_S)

enum phase {
	MEETING,    /* looking for the peer's library; TCP carries all data */
	CONNECTING, /* connecting by RDMA; this process now owns the socket */
	PROVING,    /* proving that the RDMA peer holds the TCP connection */
	ON_RDMA,
	RETURNING,
	DRAINING, /* reset, but the program may still read what has arrived */
	ENDED,
};

enum output_state {
	OUTPUT_ON_TCP,
	OUTPUT_PAUSED, /* sends go to the ring */
	OUTPUT_TOKEN_SENT,
	OUTPUT_PROVEN,
	OUTPUT_RESENDING,
	OUTPUT_RETURNED,
};

enum input_state {
	INPUT_ON_TCP,
	INPUT_PAUSE_ANNOUNCED,
	INPUT_AWAITING_TOKEN,
	INPUT_PROVEN,
	INPUT_RETURNED,
};

/* Only the background thread uses this state, so it needs no lock. */
struct setup {
	struct watch watch;
	int listener; /* the client's listener for the side connection, or -1 */
	int side;     /* the side connection, or -1 */
	bool side_is_connected;
	int64_t retry_at;
	int64_t retry_pause;
	union sockaddr_any local;
	union sockaddr_any peer;
	struct nonce secret;
	uint32_t ring_size;
	struct rdma_cm_id *listen_id;
	struct rdma_cm_id *id;
};

struct move {
	struct list_node node;	 /* in the background thread's list */
	struct tcp_socket *sock; /* holds a reference */
	_Atomic int64_t due;	 /* when the background thread next runs the move's timer */
	struct setup setup;

	_Atomic enum phase phase;
	int64_t deadline;   /* when the current phase times out */
	const char *reason; /* why the connection leaves RDMA */
	bool has_moved;	    /* it has reached ON_RDMA */
	bool has_failed;    /* counts as a failure, which delays the next attempt */

	int fd;		/* the TCP socket, or -1 if the program has closed it unnoticed */
	int program_fd; /* for the trace; differs from `fd` after a deferred close */
	uint64_t inode; /* of the TCP socket */
	struct watch watch;
	struct linger linger; /* the program's SO_LINGER, saved while ours is set */
	uint64_t tcp_limit;   /* the count of sent bytes beyond which sends wait for RDMA */

	struct rings rings;
	__be16 rdma_port; /* the server's RDMA port */
	/* RDMA is connected; before that only the background thread uses `rings`. */
	bool is_connected;

	enum output_state output;
	enum input_state input;
	struct nonce secret;	/* sent in our token */
	struct nonce challenge; /* the peer's token must answer this */
	struct nonce peer_challenge;
	uint64_t digest; /* the streams' digest at our pause */
	bool is_challenged;
	bool has_had_echo;  /* the peer has proved that it reads the TCP stream */
	bool has_had_token; /* the peer has proved that it writes the TCP stream */
	bool challenge_was_sent;
	bool token_was_sent;
	bool hides_token; /* SO_RCVLOWAT is raised; see move_hide_token() */
	int64_t echo_deadline;
	int64_t sleepers_deadline;
	struct move_message peer_pause;
	uint64_t progress_mark; /* the progress at the last tick, to detect a stall */
	uint64_t reported_mark;
	unsigned int stalled_ticks;
	bool was_awaited; /* the program has waited for input in a receive or a poll() */
	uint64_t consumed_mark;
	unsigned int ignored_ticks; /* ticks for which data has lain unread in the ring */
	unsigned int ticks;
	int64_t next_tick;
	uint64_t weight_mark;
	/* While the program polls the CQ, a timer takes the place of CQ events. 0 otherwise. */
	int64_t unarmed_until;
	uint64_t weight_at_wake_up;
	/* Not 0 while epoll_wait() polls the CQ; see busy_poll.h. Each event extends the time. */
	int64_t polled_until;

	/* Not 0 once a send has bypassed the wrappers: the peer must read the ring by then. */
	int64_t drain_deadline;
	bool has_input_on_tcp; /* bytes have come by TCP, which belong after the ring's */
	bool peer_requests_stop;
	bool peer_has_stopped;
	bool peer_sent_no_token;
	uint64_t resent;	/* the part of `rings.acked` that TCP has taken */
	uint32_t awaited_bytes; /* how many resent bytes the return waits for */
	int64_t reset_at;	/* NEVER unless the program needs the kernel's socket */
	bool is_demanded;	/* a call waits for the move to end */
	bool has_no_reader;	/* every descriptor is closed, in every process */
	bool shuts_input;	/* a shutdown() is deferred until the move ends */
	bool shuts_output;

	/* move_publish() uses these two fields to tell what is new. */
	uint64_t published_received;
	bool has_changed;
};

extern const char move_bypasses_libc[];

/* The number of moves that have not ended. Also a futex, which is woken when it reaches 0. */
extern atomic_uint moves_active;

void move_start(struct move *move, struct tcp_socket *sock, int fd);

/* Makes this process the owner, and enters CONNECTING. Ends the move if that is not possible. */
bool move_claim(struct move *move);

void move_schedule(struct move *move, int64_t time);
void move_divert(struct move *move, unsigned int directions, bool diverted);

/* Keeps the kernel from reporting the peer's token to a wait that bypasses the wrappers. */
void move_hide_token(struct move *move, bool hides);

/* Tells waiting threads and epoll sets what is ready now. */
void move_publish(struct move *move);

static inline bool move_accepts_sends(const struct move *move)
{
	return move->output >= OUTPUT_PAUSED && move->output <= OUTPUT_PROVEN &&
	       !move->drain_deadline;
}

/*
 * No byte passes through the rings before both proofs. After that, the directions are independent.
 */
static inline bool move_is_proven(const struct move *move)
{
	return move->has_had_echo && move->has_had_token;
}

static inline bool move_posts_sends(const struct move *move)
{
	return move->phase <= ON_RDMA && move->output == OUTPUT_PROVEN && move_is_proven(move);
}

static inline uint32_t move_unread(const struct move *move)
{
	const bool reads_ring = move->input == INPUT_PROVEN && move_is_proven(move);

	return reads_ring && move->phase != RETURNING ? rings_unread(&move->rings) : 0;
}

/* Returns false if a send has bypassed the wrappers. No send may be under way in the kernel. */
bool move_has_seen_every_send(const struct move *move);

/*
 * Resends the send ring's bytes from `acked` on by TCP. Returns 0 once TCP has accepted them all,
 * -EILSEQ if a send has bypassed the wrappers, or another negative errno.
 */
int move_resend(struct move *move);

/* Ends the diversion of sends, once the send ring is empty. */
void move_restore_output(struct move *move);

/*
 * Begins the return to TCP. A move that has not touched the stream yet ends at once. After a send
 * that bypassed the wrappers, the return begins only once the peer has read the ring.
 */
void move_stop(struct move *move, const char *reason);

/* As move_stop(), for a move whose program has made a send that bypassed the wrappers. */
void move_stop_for_bypass(struct move *move);

/* As move_stop(), and no process moves the connection again. */
void move_stop_for_good(struct move *move, const char *reason);

/* Resets the TCP connection, because bytes may be missing or extra. */
void move_reset(struct move *move, const char *reason);

/* Gives the socket back to the kernel. `ret` is a negative errno for the trace, or 0. */
void move_end(struct move *move, const char *reason, int ret);

/* The same, for a connection that the peer's kernel has reset. */
void move_end_after_reset(struct move *move, const char *reason);

/* Returns false if the descriptor no longer refers to the socket. The move then stops using it. */
bool move_check_fd(struct move *move);

/* Makes the next attempt wait for a time at which the peer will try too. */
void move_postpone(struct tcp_socket *sock);

#endif
