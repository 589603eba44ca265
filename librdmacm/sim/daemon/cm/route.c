// SPDX-License-Identifier: BSD-2-Clause
/* Route resolution: paths from the SA, RoCE paths, and paths that the program sets. */
#include "sim/daemon/cm/internal.h"

#include <string.h>

#include "common/clock.h"

enum {
	ROCE_PACKET_LIFE = 16,
	SA_TRIES = 10, /* within the time-out */
};

static uint64_t query_count;

uint64_t route_query_count(void)
{
	return query_count;
}

static uint32_t source_flow_info(const struct cm_id *id)
{
	if (id->src.sa.sa_family == AF_INET)
		return 0;
	return be32toh(id_is_native(id) ? id->src.ib.sib_flowinfo : id->src.in6.sin6_flowinfo);
}

/* The service level is Linux's priority for the type of service. */
static uint16_t service_level_for(uint8_t tos)
{
	static const uint8_t priorities[] = { 0, 2, 6, 4 };

	return priorities[tos >> 3 & 3];
}

static void make_roce_path(struct cm_id *id)
{
	const struct id_options *options = &id->options;
	uint32_t flow_label = source_flow_info(id) & PATH_FLOW_LABEL_MASK;

	if (!flow_label)
		flow_label = 31U * be16toh(sockaddr_port(&id->src.sa)) +
			     be16toh(sockaddr_port(&id->dst.sa));
	id->path = (struct ibv_path_record){
		.dgid = id->dgid,
		.sgid = id->sgid,
		.flowlabel_hoplimit = path_flow_and_hops(flow_label, ROCE_HOP_LIMIT),
		.tclass = options->tos,
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
		.pkey = htobe16(SIM_DEFAULT_PKEY),
		.qosclass_sl = htobe16(service_level_for(options->tos)),
		.mtu = path_exactly(SIM_ROCE_MTU),
		.rate = path_exactly(IBV_RATE_MAX),
		.packetlifetime = path_exactly(options->ack_timeout ? options->ack_timeout - 1U
								    : ROCE_PACKET_LIFE),
	};
}

/* Returns the event's status. */
static int query_sa(struct cm_id *id, const char **cause)
{
	const struct sim_port_ref target =
		topology_find_gid(&topology_page->topology, id->host, &id->dgid, true);
	const int pkey_index = network_pkey_index(id->place, id->pkey);

	*cause = "the port is down, so the subnet administrator does not answer";
	if (!network_port_works(id->place))
		return -ETIMEDOUT;
	query_count++;
	*cause = "no port that is up has the destination's GID and partition";
	if (!network_port_works(target) || pkey_index < 0)
		return -EINVAL;
	id->path = (struct ibv_path_record){
		.service_id = htobe64(id_service(id, &id->dst)),
		.dgid = id->dgid,
		.sgid = id->sgid,
		.dlid = htobe16(target.port->lid),
		.slid = htobe16(id->place.port->lid),
		.tclass = (uint8_t)(source_flow_info(id) >> 20),
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
		.pkey = htobe16(network_pkey_at(pkey_index)),
		.mtu = path_exactly(SIM_INFINIBAND_MTU),
		.rate = path_exactly(SIM_RATE),
		.packetlifetime = path_exactly(SIM_PACKET_LIFE),
	};
	return 0;
}

static void raise_route_resolved(struct cm_id *id)
{
	id->has_path = true;
	id->stage = STAGE_HAS_ROUTE;
	event_raise(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0, NULL);
}

static void fail(struct cm_id *id, int status, const char *cause)
{
	id->stage = STAGE_HAS_ADDRESS;
	event_raise(id, RDMA_CM_EVENT_ROUTE_ERROR, status, cause);
}

static void time_out(struct timer *timer)
{
	fail(id_of_timer(timer), -ETIMEDOUT,
	     "the path queries or their answers are lost, or too slow");
}

static void finish(struct timer *timer)
{
	struct cm_id *id = id_of_timer(timer);
	const char *cause = "a fault was ordered for this route resolution";
	int status = 0;

	if (id->fault)
		status = -ETIMEDOUT;
	else if (id->place.device->is_infiniband)
		status = query_sa(id, &cause);
	else
		make_roce_path(id);
	if (status)
		fail(id, status, cause);
	else
		raise_route_resolved(id);
}

/* The SA is on no host, so a query takes the link between the path's two ends. */
static void ask(struct timer *timer)
{
	static const struct id_inquiry inquiry = { ask, finish, time_out };
	struct cm_id *id = id_of_timer(timer);
	const struct sim_port_ref target =
		topology_find_gid(&topology_page->topology, id->host, &id->dgid, true);

	id_await_answer(id, &inquiry, message_round_trip(id->place, target),
			id->timeout_ns / SA_TRIES);
}

/* Starts a resolution. On success, `verdict` holds any injected fault. */
static int begin(struct cm_id *id, struct fault_verdict *verdict)
{
	if (id->stage != STAGE_HAS_ADDRESS)
		return id_deny_stage(id, "a route needs a resolved address, and no route yet");
	if (!id->place.device->is_infiniband && !id->interface)
		return deny(ENODEV, "a route on RoCE needs an IP address of the port");
	*verdict = faults_apply(FAULT_AT_ROUTE);
	id->fault = verdict->action;
	id->stage = STAGE_FINDING_ROUTE;
	return 0;
}

int route_resolve(struct cm_id *id, int64_t timeout_ns)
{
	struct fault_verdict verdict = { 0 };
	int ret;

	if (!timeout_ns)
		return deny(EINVAL, "the time-out is 0");
	ret = begin(id, &verdict);
	if (ret)
		return ret;
	id->timeout_ns = timeout_ns;
	id->deadline = clock_ns_after(verdict.delay_ns + timeout_ns);
	if (id->fault || !id->place.device->is_infiniband)
		id_after(id, verdict.delay_ns, finish);
	else if (network_port_works(id->place))
		id_after(id, verdict.delay_ns, ask);
	else
		id_after(id, verdict.delay_ns + timeout_ns, finish);
	return 0;
}

static void finish_installing(struct timer *timer)
{
	struct cm_id *id = id_of_timer(timer);

	if (id->fault)
		finish(timer);
	else
		raise_route_resolved(id);
}

/* Injected route faults apply here too, since most paths come from the library or from ibacm. */
int route_install(struct cm_id *id, const uint8_t *paths, size_t size)
{
	struct ibv_path_data entry = { 0 };
	struct fault_verdict verdict = { 0 };
	int ret;

	if (size % sizeof(entry))
		return deny(EINVAL, "paths take %zu bytes each", sizeof(entry));
	for (size_t at = 0; at < size && entry.flags != PATH_FLAGS; at += sizeof(entry))
		memcpy(&entry, paths + at, sizeof(entry));
	if (entry.flags != PATH_FLAGS)
		return deny(EINVAL, "no path has the flags %#x", PATH_FLAGS);
	ret = begin(id, &verdict);
	if (ret)
		return ret;
	id->path = entry.path;
	id_after(id, verdict.delay_ns, finish_installing);
	return 0;
}
