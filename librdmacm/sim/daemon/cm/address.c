// SPDX-License-Identifier: BSD-2-Clause
/* Address resolution: which port an id uses, and which port it talks to. */
#include "sim/daemon/cm/internal.h"

#include <string.h>

#include "sim/daemon/links.h"

/* No port answers for the destination, so the resolution fails only when it times out. */
#define NO_ANSWER  (-ETIMEDOUT)
#define UNANSWERED "no port that this one can reach has the address"

/* The interval between ARP requests. */
#define RETRY_NS NS_PER_S

/* The destination is on a host interface without an RDMA device. An event reports this. */
#define NO_DEVICE (-ENXIO)

struct port_pair {
	struct port_address from; /* set if the id has no device yet; `address` may be NULL */
	struct sim_port_ref to;
};

static bool suits(const struct cm_id *id, struct sim_port_ref place)
{
	return place.device->is_infiniband ||
	       (!id_is_native(id) && id->port_space != RDMA_PS_IPOIB);
}

/* Chooses the port that has the exact address, else the first active one, else the first. */
static int find_loopback(const struct cm_id *id, struct port_pair *ports)
{
	struct sim_port_ref first = { 0 };
	struct sim_port_ref each = { 0 };

	if (id->dst.sa.sa_family != AF_INET6 || id->dst.in6.sin6_scope_id)
		ports->from = network_find_owner(id->host, &id->dst);
	if (ports->from.address && suits(id, ports->from.place))
		return 0;
	while (topology_next(&topology_page->topology, id->host, &each) &&
	       !(suits(id, each) && each.port->active))
		if (!first.device)
			first = each;
	ports->from.place = each.device ? each : first;
	if (!ports->from.place.device)
		return -ENODEV;
	ports->from.address = network_loopback_on(ports->from.place, id->dst.sa.sa_family);
	return 0;
}

static bool is_on_subnet_of(struct sim_port_ref place, const union ibv_gid *gid)
{
	union ibv_gid own;

	for (unsigned int i = 0; i < topology_gid_count(place.device); i++)
		if (topology_gid(place, i, &own) &&
		    own.global.subnet_prefix == gid->global.subnet_prefix &&
		    (place.port->active || own.global.interface_id == gid->global.interface_id))
			return true;
	return false;
}

/* As in the kernel, an earlier port on the subnet wins over the one that has the GID. */
static int find_native(const struct cm_id *id, struct port_pair *ports)
{
	const union ibv_gid gid = sockaddr_gid(&id->dst);
	struct sim_port_ref *place = &ports->from.place;

	while (topology_next(&topology_page->topology, id->host, place))
		if (network_pkey_index(*place, be16toh(id->dst.ib.sib_pkey)) >= 0 &&
		    is_on_subnet_of(*place, &gid))
			return 0;
	return -ENODEV;
}

/* All RoCE ports share one link, and so do the InfiniBand ports in each partition. */
static bool is_reachable(struct sim_port_ref from, uint16_t pkey, struct port_address owner)
{
	if (!owner.address || owner.place.device->is_infiniband != from.device->is_infiniband)
		return false;
	if (owner.place.device->is_infiniband && !network_same_partition(pkey, owner.address->pkey))
		return false;
	return owner.place.port == from.port ||
	       (network_port_works(from) && network_port_works(owner.place) &&
		!links_obstacle(from, owner.place));
}

static int find_by_ip(const struct cm_id *id, struct port_pair *ports)
{
	const struct port_address owner = network_find_owner(id->host, &id->dst);
	struct sim_port_ref from = id->place;
	uint16_t pkey = id->pkey;

	ports->to = owner.place;
	if (!from.device && !owner.address && network_host_has(&id->dst))
		return NO_DEVICE;
	if (!from.device) {
		ports->from = network_find_source_for(id->host, &id->dst);
		if (!ports->from.address)
			return -ENETUNREACH;
		from = ports->from.place;
		pkey = ports->from.address->pkey;
	}
	return network_is_multicast(&id->dst) || is_reachable(from, pkey, owner) ? 0 : NO_ANSWER;
}

static int find_ports(const struct cm_id *id, struct port_pair *ports)
{
	*ports = (struct port_pair){ 0 };
	if (!sockaddr_is_specific(&id->dst))
		return id->place.device ? 0 : find_loopback(id, ports);
	if (id_is_native(id))
		return id->place.device ? 0 : find_native(id, ports);
	return find_by_ip(id, ports);
}

/* Both ends of a loopback connection show the same address. */
static union sockaddr_any loopback_source(const struct cm_id *id)
{
	const __be32 ipv4 = htobe32(INADDR_LOOPBACK);

	if (id->dst.sa.sa_family != AF_INET)
		return sockaddr_from_host(id->dst.sa.sa_family, &in6addr_loopback);
	return network_find_owner(id->host, &id->dst).address ? id->dst
							      : sockaddr_from_host(AF_INET, &ipv4);
}

static void assign_source(struct cm_id *id, struct port_address from)
{
	union sockaddr_any host = loopback_source(id);

	if (from.address) {
		bind_attach(id, from);
	} else {
		id->place = from.place;
		id->sgid = from.place.port->gid;
		id->pkey = SIM_DEFAULT_PKEY;
	}
	if (sockaddr_is_specific(&id->dst)) {
		host = from.address ? from.address->ip : sockaddr_from_host(AF_IB, &id->sgid);
		if (id_is_native(id))
			id->pkey = be16toh(id->src.ib.sib_pkey);
	}
	if (id->src.sa.sa_family == AF_INET6 && !sockaddr_is_link_local(&host))
		host.in6.sin6_scope_id = id->src.in6.sin6_scope_id;
	else if (id_is_native(id))
		host.ib.sib_scope_id = id->src.ib.sib_scope_id;
	sockaddr_set_host(&id->src, &host);
}

static void assign_ports(struct cm_id *id, const struct port_pair *ports)
{
	if (!id->place.device)
		assign_source(id, ports->from);
	if (!sockaddr_is_specific(&id->dst)) {
		id->remote = id->place;
		id->dgid = id->sgid;
		return;
	}
	id->remote = ports->to;
	if (id_is_native(id) || !id->place.device->is_infiniband)
		id->dgid = sockaddr_gid(&id->dst);
	else if (ports->to.port)
		id->dgid = ports->to.port->gid;
}

static void fail(struct cm_id *id, int status, const char *cause)
{
	id->stage = STAGE_BOUND;
	event_raise(id, RDMA_CM_EVENT_ADDR_ERROR, status, cause);
}

static void time_out(struct timer *timer)
{
	fail(id_of_timer(timer), NO_ANSWER, UNANSWERED);
}

static void finish(struct timer *timer)
{
	struct cm_id *id = id_of_timer(timer);
	const char *cause = UNANSWERED;
	struct port_pair ports;
	int status = find_ports(id, &ports);

	if (id->fault) {
		status = NO_ANSWER;
		cause = "a fault was ordered for this address resolution";
	} else if (status == NO_DEVICE) {
		status = -ENODEV;
		cause = "the machine has the address, but no simulated port has";
	} else if (!status && !id->place.device && id->port_space == RDMA_PS_IPOIB &&
		   sockaddr_is_specific(&id->dst) && !suits(id, ports.from.place)) {
		status = -EINVAL;
		cause = "RDMA_PS_IPOIB needs an InfiniBand port";
	}
	if (status) {
		fail(id, status, cause);
		return;
	}
	assign_ports(id, &ports);
	id->stage = STAGE_HAS_ADDRESS;
	event_raise(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0, NULL);
}

static void ask(struct timer *timer)
{
	static const struct id_inquiry inquiry = { ask, finish, time_out };
	struct cm_id *id = id_of_timer(timer);
	struct port_pair ports;
	const int ret = find_ports(id, &ports);
	int64_t wait_ns = ret == NO_ANSWER ? NEVER : 0;

	if (!ret)
		wait_ns = message_round_trip(id->place.device ? id->place : ports.from.place,
					     ports.to);
	id_await_answer(id, &inquiry, wait_ns, exchange_shorten(RETRY_NS));
}

static void start(struct timer *timer)
{
	struct cm_id *id = id_of_timer(timer);

	id->deadline = clock_ns_after(id->timeout_ns);
	id_after(id, 0, id->fault ? finish : ask);
}

void address_retry_pending(void)
{
	for (uint32_t i = 0; i < id_handle_limit(); i++) {
		struct cm_id *id = id_at(i);
		struct port_pair ports;

		if (id && id->stage == STAGE_FINDING_ADDRESS &&
		    (id->timer.expired == ask || id->timer.expired == time_out) &&
		    !find_ports(id, &ports))
			id_after(id, 0, ask);
	}
}

static union sockaddr_any wildcard_for(const union sockaddr_any *dst)
{
	union sockaddr_any src = sockaddr_from_host(dst->sa.sa_family, &in6addr_any);

	if (dst->sa.sa_family == AF_INET6)
		src.in6.sin6_scope_id = dst->in6.sin6_scope_id;
	else if (dst->sa.sa_family == AF_IB)
		src.ib.sib_pkey = dst->ib.sib_pkey;
	return src;
}

int address_resolve(struct cm_id *id, const union sockaddr_any *src, const union sockaddr_any *dst,
		    int64_t timeout_ns, bool may_bind_low_ports)
{
	const union sockaddr_any source = src->sa.sa_family ? *src : wildcard_for(dst);
	struct fault_verdict verdict;
	struct port_pair ports;
	int ret = 0;

	if (id->stage == STAGE_NEW)
		ret = bind_id(id, &source, dst, may_bind_low_ports);
	else if (id->stage == STAGE_BOUND)
		id->dst = *dst;
	else
		ret = id_deny_stage(id, "only a new or bound id can resolve an address");
	if (ret)
		return ret;
	if (id->src.sa.sa_family != dst->sa.sa_family)
		return deny(EINVAL, "the source and the destination differ in family");

	ret = find_ports(id, &ports);
	if (ret && ret != NO_ANSWER && ret != NO_DEVICE)
		return deny(-ret, "no port is on the subnet of %s", sockaddr_format(&dst->sa).text);
	verdict = faults_apply(FAULT_AT_ADDRESS);
	id->fault = verdict.action;
	id->stage = STAGE_FINDING_ADDRESS;
	id->timeout_ns = timeout_ns;
	id_after(id, verdict.delay_ns, start);
	return 0;
}
