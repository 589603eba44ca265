/* SPDX-License-Identifier: BSD-2-Clause */
/* What has reached the subnet administrator, which on a real subnet is the costly part. */
#ifndef SIM_FABRIC_CM_COUNTS_H
#define SIM_FABRIC_CM_COUNTS_H

#include <stdint.h>

extern uint64_t path_query_count;
extern uint64_t join_count;

#endif
