/* SPDX-License-Identifier: BSD-2-Clause */
/* Advances a move as far as possible without sleeping. Every function needs the socket's lock. */
#ifndef PRELOAD_TCP_PROGRESS_H
#define PRELOAD_TCP_PROGRESS_H

#include "preload/tcp/move.h"

/* Polls the CQ, acts on the completions and publishes the result. */
void move_progress(struct move *move);

/* As move_progress(), for a caller that has polled already, and calls move_flush() next. */
void move_take_completions(struct move *move, struct ibv_wc *completions, int count);

/* Call after a send or a receive. Posts the data and ACKs that are due, and publishes readiness. */
void move_flush(struct move *move);

/*
 * Arms the CQ before a thread sleeps. If a completion is found, the socket's waiters may be woken.
 */
void move_arm(struct move *move);

/* Leaves the CQ unarmed for a while, although the socket is in an epoll set. */
void move_begin_polling(struct move *move, int64_t now);

/*
 * Starts a return that the program is waiting for. The connection is reset if it misses `deadline`.
 */
void move_demand_return(struct move *move, const char *reason, int64_t deadline);

/* The background thread calls these three handlers. */
void move_on_cq_event(struct move *move);
void move_on_tcp_event(struct move *move);
void move_on_timer(struct move *move);

#endif
