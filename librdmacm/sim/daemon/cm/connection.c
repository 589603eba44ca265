// SPDX-License-Identifier: BSD-2-Clause
/* A connection after its request: REP, RTU, REJ, DREQ and DREP. */
#include "sim/daemon/cm/internal.h"

#include <string.h>

static void leave_time_wait(struct timer *timer)
{
	struct cm_id *id = id_of_timer(timer);

	id->phase = PHASE_OVER;
	if (id->stage == STAGE_DISCONNECTED)
		event_raise(id, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0, NULL);
}

static void enter_time_wait(struct cm_id *id)
{
	exchange_end(id, PHASE_TIME_WAIT);
	id_after(id, exchange_duration_ns(id->ack_timeout), leave_time_wait);
}

/* An id that is disconnected or being destroyed gets no more events about its peer. */
static struct cm_event *raise_if_connecting(struct cm_id *id, enum rdma_cm_event_type type,
					    int status, const char *cause)
{
	return id->stage == STAGE_CONNECTING ? event_raise(id, type, status, cause) : NULL;
}

static void raise_disconnected(struct cm_id *id, int status, const char *cause)
{
	raise_if_connecting(id, RDMA_CM_EVENT_DISCONNECTED, status, cause);
	if (id->stage == STAGE_CONNECTING)
		id->stage = STAGE_DISCONNECTED;
}

void connection_receive_reject(struct cm_id *id, enum reject_reason reason, const void *data,
			       const char *cause)
{
	struct cm_event *event;

	if (id->phase == PHASE_DISCONNECT_RECEIVED)
		return;
	exchange_end(id, PHASE_OVER);
	event = raise_if_connecting(id, RDMA_CM_EVENT_REJECTED, (int)reason, cause);
	if (event)
		event_set_data(event, data, REJECT_DATA_SIZE);
}

static bool can_reject(const struct cm_id *id)
{
	return id->phase == PHASE_REQUEST_SENT || id->phase == PHASE_REQUEST_RECEIVED ||
	       id->phase == PHASE_REPLY_SENT || id->phase == PHASE_REPLY_RECEIVED;
}

static void send_reject(struct cm_id *id, enum reject_reason reason, const void *data,
			const char *cause)
{
	struct cm_id *receiver = exchange_receiver(id);

	mad_capture(id, MAD_REJ, reason, data);
	exchange_end(id, PHASE_OVER);
	if (receiver)
		connection_receive_reject(receiver, reason, data, cause);
}

int connection_reject(struct cm_id *id, enum reject_reason reason, const void *data, size_t size)
{
	uint8_t padded[REJECT_DATA_SIZE] = { 0 };
	const int ret = exchange_check_data(size, sizeof(padded), "a rejection");

	if (ret)
		return ret;
	if (!can_reject(id))
		return id_deny_stage(id, "only a connection that is being made can be rejected");
	memcpy(padded, data, size);
	send_reject(id, reason, padded, "the peer has rejected the connection");
	return 0;
}

/* As in the kernel, a failed accept rejects the connection. */
static int fail_to_accept(struct cm_id *id, int ret)
{
	if (can_reject(id))
		send_reject(id, REJECT_BY_CONSUMER, NULL, "the peer's accept has failed");
	return ret;
}

static void become_established(struct cm_id *id)
{
	exchange_stop_retries(id, PHASE_ESTABLISHED);
	raise_if_connecting(id, RDMA_CM_EVENT_ESTABLISHED, 0, NULL);
}

static void send_rtu(const struct cm_id *id)
{
	struct cm_id *receiver = exchange_receiver(id);

	mad_capture(id, MAD_RTU, 0, NULL);
	if (receiver && receiver->phase == PHASE_REPLY_SENT)
		become_established(receiver);
}

bool connection_refuse_stale(struct cm_id *sender)
{
	struct cm_id *earlier =
		exchange_find_by_remote_qp(sender->place.device, sender->own.qp_num);

	if (!earlier)
		return false;
	mad_capture_answer(sender, MAD_REJ, REJECT_STALE);
	connection_receive_reject(sender, REJECT_STALE, NULL,
				  "this QP number is still in another connection");
	if (earlier->phase == PHASE_ESTABLISHED)
		connection_disconnect(earlier);
	return true;
}

static void receive_reply(struct cm_id *id, const struct cm_id *sender)
{
	struct cm_event *event = raise_if_connecting(id, RDMA_CM_EVENT_CONNECT_RESPONSE, 0, NULL);

	exchange_stop_retries(id, PHASE_REPLY_RECEIVED);
	id->theirs = exchange_sent_params(sender);
	id->ack_timeout = path_ack_timeout(id);
	exchange_claim_remote_qp(id);
	if (event) {
		event_set_params(event, &id->theirs);
		event_set_data(event, sender->data, REPLY_DATA_SIZE);
	}
}

static void send_reply(struct timer *timer)
{
	struct cm_id *id = id_of_timer(timer);
	struct cm_id *receiver = exchange_receiver(id);

	if (!exchange_try_again(id)) {
		exchange_time_out(id, "the peer has not confirmed the reply");
		return;
	}
	mad_capture(id, MAD_REP, 0, id->data);
	if (!receiver || (receiver->phase == PHASE_REQUEST_SENT && connection_refuse_stale(id)))
		return;
	if (receiver->phase == PHASE_REQUEST_SENT)
		receive_reply(receiver, id);
	if (receiver->phase == PHASE_REPLY_RECEIVED)
		exchange_receive_mra(id);
	else if (receiver->phase == PHASE_ESTABLISHED)
		send_rtu(receiver);
}

int connection_accept(struct cm_id *id, const struct ucma_abi_conn_param *param,
		      struct ucma_abi_ece ece)
{
	const int ret = exchange_check_data(param->private_data_len, REPLY_DATA_SIZE, "a reply");

	if (ret)
		return fail_to_accept(id, ret);
	if (id->phase != PHASE_REQUEST_RECEIVED)
		return fail_to_accept(id, id_deny_stage(id, "only a request can be accepted"));
	exchange_set_own_params(id, param, ece);
	memcpy(id->data, param->private_data, param->private_data_len);
	exchange_start(id, PHASE_REPLY_SENT, 0, send_reply);
	return 0;
}

int connection_confirm(struct cm_id *id)
{
	if (id->phase != PHASE_REPLY_RECEIVED)
		return fail_to_accept(id, id_deny_stage(id, "only a reply can be confirmed"));
	id->phase = PHASE_ESTABLISHED;
	send_rtu(id);
	return 0;
}

int connection_notify(struct cm_id *id, uint32_t event)
{
	/* There is no alternate path to change to, but the kernel does not check that. */
	if (event == IBV_EVENT_PATH_MIG)
		return id->phase == PHASE_ESTABLISHED
			       ? 0
			       : id_deny_stage(id, "only an established connection can migrate");
	if (event != IBV_EVENT_COMM_EST)
		return deny(EINVAL, "only IBV_EVENT_COMM_EST and IBV_EVENT_PATH_MIG count");
	if (id->phase == PHASE_ESTABLISHED)
		return deny(EISCONN, "the id is connected already");
	if (id->phase != PHASE_REPLY_SENT)
		return id_deny_stage(id, "only an accepted request can be established");
	become_established(id);
	return 0;
}

static void finish_disconnecting(struct cm_id *id, int status, const char *cause)
{
	raise_disconnected(id, status, cause);
	enter_time_wait(id);
}

static void receive_dreq(struct cm_id *id, const char *cause)
{
	if (id->phase != PHASE_REPLY_SENT && id->phase != PHASE_ESTABLISHED &&
	    id->phase != PHASE_DISCONNECT_SENT)
		return;
	exchange_stop_retries(id, PHASE_DISCONNECT_RECEIVED);
	raise_disconnected(id, 0, cause);
}

/* The peer's program must answer a DREQ. Its port answers only if the peer's id is gone. */
static void send_dreq(struct timer *timer)
{
	struct cm_id *id = id_of_timer(timer);

	if (id->sends_left)
		mad_capture(id, MAD_DREQ, 0, NULL);
	if (!exchange_try_again(id)) {
		finish_disconnecting(
			id, -ETIMEDOUT,
			"the peer is out of reach, or has not called rdma_disconnect()");
	} else if (exchange_receiver(id)) {
		receive_dreq(id->peer, NULL);
	} else if (exchange_reaches_peer(id)) {
		mad_capture_answer(id, MAD_DREP, 0);
		finish_disconnecting(id, 0, NULL);
	}
}

void connection_disconnect(struct cm_id *id)
{
	struct cm_id *receiver = exchange_receiver(id);

	if (id->phase == PHASE_ESTABLISHED) {
		exchange_start(id, PHASE_DISCONNECT_SENT, 0, send_dreq);
	} else if (id->phase == PHASE_DISCONNECT_RECEIVED) {
		mad_capture(id, MAD_DREP, 0, NULL);
		enter_time_wait(id);
		if (receiver && receiver->phase == PHASE_DISCONNECT_SENT)
			finish_disconnecting(receiver, 0, NULL);
	}
}

void connection_abandon(struct cm_id *id)
{
	if (can_reject(id))
		send_reject(id,
			    id->phase == PHASE_REQUEST_SENT ? REJECT_TIMEOUT : REJECT_BY_CONSUMER,
			    NULL, "the peer's id is gone");
	else
		connection_disconnect(id);
}

void connection_force_disconnect(struct cm_id *id)
{
	static const char cause[] = "a disconnection was ordered";
	struct cm_id *peer = id->peer;

	receive_dreq(id, cause);
	if (peer)
		receive_dreq(peer, cause);
}
