/* SPDX-License-Identifier: BSD-2-Clause */
/* The receiving side of a QP. */
#include "sim/verbs/transport.h"

#include <stdio.h>
#include <sys/param.h>

#include "sim/verbs/link.h"
#include "sim/verbs/objects.h"
#include "sim/verbs/qp.h"

struct request {
	struct shm_channel *shm;
	struct qp *qp;
	const struct packet *packet;
	const char *payload;
	void *answer; /* ring space for the response's payload; NULL on UC and UD */
};

static bool is_well_formed(const struct packet *packet)
{
	const uint32_t lead = packet->flags & PACKET_HAS_GRH ? GRH_SIZE : 0;

	if (packet->length > MAX_MESSAGE ||
	    (packet->flags & (PACKET_ASKS | PACKET_GRANTED) && packet->qp_type != IBV_QPT_XRC_SEND))
		return false;
	if (packet->kind == WR_ATOMIC_WRITE ? packet->length != sizeof(uint64_t)
					    : packet->kind > IBV_WR_ATOMIC_FETCH_AND_ADD &&
						      packet->kind != IBV_WR_SEND_WITH_INV)
		return false;
	if (packet->qp_type == IBV_QPT_UD)
		return opcode_is_send(packet->kind) && packet->kind != IBV_WR_SEND_WITH_INV &&
		       packet->size == lead + packet->length;
	if (packet->mtu < IBV_MTU_256 || packet->mtu > IBV_MTU_4096)
		return false;
	if (!opcode_fetches(packet->kind))
		return (type_is_reliable(packet->qp_type) || packet->qp_type == IBV_QPT_UC) &&
		       packet->offset <= packet->length &&
		       packet->size <= packet->length - packet->offset;
	if (!type_is_reliable(packet->qp_type) || packet->offset)
		return false;
	return packet->kind == IBV_WR_RDMA_READ ||
	       (packet->length == sizeof(uint64_t) && packet->size == 2 * sizeof(uint64_t));
}

static void respond(const struct request *request, struct packet response)
{
	if (!request->answer)
		return;
	response.to_qp = request->packet->from_qp;
	response.psn = request->packet->psn;
	response.attempt = request->packet->attempt;
	/* A stand-in knows no addresses, so the requester captures its responses. */
	if (unlikely(request->packet->flags & PACKET_WATCHED) && request->qp &&
	    !request->qp->is_stand_in)
		capture_response(request->qp, true, request->packet, &response, request->answer);
	ring_write(&request->shm->out, &response);
	if (response.kind != RESPONSE_DONE || request->packet->flags & PACKET_AWAITED)
		request->shm->needs_wakeup = true;
}

static void respond_with_reason(const struct request *request, enum response_kind kind,
				uint32_t key, const char *why)
{
	const uint32_t size = (uint32_t)strnlen(why, MAX_REASON);

	if (request->answer) {
		memcpy(request->answer, why, size);
		respond(request, (struct packet){ .kind = kind, .size = size, .key = key });
	} else if (!request->packet->offset) {
		verbs_trace("a message from QP %#x to QP %#x is dropped: %s",
			    request->packet->from_qp, request->packet->to_qp, why);
	}
}

static void drop(const struct request *request, const char *why)
{
	respond_with_reason(request, RESPONSE_LOST, 0, why);
}

/* On RC the QP fails. On UC only the message is lost. */
static void reject(const struct request *request, enum ibv_wc_status status, const char *why)
{
	struct qp *qp = request->qp;

	respond_with_reason(request, RESPONSE_REFUSED, status, why);
	if (!request->answer)
		return;
	qp_trace(qp, "fails on a request from QP %#x: %s", request->packet->from_qp, why);
	qp_raise(qp,
		 status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
	qp_fail(qp);
}

static const char *check_destination(const struct qp *qp, const struct packet *packet)
{
	const bool is_multicast = packet->qp_type == IBV_QPT_UD && !(packet->to_port & 0xff);
	struct sim_port_ref place;

	if (!qp)
		return "the destination QP does not exist";
	if (qp->ibv.qp_type !=
	    (packet->qp_type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : packet->qp_type))
		return "the destination QP is of another type";
	if (!qp_can_receive(qp))
		return qp->attr.qp_state == IBV_QPS_ERR ? "the destination QP is in the error state"
							: "the destination QP has not reached RTR";
	if (packet->to_port != (is_multicast ? qp_port_id(qp) & ~0xffU : qp_port_id(qp)))
		return "the destination QP is on another port than the address names";
	if (packet->pkey != topology_pkey(qp->attr.pkey_index))
		return "the destination QP has another pkey";
	place = current_port(context_of(qp->ibv.context)->device_index, qp->attr.port_num);
	return place.port && place.port->active ? NULL : "the destination port is down";
}

static const char *check_connection(const struct request *request)
{
	const struct packet *packet = request->packet;
	const uint32_t owner = qp_table_owner(packet->from_qp);
	struct qp *qp = request->qp;
	const struct route *back = qp_route(qp);

	if (qp->attr.dest_qp_num != packet->from_qp || (owner && owner != request->shm->session))
		return "the destination QP is connected to another QP";
	if (request->answer && (back->drop_reason || back->to != packet->from_port))
		return "the destination QP's address vector does not lead back";
	/* UC resynchronizes its PSN at the start of any message. */
	if ((request->answer || packet->offset) && packet->psn != qp->attr.rq_psn)
		return "the destination QP expects another PSN";
	if (packet->offset && packet->offset != qp->received_part)
		return "the start of the message was lost";
	return NULL;
}

static bool claim_receive(const struct request *request)
{
	if (qp_claim_receive(request->qp))
		return true;
	respond_with_reason(request, RESPONSE_NOT_READY, request->qp->attr.min_rnr_timer,
			    "no receive is posted");
	return false;
}

/* `length` is the whole message's. */
static bool fill_receive(const struct request *request, uint32_t length, uint32_t offset)
{
	struct qp *qp = request->qp;
	const struct ibv_pd *pd = qp->shared ? qp->shared->ibv.pd : qp->ibv.pd;
	const bool fits = length <= qp->receive.length;
	const char *rule = NULL;
	char why[MAX_REASON];

	if (fits) {
		rule = memory_scatter(
			(struct sge_range){ pd, qp->receive.list, offset, request->packet->size },
			request->payload);
		if (!rule)
			return true;
		snprintf(why, sizeof(why), "the receive's lkey is refused: %s", rule);
	} else {
		snprintf(why, sizeof(why), "the receive has %u bytes, but the message needs %u%s",
			 qp->receive.length, length,
			 qp->ibv.qp_type == IBV_QPT_UD ? " with the 40 for a GRH" : "");
	}
	if (request->answer)
		respond_with_reason(request, RESPONSE_REFUSED,
				    fits ? IBV_WC_REM_OP_ERR : IBV_WC_REM_INV_REQ_ERR, why);
	qp_fail_receive(qp, fits ? IBV_WC_LOC_PROT_ERR : IBV_WC_LOC_LEN_ERR, why);
	return false;
}

static void complete_receive(const struct request *request, uint32_t length, unsigned int flags)
{
	const struct packet *packet = request->packet;
	struct ibv_wc wc = {
		.opcode = opcode_is_send(packet->kind) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
		.byte_len = length,
		.src_qp = packet->from_qp & MASK_24_BITS,
		.wc_flags = flags,
		.pkey_index = request->qp->attr.pkey_index,
		.slid = packet->source_lid,
		.sl = packet->service_level & 0xf,
	};

	if (opcode_has_immediate(packet->kind)) {
		wc.wc_flags |= IBV_WC_WITH_IMM;
		wc.imm_data = packet->immediate;
	} else if (packet->kind == IBV_WR_SEND_WITH_INV) {
		wc.wc_flags |= IBV_WC_WITH_INV;
		wc.invalidated_rkey = packet->key_to_invalidate;
	}
	qp_complete_receive(request->qp, wc, packet->flags & PACKET_SOLICITED);
}

static void count_on_port(uint32_t port, enum sim_direction direction, const struct packet *packet,
			  enum ibv_mtu mtu)
{
	const int slot = current_port_slot(port >> 8, port & 0xff);

	if (slot >= 0)
		usage_count((unsigned int)slot, direction, packet->length, mtu,
			    !(packet->to_port & 0xff));
}

static void serve_datagram(const struct request *request)
{
	const struct packet *packet = request->packet;
	const bool has_grh = packet->flags & PACKET_HAS_GRH;
	const uint32_t length = GRH_SIZE + packet->length;

	if (packet->key != request->qp->attr.qkey) {
		context_of(request->qp->ibv.context)
			->qkey_violations[request->qp->attr.port_num - 1]++;
		drop(request, "the destination QP has another qkey");
	} else if (claim_receive(request) &&
		   fill_receive(request, length, has_grh ? 0 : GRH_SIZE)) {
		request->qp->arrivals++;
		count_on_port(qp_port_id(request->qp), SIM_RECEIVED, packet,
			      qp_port_mtu(request->qp));
		complete_receive(request, length, has_grh ? IBV_WC_GRH : 0);
	}
}

/* XRC's receiving QP has no PD, and uses that of each request's SRQ. */
static const struct ibv_pd *target_pd(const struct qp *qp)
{
	return qp->ibv.pd ? qp->ibv.pd : qp->shared->ibv.pd;
}

/* The access right that a request needs, or 0. */
static unsigned int right_for(unsigned int opcode)
{
	if (opcode_is_send(opcode))
		return 0;
	if (opcode_is_atomic(opcode))
		return IBV_ACCESS_REMOTE_ATOMIC;
	return opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
}

/* Returns why the QP's attributes forbid the request, or NULL. */
static const char *check_qp_allows(const struct qp *qp, const struct packet *packet)
{
	if (packet->mtu != qp->attr.path_mtu &&
	    packet->length > mtu_bytes(MIN(packet->mtu, qp->attr.path_mtu)))
		return "the two QPs differ in their path_mtu";
	if (right_for(packet->kind) & ~qp->attr.qp_access_flags)
		return "the target QP's qp_access_flags do not allow the operation";
	if (opcode_fetches(packet->kind) && !qp->attr.max_dest_rd_atomic)
		return "the target QP's max_dest_rd_atomic (responder_resources) is 0";
	return NULL;
}

/* Checks the rkey, and finds a part of the range unless the range is empty. */
static bool translate_remote(const struct request *request, uint32_t offset, uint32_t size,
			     char **memory)
{
	const struct packet *packet = request->packet;
	const struct remote_access access = { .pd = target_pd(request->qp),
					      .qp_number = packet->to_qp,
					      .key = packet->key,
					      .right = right_for(packet->kind),
					      .address = packet->address,
					      .length = packet->length,
					      .part_offset = offset,
					      .part_size = size };
	const char *rule = packet->length ? memory_translate(&access, memory) : NULL;
	char why[MAX_REASON];

	if (!rule)
		return true;
	snprintf(why, sizeof(why), "rkey %#x for %u bytes at %#llx is refused: %s", packet->key,
		 packet->length, (unsigned long long)packet->address, rule);
	reject(request, IBV_WC_REM_ACCESS_ERR, why);
	return false;
}

/* Counts the message for both ports. Call before responding, so that the peer sees the counts. */
static void end_message(const struct request *request)
{
	const struct packet *packet = request->packet;
	const struct route *back = &request->qp->route;
	const bool fetches = opcode_fetches(packet->kind);
	const enum sim_direction theirs = fetches ? SIM_RECEIVED : SIM_SENT;

	if (request->qp->is_stand_in)
		return;
	request->qp->arrivals++;
	usage_count(back->from_slot, fetches ? SIM_SENT : SIM_RECEIVED, packet->length, packet->mtu,
		    false);
	if (back->to == packet->from_port)
		usage_count(back->to_slot, theirs, packet->length, packet->mtu, false);
	else
		count_on_port(packet->from_port, theirs, packet, packet->mtu);
	request->qp->received_part = 0;
	request->qp->attr.rq_psn = psn_after(packet->psn, packet->length, packet->mtu);
}

static bool check_alignment(const struct request *request, const char *memory)
{
	if (memory && !((request->packet->address | (uintptr_t)memory) % sizeof(uint64_t)))
		return true;
	reject(request, IBV_WC_REM_INV_REQ_ERR, "an atomic's address must be a multiple of 8");
	return false;
}

static bool place_write(const struct request *request)
{
	const struct packet *packet = request->packet;
	char *memory = NULL;

	if (!translate_remote(request, packet->offset, packet->size, &memory) ||
	    (packet->kind == WR_ATOMIC_WRITE && !check_alignment(request, memory)) ||
	    (opcode_needs_receive(packet->kind) && !claim_receive(request)))
		return false;
	if (memory)
		memory_place(memory, request->payload, packet->size);
	return true;
}

static bool invalidate(const struct request *request)
{
	const struct qp *qp = request->qp;
	const char *rule =
		window_invalidate(target_pd(qp), request->packet->key_to_invalidate, &qp->ibv);

	if (rule)
		reject(request, IBV_WC_REM_INV_REQ_ERR, rule);
	return !rule;
}

static void serve_data(const struct request *request)
{
	const struct packet *packet = request->packet;
	const bool is_placed =
		opcode_is_send(packet->kind)
			? claim_receive(request) &&
				  fill_receive(request, packet->length, packet->offset)
			: place_write(request);

	request->qp->received_part = is_placed ? packet->offset + packet->size : 0;
	if (!is_placed || request->qp->received_part < packet->length)
		return;
	if (packet->kind == IBV_WR_SEND_WITH_INV && !invalidate(request))
		return;
	end_message(request);
	respond(request, (struct packet){ .kind = RESPONSE_DONE });
	if (opcode_needs_receive(packet->kind))
		complete_receive(request, packet->length, 0);
}

static uint32_t next_read_size(const struct shm_channel *shm, const struct packet *packet)
{
	return MIN(packet->length - shm->read_part, (uint32_t)MAX_PAYLOAD);
}

static enum service serve_read(const struct request *request)
{
	struct shm_channel *shm = request->shm;
	const uint32_t size = next_read_size(shm, request->packet);
	char *memory = NULL;

	if (!translate_remote(request, shm->read_part, size, &memory))
		return SERVICE_DONE;
	if (memory)
		memcpy(request->answer, memory, size);
	if (shm->read_part + size == request->packet->length)
		end_message(request);
	respond(request,
		(struct packet){ .kind = RESPONSE_DATA, .size = size, .offset = shm->read_part });
	shm->read_part += size;
	return shm->read_part < request->packet->length ? SERVICE_BEGUN : SERVICE_DONE;
}

static void serve_atomic(const struct request *request)
{
	_Atomic uint64_t *target;
	char *memory = NULL;
	uint64_t operands[2];

	if (!translate_remote(request, 0, sizeof(*target), &memory) ||
	    !check_alignment(request, memory))
		return;
	target = (void *)memory;
	memcpy(operands, request->payload, sizeof(operands));
	if (request->packet->kind == IBV_WR_ATOMIC_FETCH_AND_ADD)
		operands[0] = atomic_fetch_add(target, operands[0]);
	else
		atomic_compare_exchange_strong(target, &operands[0], operands[1]);
	memcpy(request->answer, &operands[0], sizeof(operands[0]));
	end_message(request);
	respond(request, (struct packet){ .kind = RESPONSE_DATA, .size = sizeof(operands[0]) });
}

static enum service carry_out(const struct request *request)
{
	enum service service = SERVICE_DONE;

	if (request->packet->kind == IBV_WR_RDMA_READ)
		service = serve_read(request);
	else if (opcode_is_atomic(request->packet->kind))
		serve_atomic(request);
	else
		serve_data(request);
	watch_leave();
	return service;
}

static enum service serve_connected(const struct request *request)
{
	const struct packet *packet = request->packet;
	struct qp *qp = request->qp;
	const char *rule = check_qp_allows(qp, packet);

	if (qp->attr.qp_state == IBV_QPS_RTR && !qp->is_established)
		qp_raise(qp, IBV_EVENT_COMM_EST);
	qp->is_established = true;
	qp->attr.rq_psn = packet->psn & MASK_24_BITS;
	if (!rule && packet->flags & PACKET_ASKS) {
		end_message(request);
		respond(request,
			(struct packet){ .kind = RESPONSE_GRANTED, .key = qp->xrc_domain });
		return SERVICE_DONE;
	}
	if (!rule && packet->qp_type == IBV_QPT_XRC_SEND)
		rule = xrc_choose_srq(qp, packet->srq_number);
	if (!rule)
		return carry_out(request);
	reject(request, IBV_WC_REM_INV_REQ_ERR, rule);
	return SERVICE_DONE;
}

/* Serves an XRC request that the process of the receiving QP has checked and granted. */
__attribute__((noinline)) static enum service serve_granted(struct request request)
{
	const struct packet *packet = request.packet;
	struct qp stand_in = { .ibv = { .qp_num = packet->to_qp, .qp_type = IBV_QPT_XRC_RECV },
			       .attr.qp_state = IBV_QPS_RTR,
			       .xrc_domain = packet->from_port,
			       .is_unowned = true,
			       .is_stand_in = true };
	const char *rule = xrc_choose_srq(&stand_in, packet->srq_number);
	enum service service;

	request.qp = &stand_in;
	if (!rule && opcode_needs_receive(packet->kind)) {
		xrc_resume_message(&stand_in, packet->from_qp);
		if (packet->offset && !stand_in.has_receive) {
			drop(&request, "the start of the message was lost");
			return SERVICE_DONE;
		}
	}
	if (rule) {
		reject(&request, IBV_WC_REM_INV_REQ_ERR, rule);
		return SERVICE_DONE;
	}
	service = carry_out(&request);
	if (stand_in.has_receive && !xrc_suspend_message(&stand_in, packet->from_qp))
		qp_fail_receive(&stand_in, IBV_WC_LOC_PROT_ERR, "the process is out of memory");
	return service;
}

static enum service serve(const struct request *request)
{
	const struct packet *packet = request->packet;
	const char *drop_reason = check_destination(request->qp, packet);

	if (!drop_reason && packet->qp_type != IBV_QPT_UD)
		drop_reason = check_connection(request);
	if (drop_reason)
		drop(request, drop_reason);
	else if (packet->qp_type == IBV_QPT_UD)
		serve_datagram(request);
	else
		return serve_connected(request);
	return SERVICE_DONE;
}

enum service responder_serve(struct shm_channel *shm, const struct packet *packet,
			     const void *payload)
{
	struct request request = { shm, qp_table_find(packet->to_qp), packet, payload, NULL };
	enum service service;

	/* `read_part` is too large only if the peer rewrote a read in mid-service. */
	if (!is_well_formed(packet) || shm->read_part > packet->length)
		return SERVICE_MALFORMED;
	if (type_is_reliable(packet->qp_type)) {
		const uint32_t size =
			packet->kind == IBV_WR_RDMA_READ ? next_read_size(shm, packet) : 0;

		request.answer = unlikely(packet->flags & PACKET_WATCHED)
					 ? link_reserve_response(shm, packet, size)
					 : ring_reserve(&shm->out, MAX(size, (uint32_t)MAX_REASON));
		if (!request.answer)
			return SERVICE_NO_ROOM;
	}
	service = packet->flags & PACKET_GRANTED ? serve_granted(request) : serve(&request);
	if (service == SERVICE_DONE)
		shm->read_part = 0;
	return service;
}
