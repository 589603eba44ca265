/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef PRELOAD_TCP_IO_URING_H
#define PRELOAD_TCP_IO_URING_H

#include <stdbool.h>

/* Such a process can wait on a socket, or use it, without libc. For the background thread only. */
bool process_has_io_uring(void);

#endif
