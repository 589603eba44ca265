/* SPDX-License-Identifier: BSD-2-Clause */
/* The sending end of a link: its properties, its queue and its random choices. */
#include "sim/verbs/link.h"

#include <sys/mman.h>

#include "sim/common/random.h"
#include "sim/libc/session.h"
#include "sim/verbs/syscalls.h"
#include "sim/verbs/transport.h"

/* How far a QP may run ahead of the link. It goes on once half of that has left. */
#define BACKLOG_NS (2 * NS_PER_MS)

enum {
	/* The headers and checksums of each packet on a wire. */
	INFINIBAND_OVERHEAD = 26,
	ROCE_OVERHEAD = 58,
};

static struct sim_queues_page *queues_page;
static uint32_t process_number; /* among those of its host, from 1 */
static uint64_t jitter_draws;

static const struct sim_links *links(void)
{
	return &session_topology_page()->links;
}

struct sim_link link_between(struct host_pair hosts)
{
	const struct sim_link link = links()->between[hosts.from][hosts.to];

	atomic_signal_fence(memory_order_seq_cst);
	return link;
}

void link_examine(struct route *route, const struct sim_device *from, const struct sim_device *to)
{
	const struct sim_links *all = links();
	const struct sim_link *link;

	route->hosts = (struct host_pair){ from->host, to ? to->host : from->host };
	link = &all->between[route->hosts.from][route->hosts.to];
	route->is_watched =
		all->is_captured || all->has_work_faults || link->loss || link_delays(link);
	if (to && !route->drop_reason)
		route->drop_reason = link_obstacle(all, from->host, to->host);
}

/* Without a descriptor to spare, the process has the link's bandwidth to itself for now. */
static struct sim_queues_page *queues(void)
{
	static struct sim_queues_page unshared;
	void *page;
	int fd = -1;

	if (queues_page)
		return queues_page;
	if (session_call(SIM_CALL_OPEN_QUEUES, &(struct sim_exchange){ .reply_fd = &fd }))
		return &unshared;
	page = mmap(NULL, sizeof(*queues_page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	raw_close(fd);
	if (page == MAP_FAILED)
		return &unshared;
	queues_page = page;
	return page;
}

/* Process and QP numbers depend on what other hosts do meanwhile, so they stay out of this. */
static uint64_t process_seed(struct host_pair hosts)
{
	if (!process_number)
		process_number = atomic_fetch_add(&queues()->processes[hosts.from], 1) + 1;
	return random_mix(session_topology_page()->seed,
			  (uint64_t)process_number << 32 | hosts.from << 8 | hosts.to);
}

uint64_t link_random(const struct qp *qp, struct host_pair hosts, uint64_t choice)
{
	return random_mix(random_mix(process_seed(hosts), qp->serial), choice);
}

static uint32_t wire_size(uint32_t size, enum ibv_mtu mtu, bool on_infiniband)
{
	return size +
	       packet_count(size, mtu) * (on_infiniband ? INFINIBAND_OVERHEAD : ROCE_OVERHEAD);
}

/* Writes the arrival time of the next packet, and returns how long that waits for the link. */
static int64_t announce(struct shm_channel *shm, const struct sim_link *link,
			struct host_pair hosts, uint32_t bytes)
{
	const uint64_t random = random_mix(~process_seed(hosts), jitter_draws++);
	const int64_t now = clock_now_ns();
	const struct sim_transit transit =
		link_transmit(link, &queues()->queues[hosts.from][hosts.to], bytes, now, random);

	ring_write(&shm->out, &(struct packet){ .kind = PACKET_ARRIVAL,
						.from_port = hosts.from,
						.to_port = hosts.to,
						.address = (uint64_t)transit.arrival });
	shm->transit_ns = transit.arrival - now;
	return transit.departure - now;
}

void *link_reserve_request(struct qp *qp, struct shm_channel *shm, struct host_pair hosts,
			   uint32_t size)
{
	const struct sim_link link = link_between(hosts);
	const enum ibv_mtu mtu =
		qp->ibv.qp_type == IBV_QPT_UD ? qp_port_mtu(qp) : qp->attr.path_mtu;
	int64_t backlog_ns;

	shm->transit_ns = 0;
	if (!link_delays(&link))
		return ring_reserve(&shm->out, size);
	if (!ring_reserve(&shm->out, size + sizeof(struct packet)))
		return NULL;
	backlog_ns = announce(shm, &link, hosts,
			      wire_size(size, mtu, context_of(qp->ibv.context)->is_infiniband));
	/* Pausing after a packet, and not before it, gives each QP its turn. */
	if (backlog_ns > BACKLOG_NS)
		retry_pause(qp, PAUSE_BRIEF, clock_ns_after(backlog_ns - BACKLOG_NS / 2));
	return ring_reserve(&shm->out, size);
}

void *link_reserve_response(struct shm_channel *shm, const struct packet *request, uint32_t size)
{
	const struct host_pair hosts = { shm->hosts.to, shm->hosts.from };
	const struct sim_link link = link_between(hosts);
	const uint32_t room = size > MAX_REASON ? size : MAX_REASON;

	if (!shm->has_hosts || !link_delays(&link))
		return ring_reserve(&shm->out, room);
	if (!ring_reserve(&shm->out, room + sizeof(struct packet)))
		return NULL;
	/* Only InfiniBand has LIDs. */
	announce(shm, &link, hosts, wire_size(size, request->mtu, request->source_lid));
	return ring_reserve(&shm->out, room);
}

enum ibv_wc_status link_count_work(void)
{
	const int ret = links()->has_work_faults
				? session_call(SIM_CALL_COUNT_WORK, &(struct sim_exchange){ 0 })
				: 0;

	return ret > 0 && ret <= IBV_WC_GENERAL_ERR ? (enum ibv_wc_status)ret : IBV_WC_SUCCESS;
}

void link_forget(void)
{
	process_number = 0;
	jitter_draws = 0;
}
