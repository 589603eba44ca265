// SPDX-License-Identifier: BSD-2-Clause
#include "preload/direct/shadow.h"

#include "preload/base/caller.h"
#include "preload/base/real.h"
#include "preload/base/rsocket_calls.h"

static int create(struct epoll_set *set)
{
	struct epoll_event event = { .events = EPOLLIN };
	int ret;
	int fd;

	preload_is_calling = true;
	fd = repoll_create(EPOLL_CLOEXEC);
	preload_is_calling = false;
	if (fd < 0)
		return last_error();
	event.data.u64 = SHADOW_KEY_MARK + (uint32_t)fd;
	if (REAL(epoll_ctl)(set->fd, EPOLL_CTL_ADD, fd, &event)) {
		ret = last_error();
		rclose(fd);
		return ret;
	}
	set->shadow = fd;
	return 0;
}

int shadow_provide(struct epoll_set *set)
{
	int ret;

	lock_acquire(&epoll_sets_lock);
	ret = set->shadow < 0 ? create(set) : 0;
	lock_release(&epoll_sets_lock);
	return ret;
}
