/* SPDX-License-Identifier: BSD-2-Clause */
/* The parent's part in the checks: it watches the sides, and makes a result of their verdicts. */
#ifndef SELFTEST_TASKS_H
#define SELFTEST_TASKS_H

#include <poll.h>

#include "selftest.h"

/* Each task has two descriptors, and 1,024 is a usual limit. */
#define MAX_TASKS     256
#define MAX_OTHER_FDS 64

/* Takes over @control. There must be fewer than MAX_TASKS. */
void start_task(struct run *run, size_t path, unsigned int check, bool is_listener, int control,
		uint64_t seed, int timeout_ms);
size_t count_tasks(void);
/* Waits for the tasks and for @others, as poll() does, and takes the tasks a step further. */
void advance_tasks(struct run *run, struct pollfd *others, size_t count, int timeout_ms);

#endif
