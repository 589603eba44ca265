/* SPDX-License-Identifier: BSD-2-Clause */
/* An endless text in which a gap, a repeat or a stray byte shows. It has no NUL. */
#ifndef PRELOAD_PATTERN_H
#define PRELOAD_PATTERN_H

#include <stddef.h>

/* A prime, so that no buffer's size is a multiple of it. */
#define PATTERN_PERIOD 65521

/* The next PATTERN_PERIOD bytes from this offset. */
const char *pattern_at(size_t offset);
/* How many of the bytes, from the first on, are the pattern's at this offset. */
size_t pattern_match(const char *bytes, size_t offset, size_t size);

#endif
