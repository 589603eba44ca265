/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef EXHAUSTION_RESOURCES_H
#define EXHAUSTION_RESOURCES_H

#include "trial.h"

/* One allocation of the process fails, or one kernel command or verb. */
extern const struct fault failed_allocation, failed_call;

/* The kernel's own limits. A level is a free descriptor or page. */
extern const struct fault few_descriptors, little_memory, little_locked_memory;

/*
 * Makes RLIMIT_MEMLOCK apply to this process for good, although it is root. No channel may be open.
 */
void submit_to_locked_memory_limit(void);

#endif
