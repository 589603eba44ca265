/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What librspreload needs to hear from the libraries below it. The symbols are weak, so without
 * the preload these calls do nothing.
 */
#ifndef COMMON_PRELOAD_HOOKS_H
#define COMMON_PRELOAD_HOOKS_H

#include <stdbool.h>

#define PRELOAD_HOOK __attribute__((weak, visibility("default")))

PRELOAD_HOOK int rspreload_hide_fd(int fd);
PRELOAD_HOOK bool rspreload_is_caller(void);
PRELOAD_HOOK void rspreload_adopt_thread(void);
PRELOAD_HOOK bool rspreload_take_interruption(bool obeys_restart);
/* See signals_hold(). */
PRELOAD_HOOK void rspreload_defer_handlers(void);
PRELOAD_HOOK void rspreload_resume_handlers(void);
/* See common/stat.c. */
PRELOAD_HOOK struct stat_table *rspreload_stat_table(void);

/*
 * For a new close-on-exec descriptor that outlives the call. A preloaded program does not know of
 * it, so the preload keeps it from the program's close() and dup2(). Returns its new number. A
 * negative number is passed through, with errno.
 */
static inline int fd_hide(int fd)
{
	return rspreload_hide_fd ? rspreload_hide_fd(fd) : fd;
}

static inline bool preload_is_loaded(void)
{
	return rspreload_is_caller;
}

/* Whether the current public call was made by the preload, and not by the program. */
static inline bool preload_is_caller(void)
{
	return rspreload_is_caller && rspreload_is_caller();
}

/*
 * For a new thread that a signal handler may wait for. The preload then keeps the thread out of
 * the program's malloc(), whose lock the interrupted code may hold.
 */
static inline void preload_adopt_thread(void)
{
	if (rspreload_adopt_thread)
		rspreload_adopt_thread();
}

/*
 * Call before a sleep. Returns true, once, if a handler has run during the preloaded program's
 * call, so that the sleep must give EINTR.
 */
static inline bool preload_take_interruption(bool obeys_restart)
{
	return rspreload_take_interruption && rspreload_take_interruption(obeys_restart);
}

#endif
