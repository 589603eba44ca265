// SPDX-License-Identifier: BSD-2-Clause
#include "cm/acm/acm.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/fork.h"
#include "common/macros.h"

/* How long lookups wait for a busy connection before another is opened. */
#define GROWTH_INTERVAL (50 * NS_PER_MS)

/* The daemon listens with a backlog of 0, and no event tells of room in that queue. */
#define FIRST_RETRY   (2 * NS_PER_MS)
#define LONGEST_RETRY (100 * NS_PER_MS)

#define EXIT_LOCK_WAIT NS_PER_S

enum {
	/* The daemon takes about a thousand clients for the whole host. */
	MAX_CONNECTIONS = 8,
	/* More than these are opened only while none of them gets an answer. */
	USUAL_CONNECTIONS = 4,
};

enum state {
	UNUSED,
	CONNECTING,
	IDLE,
	BUSY,
	CLOSING, /* its lookup has ended, and the daemon has yet to close its end */
};

struct acm_connection {
	enum state state;
	bool is_withdrawn;
	int fd;
	dev_t device;
	ino_t inode;
};

static struct lock lock;

static struct pool {
	pid_t process;
	struct acm_connection connections[MAX_CONNECTIONS];
	struct list queue; /* only its first lookup takes or opens a connection */
	int64_t opened_at;
	int64_t sent_at;
	int64_t retry_at;
	int64_t retry_interval;
	bool is_exiting;
} pool;

#define for_each_connection(each)                               \
	for (struct acm_connection * (each) = pool.connections; \
	     (each) < pool.connections + MAX_CONNECTIONS; (each)++)

/* A program that daemonizes closes every descriptor, and the number is then another's. */
static bool is_still_ours(const struct acm_connection *connection)
{
	struct stat status;

	return !fstat(connection->fd, &status) && status.st_dev == connection->device &&
	       status.st_ino == connection->inode;
}

static void drop(struct acm_connection *connection)
{
	if (connection->state != UNUSED && is_still_ours(connection))
		fd_close(connection->fd);
	*connection = (struct acm_connection){ .state = UNUSED };
}

/* The parent goes on using its connections, and a child has no use for the parent's lookups. */
static void forget_in_child(void)
{
	for_each_connection(connection)
		drop(connection);
	pool = (struct pool){ 0 };
}

FORK_GUARD(.lock = &lock, .in_child = forget_in_child)

static struct acm_connection *find(enum state state)
{
	for_each_connection(connection)
		if (connection->state == state)
			return connection;
	return NULL;
}

static int count(enum state state)
{
	int found = 0;

	for_each_connection(connection)
		found += connection->state == state;
	return found;
}

static void withdraw(struct acm_connection *connection)
{
	if (!connection->is_withdrawn && is_still_ours(connection))
		acm_socket_withdraw(connection->fd);
	connection->is_withdrawn = true;
}

static void drop_if_closed(struct acm_connection *connection)
{
	if (!is_still_ours(connection) || acm_socket_drain(connection->fd))
		drop(connection);
}

static void drop_all_closed(void)
{
	for_each_connection(connection)
		if (connection->state == CLOSING)
			drop_if_closed(connection);
}

/* Drops what the daemon has closed. Returns false if the daemon has stopped reading. */
static bool check_withdrawn(void)
{
	drop_all_closed();
	for_each_connection(connection)
		if (connection->is_withdrawn && acm_socket_is_unread(connection->fd))
			return false;
	return true;
}

/* The clock's low digits keep processes that were refused together from returning together. */
static void back_off(int64_t now)
{
	pool.retry_interval = MIN(MAX(2 * pool.retry_interval, FIRST_RETRY), LONGEST_RETRY);
	pool.retry_at = now + pool.retry_interval / 2 + pool.retry_interval * (now % 997) / 997;
}

static int64_t growth_time(const struct acm_lookup *first)
{
	const int busy = count(BUSY);
	const int64_t since =
		busy < USUAL_CONNECTIONS ? MAX(first->queued_at, pool.opened_at) : pool.sent_at;

	return busy ? since + busy * GROWTH_INTERVAL : 0;
}

static int start_connecting(struct acm_connection *connection)
{
	const int fd = acm_socket_connect();
	struct stat status = { 0 };

	if (fd < 0)
		return fd;
	fstat(fd, &status);
	*connection =
		(struct acm_connection){ CONNECTING, false, fd, status.st_dev, status.st_ino };
	return 0;
}

static struct acm_connection *find_connected(void)
{
	struct acm_connection *connection = find(CONNECTING);

	if (connection && !is_still_ours(connection))
		drop(connection);
	else if (connection && acm_socket_is_connected(connection->fd))
		return connection;
	return NULL;
}

static int open_connection(struct acm_lookup *first, int64_t now)
{
	/* TCP would repeat a dropped SYN only after a second, and so would every other client. */
	struct acm_connection *connection = find(CONNECTING) ? find(CONNECTING) : find(UNUSED);
	int ret = -EAGAIN;

	first->due = MAX(growth_time(first), pool.retry_at);
	if (now < first->due)
		return -EAGAIN;
	if (connection) {
		drop(connection);
		ret = start_connecting(connection);
	}
	/* Lookups can make do with the connections that there are. */
	if (ret && ret != -EAGAIN && !count(BUSY))
		return ret;
	back_off(now);
	first->due = pool.retry_at;
	first->connection = find_connected();
	return first->connection ? 0 : -EAGAIN;
}

static int take_connection(struct acm_lookup *first, int64_t now)
{
	struct acm_connection *idle;

	if (!check_withdrawn()) {
		back_off(now);
		first->due = pool.retry_at;
		return -EAGAIN;
	}
	while ((idle = find(IDLE)) && !is_still_ours(idle))
		drop(idle);
	first->connection = idle ? idle : find_connected();
	return first->connection ? 0 : open_connection(first, now);
}

static struct acm_lookup *first_in_queue(void)
{
	return list_entry(pool.queue.first, struct acm_lookup, node);
}

/* Wakes the first lookup of the queue. If there is none, keeps one connection for later. */
static void pass_turn(void)
{
	struct acm_lookup *first = first_in_queue();

	if (first) {
		if (first->wake)
			first->wake(first);
		return;
	}
	drop_all_closed();
	while (count(IDLE) > 1)
		drop(find(IDLE));
	if (find(CONNECTING))
		drop(find(CONNECTING));
	pool.retry_at = pool.retry_interval = 0;
}

static void leave_queue(struct acm_lookup *lookup)
{
	const bool was_first = lookup == first_in_queue();

	list_remove(&pool.queue, &lookup->node);
	lookup->is_queued = false;
	if (was_first)
		pass_turn();
}

/* Sends under the lock, so that no request can follow withdraw_at_exit(). */
static int send_request(struct acm_lookup *lookup, int64_t now)
{
	struct acm_connection *connection = lookup->connection;
	const size_t size = lookup->request.header.length;
	ssize_t sent;

	lookup->may_repeat = connection->state == IDLE && !lookup->is_repeated;
	if (connection->state == CONNECTING) {
		pool.opened_at = now;
		pool.retry_at = pool.retry_interval = 0;
	}
	connection->state = BUSY;
	pool.sent_at = now;
	lookup->fd = connection->fd;
	leave_queue(lookup);

	sent = send(lookup->fd, &lookup->request, size, MSG_NOSIGNAL);
	if (sent < 0 && errno != EAGAIN)
		return last_error();
	/* The daemon reads each request in one piece, so the rest cannot follow. */
	return sent == (ssize_t)size ? 0 : -EIO;
}

static int take_turn(struct acm_lookup *lookup)
{
	const int64_t now = clock_now_ns();
	int ret;

	if (pool.is_exiting)
		return -ENOTCONN;
	if (!lookup->is_queued) {
		list_append(&pool.queue, &lookup->node);
		lookup->is_queued = true;
		lookup->queued_at = now;
	}
	lookup->due = NEVER;
	if (lookup != first_in_queue() || now >= lookup->deadline)
		return -EAGAIN;
	ret = take_connection(lookup, now);
	return ret ? ret : send_request(lookup, now);
}

int acm_pool_send(struct acm_lookup *lookup)
{
	const pid_t process = getpid();
	int ret;

	lock_acquire(&lock);
	/* _Fork() and clone() run no fork handlers. */
	if (pool.process != process)
		forget_in_child();
	pool.process = process;
	ret = take_turn(lookup);
	lock_release(&lock);
	return ret;
}

void acm_pool_set_waker(struct acm_lookup *lookup, void (*wake)(struct acm_lookup *lookup))
{
	lock_acquire(&lock);
	lookup->wake = wake;
	wake(lookup);
	lock_release(&lock);
}

void acm_pool_withdraw(struct acm_lookup *lookup)
{
	lock_acquire(&lock);
	withdraw(lookup->connection);
	lock_release(&lock);
}

static void give_back(struct acm_connection *connection, bool is_answered)
{
	if (is_answered && !connection->is_withdrawn) {
		connection->state = IDLE;
	} else {
		withdraw(connection);
		connection->state = CLOSING;
		drop_if_closed(connection);
	}
	pass_turn();
}

void acm_pool_leave(struct acm_lookup *lookup, bool is_answered)
{
	lock_acquire(&lock);
	if (lookup->is_queued)
		leave_queue(lookup);
	if (lookup->connection)
		give_back(lookup->connection, is_answered);
	lock_release(&lock);
	lookup->connection = NULL;
	lookup->fd = -1;
}

/* The thread that calls exit() may hold the lock itself, if it does so from a signal handler. */
static bool lock_for_exit(void)
{
	const int64_t deadline = clock_ns_after(EXIT_LOCK_WAIT);

	while (!lock_try(&lock)) {
		if (!clock_ns_until(deadline))
			return false;
		sched_yield();
	}
	return true;
}

__attribute__((destructor)) static void withdraw_at_exit(void)
{
	if (!lock_for_exit())
		return;
	if (pool.process == getpid()) {
		for_each_connection(connection)
			if (connection->state == BUSY)
				withdraw(connection);
		pool.is_exiting = true;
	}
	lock_release(&lock);
}
