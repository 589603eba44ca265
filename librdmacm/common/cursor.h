/* SPDX-License-Identifier: BSD-2-Clause */
/* A position in the caller's iovecs. */
#ifndef COMMON_CURSOR_H
#define COMMON_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

struct cursor {
	const struct iovec *iov;
	size_t offset;
	size_t left;
};

/*
 * Fails as the vector system calls do: -EINVAL for too many iovecs or bytes, -EFAULT for NULL. A
 * NULL buffer is allowed if the bytes are `unwanted`, and they are then thrown away.
 */
int cursor_start(struct cursor *cursor, const struct iovec *iov, size_t count, bool unwanted);

/* Each function advances the cursor by `size`, which must not exceed cursor->left. */
void cursor_gather(struct cursor *cursor, void *to, size_t size);
void cursor_scatter(struct cursor *cursor, const void *from, size_t size);
void cursor_skip(struct cursor *cursor, size_t size);

#endif
