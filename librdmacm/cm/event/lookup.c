// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/event.h"

void lookup_set_running(struct id *id, bool is_running)
{
	id->lookup.is_running = is_running;
}

struct rdma_addrinfo *lookup_swap_result(struct id *id, struct rdma_addrinfo *result)
{
	struct rdma_addrinfo *previous = id->lookup.result;

	id->lookup.result = result;
	return previous;
}

void lookup_time_out(struct id *id)
{
	id->lookup.is_running = false;
	id->lookup.timeouts++;
	if (id->lookup.service_query == SERVICE_AWAITED)
		id->lookup.service_query = SERVICE_OVERDUE;
}
