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

void connection_receive_reject(struct cm_id *id, const struct cm_message *message)
{
	struct cm_event *event;

	if (!id || id->phase >= PHASE_DISCONNECT_RECEIVED)
		return;
	exchange_end(id, PHASE_OVER);
	event = raise_if_connecting(id, RDMA_CM_EVENT_REJECTED, (int)message->reason,
				    message->cause);
	if (event)
		event_set_data(event, message->data, REJECT_DATA_SIZE);
}

void connection_refuse(const struct cm_message *message, enum reject_reason reason,
		       const char *cause)
{
	const struct cm_message reject = message_answering(message, MAD_REJ, reason);

	message_send(&reject, connection_receive_reject, cause);
}

static bool can_reject(const struct cm_id *id)
{
	return id->phase == PHASE_REQUEST_SENT || id->phase == PHASE_REQUEST_RECEIVED ||
	       id->phase == PHASE_REPLY_SENT || id->phase == PHASE_REPLY_RECEIVED;
}

static void send_reject(struct cm_id *id, enum reject_reason reason, const void *data,
			const char *cause)
{
	const struct cm_message reject = message_from(id, MAD_REJ, reason, data, REJECT_DATA_SIZE);

	exchange_end(id, PHASE_OVER);
	message_send(&reject, connection_receive_reject, cause);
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

static void receive_rtu(struct cm_id *id, const struct cm_message *message)
{
	(void)message;
	if (id && id->phase == PHASE_REPLY_SENT)
		become_established(id);
}

static void send_rtu(const struct cm_id *id)
{
	const struct cm_message rtu = message_from(id, MAD_RTU, 0, NULL, 0);

	message_send(&rtu, receive_rtu, NULL);
}

bool connection_refuse_stale(const struct cm_message *message)
{
	struct cm_id *earlier =
		exchange_find_by_remote_qp(message->from.device, message->sender.own.qp_num);

	if (!earlier)
		return false;
	connection_refuse(message, REJECT_STALE, "this QP number is still in another connection");
	if (earlier->phase == PHASE_ESTABLISHED)
		connection_disconnect(earlier);
	return true;
}

static void take_reply(struct cm_id *id, const struct cm_message *reply)
{
	struct cm_event *event = raise_if_connecting(id, RDMA_CM_EVENT_CONNECT_RESPONSE, 0, NULL);

	/* The sender may have given up, and a repeated request have made another id. */
	if (id->peer != message_sender(reply))
		exchange_end(id, PHASE_REPLY_RECEIVED);
	exchange_stop_retries(id, PHASE_REPLY_RECEIVED);
	id->theirs = exchange_sent_params(&reply->sender);
	id->ack_timeout = path_ack_timeout(id);
	exchange_claim_remote_qp(id);
	if (event) {
		event_set_params(event, &id->theirs);
		event_set_data(event, reply->data, REPLY_DATA_SIZE);
	}
}

static void receive_reply(struct cm_id *id, const struct cm_message *reply)
{
	if (!id)
		return;
	if (id->phase == PHASE_REQUEST_SENT && !connection_refuse_stale(reply))
		take_reply(id, reply);
	else if (id->phase == PHASE_REPLY_RECEIVED)
		exchange_send_mra(reply);
	else if (id->phase == PHASE_ESTABLISHED)
		send_rtu(id);
}

static void send_reply(struct timer *timer)
{
	struct cm_id *id = id_of_timer(timer);
	struct cm_message reply;

	if (!exchange_try_again(id)) {
		exchange_time_out(id, "the peer has not confirmed the reply");
		return;
	}
	reply = message_from(id, MAD_REP, 0, id->data, REPLY_DATA_SIZE);
	message_send(&reply, receive_reply, NULL);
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

static void take_dreq(struct cm_id *id, const char *cause)
{
	if (id->phase != PHASE_REPLY_SENT && id->phase != PHASE_ESTABLISHED &&
	    id->phase != PHASE_DISCONNECT_SENT)
		return;
	exchange_stop_retries(id, PHASE_DISCONNECT_RECEIVED);
	raise_disconnected(id, 0, cause);
}

static void receive_drep(struct cm_id *id, const struct cm_message *message)
{
	(void)message;
	if (id && id->phase == PHASE_DISCONNECT_SENT)
		finish_disconnecting(id, 0, NULL);
}

/* The program must answer a DREQ. Its port answers only if the id has finished, or is gone. */
static void receive_dreq(struct cm_id *id, const struct cm_message *dreq)
{
	struct cm_message drep;

	if (id && id->phase < PHASE_TIME_WAIT) {
		take_dreq(id, NULL);
		return;
	}
	drep = message_answering(dreq, MAD_DREP, 0);
	message_send(&drep, receive_drep, NULL);
}

static void send_dreq(struct timer *timer)
{
	struct cm_id *id = id_of_timer(timer);
	struct cm_message dreq;

	if (!exchange_try_again(id)) {
		finish_disconnecting(
			id, -ETIMEDOUT,
			"the peer is out of reach, or has not called rdma_disconnect()");
		return;
	}
	dreq = message_from(id, MAD_DREQ, 0, NULL, 0);
	message_send(&dreq, receive_dreq, NULL);
}

void connection_disconnect(struct cm_id *id)
{
	if (id->phase == PHASE_ESTABLISHED) {
		exchange_start(id, PHASE_DISCONNECT_SENT, 0, send_dreq);
	} else if (id->phase == PHASE_DISCONNECT_RECEIVED) {
		const struct cm_message drep = message_from(id, MAD_DREP, 0, NULL, 0);

		enter_time_wait(id);
		message_send(&drep, receive_drep, NULL);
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

	take_dreq(id, cause);
	if (peer)
		take_dreq(peer, cause);
}
