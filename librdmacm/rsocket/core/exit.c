// SPDX-License-Identifier: BSD-2-Clause
/* TCP delivers what a process wrote just before it exited, so rsockets are flushed at exit. */
#include "common/clock.h"
#include "common/fork.h"
#include "rsocket/core/socket.h"

enum {
	EXIT_LOCK_TRIES = 100
};

static struct lock lock;
static struct list orphans;

static void forget_in_child(void)
{
	orphans = (struct list){ 0 };
}

FORK_GUARD(.lock = &lock, .in_child = forget_in_child)

void rsock_add_orphan(struct rsock *sock)
{
	entry_get(&sock->entry);
	sock->is_orphan = true;
	lock_acquire(&lock);
	list_append(&orphans, &sock->in_orphans);
	lock_release(&lock);
}

void rsock_remove_orphan(struct rsock *sock)
{
	if (!sock->is_orphan)
		return;
	sock->is_orphan = false;
	lock_acquire(&lock);
	list_remove(&orphans, &sock->in_orphans);
	lock_release(&lock);
	entry_put(&sock->entry);
}

/* The thread that calls exit() may hold the lock itself, if it does so from a signal handler. */
static bool lock_for_exit(struct lock *wanted)
{
	const struct timespec pause = clock_timespec(NS_PER_MS);

	for (int tries = 0; tries < EXIT_LOCK_TRIES; tries++) {
		if (lock_try(wanted))
			return true;
		nanosleep(&pause, NULL);
	}
	return false;
}

static void flush_all(int64_t since)
{
	for (int fd = 0; fd < table_end(); fd++) {
		struct rsock *sock = rsock_of(table_get(fd, &rsock_type));

		if (!sock)
			continue;
		if (!entry_is_inherited(&sock->entry) && lock_for_exit(&sock->lock)) {
			sock->ops->flush(sock, since);
			rsock_unlock(sock);
		}
		entry_put(&sock->entry);
	}
}

/* Returns a new reference, or NULL. */
static struct rsock *first_orphan(void)
{
	struct rsock *sock;

	if (!lock_for_exit(&lock))
		return NULL;
	sock = list_entry(orphans.first, struct rsock, in_orphans);
	if (sock)
		entry_get(&sock->entry);
	lock_release(&lock);
	return sock;
}

static void flush_orphans(int64_t since)
{
	struct rsock *sock;

	while ((sock = first_orphan()) && lock_for_exit(&sock->lock)) {
		sock->ops->flush(sock, since);
		rsock_remove_orphan(sock);
		rsock_leave(sock);
	}
}

/* The first pass does not wait, so that the sockets' round trips overlap. */
__attribute__((destructor)) static void flush_at_exit(void)
{
	int64_t since;
	int state;

	if (!table_end())
		return;
	since = clock_now_ns();
	state = cancel_disable();
	flush_all(-NEVER / 2);
	flush_all(since);
	flush_orphans(since);
	cancel_restore(state);
}
