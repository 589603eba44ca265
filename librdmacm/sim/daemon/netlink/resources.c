// SPDX-License-Identifier: BSD-2-Clause
/* The nldev commands that list the processes' verbs objects and ids. */
#include "sim/daemon/netlink/netlink.h"

#include "common/macros.h"
#include "sim/daemon/cm/id.h"

/* In the order of the kernel's summary. Ids are the daemon's, and so on no usage page. */
static const struct kind {
	const char *name;
	enum sim_resource_kind resource;
	uint16_t command;
	uint16_t table;
	uint16_t entry;
	uint16_t number;
} kinds[] = {
	{ "pd", SIM_RESOURCE_PD, RDMA_NLDEV_CMD_RES_PD_GET, RDMA_NLDEV_ATTR_RES_PD,
	  RDMA_NLDEV_ATTR_RES_PD_ENTRY, RDMA_NLDEV_ATTR_RES_PDN },
	{ "cq", SIM_RESOURCE_CQ, RDMA_NLDEV_CMD_RES_CQ_GET, RDMA_NLDEV_ATTR_RES_CQ,
	  RDMA_NLDEV_ATTR_RES_CQ_ENTRY, RDMA_NLDEV_ATTR_RES_CQN },
	{ "qp", SIM_RESOURCE_QP, RDMA_NLDEV_CMD_RES_QP_GET, RDMA_NLDEV_ATTR_RES_QP,
	  RDMA_NLDEV_ATTR_RES_QP_ENTRY, RDMA_NLDEV_ATTR_RES_LQPN },
	{ "cm_id", SIM_RESOURCE_NONE, RDMA_NLDEV_CMD_RES_CM_ID_GET, RDMA_NLDEV_ATTR_RES_CM_ID,
	  RDMA_NLDEV_ATTR_RES_CM_ID_ENTRY, RDMA_NLDEV_ATTR_RES_CM_IDN },
	{ "mr", SIM_RESOURCE_MR, RDMA_NLDEV_CMD_RES_MR_GET, RDMA_NLDEV_ATTR_RES_MR,
	  RDMA_NLDEV_ATTR_RES_MR_ENTRY, RDMA_NLDEV_ATTR_RES_MRN },
	{ "ctx", SIM_RESOURCE_CONTEXT, NLDEV_CMD_RES_CTX_GET, NLDEV_ATTR_RES_CTX,
	  NLDEV_ATTR_RES_CTX_ENTRY, RDMA_NLDEV_ATTR_RES_CTXN },
	{ "srq", SIM_RESOURCE_SRQ, NLDEV_CMD_RES_SRQ_GET, NLDEV_ATTR_RES_SRQ,
	  NLDEV_ATTR_RES_SRQ_ENTRY, NLDEV_ATTR_RES_SRQN },
};

/* One pass over a device's resources of one kind. */
struct listing {
	struct nl_exchange *exchange; /* NULL if they are only counted */
	const struct sim_device *device;
	const struct kind *kind;
	uint32_t port;	 /* 0 for any */
	uint32_t number; /* of the one resource that is wanted, unless this is a dump */
	uint64_t count;
	size_t message, table, entry;
};

/* Counts a resource that the request selects. True if its attributes must follow. */
static bool begin_entry(struct listing *listing, uint32_t number, uint32_t port, pid_t pid)
{
	struct nl_exchange *exchange = listing->exchange;

	if ((listing->port && port != listing->port) ||
	    (exchange && !nl_is_dump(exchange) && (number != listing->number || listing->count)))
		return false;
	listing->count++;
	if (!exchange)
		return false;
	listing->message = nl_begin_device(exchange, listing->device);
	if (nl_is_dump(exchange)) {
		listing->table = nl_begin_nest(exchange, listing->kind->table);
		listing->entry = nl_begin_nest(exchange, listing->kind->entry);
	}
	if (port)
		nl_put_u32(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, port);
	nl_put_u32(exchange, listing->kind->number, number);
	nl_put_u32(exchange, RDMA_NLDEV_ATTR_RES_PID, pid);
	return true;
}

static void end_entry(const struct listing *listing)
{
	if (nl_is_dump(listing->exchange)) {
		nl_end_nest(listing->exchange, listing->entry);
		nl_end_nest(listing->exchange, listing->table);
	}
	nl_end_message(listing->exchange, listing->message);
}

static void put_qp(struct nl_exchange *exchange, const struct sim_resource *qp)
{
	if (qp->type == IBV_QPT_RC || qp->type == IBV_QPT_UC) {
		nl_put_u32(exchange, RDMA_NLDEV_ATTR_RES_RQPN, qp->remote_qp_number);
		nl_put_u32(exchange, RDMA_NLDEV_ATTR_RES_RQ_PSN, qp->rq_psn);
	}
	nl_put_u32(exchange, RDMA_NLDEV_ATTR_RES_SQ_PSN, qp->sq_psn);
	if (qp->type != IBV_QPT_UD)
		nl_put_u8(exchange, RDMA_NLDEV_ATTR_RES_PATH_MIG_STATE, IBV_MIG_MIGRATED);
	nl_put_u8(exchange, RDMA_NLDEV_ATTR_RES_TYPE, qp->type);
	nl_put_u8(exchange, RDMA_NLDEV_ATTR_RES_STATE, qp->state);
}

static void put_object(struct nl_exchange *exchange, const struct sim_resource *object,
		       uint32_t parent)
{
	const bool is_in_context =
		object->kind == SIM_RESOURCE_PD || object->kind == SIM_RESOURCE_CQ;

	if (object->parent)
		nl_put_u32(exchange,
			   is_in_context ? RDMA_NLDEV_ATTR_RES_CTXN : RDMA_NLDEV_ATTR_RES_PDN,
			   parent);
	if (is_in_context)
		nl_put_u64(exchange, RDMA_NLDEV_ATTR_RES_USECNT, object->users);
	switch (object->kind) {
	case SIM_RESOURCE_CQ:
		nl_put_u32(exchange, RDMA_NLDEV_ATTR_RES_CQE, object->size);
		nl_put_u8(exchange, NLDEV_ATTR_DEV_DIM, 0);
		break;
	case SIM_RESOURCE_MR:
		nl_put_u32(exchange, RDMA_NLDEV_ATTR_RES_RKEY, object->rkey);
		nl_put_u32(exchange, RDMA_NLDEV_ATTR_RES_LKEY, object->lkey);
		nl_put_u64(exchange, RDMA_NLDEV_ATTR_RES_MRLEN, object->size);
		break;
	case SIM_RESOURCE_SRQ:
		nl_put_u8(exchange, RDMA_NLDEV_ATTR_RES_TYPE, object->type);
		break;
	case SIM_RESOURCE_QP:
		put_qp(exchange, object);
		break;
	default:
		break;
	}
}

static void list_objects(struct listing *listing, const struct usage *usage)
{
	for (uint32_t i = 0; i < usage->capacity; i++) {
		const struct sim_resource object = usage->page->resources[i];
		const uint32_t number =
			object.kind == SIM_RESOURCE_QP ? object.qp_number : usage_number(usage, i);

		if (object.kind != listing->kind->resource ||
		    object.device_index != listing->device->index ||
		    !begin_entry(listing, number, object.port, usage->pid))
			continue;
		put_object(listing->exchange, &object, usage_number(usage, object.parent));
		end_entry(listing);
	}
}

static void put_address(struct nl_exchange *exchange, uint16_t type, const union sockaddr_any *addr)
{
	struct sockaddr_storage storage = { 0 };

	memcpy(&storage, addr, sizeof(*addr));
	if (storage.ss_family)
		nl_put(exchange, type, &storage, sizeof(storage));
}

static void put_id(struct nl_exchange *exchange, const struct cm_id *id)
{
	/* The kernel's enum rdma_cm_state. */
	static const uint8_t states[] = {
		[STAGE_NEW] = 0,	   [STAGE_FINDING_ADDRESS] = 1, [STAGE_HAS_ADDRESS] = 2,
		[STAGE_FINDING_ROUTE] = 3, [STAGE_HAS_ROUTE] = 4,	[STAGE_CONNECTING] = 5,
		[STAGE_DISCONNECTED] = 6,  [STAGE_BOUND] = 7,		[STAGE_LISTENING] = 8,
		[STAGE_REMOVED] = 9,
	};

	if (id->own.qp_num) {
		nl_put_u32(exchange, RDMA_NLDEV_ATTR_RES_LQPN, id->own.qp_num);
		nl_put_u8(exchange, RDMA_NLDEV_ATTR_RES_TYPE, id->qp_type);
	}
	nl_put_u32(exchange, RDMA_NLDEV_ATTR_RES_PS, id->port_space);
	nl_put_u8(exchange, RDMA_NLDEV_ATTR_RES_STATE, states[id->stage]);
	put_address(exchange, RDMA_NLDEV_ATTR_RES_SRC_ADDR, &id->src);
	if (id->stage != STAGE_BOUND && id->stage != STAGE_LISTENING)
		put_address(exchange, RDMA_NLDEV_ATTR_RES_DST_ADDR, &id->dst);
}

/* An id without a device is not listed, except that a wildcard listener is on every device. */
static void list_ids(struct listing *listing)
{
	for (uint32_t i = 0; i < id_handle_limit(); i++) {
		const struct cm_id *id = id_at(i);

		if (!id || id->stage == STAGE_REMOVED || id->host != listing->device->host ||
		    (id->place.device ? id->place.device != listing->device
				      : id->stage != STAGE_LISTENING) ||
		    !begin_entry(listing, i, id->place.port ? sim_port_number(id->place) : 0,
				 id->channel->account->pid))
			continue;
		put_id(listing->exchange, id);
		end_entry(listing);
	}
}

static uint64_t list(struct listing listing)
{
	const struct usage *usage;

	if (listing.kind->resource == SIM_RESOURCE_NONE)
		list_ids(&listing);
	else
		list_for_each(usage, usage_all(), node)
			list_objects(&listing, usage);
	return listing.count;
}

void nldev_put_summary(struct nl_exchange *exchange, const struct sim_device *device)
{
	const size_t table = nl_begin_nest(exchange, RDMA_NLDEV_ATTR_RES_SUMMARY);

	for (const struct kind *kind = kinds; kind < kinds + ARRAY_SIZE(kinds); kind++) {
		const uint64_t count = list((struct listing){ .device = device, .kind = kind });
		const size_t entry = nl_begin_nest(exchange, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY);

		nl_put_string(exchange, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, kind->name);
		nl_put_u64(exchange, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, count);
		nl_end_nest(exchange, entry);
	}
	nl_end_nest(exchange, table);
}

int nldev_list_resources(struct nl_exchange *exchange, const struct sim_device *device)
{
	struct listing listing = { .exchange = exchange, .device = device, .kind = kinds };

	while (listing.kind->command != nl_command(exchange))
		if (++listing.kind == kinds + ARRAY_SIZE(kinds))
			return -EINVAL;
	nl_get_u32(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, &listing.port);
	if (listing.port > device->port_count ||
	    (!nl_is_dump(exchange) && !nl_get_u32(exchange, listing.kind->number, &listing.number)))
		return -EINVAL;
	return list(listing) || nl_is_dump(exchange) ? 0 : -ENOENT;
}
