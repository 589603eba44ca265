/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether the kernel could pin a range of this process's memory. */
#ifndef SIM_VERBS_MAPPING_H
#define SIM_VERBS_MAPPING_H

#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

/* -EFAULT if it could not. */
int mapping_check(void *start, size_t length, bool for_writing);

#endif
