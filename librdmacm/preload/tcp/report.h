/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What rdma_stat learns of a TCP socket. A socket gets a record only once there is something to
 * say that the kernel does not know, so a short connection costs none. Every function needs the
 * socket's lock.
 */
#ifndef PRELOAD_TCP_REPORT_H
#define PRELOAD_TCP_REPORT_H

#include "preload/tcp/move.h"

/* Says why the socket is on TCP. `ret` is a negative errno, or 0. */
void report_tcp(struct tcp_socket *sock, int fd, const char *reason, int ret);

/* The kernel stops listing a socket at its reset, so the record takes the addresses over. */
void report_reset(struct tcp_socket *sock, int fd, const char *reason);

/* Takes over the counts of another process's moves, whose record ends with that process. */
void report_foreign_moves(struct tcp_socket *sock, int fd);

void report_move_done(const struct move *move);
void report_move_ended(const struct move *move);
void report_token(struct tcp_socket *sock, enum direction direction);

/* The fast paths leave the counts alone, so the move's timer calls this. */
void report_counts(const struct move *move);

#endif
