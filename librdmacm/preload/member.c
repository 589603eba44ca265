// SPDX-License-Identifier: BSD-2-Clause
#include "preload/member.h"

#include <rdma/rsocket.h>
#include <stdlib.h>

#include "preload/mirror.h"
#include "preload/real.h"
#include "util/fork.h"
#include "util/macros.h"

/* The descriptor that belongs in the mirror, or -1. */
static int to_be_mirrored(const struct conduit *conduit, int fd)
{
	const enum conduit_state state = conduit->state;

	switch (state) {
	case TRYING:
	case ON_RDMA:
	case LISTENING:
		return conduit->rsocket;
	case FORK_CLIENT:
		return fd;
	default:
		return -1;
	}
}

static int control_kernel(struct member *member, int operation)
{
	return REAL(epoll_ctl)(member->epoll_fd, operation, member->fd, &member->event)
		       ? last_error()
		       : 0;
}

static int control_mirror(const struct member *member, int operation)
{
	struct epoll_event event = { member->event.events, { .u64 = (uint32_t)member->fd } };

	return repoll_ctl(member->mirror, operation, member->mirrored, &event) ? last_error() : 0;
}

/* The program may have closed the set since, and got its number again for another. */
static bool has_live_mirror(const struct member *member)
{
	return member->mirror >= 0 && mirror_find(member->epoll_fd) == member->mirror;
}

static int control_both(struct member *member, int operation)
{
	int ret = -ENOENT;

	if (has_live_mirror(member))
		ret = control_mirror(member, operation);
	if (member->in_kernel)
		ret = control_kernel(member, operation);
	return ret;
}

static int place(const struct conduit *conduit, struct member *member)
{
	int ret = 0;

	member->mirrored = to_be_mirrored(conduit, member->fd);
	member->in_kernel =
		member->mirrored < 0 || (conduit->state == LISTENING && conduit->hears_tcp);
	member->mirror = -1;
	if (member->mirrored >= 0) {
		member->mirror = mirror_provide(member->epoll_fd);
		ret = member->mirror < 0 ? member->mirror : control_mirror(member, EPOLL_CTL_ADD);
	}
	if (!ret && member->in_kernel) {
		ret = control_kernel(member, EPOLL_CTL_ADD);
		if (ret && member->mirror >= 0)
			control_mirror(member, EPOLL_CTL_DEL);
	}
	return ret;
}

static void drop(struct member **link)
{
	struct member *member = *link;

	*link = member->next;
	free(member);
}

static struct member **find(struct conduit *conduit, int epoll_fd, int fd)
{
	struct member **link = &conduit->members;

	while (*link && ((*link)->epoll_fd != epoll_fd || (*link)->fd != fd))
		link = &(*link)->next;
	return link;
}

static int add(struct conduit *conduit, struct member wanted)
{
	struct member **link = find(conduit, wanted.epoll_fd, wanted.fd);
	struct member *member = malloc(sizeof(*member));
	const int ret = member ? place(conduit, &wanted) : -ENOMEM;

	if (ret) {
		free(member);
		return ret;
	}
	if (*link)
		drop(link);
	*member = wanted;
	member->next = conduit->members;
	conduit->members = member;
	return 0;
}

int member_control(struct conduit *conduit, int epoll_fd, int operation, int fd,
		   const struct epoll_event *event)
{
	struct member **link = find(conduit, epoll_fd, fd);
	struct member changed;
	int ret;

	if (operation != EPOLL_CTL_DEL && !event)
		return -EFAULT;
	if (operation == EPOLL_CTL_ADD)
		return add(conduit,
			   (struct member){ .epoll_fd = epoll_fd, .fd = fd, .event = *event });
	/* The kernel knows the error, or has it under another descriptor of the set. */
	if (!*link)
		return BY_KERNEL;
	changed = **link;
	if (operation != EPOLL_CTL_DEL)
		changed.event = *event;
	ret = control_both(&changed, operation);
	if (!ret && operation == EPOLL_CTL_DEL)
		drop(link);
	else if (!ret)
		**link = changed;
	return ret;
}

const struct member *member_in_mirror(const struct conduit *conduit, int mirror, int fd)
{
	const struct member *member = conduit->members;

	while (member && (member->mirror != mirror || member->fd != fd))
		member = member->next;
	return member;
}

void members_move(struct conduit *conduit)
{
	for (struct member **link = &conduit->members; *link;) {
		struct member *member = *link;
		const bool stays = member->mirror < 0 && to_be_mirrored(conduit, member->fd) < 0;
		const int gone = stays ? 0 : control_both(member, EPOLL_CTL_DEL);
		const int ret = stays || gone ? 0 : place(conduit, member);

		if (ret)
			trace_error(NULL, "preload: fd %d has dropped out of an epoll set: %s",
				    member->fd, trace_result(ret));
		if (ret || gone || conduit->state == ON_KERNEL)
			drop(link);
		else
			link = &member->next;
	}
}

void members_forget(struct conduit *conduit, int fd)
{
	for (struct member **link = &conduit->members; *link;) {
		struct member *member = *link;

		if (fd >= 0 && member->fd != fd) {
			link = &member->next;
			continue;
		}
		/* A child's close leaves the parent's sets alone. */
		if (conduit->generation == fork_generation() && has_live_mirror(member))
			control_mirror(member, EPOLL_CTL_DEL);
		drop(link);
	}
}
