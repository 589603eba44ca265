/* SPDX-License-Identifier: BSD-2-Clause */
/* The part of a send or a receive that finds its direction diverted. */
#ifndef PRELOAD_TCP_RING_IO_H
#define PRELOAD_TCP_RING_IO_H

#include "preload/tcp/transfer.h"

/* Both functions transfer some bytes and return their number, or wait once and return TRY_AGAIN. */
ssize_t ring_receive(struct transfer *transfer);
ssize_t ring_send(struct transfer *transfer);

ssize_t ring_count_unread(struct tcp_socket *sock);

/* Waits briefly while a move is being set up, so that the bytes that follow go by RDMA. */
void ring_await_setup(struct tcp_socket *sock);

#endif
