/* SPDX-License-Identifier: BSD-2-Clause */
/* Stands in front of malloc() for the whole process: the library, libibverbs and libc. */
#ifndef TEST_ALLOCATOR_H
#define TEST_ALLOCATOR_H

#include <stdbool.h>

/* The nth allocation from now, counting from 1, fails with ENOMEM. 0 withdraws the plan. */
void fail_allocation(long nth);
bool allocation_failure_is_pending(void);

/* The blocks that are not freed yet. Always 0 under ASan, which looks for leaks by itself. */
long count_heap_blocks(void);

#endif
