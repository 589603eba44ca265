// SPDX-License-Identifier: BSD-2-Clause
/* Events in words. */
#include <rdma/rdma_cma.h>

#include "util/api.h"
#include "util/macros.h"

#define NAME(event) [RDMA_CM_EVENT_##event] = "RDMA_CM_EVENT_" #event

static const char *const names[] = {
	NAME(ADDR_RESOLVED),   NAME(ADDR_ERROR),       NAME(ROUTE_RESOLVED), NAME(ROUTE_ERROR),
	NAME(CONNECT_REQUEST), NAME(CONNECT_RESPONSE), NAME(CONNECT_ERROR),  NAME(UNREACHABLE),
	NAME(REJECTED),	       NAME(ESTABLISHED),      NAME(DISCONNECTED),   NAME(DEVICE_REMOVAL),
	NAME(MULTICAST_JOIN),  NAME(MULTICAST_ERROR),  NAME(ADDR_CHANGE),    NAME(TIMEWAIT_EXIT),
};

API const char *rdma_event_str(enum rdma_cm_event_type event)
{
	return (unsigned int)event < ARRAY_SIZE(names) ? names[event] : "UNKNOWN EVENT";
}
