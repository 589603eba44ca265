// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/core/cm_thread.h"

#include <stdlib.h>

#include "cm/api/private.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/fork.h"
#include "common/preload_hooks.h"
#include "common/trace.h"

#define RETRY_PAUSE (10 * NS_PER_MS)

/* The CM event channel that all rsockets share. It holds a reference to the event loop. */
struct cm_channel {
	struct rdma_event_channel *channel;
	struct fd_watch watch;
	struct timer retry;   /* resumes the watch after a failed read */
	unsigned int sockets; /* under `lock` */
};

static struct lock lock;
static struct cm_channel *current;

/* A child that kept the channel would keep the parent's ports and connections after its death. */
static void forget_in_child(void)
{
	if (current)
		fd_close(current->channel->fd);
	current = NULL;
}

FORK_GUARD(.lock = &lock, .in_child = forget_in_child)

static void lock_ahead_of_pollers(struct rsock *sock)
{
	sock->is_wanted = true;
	rsock_lock(sock);
	sock->is_wanted = false;
}

static void copy_event(struct cm_event *copy, const struct rdma_cm_event *event)
{
	*copy = (struct cm_event){ .id = event->id, .type = event->event, .status = event->status };
	if (event->id->ps != RDMA_PS_TCP)
		return;
	copy->conn = event->param.conn;
	copy->conn.private_data = copy->private_data;
	if (event->param.conn.private_data)
		memcpy(copy->private_data, event->param.conn.private_data,
		       event->param.conn.private_data_len);
}

/*
 * A socket destroys its ids under its lock, and rdma_destroy_id() waits for the event's
 * acknowledgement. So the socket exists until the acknowledgement, and its lock must not be taken
 * earlier.
 */
static void deliver(struct rdma_cm_event *event)
{
	struct rsock *sock = event->id->context;
	const bool is_alive = entry_try_get(&sock->entry);
	const unsigned int ids_retired = sock->ids_retired;
	struct cm_event copy;
	bool wanted = false;

	copy_event(&copy, event);
	rdma_ack_cm_event(event);
	if (is_alive) {
		lock_ahead_of_pollers(sock);
		/* A closed socket still takes a disconnect, which ends its wait for the peer. */
		wanted = (!sock->closed || copy.type == RDMA_CM_EVENT_DISCONNECTED) &&
			 sock->ids_retired == ids_retired;
		if (wanted)
			sock->ops->on_cm_event(sock, &copy);
		rsock_unlock(sock);
	}
	if (!wanted && copy.type == RDMA_CM_EVENT_CONNECT_REQUEST)
		rdma_destroy_id(copy.id);
	/* The last socket's last reference destroys the channel, so it must outlast the id. */
	if (is_alive)
		entry_put(&sock->entry);
}

/*
 * After a change of user the kernel refuses to read this channel for good. Fail the streams, which
 * would otherwise wait for ever.
 */
static void abandon_channel(struct cm_channel *shared)
{
	const struct cm_event removal = { .type = RDMA_CM_EVENT_DEVICE_REMOVAL };

	trace_error(NULL, "the rsockets that were made before the change of user are lost");
	event_loop_unwatch(&shared->watch);
	for (int fd = 0; fd < table_end(); fd++) {
		struct rsock *sock = rsock_of(table_get(fd, &rsock_type));

		if (!sock)
			continue;
		if (entry_is_inherited(&sock->entry) || sock->type != SOCK_STREAM) {
			entry_put(&sock->entry);
			continue;
		}
		rsock_lock(sock);
		if (!sock->closed)
			sock->ops->on_cm_event(sock, &removal);
		rsock_leave(sock);
	}
}

static void resume_reading(struct timer *timer)
{
	struct cm_channel *shared = container_of(timer, struct cm_channel, retry);

	event_loop_watch(&shared->watch, shared->watch.fd, EPOLLIN);
}

/* The channel may stay readable while memory is short, and the loop would spin. */
static void pause_reading(struct cm_channel *shared)
{
	lock_acquire(&lock);
	if (shared->sockets) {
		event_loop_watch(&shared->watch, shared->watch.fd, EPOLLONESHOT);
		event_loop_set_timer(&shared->retry, clock_ns_after(RETRY_PAUSE));
	}
	lock_release(&lock);
}

static void read_channel(struct fd_watch *watch)
{
	struct cm_channel *shared = container_of(watch, struct cm_channel, watch);
	struct rdma_cm_event *event;

	if (!rdma_get_cm_event(shared->channel, &event))
		deliver(event);
	else if (errno == EACCES)
		abandon_channel(shared);
	else if (errno != EAGAIN)
		pause_reading(shared);
}

static void destroy(struct cm_channel *shared)
{
	event_loop_set_timer(&shared->retry, NEVER);
	event_loop_await(&shared->retry);
	event_loop_unwatch(&shared->watch);
	event_loop_await(&shared->watch);
	if (shared->channel)
		rdma_destroy_event_channel(shared->channel);
	free(shared);
	event_loop_put();
}

static int open_channel(struct cm_channel *shared)
{
	int ret;

	shared->channel = rdma_create_event_channel();
	if (!shared->channel)
		return last_error();
	ret = fd_set_nonblocking(shared->channel->fd, true);
	return ret ? ret : event_loop_watch(&shared->watch, shared->channel->fd, EPOLLIN);
}

/* Takes a reference to the shared channel. If there is none, `spare` (or NULL) becomes it. */
static struct cm_channel *join_current(struct cm_channel *spare)
{
	struct cm_channel *shared;

	lock_acquire(&lock);
	if (!current)
		current = spare;
	shared = current;
	if (shared)
		shared->sockets++;
	lock_release(&lock);
	return shared;
}

static int join_new(struct rsock *sock)
{
	struct cm_channel *created = calloc(1, sizeof(*created));
	int ret = created ? event_loop_get() : -ENOMEM;

	if (ret) {
		free(created);
		return ret;
	}
	created->watch.ready = read_channel;
	created->retry.expired = resume_reading;
	ret = open_channel(created);
	if (!ret)
		sock->cm_channel = join_current(created);
	if (sock->cm_channel != created)
		destroy(created);
	return ret;
}

/*
 * Takes a reference and the lock. Fails for a socket that is being freed; cm_thread_put() keeps its
 * memory valid until the callback has returned.
 */
static bool enter_from_loop(struct rsock *sock)
{
	if (!entry_try_get(&sock->entry))
		return false;
	lock_ahead_of_pollers(sock);
	return true;
}

static void run_timer(struct timer *timer)
{
	struct rsock *sock = container_of(timer, struct rsock, timer);

	if (!enter_from_loop(sock))
		return;
	if (!sock->closed || sock->is_orphan)
		sock->ops->on_timer(sock);
	rsock_leave(sock);
}

static void run_wake(struct fd_watch *watch)
{
	struct rsock *sock = container_of(watch, struct rsock, wake_watch);

	if (!enter_from_loop(sock))
		return;
	if (!sock->closed || sock->is_orphan)
		sock->ops->on_background_wake(sock);
	rsock_mark_changed(sock, 0);
	rsock_leave(sock);
}

int cm_thread_get(struct rsock *sock)
{
	sock->timer.expired = run_timer;
	sock->wake_watch.ready = run_wake;
	sock->cm_channel = join_current(NULL);
	return sock->cm_channel ? 0 : join_new(sock);
}

void cm_thread_put(struct rsock *sock)
{
	struct cm_channel *shared = sock->cm_channel;
	bool is_last;

	if (!shared)
		return;
	event_loop_set_timer(&sock->timer, NEVER);
	event_loop_unwatch(&sock->wake_watch);
	event_loop_await(&sock->timer);
	event_loop_await(&sock->wake_watch);

	lock_acquire(&lock);
	is_last = !--shared->sockets;
	if (is_last)
		current = NULL;
	lock_release(&lock);
	if (is_last)
		destroy(shared);
}

int cm_thread_start(void)
{
	return event_loop_start("rdmacm-rsocket");
}

int cm_thread_create_id(struct rsock *sock, enum rdma_port_space ps, struct rdma_cm_id **id)
{
	return cm_create_private_id(sock->cm_channel->channel, id, sock, ps);
}

void cm_thread_set_timer(struct rsock *sock, int64_t time)
{
	event_loop_set_timer(&sock->timer, time);
}

int cm_thread_watch_wake_fd(struct rsock *sock)
{
	const int ret = cm_thread_start();

	if (ret)
		return ret;
	return event_loop_watch(&sock->wake_watch, sock->wake_fd, EPOLLIN | EPOLLONESHOT);
}

void cm_thread_unwatch_wake_fd(struct rsock *sock)
{
	event_loop_unwatch(&sock->wake_watch);
}
