// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/core/cm_thread.h"

#include <stdlib.h>
#include <sys/timerfd.h>

#include "cm/id/id.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/fork.h"
#include "common/preload_hooks.h"
#include "common/thread.h"
#include "common/trace.h"

/* Keys in the epoll set. A socket's key is its descriptor. */
enum {
	KEY_CHANNEL = -1,
	KEY_TIMER = -2,
};

enum {
	BATCH = 16,
	RETRY_MS = 10,
};

struct steward {
	struct rdma_event_channel *channel;
	int epoll_fd;
	int timer_fd;
	pthread_t thread;

	/* Under the lock. */
	unsigned int sockets;
	bool started;
	bool ends_itself;
	TAILQ_HEAD(timers, rsock) timers; /* the earliest first */
};

static struct lock lock = LOCK_INITIALIZER;
static struct steward *current;

static void close_descriptors(const struct steward *steward)
{
	if (steward->timer_fd >= 0)
		fd_close(steward->timer_fd);
	if (steward->epoll_fd >= 0)
		fd_close(steward->epoll_fd);
}

/* A child that kept the channel would keep the parent's ports and connections after its death. */
static void forget_in_child(void)
{
	if (!current)
		return;
	close_descriptors(current);
	fd_close(current->channel->fd);
	current = NULL;
}

FORK_GUARD(.lock = &lock, .in_child = forget_in_child)

static void destroy(struct steward *steward)
{
	close_descriptors(steward);
	if (steward->channel)
		rdma_destroy_event_channel(steward->channel);
	free(steward);
}

static int control(const struct steward *steward, int operation, int fd, int key, uint32_t flags)
{
	struct epoll_event event = { .events = EPOLLIN | flags, .data.u64 = 0 };

	event.data.fd = key;
	return epoll_ctl(steward->epoll_fd, operation, fd, &event) ? last_error() : 0;
}

static int open_descriptors(struct steward *steward)
{
	int ret;

	steward->channel = rdma_create_event_channel();
	if (steward->channel)
		steward->epoll_fd = fd_hide(epoll_create1(EPOLL_CLOEXEC));
	if (steward->epoll_fd >= 0)
		steward->timer_fd = fd_hide(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
	if (!steward->channel || steward->timer_fd < 0)
		return last_error();
	ret = fd_set_nonblocking(steward->channel->fd, true);
	if (!ret)
		ret = control(steward, EPOLL_CTL_ADD, steward->channel->fd, KEY_CHANNEL, 0);
	return ret ? ret : control(steward, EPOLL_CTL_ADD, steward->timer_fd, KEY_TIMER, 0);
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

int steward_join(struct rsock *sock)
{
	struct steward *fresh;
	int ret;

	sock->steward = join_current(NULL);
	if (sock->steward)
		return 0;
	fresh = malloc(sizeof(*fresh));
	if (!fresh)
		return -ENOMEM;
	*fresh = (struct steward){ .epoll_fd = -1, .timer_fd = -1 };
	TAILQ_INIT(&fresh->timers);
	ret = open_descriptors(fresh);
	if (!ret)
		sock->steward = join_current(fresh);
	if (sock->steward != fresh)
		destroy(fresh);
	return ret;
}

/* 0 stops the timer. Setting it also makes it unreadable. */
static void set_alarm(const struct steward *steward, int64_t time)
{
	const struct itimerspec alarm = { .it_value = clock_timespec(time) };

	timerfd_settime(steward->timer_fd, TFD_TIMER_ABSTIME, &alarm, NULL);
}

static void cancel_timer(struct rsock *sock)
{
	if (sock->timer)
		TAILQ_REMOVE(&sock->steward->timers, sock, timer_link);
	sock->timer = 0;
}

void steward_leave(struct rsock *sock)
{
	struct steward *steward = sock->steward;
	bool last;

	if (!steward)
		return;
	lock_acquire(&lock);
	cancel_timer(sock);
	last = !--steward->sockets;
	if (last)
		current = NULL;
	if (last && steward->started) {
		steward->ends_itself = pthread_equal(steward->thread, pthread_self());
		set_alarm(steward, 1);
	}
	lock_release(&lock);

	if (!last || steward->ends_itself)
		return;
	if (steward->started)
		pthread_join(steward->thread, NULL);
	destroy(steward);
}

void steward_set_timer(struct rsock *sock, int64_t time)
{
	struct steward *steward = sock->steward;
	struct rsock *earlier;

	lock_acquire(&lock);
	cancel_timer(sock);
	if (time != NEVER) {
		sock->timer = time;
		earlier = TAILQ_LAST(&steward->timers, timers);
		while (earlier && earlier->timer > time)
			earlier = TAILQ_PREV(earlier, timers, timer_link);
		if (earlier) {
			TAILQ_INSERT_AFTER(&steward->timers, earlier, sock, timer_link);
		} else {
			TAILQ_INSERT_HEAD(&steward->timers, sock, timer_link);
			set_alarm(steward, time);
		}
	}
	lock_release(&lock);
}

/* Runs the first timer if it is due. Returns false once the last socket has left. */
static bool run_timer(struct steward *steward)
{
	struct rsock *due = NULL;
	struct rsock *first;
	bool wanted;

	lock_acquire(&lock);
	wanted = steward->sockets;
	first = TAILQ_FIRST(&steward->timers);
	if (first && first->timer <= clock_now_ns()) {
		cancel_timer(first);
		due = entry_try_hold(&first->entry) ? first : NULL;
	} else {
		set_alarm(steward, first ? first->timer : 0);
	}
	lock_release(&lock);

	if (due) {
		rsock_lock(due);
		if (!due->closed)
			due->ops->on_timer(due);
		rsock_leave(due);
	}
	return wanted;
}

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
static void give_up_channel(const struct steward *steward)
{
	const struct cm_news news = { .type = RDMA_CM_EVENT_DEVICE_REMOVAL };

	trace_error(NULL, "the rsockets that were made before the change of user are lost");
	control(steward, EPOLL_CTL_DEL, steward->channel->fd, KEY_CHANNEL, 0);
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

static void read_channel(const struct steward *steward)
{
	const struct timespec pause = clock_timespec(RETRY_MS * NS_PER_MS);
	struct rdma_cm_event *event;

	if (!rdma_get_cm_event(steward->channel, &event))
		deliver(event);
	else if (errno == EACCES)
		give_up_channel(steward);
	else if (errno != EAGAIN)
		nanosleep(&pause, NULL);
}

static void pass_signal(int fd)
{
	struct rsock *sock = rsock_of(table_get(fd, &rsock_type));

	if (!sock)
		return;
	rsock_lock(sock);
	if (!sock->closed)
		sock->ops->on_signal(sock);
	rsock_note(sock, 0);
	rsock_leave(sock);
}

static void *serve(void *argument)
{
	struct steward *steward = argument;
	bool wanted = true;

	pthread_setname_np(pthread_self(), "rdmacm-rsocket");
	while (wanted) {
		struct epoll_event events[BATCH];
		const int count = epoll_wait(steward->epoll_fd, events, BATCH, -1);

		/* The program has closed descriptors that are not its own. */
		if (count < 0 && errno != EINTR)
			return NULL;
		for (int i = 0; i < count && wanted; i++)
			if (events[i].data.fd == KEY_CHANNEL)
				read_channel(steward);
			else if (events[i].data.fd == KEY_TIMER)
				wanted = run_timer(steward);
			else
				pass_signal(events[i].data.fd);
	}
	if (steward->ends_itself) {
		pthread_detach(pthread_self());
		destroy(steward);
	}
	return NULL;
}

int steward_start(struct rsock *sock)
{
	struct steward *steward = sock->steward;
	int ret = 0;

	lock_acquire(&lock);
	if (!steward->started)
		ret = thread_start_joinable(&steward->thread, serve, steward);
	steward->started = !ret;
	lock_release(&lock);
	return ret;
}

int steward_create_id(struct rsock *sock, enum rdma_port_space ps, struct rdma_cm_id **id)
{
	struct id *created;
	/* Not rdma_create_id(), since the application never sees this id's context. */
	const int ret =
		id_create(sock->steward->channel, sock, ps, id_default_qp_type(ps), &created);

	if (!ret)
		*id = &created->pub;
	return ret;
}

int steward_await_signal(struct rsock *sock)
{
	const int fd = sock->signal_fd;
	int ret = steward_start(sock);

	if (!ret)
		ret = control(sock->steward, EPOLL_CTL_MOD, fd, sock->entry.fd, EPOLLONESHOT);
	if (ret == -ENOENT)
		ret = control(sock->steward, EPOLL_CTL_ADD, fd, sock->entry.fd, EPOLLONESHOT);
	return ret;
}
