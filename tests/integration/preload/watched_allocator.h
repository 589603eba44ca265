/* SPDX-License-Identifier: BSD-2-Clause */
/* The test program's allocator: glibc's, with a count of the calls from all threads. */
#ifndef PRELOAD_WATCHED_ALLOCATOR_H
#define PRELOAD_WATCHED_ALLOCATOR_H

unsigned long allocator_calls(void);

#endif
