/* SPDX-License-Identifier: BSD-2-Clause */
/* What /proc says about this process's threads. Only the background thread may ask. */
#ifndef PRELOAD_TCP_THREADS_H
#define PRELOAD_TCP_THREADS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * A process whose main thread has called pthread_exit() ends with its last thread. The background
 * thread must not keep it alive, least of all with every signal blocked.
 */
extern atomic_bool main_thread_has_exited;

bool only_library_threads_remain(void);

/*
 * Returns 1 if a thread is blocked in a system call that would consume input from the socket, 0 if
 * none is, or a negative errno.
 */
int thread_is_receiving(uint64_t inode);

/* io_uring.c */

/*
 * A process with an io_uring can use a socket without libc. Only the background thread calls this.
 */
bool process_has_io_uring(void);

#endif
