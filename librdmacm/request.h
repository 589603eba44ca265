/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a connection request into a new id. */
#ifndef REQUEST_H
#define REQUEST_H

#include "id.h"

/* Needs the listener's lock. On failure the peer has been rejected. */
int request_take(struct id *listener, const struct ucma_abi_event_resp *request, struct id **child);

#endif
