/* SPDX-License-Identifier: BSD-2-Clause */
/* Takes a move as far as it can go without sleeping. Every function needs the socket's lock. */
#ifndef PRELOAD_TCP_PROGRESS_H
#define PRELOAD_TCP_PROGRESS_H

#include "preload/tcp/move.h"

/* Takes in completions, acts on them and publishes the result. */
void move_progress(struct move *move);

/* After a send or a receive: posts and publishes what that has made due, without polling the CQ. */
void move_flush(struct move *move);

/* Before a thread sleeps. If this takes in a completion, the socket's waiters are woken. */
void move_arm(struct move *move);

/* Returns to TCP because the program needs the kernel's socket, or else resets by the deadline. */
void move_demand_return(struct move *move, const char *reason, int64_t deadline);

/* The background thread's three occasions. */
void move_on_cq_event(struct move *move);
void move_on_tcp_event(struct move *move);
void move_on_timer(struct move *move);

#endif
