// SPDX-License-Identifier: BSD-2-Clause
#include "sim/daemon/links.h"

#include <sys/mman.h>

#include "common/macros.h"
#include "sim/common/random.h"

enum {
	MAD_PACKET_SIZE = 290, /* with its headers on InfiniBand */
};

static struct sim_queues_page *page;
static int page_fd;

int links_init(void)
{
	page_fd = memfd_create("rdma-sim-queues", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (page_fd < 0 || ftruncate(page_fd, sizeof(*page)) ||
	    fcntl(page_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return last_error();
	page = mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_SHARED, page_fd, 0);
	return page == MAP_FAILED ? last_error() : 0;
}

int links_answer_queues(struct call *call)
{
	call->reply_fd = fcntl(page_fd, F_DUPFD_CLOEXEC, 0);
	return call->reply_fd < 0 ? last_error() : 0;
}

void links_clear_queues(unsigned int first, unsigned int second)
{
	struct sim_link_queue *const both[] = { &page->queues[first][second],
						&page->queues[second][first] };

	for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
		atomic_store(&both[i]->last_departure, 0);
		atomic_store(&both[i]->last_arrival, 0);
	}
}

void links_set_crashed(unsigned int host, bool has_crashed)
{
	topology_begin_change();
	topology_page->links.has_crashed[host] = has_crashed;
	topology_end_change(NULL);
}

const char *links_obstacle(struct sim_port_ref from, struct sim_port_ref to)
{
	return link_obstacle(&topology_page->links, from.device->host, to.device->host);
}

/* Each direction has its own sequence, so that other hosts' traffic cannot change its choices. */
static uint64_t next_random(unsigned int from, unsigned int to)
{
	static uint32_t draws[SIM_MAX_HOSTS][SIM_MAX_HOSTS];

	return random_mix(random_mix(topology_page->seed, from * SIM_MAX_HOSTS + to),
			  draws[from][to]++);
}

int64_t links_send_mad(struct sim_port_ref from, struct sim_port_ref to)
{
	const unsigned int source = from.device->host;
	const unsigned int target = to.device->host;
	const struct sim_link *link = &topology_page->links.between[source][target];
	struct sim_transit transit;
	int64_t now;

	if (links_obstacle(from, to) ||
	    (link->loss && link_loses(link, next_random(source, target))))
		return NEVER;
	if (!link_delays(link))
		return 0;
	now = clock_now_ns();
	transit = link_transmit(link, &page->queues[source][target], MAD_PACKET_SIZE, now,
				next_random(source, target));
	return transit.arrival - now;
}
