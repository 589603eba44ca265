/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fork mode. The connection is made by TCP, so that the server can fork. At its first use the
 * server listens by RDMA on the same port and sends four zero bytes; the client then connects.
 * Both need the lock.
 */
#ifndef PRELOAD_FORK_MODE_H
#define PRELOAD_FORK_MODE_H

#include "preload/conduit.h"

/* Waits for the client. */
void fork_mode_serve(struct conduit *conduit, int fd);

/* Acts on what the server has sent, if anything. Unless `patient`, silence counts as a no. */
void fork_mode_follow(struct conduit *conduit, int fd, bool patient);

#endif
