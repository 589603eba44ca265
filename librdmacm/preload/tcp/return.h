/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The return to TCP. Each end stops reading its ring, and says in MOVE_STOP how far it has read.
 * The other end resends the rest by TCP. An end that cannot learn that offset resets the
 * connection, so a lost message never corrupts the stream.
 */
#ifndef PRELOAD_TCP_RETURN_H
#define PRELOAD_TCP_RETURN_H

#include "preload/tcp/move.h"

/* Both functions need the socket's lock. */

void return_take_stop(struct move *move, const struct move_message *message);
void return_advance(struct move *move);

#endif
