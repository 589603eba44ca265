/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/event_queue.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/clock.h"
#include "common/fork.h"
#include "common/preload_hooks.h"
#include "sim/libc/session.h"
#include "sim/verbs/syscalls.h"

#define UNACKED_REPORT_NS (NS_PER_S / 2)

enum {
	EVENTS_PER_MAPPING = 1024
};

/*
 * Real providers do not call malloc() while posting or polling, and signal handlers rely on that.
 * So events come from mmap().
 */
static struct list spare_events;

static struct condition acknowledged;

static bool defers_token;
static int deferred_fd = -1;
/* Held from before the verbs lock is released until the deferred token has been sent. */
static struct lock token_lock;

static void await_deferred_token(void)
{
	lock_acquire(&token_lock);
	lock_release(&token_lock);
}

/* Opens a socket connected to itself, so that a completion channel costs one descriptor. */
static int open_self_connected(int fds[2])
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	struct sockaddr *address = (struct sockaddr *)&name;
	socklen_t size = sizeof(name);
	const int fd = fd_hide(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));

	if (fd < 0)
		return last_error();
	if (bind(fd, address, sizeof(name.sun_family)) || getsockname(fd, address, &size) ||
	    connect(fd, address, size)) {
		raw_close(fd);
		return last_error();
	}
	fds[0] = fd;
	fds[1] = fd;
	return 0;
}

static void close_both(int fd, int write_fd)
{
	raw_close(fd);
	if (write_fd != fd)
		raw_close(write_fd);
}

int event_queue_watch(int fds[2], uint32_t device_index)
{
	const struct sim_watch watch = { device_index };
	struct sim_exchange exchange = { &watch, sizeof(watch), &fds[1], NULL, 0, NULL };
	int ret;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds))
		return last_error();
	fds[0] = fd_hide(fds[0]);
	fds[1] = fd_hide(fds[1]);
	fchmod(fds[1], SIM_NODE_MODE);
	ret = session_call(SIM_CALL_WATCH_DEVICE, &exchange);
	if (ret)
		close_both(fds[0], fds[1]);
	return ret;
}

int event_queue_open(struct event_queue *queue, const uint32_t *device_index)
{
	int fds[2] = { -1, -1 };
	const int ret =
		device_index ? event_queue_watch(fds, *device_index) : open_self_connected(fds);

	*queue = (struct event_queue){ .fd = fds[0],
				       .write_fd = fds[1],
				       .device_index = device_index ? *device_index : 0,
				       .generation = fork_generation() };
	return ret;
}

static void drop(struct event_queue *queue, struct event *event)
{
	list_remove(&queue->events, &event->node);
	list_prepend(&spare_events, &event->node);
}

/* Only follows the list forwards, since a forked child may inherit it in mid-update. */
static void drop_all(struct event_queue *queue)
{
	struct event *event, *next;

	list_for_each_safe(event, next, &queue->events, node)
		list_prepend(&spare_events, &event->node);
	queue->events = (struct list){ 0 };
}

void event_queue_close(struct event_queue *queue)
{
	drop_all(queue);
	await_deferred_token();
	close_both(queue->fd, queue->write_fd);
}

int event_queue_adopt(struct event_queue *queue)
{
	const bool is_channel = queue->fd == queue->write_fd;
	struct event_queue own;
	int ret;

	if (queue->generation == fork_generation())
		return 0;
	ret = event_queue_open(&own, is_channel ? NULL : &queue->device_index);
	if (ret)
		return ret;
	fcntl(own.fd, F_SETFL, fcntl(queue->fd, F_GETFL));
	if (dup3(own.fd, queue->fd, O_CLOEXEC) < 0 ||
	    (!is_channel && dup3(own.write_fd, queue->write_fd, O_CLOEXEC) < 0))
		ret = last_error();
	event_queue_close(&own);
	if (ret)
		return ret;
	drop_all(queue);
	queue->generation = fork_generation();
	queue->tokens = 0;
	queue->wake_instead = NULL;
	return 0;
}

static void add_spare_events(void)
{
	struct event *events = mmap(NULL, EVENTS_PER_MAPPING * sizeof(*events),
				    PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; events != MAP_FAILED && i < EVENTS_PER_MAPPING; i++)
		list_append(&spare_events, &events[i].node);
}

static void append(struct event_queue *queue, struct ibv_async_event what,
		   struct unacked_events *unacked)
{
	struct event *event;

	if (list_is_empty(&spare_events))
		add_spare_events();
	event = list_entry(list_pop(&spare_events), struct event, node);
	if (!event) {
		verbs_trace("an event is lost for want of memory");
		return;
	}
	*event = (struct event){ .what = what, .unacked = unacked };
	list_append(&queue->events, &event->node);
}

/* Empties the socket, which holds one-byte tokens and the daemon's device events. */
static void drain_socket(struct event_queue *queue)
{
	const bool is_channel = queue->fd == queue->write_fd;
	struct sim_device_event message;
	long size;

	while (is_channel && queue->tokens && raw_receive(queue->fd, &message, sizeof(message)) > 0)
		queue->tokens--;
	if (is_channel && !queue->tokens)
		return;
	await_deferred_token();
	while ((size = raw_receive(queue->fd, &message, sizeof(message))) > 0)
		if (size == sizeof(message) && !is_channel)
			append(queue,
			       (struct ibv_async_event){ .element.port_num = (int)message.port,
							 .event_type = message.type },
			       NULL);
	queue->tokens = 0;
}

static void send_token(struct event_queue *queue)
{
	if (defers_token && deferred_fd < 0 && queue->fd == queue->write_fd)
		deferred_fd = queue->write_fd;
	else
		raw_wake(queue->write_fd);
	queue->tokens++;
}

void event_queues_defer_token(void)
{
	defers_token = true;
}

void event_queues_leave_and_wake(void)
{
	const int write_fd = deferred_fd;

	defers_token = false;
	deferred_fd = -1;
	mutex_lock(&token_lock.mutex);
	verbs_leave(0);
	if (write_fd >= 0)
		raw_wake(write_fd);
	mutex_unlock(&token_lock.mutex);
}

void event_queue_sync_fd(struct event_queue *queue)
{
	if (!event_queue_has_events(queue) && queue->tokens)
		drain_socket(queue);
	if (event_queue_has_events(queue) && !queue->tokens)
		send_token(queue);
}

void event_queue_add(struct event_queue *queue, struct ibv_async_event what,
		     struct unacked_events *unacked)
{
	if (event_queue_adopt(queue))
		return;
	if (queue->fd != queue->write_fd)
		drain_socket(queue);
	append(queue, what, unacked);
	if (queue->wake_instead)
		queue->wake_instead();
	else
		send_token(queue); /* one for each event, for edge-triggered waiters */
}

bool event_queue_take(struct event_queue *queue, struct ibv_async_event *what)
{
	struct event *event;
	bool found;

	if (queue->fd != queue->write_fd)
		drain_socket(queue);
	event = list_entry(queue->events.first, struct event, node);
	found = event;
	if (found) {
		*what = event->what;
		if (event->unacked)
			event->unacked->count++;
		drop(queue, event);
	}
	event_queue_sync_fd(queue);
	return found;
}

int event_queue_wait(struct event_queue *queue)
{
	const int fd = queue->fd;
	char byte;
	ssize_t size;
	int ret;

	lock_release(&verbs_lock);
	size = recv(fd, &byte, 1, MSG_PEEK);
	ret = size < 0 ? last_error() : 0;
	verbs_enter();
	return size ? ret : -EIO;
}

void event_queue_forget(struct event_queue *queue, struct unacked_events *unacked)
{
	struct event *event, *next;
	int cancel_state;

	/* event_queue_adopt() empties an inherited queue before the child uses it. */
	if (queue->generation != fork_generation())
		return;
	list_for_each_safe(event, next, &queue->events, node)
		if (event->unacked == unacked)
			drop(queue, event);
	event_queue_sync_fd(queue);
	cancel_state = lock_begin_uncancellable(&verbs_lock);
	/* Another thread may be about to acknowledge them, which is no mistake. */
	for (const int64_t due = clock_ns_after(UNACKED_REPORT_NS);
	     unacked->count && clock_ns_until(due);)
		lock_wait(&verbs_lock, &acknowledged, due);
	if (unacked->count)
		verbs_trace("destroying an object waits for %u of its events to be acknowledged",
			    unacked->count);
	while (unacked->count)
		lock_wait(&verbs_lock, &acknowledged, NEVER);
	lock_end_uncancellable(&verbs_lock, cancel_state);
}

void event_acknowledge(struct unacked_events *unacked, unsigned int count)
{
	if (count > unacked->count)
		verbs_trace("%u events are acknowledged, but only %u were taken", count,
			    unacked->count);
	unacked->count -= MIN(count, unacked->count);
	condition_signal(&acknowledged);
}

void event_queues_forget(void)
{
	spare_events = (struct list){ 0 };
	defers_token = false;
	deferred_fd = -1;
	token_lock = (struct lock){ 0 };
	acknowledged = (struct condition){ 0 };
}
