/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Once the main thread has called pthread_exit(), the process must end with the program's last
 * thread. The background thread must not keep it alive.
 */
#ifndef PRELOAD_TCP_LAST_THREAD_H
#define PRELOAD_TCP_LAST_THREAD_H

#include <stdatomic.h>
#include <stdbool.h>

extern atomic_bool main_thread_has_exited;

/* The background thread calls this once the main thread has exited. */
bool only_library_threads_remain(void);

#endif
