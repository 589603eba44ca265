// SPDX-License-Identifier: BSD-2-Clause
/* Answering SIDR (UD service lookup) requests, and choosing their qkeys. */
#include "sim/daemon/cm/internal.h"

#include <string.h>

enum {
	IPOIB_QKEY = 0x0b1b, /* what subnet managers give the broadcast groups */
};

int sidr_reset_qkey(struct cm_id *id)
{
	if (id->port_space != RDMA_PS_IPOIB) {
		id->qkey = RDMA_UDP_QKEY;
		return 0;
	}
	if (!id->interface || !id->place.device->is_infiniband || !network_port_works(id->place))
		return deny(EADDRNOTAVAIL, "RDMA_PS_IPOIB needs an IPoIB interface that is up");
	id->qkey = IPOIB_QKEY;
	return 0;
}

static bool adopt_qkey(struct cm_id *id, uint32_t qkey)
{
	if (!id->qkey)
		id->qkey = qkey;
	return id->qkey == qkey;
}

void sidr_receive_reject(struct cm_id *id, const struct cm_message *message)
{
	struct cm_event *event;

	if (!id || id->phase != PHASE_REQUEST_SENT)
		return;
	event = event_raise(id, RDMA_CM_EVENT_UNREACHABLE, (int)message->reason, message->cause);
	exchange_end(id, PHASE_OVER);
	if (event)
		event_set_data(event, message->data, SIDR_REPLY_DATA_SIZE);
}

static void receive_reply(struct cm_id *id, const struct cm_message *reply)
{
	struct cm_event *event;
	bool agrees;

	if (!id || id->phase != PHASE_REQUEST_SENT)
		return;
	agrees = adopt_qkey(id, reply->sender.qkey);
	event = agrees ? event_raise(id, RDMA_CM_EVENT_ESTABLISHED, 0, NULL)
		       : event_raise(id, RDMA_CM_EVENT_ADDR_ERROR, -EINVAL,
				     "the service's qkey is not the one that this id has");
	exchange_end(id, PHASE_OVER);
	if (event)
		event_set_data(event, reply->data, SIDR_REPLY_DATA_SIZE);
	if (event && agrees) {
		event->content.param.ud.qp_num = reply->sender.own.qp_num;
		event->content.param.ud.qkey = reply->sender.qkey;
		event->content.param.ud.ah_attr = path_address_handle(id);
	}
}

static void send_reject(struct cm_id *id, const void *data, const char *cause)
{
	struct cm_message reject;

	if (id->phase != PHASE_REQUEST_RECEIVED)
		return;
	reject = message_from(id, MAD_SIDR_REP, SIDR_REJECTED, data, SIDR_REPLY_DATA_SIZE);
	exchange_end(id, PHASE_OVER);
	message_send(&reject, sidr_receive_reject, cause);
}

static int check_answer(const struct cm_id *id, size_t size)
{
	if (id->phase != PHASE_REQUEST_RECEIVED)
		return id_deny_stage(id, "only a request can be answered");
	return exchange_check_data(size, SIDR_REPLY_DATA_SIZE, "the answer to a UD lookup");
}

static int choose_qkey(struct cm_id *id, uint32_t wanted)
{
	if (!wanted || !id_is_native(id))
		return sidr_reset_qkey(id);
	if (!adopt_qkey(id, wanted))
		return deny(EINVAL, "the id has the qkey %#x already", id->qkey);
	return 0;
}

int sidr_accept(struct cm_id *id, const struct ucma_abi_conn_param *param)
{
	struct cm_message reply;
	int ret = choose_qkey(id, param->qkey);

	if (!ret)
		ret = check_answer(id, param->private_data_len);
	if (ret) {
		send_reject(id, NULL, "the peer's accept has failed");
		return ret;
	}
	exchange_set_own_params(id, param, (struct ucma_abi_ece){ 0 });
	memcpy(id->data, param->private_data, param->private_data_len);
	reply = message_from(id, MAD_SIDR_REP, 0, id->data, SIDR_REPLY_DATA_SIZE);
	exchange_end(id, PHASE_OVER);
	message_send(&reply, receive_reply, NULL);
	return 0;
}

int sidr_reject(struct cm_id *id, const void *data, size_t size)
{
	const int ret = check_answer(id, size);

	if (ret)
		return ret;
	memcpy(id->data, data, size);
	send_reject(id, id->data, "the peer has rejected the lookup");
	return 0;
}

void sidr_abandon(struct cm_id *id)
{
	send_reject(id, NULL, "the peer's id is gone");
}
