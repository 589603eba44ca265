/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sleeping on a stream. One thread leads: it blocks on the completion channel, so news reaches it
 * with no thread in between and signals act as on a socket. Any others doze until it has woken.
 * Whoever changes what the leader waits for must therefore cause a completion.
 */
#ifndef RSOCKET_STREAM_WAIT_H
#define RSOCKET_STREAM_WAIT_H

#include "rsocket/stream/stream.h"

int stream_sleep(struct rsock *sock, int64_t deadline);
void stream_on_wake(struct rsock *sock);

#endif
