// SPDX-License-Identifier: BSD-2-Clause
#include "sim/daemon/cm/mad.h"

#include "sim/daemon/capture.h"
#include "sim/daemon/cm/internal.h"

#define GSI_QKEY 0x80010000U

enum {
	MAD_SIZE = 256,
	GSI_QP = 1,
	CLASS_CM = 7,
	METHOD_SEND = 3,
	PERMISSIVE_LID = 0xffff,
	/* What the kernel's rdma_cm puts in its messages. */
	CM_RESPONSE_TIMEOUT = 20,
	CM_SERVICE_TIMEOUT = 24,
	CM_RETRIES = 15,
	/* Which message an MRA or a REJ answers. */
	ANSWERS_REQ = 0,
	ANSWERS_REP = 1,
	ANSWERS_OTHER = 2,
};

struct mad {
	const struct cm_id *id;
	enum mad_kind kind;
	unsigned int reason;
	const void *data;
	bool is_answer; /* it comes from the id's remote port */
};

/* An id's first PSN is random, and known to its peer, so it serves as its communication ID too. */
static uint32_t own_number(const struct cm_id *id)
{
	return id->own.psn;
}

static uint32_t peers_number(const struct cm_id *id)
{
	return id->peer ? id->peer->own.psn : id->theirs.psn;
}

static bool is_from_passive_side(const struct mad *mad)
{
	return mad->id->is_passive != mad->is_answer;
}

static void put_path(uint8_t **at, const struct cm_id *id)
{
	const struct ib_user_path_rec path = path_for_user(&id->path);
	const bool is_local = id->place.device->is_infiniband && !path.hop_limit;

	put_number(at, is_local ? be16toh(path.slid) : PERMISSIVE_LID, 2);
	put_number(at, is_local ? be16toh(path.dlid) : PERMISSIVE_LID, 2);
	put_bytes(at, path.sgid, sizeof(path.sgid));
	put_bytes(at, path.dgid, sizeof(path.dgid));
	put_number(at, be32toh(path.flow_label) << 12 | path.rate, 4);
	put_number(at, path.traffic_class, 1);
	put_number(at, path.hop_limit, 1);
	put_number(at, path.sl << 4 | is_local << 3, 1);
	put_number(at, path_ack_timeout(id) << 3, 1);
}

static void put_request(uint8_t **at, const struct cm_id *id)
{
	const struct conn_params sent = exchange_sent_params(id);
	const bool is_xrc = id->qp_type == IBV_QPT_XRC_SEND;
	const unsigned int transport = is_xrc ? 3 : id->qp_type == IBV_QPT_UC;

	put_number(at, sent.ece.vendor_id, 4);
	put_number(at, id->service, 8);
	put_number(at, be64toh(id->place.device->guid), 8);
	put_number(at, 0, 8);
	put_number(at, sent.qp_num << 8 | sent.responder_resources, 4);
	put_number(at, sent.initiator_depth, 4);
	put_number(at, CM_RESPONSE_TIMEOUT << 3 | transport << 1 | sent.flow_control, 4);
	put_number(at, sent.psn << 8 | CM_RESPONSE_TIMEOUT << 3 | sent.retry_count, 4);
	put_number(at, be16toh(id->path.pkey), 2);
	put_number(at, path_value(id->path.mtu) << 4 | sent.rnr_retry_count, 1);
	put_number(at, CM_RETRIES << 4 | sent.srq << 3 | is_xrc, 1);
	put_path(at, id);
}

static void put_reply(uint8_t **at, const struct cm_id *id)
{
	const struct conn_params sent = exchange_sent_params(id);
	const bool is_xrc = id->qp_type == IBV_QPT_XRC_RECV;

	put_number(at, 0, 4);
	put_number(at, sent.qp_num << 8 | (sent.ece.vendor_id >> 16 & 0xff), 4);
	put_number(at, (is_xrc ? sent.qp_num << 8 : 0) | (sent.ece.vendor_id >> 8 & 0xff), 4);
	put_number(at, sent.psn << 8 | (sent.ece.vendor_id & 0xff), 4);
	put_number(at, sent.responder_resources, 1);
	put_number(at, sent.initiator_depth, 1);
	put_number(at, path_ack_delay(id) << 3 | sent.flow_control, 1);
	put_number(at, sent.rnr_retry_count << 5 | sent.srq << 4, 1);
	put_number(at, be64toh(id->place.device->guid), 8);
}

static unsigned int answered_message(const struct mad *mad)
{
	if (!mad->is_answer &&
	    (mad->id->phase == PHASE_REQUEST_SENT || mad->id->phase == PHASE_REPLY_SENT) &&
	    mad->kind == MAD_REJ)
		return ANSWERS_OTHER;
	return is_from_passive_side(mad) ? ANSWERS_REQ : ANSWERS_REP;
}

/* Puts what comes before the private data, and returns the size of that data. */
static size_t put_fields(uint8_t **at, const struct mad *mad)
{
	const struct cm_id *id = mad->id;
	const uint32_t local = mad->is_answer ? peers_number(id) : own_number(id);
	const uint32_t remote = mad->is_answer ? own_number(id) : peers_number(id);

	put_number(at, mad->kind == MAD_SIDR_REP ? remote : local, 4);
	switch (mad->kind) {
	case MAD_REQ:
		put_request(at, id);
		return REQUEST_DATA_SIZE;
	case MAD_SIDR_REQ:
		put_number(at, (uint32_t)be16toh(id->path.pkey) << 16, 4);
		put_number(at, id->service, 8);
		return SIDR_REQUEST_DATA_SIZE;
	case MAD_SIDR_REP:
		put_number(at, mad->reason << 24, 4);
		put_number(at, mad->reason ? 0 : id->own.qp_num << 8, 4);
		put_number(at, id->service, 8);
		put_number(at, mad->reason ? 0 : id->qkey, 4);
		return SIDR_REPLY_DATA_SIZE;
	default:
		put_number(at, remote, 4);
	}
	switch (mad->kind) {
	case MAD_REP:
		put_reply(at, id);
		return REPLY_DATA_SIZE;
	case MAD_REJ:
		put_number(at, answered_message(mad) << 14, 2);
		put_number(at, mad->reason, 2);
		return REJECT_DATA_SIZE;
	case MAD_MRA:
		put_number(at, answered_message(mad) << 14 | CM_SERVICE_TIMEOUT << 3, 2);
		return 0;
	case MAD_DREQ:
		put_number(at, id->theirs.qp_num, 3);
		return 0;
	default:
		return 0;
	}
}

/* A response repeats the transaction ID of the REQ or DREQ that began the exchange. */
static uint64_t transaction(const struct mad *mad)
{
	const bool is_parting = mad->kind == MAD_DREQ || mad->kind == MAD_DREP;
	const bool is_own =
		is_parting ? (mad->kind == MAD_DREQ) != mad->is_answer : !mad->id->is_passive;

	return (uint64_t)is_parting << 32 | (is_own ? own_number(mad->id) : peers_number(mad->id));
}

static struct wire_end end_at(struct sim_port_ref place, const union ibv_gid *gid)
{
	struct wire_end end = { .gid = *gid,
				.qp_number = GSI_QP,
				.lid = place.port ? place.port->lid : 0 };

	wire_set_port(&end, place);
	return end;
}

static struct wire_message envelope(const struct mad *mad)
{
	static uint32_t next_psn;
	const struct cm_id *id = mad->id;
	const struct ib_user_path_rec path = path_for_user(&id->path);
	const struct wire_end own = end_at(id->place, id->has_path ? &id->path.sgid : &id->sgid);
	const struct wire_end other = end_at(id->remote, id->has_path ? &id->path.dgid : &id->dgid);

	return (struct wire_message){
		.from = mad->is_answer ? other : own,
		.to = mad->is_answer ? own : other,
		.psn = next_psn++,
		.length = MAD_SIZE,
		.key = GSI_QKEY,
		.flow_label = be32toh(path.flow_label),
		.pkey = id->has_path ? be16toh(path.pkey) : id->pkey,
		.transport = WIRE_UD,
		.operation = WIRE_SEND,
		.mtu = IBV_MTU_256,
		.service_level = path.sl,
		.traffic_class = path.traffic_class,
		.hop_limit = id->has_path ? path.hop_limit : ROCE_HOP_LIMIT,
		.on_infiniband = id->place.device->is_infiniband,
		.is_global = !!path.hop_limit,
	};
}

static void capture(const struct mad *mad)
{
	const bool has_options = mad->kind == MAD_REQ || mad->kind == MAD_REP;
	uint8_t bytes[MAD_SIZE] = { 0 };
	uint8_t *at = bytes;
	struct wire_message message;
	size_t data_size;

	put_number(&at, 1, 1); /* the version of all MADs */
	put_number(&at, CLASS_CM, 1);
	put_number(&at, 2, 1); /* the version of the class */
	put_number(&at, METHOD_SEND, 1);
	put_number(&at, 0, 4);
	put_number(&at, transaction(mad), 8);
	put_number(&at, (uint32_t)mad->kind << 16, 4);
	put_number(&at, has_options ? mad->id->own.ece.attr_mod : 0, 4);
	data_size = put_fields(&at, mad);
	at = bytes + MAD_SIZE - data_size;
	put_bytes(&at, mad->data, data_size);
	message = envelope(mad);
	capture_write(&message, bytes, MAD_SIZE);
}

void mad_capture(const struct cm_id *sender, enum mad_kind kind, unsigned int reason,
		 const void *data)
{
	if (topology_page->links.is_captured)
		capture(&(struct mad){ sender, kind, reason, data, false });
}

void mad_capture_answer(const struct cm_id *receiver, enum mad_kind kind, unsigned int reason)
{
	if (topology_page->links.is_captured)
		capture(&(struct mad){ receiver, kind, reason, NULL, true });
}
