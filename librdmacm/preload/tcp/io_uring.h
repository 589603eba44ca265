/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef PRELOAD_TCP_IO_URING_H
#define PRELOAD_TCP_IO_URING_H

#include <stdbool.h>

/*
 * A process with an io_uring can use a socket without libc. Only the background thread calls this.
 */
bool process_has_io_uring(void);

#endif
