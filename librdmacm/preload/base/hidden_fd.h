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

/* The first one from this number on, or -1. */
int hidden_fd_next(unsigned int first);

/* As fd_hide(), but closes it and returns -EMFILE if that leaves the program few numbers. */
int hidden_fd_add(int fd);

/* A library closes one. False if the number has become the program's, and must stay open. */
bool hidden_fd_remove(int fd);
void hidden_fd_close(int fd);

/* The program takes the number, although a library still believes it to be its own. */
void hidden_fd_surrender(int fd);

/*
 * The background thread brackets the calls that open descriptors with the first pair, and the
 * program's close() and dup2() use the second. The two exclude each other, for a bounded time,
 * since a descriptor has a low number and no protection until it is hidden.
 */
void hidden_fd_begin_opening(void);
void hidden_fd_end_opening(void);
void hidden_fd_begin_closing(int fd);
void hidden_fd_end_closing(void *unused);

#endif
