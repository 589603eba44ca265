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

/*
 * For a new close-on-exec descriptor that outlives the call. A preloaded program does not know of
 * it, so the preload keeps it from the program's close() and dup2(). Returns its new number. A
 * negative number is passed through, with errno.
 */
static inline int fd_hide(int fd)
{
	return rspreload_hide_fd ? rspreload_hide_fd(fd) : fd;
}

/* Whether the current public call was made by the preload, and not by the program. */
static inline bool preload_is_caller(void)
{
	return rspreload_is_caller && rspreload_is_caller();
}

#endif
