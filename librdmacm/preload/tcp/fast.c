// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/fast.h"

size_t tcp_take_and_copy(struct move *move, void *buffer, size_t size, int flags,
			 struct ibv_wc *completions, int count)
{
	const int error = errno;
	const struct iovec iov = { buffer, size };
	size_t done = 0;

	if (count)
		move_take_completions(move, completions, count);
	if (move->phase == ON_RDMA && move_unread(move) >= (flags & MSG_WAITALL ? size : 1))
		done = rings_read(&move->rings, &(struct cursor){ &iov, 0, size }, 0);
	if (count || (done && (!move_unread(move) || rings_ack_is_due(&move->rings))))
		move_flush(move);
	errno = error;
	return done;
}
