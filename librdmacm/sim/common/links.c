// SPDX-License-Identifier: BSD-2-Clause
#include "sim/common/links.h"

#include <sys/param.h>

/* Sets `*time` to `duration` after itself or after `earliest`, but to no more than `latest`. */
static int64_t advance(_Atomic int64_t *time, int64_t earliest, int64_t duration, int64_t latest)
{
	int64_t before = atomic_load(time);
	int64_t after;

	do
		after = MIN(MAX(before, earliest), latest - duration) + duration;
	while (!atomic_compare_exchange_weak(time, &before, after));
	return after;
}

struct sim_transit link_transmit(const struct sim_link *link, struct sim_link_queue *queue,
				 uint32_t bytes, int64_t now, uint64_t random)
{
	const int64_t latest = now + SIM_LONGEST_TRANSIT_NS;
	const int64_t jitter_ns = (int64_t)(random % ((uint64_t)link->jitter_ns + 1));
	struct sim_transit transit = { .departure = now };

	if (link->bits_per_second) {
		const uint64_t duration = (uint64_t)bytes * 8 * NS_PER_S / link->bits_per_second;

		transit.departure = advance(&queue->last_departure, now, (int64_t)duration, latest);
	}
	transit.arrival = advance(&queue->last_arrival,
				  transit.departure + link->latency_ns + jitter_ns, 0, latest);
	return transit;
}
