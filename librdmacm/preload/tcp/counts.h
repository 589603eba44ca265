/* SPDX-License-Identifier: BSD-2-Clause */
/* What the wrappers have seen pass through the kernel's socket, in each direction. */
#ifndef PRELOAD_TCP_COUNTS_H
#define PRELOAD_TCP_COUNTS_H

#include "common/cursor.h"
#include "preload/base/shared.h"

/* Counts the cursor's next `size` bytes, and advances the cursor past them. */
void stream_count_add(struct stream_count *count, struct cursor *cursor, size_t size);

/*
 * Returns a digest of the first bytes of the two streams, which shows the peer that we know them.
 * It covers `paused` up to the offset `pause`, and `other` unless that is NULL.
 */
uint64_t stream_count_digest(const struct stream_count *paused, uint64_t pause,
			     const struct stream_count *other);

#endif
