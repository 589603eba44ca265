/* SPDX-License-Identifier: BSD-2-Clause */
/* The sending side of a QP. */
#include "sim/verbs/transport.h"

#include <stdio.h>
#include <sys/param.h>

#include "sim/verbs/link.h"
#include "sim/verbs/objects.h"
#include "sim/verbs/qp.h"

enum {
	ROCE_PACKET_IPV6 = 1,
	ROCE_PACKET_IPV4 = 2,
};

/* A program that expects a message polls for it, but the target of an RDMA write may not. */
#define ONE_SIDED_POLL_TIMEOUT_NS (2 * NS_PER_US)
#define MESSAGE_POLL_TIMEOUT_NS	  (100 * NS_PER_US)

/* Completions are ordered, so the request fails only once it is the oldest. Returns false. */
static bool fail_in_turn(struct qp *qp, enum ibv_wc_status status, const char *why)
{
	if (qp->sends.sent == qp->sends.completed)
		qp_fail_send(qp, status, why);
	return false;
}

static bool fail_for_lkey(struct qp *qp, const char *rule)
{
	char why[MAX_REASON];

	snprintf(why, sizeof(why), "an lkey is refused: %s", rule);
	return fail_in_turn(qp, IBV_WC_LOC_PROT_ERR, why);
}

static bool fail_as_ordered(struct qp *qp, const struct send *send)
{
	return fail_in_turn(qp, send->ordered_status, "this failure was ordered");
}

static bool check_source(struct qp *qp, const struct send *send)
{
	const char *rule;

	/* The route is no longer watched if this was the last fault. */
	if (unlikely(send->ordered_status))
		return fail_as_ordered(qp, send);
	if (send->length > MAX_MESSAGE)
		return fail_in_turn(qp, IBV_WC_LOC_LEN_ERR, "it is longer than max_msg_sz");
	if (opcode_is_atomic(send->opcode) && send->length != sizeof(uint64_t))
		return fail_in_turn(qp, IBV_WC_LOC_LEN_ERR, "an atomic's result takes 8 bytes");
	if (send->opcode == WR_ATOMIC_WRITE && send->length != sizeof(uint64_t))
		return fail_in_turn(qp, IBV_WC_LOC_LEN_ERR, "an atomic write has 8 bytes");
	if (send->flags & IBV_SEND_INLINE || opcode_fetches(send->opcode))
		return true;
	rule = memory_check(qp_send_range(qp, send, 0, send->length));
	return !rule || fail_for_lkey(qp, rule);
}

static bool gather(struct qp *qp, const struct send *send, uint32_t offset, uint32_t size, void *to)
{
	const char *rule = qp_gather(qp, send, offset, size, to);

	return !rule || fail_for_lkey(qp, rule);
}

/* Counts the next request once, however often it is tried. False if a fault fails it. */
static bool passes_work_faults(struct qp *qp)
{
	struct send *send = qp_send(qp, qp->sends.sent);

	if (!send->is_counted)
		send->ordered_status = (uint8_t)link_count_work();
	send->is_counted = true;
	return !send->ordered_status || fail_as_ordered(qp, send);
}

/* A later request may wait for this one's acknowledgement, although the program does not. */
static bool is_awaited(const struct qp *qp, const struct send *send)
{
	return send->flags & IBV_SEND_SIGNALED || qp->ibv.qp_type == IBV_QPT_XRC_SEND ||
	       windows_exist();
}

static struct packet header_for(const struct qp *qp, const struct send *send,
				const struct route *route, const struct address_vector *vector)
{
	return (struct packet){
		.kind = (uint8_t)send->opcode,
		.flags = (send->flags & IBV_SEND_SOLICITED ? PACKET_SOLICITED : 0) |
			 (is_awaited(qp, send) ? PACKET_AWAITED : 0),
		.qp_type = (uint8_t)qp->ibv.qp_type,
		.mtu = (uint8_t)qp->attr.path_mtu,
		.from_qp = qp->ibv.qp_num,
		.to_port = route->to,
		.from_port = route->from,
		.psn = send->psn,
		.attempt = qp->sends.attempt,
		.length = send->length,
		.key = send->key,
		.immediate = send->immediate,
		.pkey = topology_pkey(qp->attr.pkey_index),
		.source_lid = route->source_lid,
		.service_level = vector->attr.sl & 0xf,
		.srq_number = send->srq_number & MASK_24_BITS,
	};
}

/*
 * Reserves ring space. If there is none, returns NULL and queues the QP, unless the QP is
 * unreliable and the channel is stalled.
 */
static inline void *reserve(struct qp *qp, struct shm_channel *shm, const struct route *route,
			    uint32_t size)
{
	void *payload = unlikely(route->is_watched)
				? link_reserve_request(qp, shm, route->hosts, size)
				: ring_reserve(&shm->out, size);

	qp->shm = shm;
	if (payload)
		shm->is_stalled = false;
	else if (qp_is_reliable(qp) || !shm->is_stalled)
		qp_list_add(&shm->waiting, &qp->waiting);
	return payload;
}

/* An unreliable request succeeds even if its message is lost. Returns true. */
static bool finish_unreliable(struct qp *qp, const char *loss)
{
	if (loss)
		qp_trace(qp, "a message is lost: %s", loss);
	qp->sends.sent++;
	qp->sends.sent_part = 0;
	qp_complete_send(qp);
	return true;
}

static const char stalled[] = "the destination's process is stopped or stuck";
static const char lossy[] = "the link has lost a packet";

/* Sends the datagram to one QP. False if it must be tried again. */
static bool send_copy(struct qp *qp, const struct send *send, const struct route *route,
		      struct packet *packet)
{
	const uint32_t lead = packet->size - send->length;
	const char *loss = stalled;
	struct shm_channel *shm = NULL;
	char *payload;

	if (route->drop_reason)
		loss = route->drop_reason;
	else if (unlikely(route->is_watched) && loss_takes_message(qp, send, route->hosts))
		loss = lossy;
	else
		shm = shm_connect(qp_table_owner(packet->to_qp), &loss);
	payload = shm ? reserve(qp, shm, route, packet->size) : NULL;
	if (!payload) {
		if (shm && !shm->is_stalled)
			return false;
		qp_trace(qp, "a datagram for QP %#x is lost: %s", packet->to_qp, loss);
		return true;
	}
	if (lead)
		grh_write(payload, &send->datagram.vector,
			  context_of(qp->ibv.context)->is_infiniband, send->length);
	if (!gather(qp, send, 0, send->length, payload + lead))
		return false;
	ring_write(&shm->out, packet);
	shm_wake(shm);
	return true;
}

static bool send_to_group(struct qp *qp, const struct send *send, const struct route *route,
			  struct packet *packet)
{
	const struct members *members = multicast_members(qp, &send->datagram.vector.attr);

	for (; qp->sends.sent_part < members->count; qp->sends.sent_part++) {
		const struct sim_member *member = &members->list[qp->sends.sent_part];
		const struct sim_topology *topology = current_topology();
		const struct sim_device *from = topology_device(topology, route->from >> 8);
		struct route branch = *route;

		if (from)
			link_examine(&branch, from,
				     topology_device(topology, member->device_index));
		packet->to_qp = member->qp_number;
		packet->to_port = port_id(member->device_index, 0);
		if (!send_copy(qp, send, &branch, packet))
			return false;
	}
	return true;
}

/* On RoCE, mlx5 puts the packet's IP version in a datagram's `sl`, and UCX relies on that. */
static uint8_t roce_packet_type(const struct address_vector *vector)
{
	return gid_is_ipv4(&vector->attr.grh.dgid) ? ROCE_PACKET_IPV4 : ROCE_PACKET_IPV6;
}

static bool start_watched_datagram(struct qp *qp, const struct send *send,
				   const struct route *route)
{
	const bool is_first_try = !send->is_counted;

	if (!passes_work_faults(qp))
		return false;
	if (is_first_try) {
		const bool is_lost =
			route->drop_reason ||
			(!route->is_multicast && loss_takes_message(qp, send, route->hosts));

		capture_request(qp, send, route, 0, send->length, is_lost ? WIRE_LOST : WIRE_SENT);
	}
	return true;
}

/* These two are true if there may be more to send at once. */
static bool send_datagram(struct qp *qp, const struct send *send)
{
	const struct address_vector *vector = &send->datagram.vector;
	const struct route route = route_find(qp->ibv.context, qp->attr.port_num, vector);
	struct packet packet = header_for(qp, send, &route, vector);

	if (send->datagram.has_foreign_ah)
		return fail_in_turn(qp, IBV_WC_LOC_QP_OP_ERR, "the AH belongs to another PD");
	if (send->length > mtu_bytes(qp_port_mtu(qp)))
		return fail_in_turn(qp, IBV_WC_LOC_LEN_ERR, "a datagram must fit the port's MTU");
	if (!check_source(qp, send) ||
	    (unlikely(route.is_watched) && !start_watched_datagram(qp, send, &route)))
		return false;
	if (route.drop_reason)
		return finish_unreliable(qp, route.drop_reason);
	if (route.is_multicast && send->datagram.qp_number != MULTICAST_QP)
		return finish_unreliable(qp, "a multicast must be sent to QP 0xffffff");
	packet.to_qp = send->datagram.qp_number;
	packet.key = qp_datagram_key(qp, send);
	packet.size = send->length;
	if (vector->attr.is_global) {
		packet.flags |= PACKET_HAS_GRH;
		packet.size += GRH_SIZE;
	}
	if (!context_of(qp->ibv.context)->is_infiniband)
		packet.service_level = roce_packet_type(vector);
	if (!(route.is_multicast ? send_to_group : send_copy)(qp, send, &route, &packet))
		return false;
	usage_count(route.from_slot, SIM_SENT, send->length, qp_port_mtu(qp), route.is_multicast);
	return finish_unreliable(qp, NULL);
}

static bool lose(struct qp *qp, const char *why)
{
	const struct send *send = qp_send(qp, qp->sends.sent);
	const uint32_t offset = qp->sends.sent_part;

	/* Wait for the requests in flight first: a retry would execute them twice. */
	if (qp->sends.sent > qp->sends.completed)
		return false;
	if (qp->route.is_watched)
		capture_request(qp, send, &qp->route, offset,
				MIN(send->length - offset, mtu_bytes(qp->attr.path_mtu)),
				WIRE_LOST);
	if (!qp_is_reliable(qp))
		return finish_unreliable(qp, why);
	retry_after_loss(qp, why);
	return false;
}

/* Whether the request's XRC SRQ is in another process than the receiving QP. See xrc.c. */
static bool needs_grant(const struct qp *qp, const struct send *send)
{
	uint32_t owner;

	if (qp->ibv.qp_type != IBV_QPT_XRC_SEND)
		return false;
	owner = qp_table_owner(send->srq_number);
	return owner && owner != qp_table_owner(qp->attr.dest_qp_num);
}

static bool must_wait(const struct qp *qp, const struct send *send)
{
	const struct send_queue *sends = &qp->sends;

	/* Requests for different processes stay in order only if they go one at a time. */
	if (sends->sent > sends->completed &&
	    (sends->rnr_ends || sends->is_granted || needs_grant(qp, send) ||
	     needs_grant(qp, qp_send(qp, sends->completed))))
		return true;
	if (send->flags & IBV_SEND_FENCE && sends->reads)
		return true;
	return opcode_fetches(send->opcode) && sends->reads >= MAX(qp->attr.max_rd_atomic, 1U);
}

static uint32_t next_payload_size(const struct send *send, uint32_t offset)
{
	if (opcode_fetches(send->opcode))
		return opcode_is_atomic(send->opcode) ? sizeof(send->remote.operands) : 0;
	return MIN(send->length - offset, (uint32_t)MAX_PAYLOAD);
}

static void expect_answer(struct shm_channel *shm, const struct send *send)
{
	shm->is_one_sided = !opcode_needs_receive(send->opcode);
	shm->poll_timeout_ns =
		(shm->is_one_sided ? ONE_SIDED_POLL_TIMEOUT_NS : MESSAGE_POLL_TIMEOUT_NS) +
		MIN(send->length, (uint32_t)MAX_PAYLOAD);
}

/* Returns the session that the packet goes to. */
static uint32_t address_packet(const struct qp *qp, const struct send *send, struct packet *packet)
{
	packet->to_qp = qp->attr.dest_qp_num;
	packet->address = send->remote.address;
	packet->offset = qp->sends.sent_part;
	packet->size = next_payload_size(send, packet->offset);
	if (qp->sends.is_granted) {
		packet->flags |= PACKET_GRANTED;
		packet->from_port = qp->sends.granted_domain;
		return qp_table_owner(send->srq_number);
	}
	if (!packet->offset && needs_grant(qp, send)) {
		packet->flags |= PACKET_ASKS;
		if (!opcode_fetches(send->opcode))
			packet->size = 0;
	}
	return qp->shm && qp->ibv.qp_type != IBV_QPT_XRC_SEND ? qp->shm->session
							      : qp_table_owner(packet->to_qp);
}

static bool is_link_too_slow(const struct qp *qp)
{
	return retry_is_outlasted(qp, 2 * link_between(qp->route.hosts).latency_ns);
}

/* Applies the faults of a watched route. False if the packet must wait, or the request has failed.
 */
static bool prepare_watched(struct qp *qp, const struct send *send, struct packet *packet,
			    const char **loss)
{
	if (!packet->offset && !passes_work_faults(qp))
		return false;
	packet->flags |= PACKET_WATCHED;
	if (*loss)
		return true;
	if (!qp_is_reliable(qp)) {
		if (!packet->offset && loss_takes_message(qp, send, qp->route.hosts))
			*loss = lossy;
		return true;
	}
	if (loss_is_final(qp))
		return fail_in_turn(qp, IBV_WC_RETRY_EXC_ERR,
				    "the link has lost a packet, and each of its retries");
	if (qp->sends.sent > qp->sends.completed && is_link_too_slow(qp))
		return false;
	return loss_limit_packet(qp, send, packet);
}

static bool send_connected(struct qp *qp, const struct send *send)
{
	struct send_queue *sends = &qp->sends;
	const struct route *route = qp_route(qp);
	struct packet packet = header_for(qp, send, route, &qp->vector);
	const char *loss = route->drop_reason;
	struct shm_channel *shm = qp->shm;
	const uint32_t session = address_packet(qp, send, &packet);
	void *payload;

	if (!sends->sent_part && (must_wait(qp, send) || !check_source(qp, send)))
		return false;
	if (unlikely(route->is_watched) && !prepare_watched(qp, send, &packet, &loss))
		return false;
	if (!loss && MIN(send->length, mtu_bytes(qp->attr.path_mtu)) > mtu_bytes(qp_port_mtu(qp)))
		loss = "the QP's path_mtu makes packets larger than the port's active_mtu";
	if (!loss && (!shm || shm->session != session))
		shm = shm_connect(session, &loss);
	if (loss)
		return lose(qp, loss);
	payload = reserve(qp, shm, route, packet.size);
	if (!payload)
		return !qp->waiting.list && lose(qp, stalled);
	if (opcode_fetches(send->opcode))
		memcpy(payload, send->remote.operands, packet.size);
	else if (!gather(qp, send, packet.offset, packet.size, payload))
		return false;
	expect_answer(shm, send);
	if (unlikely(route->is_watched)) {
		shm->poll_timeout_ns += shm->transit_ns;
		if (!(packet.flags & PACKET_ASKS))
			capture_request(qp, send, route, packet.offset, packet.size, WIRE_SENT);
	}
	ring_write(&shm->out, &packet);
	shm_wake(shm);

	sends->sent_part += packet.size;
	if (!opcode_fetches(send->opcode) && sends->sent_part < send->length &&
	    !(packet.flags & PACKET_ASKS)) {
		sends->stalled_checks = 0;
		return true;
	}
	if (!qp_is_reliable(qp))
		return finish_unreliable(qp, NULL);
	sends->sent++;
	sends->sent_part = 0;
	sends->reads += opcode_fetches(send->opcode);
	if (unlikely(route->is_watched) && sends->sent == sends->completed + 1 &&
	    is_link_too_slow(qp))
		retry_in_vain(qp, "the link's round trip takes longer than all of them");
	return true;
}

/* A window is bound or invalidated once all earlier requests have completed. */
static bool run_local(struct qp *qp, const struct send *send)
{
	const char *rule;

	if (qp->sends.sent > qp->sends.completed)
		return false;
	rule = send->opcode == IBV_WR_BIND_MW
		       ? window_bind(&qp->ibv, &send->bind, send->key)
		       : window_invalidate(qp->ibv.pd, send->key_to_invalidate, NULL);
	return rule ? fail_in_turn(qp, IBV_WC_MW_BIND_ERR, rule) : finish_unreliable(qp, NULL);
}

static bool run_next(struct qp *qp)
{
	const struct send *send = qp_send(qp, qp->sends.sent);

	if (qp->ibv.qp_type == IBV_QPT_UD)
		return send_datagram(qp, send);
	return opcode_is_local(send->opcode) ? run_local(qp, send) : send_connected(qp, send);
}

static bool has_more(const struct qp *qp)
{
	if (qp->attr.qp_state == IBV_QPS_SQD)
		return qp->sends.sent < qp->sends.drain_to;
	return qp->attr.qp_state == IBV_QPS_RTS && qp->sends.sent < qp->sends.posted;
}

void requester_run(struct qp *qp)
{
	if (qp->pause || qp->waiting.list) {
		if (qp->pause == PAUSE_LOSS)
			loss_look_for_gap(qp);
		return;
	}
	while (has_more(qp) && run_next(qp) && !qp->pause)
		;
}
