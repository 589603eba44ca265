/* SPDX-License-Identifier: BSD-2-Clause */
/* A receiver in another process. */
#ifndef PEER_H
#define PEER_H

#include <sys/types.h>

#include "fixture.h"

/*
 * Starts a receiver and connects the sender to it. The receiver posts one receive, arms its CQ,
 * does `work` and exits.
 */
pid_t start_peer(struct shape senders, void (*work)(void));
void sleep_for_good(void);

void stop_peer(pid_t peer);
void kill_peer(pid_t peer);
void expect_ending(pid_t peer, const char *expected);

/* Traffic with yet another process still works. */
void expect_others_served(void);

#endif
