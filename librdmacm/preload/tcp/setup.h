/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The phases MEETING and CONNECTING, and the release of their resources. Only the background thread
 * calls these functions, without the socket's lock, so that the program's calls go on meanwhile.
 */
#ifndef PRELOAD_TCP_SETUP_H
#define PRELOAD_TCP_SETUP_H

#include "preload/base/silent_hosts.h"
#include "preload/tcp/move.h"

/* The hosts on which no preload has answered recently. */
extern struct silent_hosts hosts_without_preload;

/* No move starts before this time, because the last attempt found no RDMA on this host. */
extern _Atomic int64_t setup_possible_at;

void setup_start(struct move *move);
void setup_on_timer(struct move *move);
void setup_after_proof(struct move *move);

/* Frees the side connection and the RDMA resources of a move that has ended. */
void setup_release(struct move *move);

#endif
