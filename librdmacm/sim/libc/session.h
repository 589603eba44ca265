/* SPDX-License-Identifier: BSD-2-Clause */
/* This process's session with the fabric. It opens at first use, and anew in a forked child. */
#ifndef SIM_LIBC_SESSION_H
#define SIM_LIBC_SESSION_H

#include "sim/common/caller.h"

/* The fabric's part of its sockets' names, or NULL outside rdma-sim. */
const char *session_fabric(void);

/*
 * Makes one call and returns its result; -ENODEV without a fabric. It never waits for another
 * process, is no cancellation point and leaves errno alone. Its lock is taken last of all.
 */
int session_call(enum sim_call call, struct sim_exchange *exchange);

/* The session's number, or a negative errno. */
int64_t session_number(void);

/* For when sockets that are named after the number have been closed only here, not in a child. */
int session_renumber(void);

/* NULL without a fabric. Once there, it stays. Single fields of the topology can be read at will.
 */
const struct sim_board *session_board(void);

/* A copy that shows no change half made. Returns its sequence number. */
unsigned int board_copy_topology(const struct sim_board *board, struct sim_topology *copy);

#endif
