/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/process.h"

#include "sim/common/random.h"
#include "sim/libc/session.h"

struct lock verbs_lock = LOCK_INITIALIZER;

static struct sim_topology topology;
static unsigned int version;

unsigned int view_version(void)
{
	const struct sim_board *board = session_board();

	if (version != board->sequence + 1)
		version = board_copy_topology(board, &topology) + 1;
	return version;
}

const struct sim_topology *view(void)
{
	view_version();
	return &topology;
}

struct sim_place view_place(uint32_t device_index, unsigned int port)
{
	const struct sim_device *device = topology_device(view(), device_index);

	if (!device || !port || port > device->port_count)
		return (struct sim_place){ 0 };
	return (struct sim_place){ device, &device->ports[port - 1] };
}

uint32_t verbs_random(void)
{
	static uint64_t state;

	if (!state)
		state = session_board()->seed ^ (uint64_t)session_number() << 32;
	return (uint32_t)random_next(&state);
}
