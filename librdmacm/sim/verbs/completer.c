/* SPDX-License-Identifier: BSD-2-Clause */
/* Takes the responses to a QP's requests, and completes the requests. */
#include "sim/verbs/transport.h"

#include <stdio.h>
#include <sys/param.h>

#include "sim/verbs/link.h"
#include "sim/verbs/objects.h"
#include "sim/verbs/qp.h"

static void fail_bad_response(struct qp *qp)
{
	qp_fail_send(qp, IBV_WC_BAD_RESP_ERR, "the peer's response does not fit the request");
}

static void take_data(struct qp *qp, const struct send *send, const struct packet *packet,
		      const void *payload)
{
	struct send_queue *sends = &qp->sends;
	char why[MAX_REASON];
	const char *rule;

	if (packet->offset != sends->read_part || packet->size > send->length - packet->offset ||
	    (!packet->size && send->length)) {
		fail_bad_response(qp);
		return;
	}
	rule = memory_scatter(qp_send_range(qp, send, packet->offset, packet->size), payload);
	if (rule) {
		snprintf(why, sizeof(why), "an lkey is refused: %s", rule);
		qp_fail_send(qp, IBV_WC_LOC_PROT_ERR, why);
		return;
	}
	sends->read_part += packet->size;
	if (sends->read_part < send->length)
		return;
	sends->read_part = 0;
	sends->reads--;
	qp_complete_send(qp);
}

static void take_failure(struct qp *qp, const struct packet *packet, const void *payload)
{
	char why[MAX_REASON + 1] = "";

	memcpy(why, payload, MIN(packet->size, (uint32_t)MAX_REASON));
	for (char *each = why; *each; each++)
		if (*each < ' ' || *each > '~')
			*each = '?';
	if (packet->kind == RESPONSE_LOST)
		retry_after_loss(qp, why);
	else if (packet->key == IBV_WC_REM_INV_REQ_ERR || packet->key == IBV_WC_REM_ACCESS_ERR ||
		 packet->key == IBV_WC_REM_OP_ERR)
		qp_fail_send(qp, packet->key, why);
	else
		fail_bad_response(qp);
}

static void take_grant(struct qp *qp, uint32_t domain)
{
	qp_rewind(qp);
	qp->sends.is_granted = true;
	qp->sends.granted_domain = domain;
}

/* False if the link loses the response. */
static bool take_watched(struct qp *qp, const struct send *send, const struct packet *packet,
			 const void *payload)
{
	if (qp->sends.is_granted)
		capture_response(
			qp, false,
			&(struct packet){ .kind = (uint8_t)send->opcode, .length = send->length },
			packet, payload);
	return packet->kind != RESPONSE_DONE || qp->sends.sent == qp->sends.completed ||
	       opcode_fetches(send->opcode) || !loss_takes_ack(qp);
}

void completer_take_response(struct shm_channel *shm, const struct packet *packet,
			     const void *payload)
{
	struct qp *qp = qp_table_find(packet->to_qp);
	const struct send *send;
	bool is_sent;

	if (!qp || qp->shm != shm || !qp_is_reliable(qp) || packet->attempt != qp->sends.attempt)
		return;
	is_sent = qp->sends.sent > qp->sends.completed;
	if (!is_sent && !qp->sends.sent_part)
		return;
	send = qp_send(qp, qp->sends.completed);
	/*
	 * Responses come in order, and those after a failure were dropped above as an old
	 * attempt's.
	 */
	if (packet->psn != send->psn) {
		fail_bad_response(qp);
		return;
	}
	qp->sends.stalled_checks = 0;
	if (unlikely(qp->route.is_watched) && !take_watched(qp, send, packet, payload))
		return;
	if (packet->kind == RESPONSE_DONE && is_sent && !opcode_fetches(send->opcode))
		qp_complete_send(qp);
	else if (packet->kind == RESPONSE_DATA && is_sent && opcode_fetches(send->opcode))
		take_data(qp, send, packet, payload);
	else if (packet->kind == RESPONSE_NOT_READY && opcode_needs_receive(send->opcode))
		retry_after_rnr(qp, packet->key);
	else if (packet->kind == RESPONSE_GRANTED && qp->ibv.qp_type == IBV_QPT_XRC_SEND &&
		 !qp->sends.is_granted)
		take_grant(qp, packet->key);
	else if (packet->kind == RESPONSE_LOST || packet->kind == RESPONSE_REFUSED)
		take_failure(qp, packet, payload);
	else
		fail_bad_response(qp);
	requester_run(qp);
}
