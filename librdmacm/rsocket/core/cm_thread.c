// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/core/cm_thread.h"

#include <stdlib.h>

#include "cm/api/private.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/fork.h"
#include "common/preload_hooks.h"
#include "common/trace.h"

enum {
	RETRY_MS = 10
};

/* The event channel of all rsockets. It holds a reference to the event loop. */
struct steward {
	struct rdma_event_channel *channel;
	struct fd_watch watch;
	unsigned int sockets; /* under the lock */
};

static struct lock lock = LOCK_INITIALIZER;
static struct steward *current;

/* A child that kept the channel would keep the parent's ports and connections after its death. */
static void forget_in_child(void)
{
	if (current)
		fd_close(current->channel->fd);
	current = NULL;
}

FORK_GUARD(.lock = &lock, .in_child = forget_in_child)

static void copy_event(struct cm_news *news, const struct rdma_cm_event *event)
{
	*news = (struct cm_news){ .id = event->id, .type = event->event, .status = event->status };
	if (event->id->ps != RDMA_PS_TCP)
		return;
	news->conn = event->param.conn;
	news->conn.private_data = news->private_data;
	if (event->param.conn.private_data)
		memcpy(news->private_data, event->param.conn.private_data,
		       event->param.conn.private_data_len);
}

/*
 * A socket destroys its ids under its lock, and that waits for the acknowledgement. So the socket
 * is there until then, and its lock cannot be taken before.
 */
static void deliver(struct rdma_cm_event *event)
{
	struct rsock *sock = event->id->context;
	const bool held = entry_try_hold(&sock->entry);
	const unsigned int ids_retired = sock->ids_retired;
	struct cm_news news;
	bool wanted = false;

	copy_event(&news, event);
	rdma_ack_cm_event(event);
	if (held) {
		rsock_lock(sock);
		/* A close need not wait for a peer that is gone. */
		wanted = (!sock->closed || news.type == RDMA_CM_EVENT_DISCONNECTED) &&
			 sock->ids_retired == ids_retired;
		if (wanted)
			sock->ops->on_cm_news(sock, &news);
		rsock_leave(sock);
	}
	if (!wanted && news.type == RDMA_CM_EVENT_CONNECT_REQUEST)
		rdma_destroy_id(news.id);
}

/* After a change of user the kernel keeps its news back for good, so nobody may wait for it. */
static void give_up_channel(struct steward *steward)
{
	const struct cm_news news = { .type = RDMA_CM_EVENT_DEVICE_REMOVAL };

	trace_error(NULL, "the rsockets that were made before the change of user are lost");
	event_loop_unwatch(&steward->watch);
	for (int fd = 0; fd < table_end(); fd++) {
		struct rsock *sock = rsock_of(table_get(fd, &rsock_type));

		if (sock && (entry_is_inherited(&sock->entry) || sock->type != SOCK_STREAM)) {
			entry_put(&sock->entry);
		} else if (sock) {
			rsock_lock(sock);
			if (!sock->closed)
				sock->ops->on_cm_news(sock, &news);
			rsock_leave(sock);
		}
	}
}

static void read_channel(struct fd_watch *watch)
{
	struct steward *steward = container_of(watch, struct steward, watch);
	const struct timespec pause = clock_timespec(RETRY_MS * NS_PER_MS);
	struct rdma_cm_event *event;

	if (!rdma_get_cm_event(steward->channel, &event))
		deliver(event);
	else if (errno == EACCES)
		give_up_channel(steward);
	else if (errno != EAGAIN)
		nanosleep(&pause, NULL);
}

static void destroy(struct steward *steward)
{
	event_loop_unwatch(&steward->watch);
	event_loop_await(&steward->watch);
	if (steward->channel)
		rdma_destroy_event_channel(steward->channel);
	free(steward);
	event_loop_put();
}

static int open_channel(struct steward *steward)
{
	int ret;

	steward->channel = rdma_create_event_channel();
	if (!steward->channel)
		return last_error();
	ret = fd_set_nonblocking(steward->channel->fd, true);
	return ret ? ret : event_loop_watch(&steward->watch, steward->channel->fd, EPOLLIN);
}

/* Makes `spare`, which may be NULL, the current steward if there is none. */
static struct steward *join_current(struct steward *spare)
{
	struct steward *steward;

	lock_acquire(&lock);
	if (!current)
		current = spare;
	steward = current;
	if (steward)
		steward->sockets++;
	lock_release(&lock);
	return steward;
}

static int join_new(struct rsock *sock)
{
	struct steward *fresh = calloc(1, sizeof(*fresh));
	int ret = fresh ? event_loop_get() : -ENOMEM;

	if (ret) {
		free(fresh);
		return ret;
	}
	fresh->watch.ready = read_channel;
	ret = open_channel(fresh);
	if (!ret)
		sock->steward = join_current(fresh);
	if (sock->steward != fresh)
		destroy(fresh);
	return ret;
}

/* Takes a reference and the lock. A socket that has no reference left waits for the callback. */
static bool enter_from_loop(struct rsock *sock)
{
	if (!entry_try_hold(&sock->entry))
		return false;
	rsock_lock(sock);
	return true;
}

static void run_timer(struct timer *timer)
{
	struct rsock *sock = container_of(timer, struct rsock, timer);

	if (!enter_from_loop(sock))
		return;
	if (!sock->closed)
		sock->ops->on_timer(sock);
	rsock_leave(sock);
}

static void pass_signal(struct fd_watch *watch)
{
	struct rsock *sock = container_of(watch, struct rsock, signal_watch);

	if (!enter_from_loop(sock))
		return;
	if (!sock->closed)
		sock->ops->on_signal(sock);
	rsock_note(sock, 0);
	rsock_leave(sock);
}

int steward_join(struct rsock *sock)
{
	sock->timer.expired = run_timer;
	sock->signal_watch.ready = pass_signal;
	sock->steward = join_current(NULL);
	return sock->steward ? 0 : join_new(sock);
}

void steward_leave(struct rsock *sock)
{
	struct steward *steward = sock->steward;
	bool is_last;

	if (!steward)
		return;
	event_loop_set_timer(&sock->timer, NEVER);
	event_loop_unwatch(&sock->signal_watch);
	event_loop_await(&sock->timer);
	event_loop_await(&sock->signal_watch);

	lock_acquire(&lock);
	is_last = !--steward->sockets;
	if (is_last)
		current = NULL;
	lock_release(&lock);
	if (is_last)
		destroy(steward);
}

int steward_start(struct rsock *sock)
{
	(void)sock;
	return event_loop_start("rdmacm-rsocket");
}

int steward_create_id(struct rsock *sock, enum rdma_port_space ps, struct rdma_cm_id **id)
{
	return cm_create_private_id(sock->steward->channel, id, sock, ps);
}

void steward_set_timer(struct rsock *sock, int64_t time)
{
	event_loop_set_timer(&sock->timer, time);
}

int steward_await_signal(struct rsock *sock)
{
	const int ret = steward_start(sock);

	return ret ? ret
		   : event_loop_watch(&sock->signal_watch, sock->signal_fd, EPOLLIN | EPOLLONESHOT);
}
