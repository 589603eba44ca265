// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/wakeup.h"

#include <sys/eventfd.h>

#include "preload/base/hidden_fd.h"
#include "preload/base/real.h"

enum {
	WAKEUPS = 64
};

static _Atomic uint64_t borrowed;
static atomic_int fds[WAKEUPS]; /* 0 means not open; a hidden descriptor is never 0 */

static bool try_borrow(int wakeup)
{
	const uint64_t bit = UINT64_C(1) << wakeup;

	return !(borrowed & bit) && !(atomic_fetch_or(&borrowed, bit) & bit);
}

void wakeup_give_back(int wakeup)
{
	borrowed &= ~(UINT64_C(1) << wakeup);
}

int wakeup_borrow(void)
{
	int wakeup = 0;
	int fd;

	while (wakeup < WAKEUPS && !try_borrow(wakeup))
		wakeup++;
	if (wakeup == WAKEUPS)
		return -EBUSY;
	fd = fds[wakeup] ? fds[wakeup] : hidden_fd_add(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (fd < 0) {
		wakeup_give_back(wakeup);
		return fd;
	}
	fds[wakeup] = fd;
	return wakeup;
}

int wakeup_fd(int wakeup)
{
	return fds[wakeup];
}

void wakeup_clear(int wakeup)
{
	eventfd_t count;

	eventfd_read(fds[wakeup], &count);
}

void wakeups_signal(uint64_t wakeups)
{
	for (wakeups &= borrowed; wakeups; wakeups &= wakeups - 1) {
		const int fd = fds[__builtin_ctzll(wakeups)];

		if (fd)
			eventfd_write(fd, 1);
	}
}

void wakeups_close_unused(void)
{
	for (int wakeup = 0; wakeup < WAKEUPS; wakeup++)
		if (fds[wakeup] && try_borrow(wakeup)) {
			hidden_fd_close(atomic_exchange(&fds[wakeup], 0));
			wakeup_give_back(wakeup);
		}
}

void wakeups_close_in_child(void)
{
	borrowed = 0;
	wakeups_close_unused();
}
