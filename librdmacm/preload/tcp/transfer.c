// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/transfer.h"

#include "common/clock.h"
#include "preload/base/handlers.h"
#include "preload/base/real.h"

/* The kernel is asked in each call, since another process may change the flags and options. */
static int64_t timeout_of(const struct transfer *transfer)
{
	const int fd = transfer->call->fd;
	struct timeval limit = { 0 };
	socklen_t size = sizeof(limit);

	if (transfer->flags & MSG_DONTWAIT || REAL(fcntl)(fd, F_GETFL) & O_NONBLOCK)
		return 0;
	REAL(getsockopt)
	(fd, SOL_SOCKET, transfer->direction == INPUT ? SO_RCVTIMEO : SO_SNDTIMEO, &limit, &size);
	if (!limit.tv_sec && !limit.tv_usec)
		return NEVER;
	return clock_ns_of(limit.tv_sec, limit.tv_usec * NS_PER_US);
}

int64_t transfer_deadline(struct transfer *transfer)
{
	int64_t timeout;

	if (transfer->deadline)
		return transfer->deadline;
	if (!transfer->waiting_since)
		transfer->waiting_since = clock_now_ns();
	timeout = timeout_of(transfer);
	transfer->deadline = timeout == NEVER ? NEVER : transfer->waiting_since + timeout;
	return transfer->deadline;
}

int64_t transfer_end_of_sleep(struct transfer *transfer)
{
	const int64_t deadline = transfer_deadline(transfer);

	return deadline == NEVER && transfer->done ? NEVER - 1 : deadline;
}

bool transfer_is_interrupted(struct transfer *transfer)
{
	return interruption && interruption_ends_call(transfer_deadline(transfer) == NEVER);
}
