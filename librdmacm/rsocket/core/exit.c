// SPDX-License-Identifier: BSD-2-Clause
/* TCP delivers what a process wrote just before it exited, so rsockets are flushed at exit. */
#include "common/clock.h"
#include "rsocket/core/socket.h"

enum {
	EXIT_LOCK_TRIES = 100
};

/* The thread that calls exit() may hold the lock itself, if it does so from a signal handler. */
static bool lock_for_exit(struct rsock *sock)
{
	const struct timespec pause = clock_timespec(NS_PER_MS);

	for (int tries = 0; tries < EXIT_LOCK_TRIES; tries++) {
		if (lock_try(&sock->lock))
			return true;
		nanosleep(&pause, NULL);
	}
	return false;
}

__attribute__((destructor)) static void flush_at_exit(void)
{
	const int state = cancel_disable();
	const int64_t since = table_end() ? clock_now_ns() : 0;

	for (int fd = 0; fd < table_end(); fd++) {
		struct rsock *sock = rsock_of(table_get(fd, &rsock_type));

		if (!sock)
			continue;
		if (!entry_is_inherited(&sock->entry) && lock_for_exit(sock)) {
			sock->ops->flush(sock, since);
			rsock_unlock(sock);
		}
		entry_put(&sock->entry);
	}
	cancel_restore(state);
}
