// SPDX-License-Identifier: BSD-2-Clause
#include "common/mutex.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From <linux/futex.h>, which not every libc's headers come with. */
enum {
	PRIVATE_WAIT = 128,
	PRIVATE_WAKE = 129,
};

static void futex(struct mutex *mutex, long operation, long value)
{
	const int error = errno;

	syscall(SYS_futex, &mutex->state, operation, value, NULL);
	errno = error;
}

void mutex_await(struct mutex *mutex)
{
	while (atomic_exchange(&mutex->state, MUTEX_CONTENDED) != MUTEX_FREE)
		futex(mutex, PRIVATE_WAIT, MUTEX_CONTENDED);
	if (__tsan_acquire)
		__tsan_acquire(mutex);
}

void mutex_wake(struct mutex *mutex)
{
	futex(mutex, PRIVATE_WAKE, 1);
}
