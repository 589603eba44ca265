/* SPDX-License-Identifier: BSD-2-Clause */
/* Stream rsockets with the default settings, between a client and the server that it forks. */
#ifndef BENCH_STREAM_ENDS_H
#define BENCH_STREAM_ENDS_H

#include <sys/types.h>

#include "measure.h"

enum {
	KIB = 1024,
	MIB = 1024 * KIB,
	SMALL = 64,
};

extern pid_t server; /* 0 in the server itself */

/* Both processes return from the first, and only the client from the second. */
void start_server(void);
void stop_server(void);

/* Returns once both processes have called it. */
void meet(void);

int open_end(void);

/* Each message has its number at both ends, which the receiver checks. */
void send_message(int fd, size_t size, uint32_t number);
void receive_message(int fd, size_t size, uint32_t number);

/* Reads each piece to the start of the buffer, and so checks only the first number. */
void receive_in_pieces(int fd, size_t size, size_t piece, uint32_t number);

/* Comparing every byte would dilute the times, so it is done for the last message only. */
void check_last_message(size_t size, uint32_t number);

/* The client sends a message, and the server sends it back. */
void exchange(int fd, size_t size, uint32_t number);

/* The server tells the client that it has everything. */
void confirm_arrival(int fd);

#endif
