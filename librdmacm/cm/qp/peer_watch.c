// SPDX-License-Identifier: BSD-2-Clause
/*
 * RDMA_OPTION_ID_AUTO_FLUSH. On InfiniBand and RoCE a peer's disconnect only queues an event, and
 * the QP's receives wait until the program has called rdma_disconnect(). Nobody reads the events of
 * a synchronous id whose thread sleeps on a CQ. The watch leaves the event for the program too.
 */
#include "cm/qp/qp.h"

#include <stdlib.h>
#include <sys/epoll.h>

#include "common/event_loop.h"

/* The acknowledgement of a last send can be slower than the disconnect that follows it. */
#define FLUSH_DELAY (100 * NS_PER_MS)

struct peer_watch {
	struct id_watch base;
	struct id *id;
	struct fd_watch channel;
	struct timer timer;
	atomic_bool is_ending;
	atomic_bool may_have_ended; /* the connection, since the last check */
	/* Under the id's lock. Outside a wait the program may have given id->qp to
	 * ibv_destroy_qp(). */
	unsigned int waits;
};

static void check_soon(struct peer_watch *watch)
{
	if (!watch->is_ending)
		event_loop_set_timer(&watch->timer, clock_ns_after(FLUSH_DELAY));
}

static struct peer_watch *watch_of(const struct id *id)
{
	return container_of(id->peer_watch, struct peer_watch, base);
}

static void take_news(struct peer_watch *watch)
{
	watch->may_have_ended = true;
	check_soon(watch);
}

static void on_event(struct fd_watch *channel)
{
	take_news(container_of(channel, struct peer_watch, channel));
}

/* Another thread has read the event, so the channel may never have seemed readable. */
static void note_disconnect(struct id *id)
{
	take_news(watch_of(id));
}

/* The kernel has attributes for RTS only until it has received a disconnect request. */
static bool has_lost_peer(const struct id *id)
{
	struct ib_uverbs_qp_attr attr;

	return ucma_init_qp_attr(id_handle(id), IBV_QPS_RTS, &attr) == -EINVAL;
}

static void on_timer(struct timer *timer)
{
	struct peer_watch *watch = container_of(timer, struct peer_watch, timer);
	struct id *id = watch->id;

	if (!lock_try(&id->lock)) {
		check_soon(watch);
		return;
	}
	if (watch->waits && atomic_exchange(&watch->may_have_ended, false) && id->pub.qp &&
	    has_lost_peer(id)) {
		trace_info(id, "the peer has disconnected, so the QP's requests are flushed");
		qp_fail(id);
	}
	lock_release(&id->lock);
}

static void end_watch(struct id *id)
{
	struct peer_watch *watch = watch_of(id);

	watch->is_ending = true;
	event_loop_unwatch(&watch->channel);
	event_loop_await(&watch->channel);
	event_loop_await(&watch->timer);
	/* No callback sets the timer from here on, but one may have begun to run. */
	event_loop_set_timer(&watch->timer, NEVER);
	event_loop_await(&watch->timer);
	free(watch);
	id->peer_watch = NULL;
	event_loop_put();
}

static bool needs_watch(const struct id *id)
{
	return id->synchronous && (id->state == ID_CONNECTED || id->state == ID_CLOSED) &&
	       id->pub.qp && !id_is_datagram(id) && !id->device->is_iwarp;
}

static int start_watch(struct id *id)
{
	struct peer_watch *watch = calloc(1, sizeof(*watch));
	int ret = watch ? event_loop_join("rdmacm-flush") : -ENOMEM;

	if (ret) {
		free(watch);
		return ret;
	}
	watch->id = id;
	watch->channel.ready = on_event;
	watch->timer.expired = on_timer;
	watch->base = (struct id_watch){ note_disconnect, end_watch };
	id->peer_watch = &watch->base;
	/* Another thread may have read the event already. */
	watch->may_have_ended = true;
	ret = event_loop_watch(&watch->channel, id->pub.channel->fd, EPOLLIN | EPOLLET);
	if (ret)
		end_watch(id);
	return ret;
}

int qp_begin_wait(struct id *id)
{
	const int ret = !id->peer_watch && needs_watch(id) ? start_watch(id) : 0;

	if (id->peer_watch && !watch_of(id)->waits++ && watch_of(id)->may_have_ended)
		check_soon(watch_of(id));
	return ret;
}

void qp_end_wait(struct id *id)
{
	if (id->peer_watch && watch_of(id)->waits)
		watch_of(id)->waits--;
}
