/* SPDX-License-Identifier: BSD-2-Clause */
/* The endpoint's calls. Each gives a count or events, or a negative errno. */
#ifndef DIFFERENTIAL_ENDPOINT_H
#define DIFFERENTIAL_ENDPOINT_H

#include <errno.h>

#include "command.h"

static inline int64_t or_errno(int64_t result)
{
	return result < 0 ? -errno : result;
}

/* transfers.c */
int64_t send_pattern(int fd, enum send_call call, size_t offset, size_t size);
int64_t receive_pattern(int fd, enum receive_call call, size_t offset, size_t size);
int64_t fill_with_pattern(int fd, size_t offset, size_t limit);

/* waits.c. The test gives up on a wait that never ends. */
int64_t control_set(const int sets[EPOLL_SETS], enum wait_call set, int operation, int fd);
int64_t wait_for(const int sets[EPOLL_SETS], int fd, enum wait_call call, short awaited);
int64_t count_unread(int fd, size_t awaited);

#endif
