// SPDX-License-Identifier: BSD-2-Clause
#include "cm/kernel/synthetic_event.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>

#include "cm/kernel/ucma_node.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/macros.h"
#include "common/sockaddr.h"
#include "common/trace.h"

enum {
	/* Set in the cookie of a hidden id. Every other cookie is an aligned pointer. */
	NOTICE_TAG = 1
};

#define WORKER_TIMEOUT (5 * NS_PER_S)

static int raise_by_resolving(struct notice *notice, int fd, const struct sockaddr *addr)
{
	uint32_t events_read;
	int ret;

	/* It takes a port, so it lives in the port space that is used least. */
	notice->hidden = (struct ucma_handle){ .fd = fd, .label = notice->owner };
	ret = ucma_create_id(fd, (char *)notice + NOTICE_TAG, RDMA_PS_IPOIB, IBV_QPT_UD,
			     &notice->hidden.number);
	if (ret)
		return ret;
	ret = ucma_resolve_addr(notice->hidden, NULL, addr, 1);
	if (ret)
		ucma_destroy_id(notice->hidden, &events_read);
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
static int raise_on(struct notice *notice, int fd)
{
	const struct sockaddr_in wildcard = { .sin_family = AF_INET };
	int ret = raise_by_resolving(notice, fd, (const struct sockaddr *)&wildcard);
	struct ifaddrs *all;

	if (ret != -EINVAL && ret != -ENODEV)
		return ret;
	if (getifaddrs(&all))
		return last_error();
	for (const struct ifaddrs *each = all; each && ret; each = each->ifa_next)
		if (is_resolvable(each))
			ret = raise_by_resolving(notice, fd, each->ifa_addr);
	freeifaddrs(all);
	return ret;
}

static int move(struct notice *notice, int fd)
{
	uint32_t events_read;
	const int ret = ucma_migrate_id(notice->hidden, fd, &events_read);

	if (!ret)
		notice->hidden.fd = fd;
	return ret;
}

/*
 * One kernel worker queues these events, in order, a moment after each command. So those asked for
 * so far are in place once a further one has arrived. Short of descriptors, they are late.
 */
static void await_worker(void *owner)
{
	const int64_t deadline = clock_ns_after(WORKER_TIMEOUT);
	const int fd = ucma_node_open();
	struct notice last = { .owner = owner };

	if (fd < 0)
		return;
	if (!raise_on(&last, fd)) {
		while (fd_await_readable(fd, deadline) == -EINTR)
			continue;
		ucma_destroy_id(last.hidden, &last.events_read);
	}
	fd_close(fd);
}

int notice_post(struct notice **list, int fd, void *owner, struct posting posting)
{
	struct notice *notice = malloc(sizeof(*notice));
	int ret;

	if (!notice)
		return -ENOMEM;
	*notice =
		(struct notice){ .next = *list, .link = list, .owner = owner, .posting = posting };
	ret = raise_on(notice, fd);
	if (ret) {
		free(notice);
		return ret;
	}
	if (*list)
		(*list)->link = &notice->next;
	*list = notice;
	await_worker(owner);
	return 0;
}

struct notice *notice_from_cookie(uint64_t cookie)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's cookie is our pointer */
	return cookie & NOTICE_TAG ? (struct notice *)(uintptr_t)(cookie - NOTICE_TAG) : NULL;
}

/* Destroys the hidden id, and frees the notice unless an event is still on its way. */
static void retire(struct notice *notice)
{
	notice->retired = true;
	if (!notice->destroyed)
		notice->destroyed = !ucma_destroy_id(notice->hidden, &notice->events_read);
	/* A hidden id that is left can name the notice again. notices_cancel() has another try. */
	if (!notice->destroyed || notice->events_taken < notice->events_read)
		return;

	*notice->link = notice->next;
	if (notice->next)
		notice->next->link = notice->link;
	free(notice);
}

bool notice_take(struct notice *notice)
{
	const bool deliver = !notice->retired;

	notice->events_taken++;
	retire(notice);
	return deliver;
}

void notice_wake_readers(struct notice **list, int fd, void *owner)
{
	const struct posting nothing = { .type = RDMA_CM_EVENT_INTERNAL };

	if (!notice_post(list, fd, owner, nothing))
		retire(*list);
}

/* The kernel will not move a hidden id whose device has gone, so that one is replaced. */
static void migrate(struct notice **list, struct notice *notice, int new_fd)
{
	if (notice->destroyed || !move(notice, new_fd))
		return;
	if (!notice->retired && notice_post(list, new_fd, notice->owner, notice->posting))
		trace_error(notice->owner, "an unread event is lost in the migration");
	retire(notice);
}

void notices_migrate(struct notice **list, int new_fd)
{
	struct notice *notice = *list;
	const struct notice *newest = notice;

	while (notice && notice->next)
		notice = notice->next;
	while (notice) {
		struct notice *newer =
			notice == newest ? NULL : container_of(notice->link, struct notice, next);

		migrate(list, notice, new_fd);
		notice = newer;
	}
}

void notices_cancel(struct notice **list)
{
	for (struct notice *notice = *list; notice;) {
		struct notice *next = notice->next;

		retire(notice);
		notice = next;
	}
}
