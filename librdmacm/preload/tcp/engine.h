/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The background thread, which exists only while the process has moves. It sets them up, answers
 * their peers while the program is busy elsewhere, and frees them.
 *
 * The lock order is: the thread's work lock, a socket, the queue of new moves, the epoll sets.
 */
#ifndef PRELOAD_TCP_ENGINE_H
#define PRELOAD_TCP_ENGINE_H

#include "preload/tcp/socket.h"

/* Starts a move, unless the socket already has one or no move is possible now. */
void engine_submit(struct tcp_socket *sock, int fd);

enum suspension {
	UNTIL_RETURNED, /* calls no malloc(), and so works in a signal handler */
	UNTIL_RELEASED, /* also waits for the thread to end and close its descriptors */
};

/*
 * Returns every connection of this process to TCP, within a bounded time, and allows no new move
 * until engine_resume(). Suspensions can be nested.
 */
void engine_suspend(const char *reason, enum suspension suspension);
void engine_resume(void);

/* A suspension UNTIL_RELEASED and its end, which gives up on a silent peer and resets nothing. */
void engine_try_to_release(const char *reason);

/* Call in pthread_exit(). See last_thread.h. */
void engine_note_thread_exit(void);

#endif
