/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/process.h"

#include "sim/common/random.h"
#include "sim/libc/session.h"

struct lock verbs_lock;

static struct sim_topology topology;
static unsigned int version;

unsigned int topology_version(void)
{
	const struct sim_topology_page *page = session_topology_page();

	if (version != page->sequence + 1)
		version = topology_page_copy(page, &topology) + 1;
	return version;
}

const struct sim_topology *current_topology(void)
{
	topology_version();
	return &topology;
}

struct sim_port_ref current_port(uint32_t device_index, unsigned int port)
{
	const struct sim_device *device = topology_device(current_topology(), device_index);

	if (!device || !port || port > device->port_count)
		return (struct sim_port_ref){ 0 };
	return (struct sim_port_ref){ device, &device->ports[port - 1] };
}

int current_port_slot(uint32_t device_index, unsigned int port)
{
	const struct sim_port_ref place = current_port(device_index, port);

	return place.port ? (int)topology_port_slot(&topology, place) : -1;
}

uint32_t verbs_random(void)
{
	static uint64_t state;

	if (!state)
		state = session_topology_page()->seed ^ (uint64_t)session_number() << 32;
	return (uint32_t)random_next(&state);
}
