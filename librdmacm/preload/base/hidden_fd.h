/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The descriptors of the RDMA libraries, of which the program knows nothing. fd_hide() moves each
 * to a high number and records it here, so that the program's close() and dup2() cannot hit it.
 */
#ifndef PRELOAD_BASE_HIDDEN_FD_H
#define PRELOAD_BASE_HIDDEN_FD_H

#include <stdbool.h>

#include "common/preload_hooks.h"

bool hidden_fd_exists(int fd);

/* Returns the lowest hidden descriptor that is at least `first`, or -1. */
int hidden_fd_next(unsigned int first);

/* As fd_hide(), but closes `fd` and returns -EMFILE if the program is short of descriptors. */
int hidden_fd_add(int fd);

/*
 * Call when a library closes `fd`. Returns false if the program has taken the descriptor number
 * over, in which case it must stay open.
 */
bool hidden_fd_remove(int fd);
void hidden_fd_close(int fd);

/*
 * Records that the program takes over a descriptor number that a library still regards as its own.
 */
void hidden_fd_surrender(int fd);

/*
 * A new descriptor has a low number and no protection until it is hidden. So the background thread
 * brackets calls that open descriptors with the first pair of functions, and the program's close()
 * and dup2() use the second pair. Opening and closing exclude each other, for a bounded time.
 */
void hidden_fd_begin_opening(void);
void hidden_fd_end_opening(void);
void hidden_fd_begin_closing(int fd);
void hidden_fd_end_closing(void *unused);

#endif
