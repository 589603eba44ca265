// SPDX-License-Identifier: BSD-2-Clause
#include "notice.h"

#include <stdlib.h>

#include "ucma.h"

/* Set in the cookie of a hidden id. Every other cookie is an aligned pointer. */
enum {
	NOTICE_TAG = 1
};

static struct ucma_handle handle_of(const struct notice *notice, int fd)
{
	return (struct ucma_handle){ .fd = fd, .number = notice->handle };
}

int notice_post(struct notice **list, int fd, void *owner, enum rdma_cm_event_type type, int status)
{
	const struct sockaddr_in wildcard = { .sin_family = AF_INET };
	struct notice *notice = malloc(sizeof(*notice));
	int ret;

	if (!notice)
		return -ENOMEM;
	*notice = (struct notice){ .next = *list, .owner = owner, .type = type, .status = status };

	/* It takes a port, so it lives in the port space that is used least. */
	ret = ucma_create_id(fd, (char *)notice + NOTICE_TAG, RDMA_PS_IPOIB, IBV_QPT_UD,
			     &notice->handle);
	if (!ret) {
		ret = ucma_resolve_addr(handle_of(notice, fd), NULL,
					(const struct sockaddr *)&wildcard, 1);
		if (ret)
			ucma_destroy_id(handle_of(notice, fd), &notice->events_read);
	}
	if (ret)
		free(notice);
	else
		*list = notice;
	return ret;
}

struct notice *notice_from_cookie(uint64_t cookie)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's cookie is our pointer */
	return cookie & NOTICE_TAG ? (struct notice *)(uintptr_t)(cookie - NOTICE_TAG) : NULL;
}

/* Destroys the hidden id. Frees the notice, and says so, unless an event is still on its way. */
static bool retire(struct notice **link, int fd)
{
	struct notice *notice = *link;

	if (!notice->destroyed)
		ucma_destroy_id(handle_of(notice, fd), &notice->events_read);
	notice->destroyed = true;
	if (notice->events_taken < notice->events_read)
		return false;
	*link = notice->next;
	free(notice);
	return true;
}

bool notice_take(struct notice **list, int fd, struct notice *notice)
{
	const bool deliver = !notice->destroyed;

	notice->events_taken++;
	while (*list != notice)
		list = &(*list)->next;
	retire(list, fd);
	return deliver;
}

void notices_migrate(struct notice *list, int fd, int new_fd)
{
	uint32_t events_read;

	for (const struct notice *notice = list; notice; notice = notice->next)
		if (!notice->destroyed)
			ucma_migrate_id(handle_of(notice, fd), new_fd, &events_read);
}

void notices_cancel(struct notice **list, int fd)
{
	while (*list)
		if (!retire(list, fd))
			list = &(*list)->next;
}
