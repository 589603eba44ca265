/* SPDX-License-Identifier: BSD-2-Clause */
/* Events in words. */
#ifndef CM_WIRE_EVENT_TEXT_H
#define CM_WIRE_EVENT_TEXT_H

#include <rdma/rdma_cma.h>

/* What usually helps against the cause that rdma_event_status_str() names; NULL if all is well. */
const char *event_remedy(enum rdma_cm_event_type type, int status);

#endif
