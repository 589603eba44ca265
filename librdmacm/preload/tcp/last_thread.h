/* SPDX-License-Identifier: BSD-2-Clause */
/* A process whose main thread has called pthread_exit() ends with its last thread, not with ours.
 */
#ifndef PRELOAD_TCP_LAST_THREAD_H
#define PRELOAD_TCP_LAST_THREAD_H

#include <stdatomic.h>
#include <stdbool.h>

extern atomic_bool main_thread_has_exited;

/* For the background thread, once the main thread has exited. */
bool only_library_threads_remain(void);

#endif
