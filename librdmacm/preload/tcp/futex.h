/* SPDX-License-Identifier: BSD-2-Clause */
/* Futex calls. They are not process-private, since the word may lie in shared memory. */
#ifndef PRELOAD_TCP_FUTEX_H
#define PRELOAD_TCP_FUTEX_H

#include <linux/futex.h>
#include <sys/syscall.h>

#include "common/clock.h"
#include "preload/base/real.h"

/* Returns 0 or -EINTR. As with a socket, SA_RESTART resumes the wait only if it has no deadline. */
static inline int futex_wait(atomic_uint *word, unsigned int expected, int64_t deadline)
{
	const struct timespec left = clock_timespec(clock_ns_until(deadline));
	const long failed = REAL(syscall)(SYS_futex, word, (long)FUTEX_WAIT, (long)expected,
					  deadline == NEVER ? NULL : &left);

	return failed && errno == EINTR ? -EINTR : 0;
}

static inline void futex_wake_all(atomic_uint *word)
{
	REAL(syscall)(SYS_futex, word, (long)FUTEX_WAKE, (long)INT_MAX);
}

#endif
