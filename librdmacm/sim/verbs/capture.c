/* SPDX-License-Identifier: BSD-2-Clause */
/* Telling the daemon what QPs send, while the fabric is captured. */
#include "sim/verbs/link.h"

#include <sys/param.h>

#include "sim/libc/session.h"

static struct {
	struct wire_message message;
	char payload[SIM_CAPTURE_PART];
} call;

static bool is_captured(void)
{
	return session_topology_page()->links.is_captured;
}

static void send_part(uint32_t size)
{
	session_call(SIM_CALL_CAPTURE,
		     &(struct sim_exchange){ .request = &call,
					     .request_size = sizeof(call.message) + size });
	call.message.offset += size;
}

static uint8_t transport_of(const struct qp *qp)
{
	if (qp->ibv.qp_type == IBV_QPT_RC || qp->ibv.qp_type == IBV_QPT_UC)
		return qp->ibv.qp_type == IBV_QPT_RC ? WIRE_RC : WIRE_UC;
	return qp->ibv.qp_type == IBV_QPT_UD ? WIRE_UD : WIRE_XRC;
}

/* Starts a message from the QP, or with `is_inbound` one to it. */
static void begin(const struct qp *qp, const struct route *route,
		  const struct address_vector *vector, bool is_inbound)
{
	const struct ibv_ah_attr *attr = &vector->attr;
	struct wire_end own = { vector->source, qp->ibv.qp_num, route->source_lid, { 0 }, 0 };
	struct wire_end other = { attr->grh.dgid, qp->attr.dest_qp_num, attr->dlid, { 0 }, 0 };

	wire_set_port(&own, current_port(route->from >> 8, route->from & 0xff));
	wire_set_port(&other, current_port(route->to >> 8, route->to & 0xff));
	call.message = (struct wire_message){
		.from = is_inbound ? other : own,
		.to = is_inbound ? own : other,
		.flow_label = attr->grh.flow_label,
		.pkey = topology_pkey(qp->attr.pkey_index),
		.transport = transport_of(qp),
		.mtu = (uint8_t)(qp->ibv.qp_type == IBV_QPT_UD ? qp_port_mtu(qp)
							       : qp->attr.path_mtu),
		.service_level = attr->sl & 0xf,
		.traffic_class = attr->grh.traffic_class,
		.hop_limit = attr->grh.hop_limit,
		.on_infiniband = context_of(qp->ibv.context)->is_infiniband,
		.is_global = attr->is_global,
	};
}

static void describe_request(const struct qp *qp, const struct send *send)
{
	static const uint8_t operations[] = {
		[IBV_WR_RDMA_WRITE] = WIRE_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = WIRE_WRITE_IMMEDIATE,
		[IBV_WR_SEND] = WIRE_SEND,
		[IBV_WR_SEND_WITH_IMM] = WIRE_SEND_IMMEDIATE,
		[IBV_WR_RDMA_READ] = WIRE_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = WIRE_COMPARE_SWAP,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = WIRE_FETCH_ADD,
		[IBV_WR_SEND_WITH_INV] = WIRE_SEND_INVALIDATE,
		[WR_ATOMIC_WRITE] = WIRE_ATOMIC_WRITE,
	};
	struct wire_message *message = &call.message;

	message->operation = operations[send->opcode];
	message->psn = send->psn;
	message->length = send->length;
	message->key = send->key;
	message->immediate = send->opcode == IBV_WR_SEND_WITH_INV ? send->key_to_invalidate
								  : be32toh(send->immediate);
	message->srq_number = send->srq_number;
	message->is_solicited =
		send->flags & IBV_SEND_SOLICITED && opcode_needs_receive(send->opcode);
	if (qp->ibv.qp_type == IBV_QPT_UD) {
		message->to.qp_number = send->datagram.qp_number;
		message->key = qp_datagram_key(qp, send);
	} else {
		message->address = send->remote.address;
		memcpy(message->operands, send->remote.operands, sizeof(message->operands));
	}
}

void capture_request(const struct qp *qp, const struct send *send, const struct route *route,
		     uint32_t offset, uint32_t size, enum wire_fate fate)
{
	if (!is_captured())
		return;
	begin(qp, route, qp->ibv.qp_type == IBV_QPT_UD ? &send->datagram.vector : &qp->vector,
	      false);
	describe_request(qp, send);
	call.message.offset = offset;
	call.message.fate = fate;
	if (opcode_fetches(send->opcode))
		size = 0;
	do {
		const uint32_t part = MIN(size, (uint32_t)SIM_CAPTURE_PART);

		if (qp_gather(qp, send, call.message.offset, part, call.payload))
			return;
		send_part(part);
		size -= part;
	} while (size);
}

static void begin_response(const struct qp *qp, bool is_responder, uint32_t psn, uint8_t syndrome)
{
	begin(qp, &qp->route, &qp->vector, !is_responder);
	call.message.operation = WIRE_ACK;
	call.message.psn = psn;
	call.message.syndrome = syndrome;
	call.message.msn = is_responder ? qp->arrivals : (uint32_t)qp->sends.completed;
}

static uint8_t syndrome_of(const struct packet *response)
{
	if (response->kind == RESPONSE_NOT_READY)
		return SYNDROME_RNR | (response->key & 0x1f);
	if (response->kind != RESPONSE_REFUSED)
		return SYNDROME_ACK;
	if (response->key == IBV_WC_REM_INV_REQ_ERR)
		return SYNDROME_INVALID_REQUEST;
	return response->key == IBV_WC_REM_ACCESS_ERR ? SYNDROME_ACCESS_ERROR
						      : SYNDROME_OPERATIONAL_ERROR;
}

static void send_read_response(const struct packet *response, const char *payload)
{
	uint32_t done = 0;

	call.message.operation = WIRE_READ_RESPONSE;
	call.message.offset = response->offset;
	do {
		const uint32_t part = MIN(response->size - done, (uint32_t)SIM_CAPTURE_PART);

		memcpy(call.payload, payload + done, part);
		send_part(part);
		done += part;
	} while (done < response->size);
}

void capture_response(const struct qp *qp, bool is_responder, const struct packet *request,
		      const struct packet *response, const void *payload)
{
	if (!is_captured() || response->kind == RESPONSE_LOST || response->kind == RESPONSE_GRANTED)
		return;
	begin_response(qp, is_responder, response->psn, syndrome_of(response));
	call.message.length = request->length;
	if (response->kind == RESPONSE_DONE) {
		call.message.psn += packet_count(request->length, qp->attr.path_mtu) - 1;
		call.message.msn += !is_responder;
	} else if (response->kind == RESPONSE_DATA && request->kind == IBV_WR_RDMA_READ) {
		send_read_response(response, payload);
		return;
	} else if (response->kind == RESPONSE_DATA) {
		call.message.operation = WIRE_ATOMIC_ACK;
		memcpy(call.message.operands, payload, MIN(response->size, sizeof(uint64_t)));
	}
	send_part(0);
}

void capture_ack(const struct qp *qp, enum wire_fate fate)
{
	const struct send *send = qp_send(qp, qp->sends.completed);

	if (!is_captured())
		return;
	begin_response(qp, false, psn_after(send->psn, send->length, qp->attr.path_mtu) - 1,
		       SYNDROME_ACK);
	call.message.msn++;
	call.message.fate = fate;
	send_part(0);
}

void capture_sequence_error(const struct qp *qp, uint32_t psn)
{
	if (!is_captured())
		return;
	begin_response(qp, false, psn, SYNDROME_SEQUENCE_ERROR);
	send_part(0);
}
