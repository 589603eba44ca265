// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/parts.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>

#include "common/event_loop.h"
#include "common/fd.h"

#define WORKER_TIMEOUT (5 * NS_PER_S)

static int raise_by_resolving(struct synthetic_event *event, int fd, const struct sockaddr *addr)
{
	uint32_t events_read;
	int ret;

	/* The hidden id takes a port, so it lives in the port space that is used least. */
	event->hidden = (struct ucma_handle){ .fd = fd, .label = event->owner };
	ret = ucma_create_id(fd, (char *)event + SYNTHETIC_TAG, RDMA_PS_IPOIB, IBV_QPT_UD,
			     &event->hidden.number);
	if (ret)
		return ret;
	ret = ucma_resolve_addr(event->hidden, NULL, addr, 1);
	if (ret)
		ucma_destroy_id(event->hidden, &events_read);
	return ret;
}

static bool is_resolvable(const struct ifaddrs *interface)
{
	const union sockaddr_any addr = sockaddr_load(interface->ifa_addr);

	return (interface->ifa_flags & IFF_UP) && sockaddr_is_specific(&addr) &&
	       (addr.sa.sa_family == AF_INET || addr.sa.sa_family == AF_INET6);
}

/*
 * The kernel cannot resolve the wildcard if the first active port is an iWARP one, or if no device
 * is left. An address of this host then serves as well, even if its event reports an error.
 */
static int raise_on(struct synthetic_event *event, int fd)
{
	const struct sockaddr_in wildcard = { .sin_family = AF_INET };
	int ret = raise_by_resolving(event, fd, (const struct sockaddr *)&wildcard);
	struct ifaddrs *all;

	if (ret != -EINVAL && ret != -ENODEV)
		return ret;
	if (getifaddrs(&all))
		return last_error();
	for (const struct ifaddrs *each = all; each && ret; each = each->ifa_next)
		if (is_resolvable(each))
			ret = raise_by_resolving(event, fd, each->ifa_addr);
	freeifaddrs(all);
	return ret;
}

static int move(struct synthetic_event *event, int fd)
{
	uint32_t events_read;
	const int ret = ucma_migrate_id(event->hidden, fd, &events_read);

	if (!ret)
		event->hidden.fd = fd;
	return ret;
}

/*
 * One kernel worker queues the hidden ids' events, in order, a moment after each command. So all
 * earlier events are queued once one more has arrived on a scratch channel. If that channel cannot
 * be opened, the events are merely late.
 */
static void await_worker(struct id *owner)
{
	const int64_t deadline = clock_ns_after(WORKER_TIMEOUT);
	const int fd = ucma_node_open();
	struct synthetic_event last = { .owner = owner };

	if (fd < 0)
		return;
	if (!raise_on(&last, fd)) {
		while (fd_await_readable(fd, deadline) == -EINTR)
			continue;
		ucma_destroy_id(last.hidden, &last.events_read);
	}
	fd_close(fd);
}

int synthetic_event_post(struct id *id, struct event_payload payload)
{
	struct synthetic_event *event = malloc(sizeof(*event));
	int ret;

	if (!event)
		return -ENOMEM;
	*event = (struct synthetic_event){ .owner = id, .payload = payload };
	ret = raise_on(event, id->pub.channel->fd);
	if (ret) {
		free(event);
		return ret;
	}
	id_get(id);
	list_append(&id->synthetic_events, &event->node);
	/* No call returns from the event loop, so there the event may come a moment later. */
	if (!event_loop_is_this_thread())
		await_worker(id);
	return 0;
}

/* Destroys the hidden id. Frees `event` too, unless a reader has yet to take it. */
static void retire(struct synthetic_event *event)
{
	event->retired = true;
	if (!event->destroyed)
		event->destroyed = !ucma_destroy_id(event->hidden, &event->events_read);
	/* A surviving hidden id can name `event` again. synthetic_events_cancel() retries. */
	if (!event->destroyed || event->events_taken < event->events_read)
		return;

	list_remove(&event->owner->synthetic_events, &event->node);
	id_put(event->owner);
	free(event);
}

bool synthetic_event_take(struct synthetic_event *event)
{
	const bool deliver = !event->retired;

	event->events_taken++;
	retire(event);
	return deliver;
}

static struct synthetic_event *event_at(struct list_node *node)
{
	return list_entry(node, struct synthetic_event, node);
}

void synthetic_event_wake_readers(struct id *id)
{
	const struct event_payload nothing = { .type = RDMA_CM_EVENT_INTERNAL };

	if (!synthetic_event_post(id, nothing))
		retire(event_at(id->synthetic_events.last));
}

/* The kernel will not move a hidden id whose device has gone, so such an id is replaced. */
static void migrate(struct id *id, struct synthetic_event *event)
{
	if (event->destroyed || !move(event, id->pub.channel->fd))
		return;
	if (!event->retired && synthetic_event_post(id, event->payload))
		trace_error(id, "an unread event is lost in the migration");
	retire(event);
}

void synthetic_events_migrate(struct id *id)
{
	/* Replacements are appended to the list, and are on the new channel already. */
	const struct list_node *last = id->synthetic_events.last;

	for (struct list_node *node = id->synthetic_events.first; node;) {
		struct synthetic_event *event = event_at(node);

		node = node == last ? NULL : node->next;
		migrate(id, event);
	}
}

void synthetic_events_cancel(struct id *id)
{
	for (struct list_node *node = id->synthetic_events.last; node;) {
		struct synthetic_event *event = event_at(node);

		node = node->previous;
		retire(event);
	}
}

void synthetic_event_withdraw(struct id *id, uint64_t arg)
{
	struct synthetic_event *event, *next;

	list_for_each_safe(event, next, &id->synthetic_events, node)
		if (event->payload.type == RDMA_CM_EVENT_INTERNAL && event->payload.arg == arg)
			retire(event);
}
