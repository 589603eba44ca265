/* SPDX-License-Identifier: BSD-2-Clause */
/* One send or receive of the program's, which may take several steps on either transport. */
#ifndef PRELOAD_TCP_TRANSFER_H
#define PRELOAD_TCP_TRANSFER_H

#include "common/cursor.h"
#include "preload/tcp/call.h"

/* Not an errno: the transport may have changed. */
#define TRY_AGAIN (-(1 << 21))

struct transfer {
	struct tcp_call *call;
	enum direction direction;
	struct cursor cursor;
	int flags;
	size_t done;

	int64_t waiting_since; /* 0 until it may have waited; the socket's time-out counts from here
				*/
	int64_t deadline;      /* 0 until it is known */
	int64_t spin_until;
};

/* When SO_RCVTIMEO or SO_SNDTIMEO ends the call. It has passed for a call that must not block. */
int64_t transfer_deadline(struct transfer *transfer);

/* The same for a sleep. Once a call has moved data, even a handler with SA_RESTART ends it. */
int64_t transfer_end_of_sleep(struct transfer *transfer);

#endif
