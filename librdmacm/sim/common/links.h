/* SPDX-License-Identifier: BSD-2-Clause */
/* The links between hosts: their faults, and when a packet that is sent now arrives. No I/O. */
#ifndef SIM_COMMON_LINKS_H
#define SIM_COMMON_LINKS_H

#include <stdalign.h>
#include <stdatomic.h>

#include "common/clock.h"
#include "sim/common/topology.h"

#define SIM_CERTAIN_LOSS 1000000000U
/* No packet takes longer, however much is queued before it. */
#define SIM_LONGEST_TRANSIT_NS (3600 * NS_PER_S)

/* The same in both directions. All zeros is a perfect link. */
struct sim_link {
	alignas(8) int64_t latency_ns; /* one way */
	int64_t jitter_ns;	       /* each packet takes up to this much longer */
	uint64_t bits_per_second;      /* 0 for no limit */
	uint32_t loss;		       /* of SIM_CERTAIN_LOSS packets */
	bool is_partitioned;
};

/* Part of the topology page. Its sequence number covers changes to this too. */
struct sim_links {
	bool has_work_faults; /* so each work request needs SIM_CALL_COUNT_WORK */
	bool is_captured;
	bool has_crashed[SIM_MAX_HOSTS];
	struct sim_link between[SIM_MAX_HOSTS][SIM_MAX_HOSTS];
};

/* One direction of a link, which all processes of the sending host share. */
struct sim_link_queue {
	alignas(8) _Atomic int64_t last_departure;
	alignas(8) _Atomic int64_t last_arrival;
};

/* Shared memory that the daemon and every process write, and so distrust. */
struct sim_queues_page {
	struct sim_link_queue queues[SIM_MAX_HOSTS][SIM_MAX_HOSTS];
	/* Numbers a host's processes, which gives each its own random choices. */
	atomic_uint processes[SIM_MAX_HOSTS];
};

/* Why nothing passes between the two hosts, or NULL. */
static inline const char *link_obstacle(const struct sim_links *links, unsigned int from,
					unsigned int to)
{
	if (links->has_crashed[from] || links->has_crashed[to])
		return "a host has crashed";
	return links->between[from][to].is_partitioned ? "a partition separates the hosts" : NULL;
}

static inline bool link_delays(const struct sim_link *link)
{
	return link->latency_ns || link->jitter_ns || link->bits_per_second;
}

static inline bool link_loses(const struct sim_link *link, uint64_t random)
{
	return random % SIM_CERTAIN_LOSS < link->loss;
}

struct sim_transit {
	int64_t departure; /* when the last byte has left */
	int64_t arrival;
};

/* Queues `bytes` on the link at `now`. They arrive no earlier than whatever was queued before. */
struct sim_transit link_transmit(const struct sim_link *link, struct sim_link_queue *queue,
				 uint32_t bytes, int64_t now, uint64_t random);

#endif
