// SPDX-License-Identifier: BSD-2-Clause
/* The sending end of a connection request or a SIDR request. */
#include "sim/daemon/cm/internal.h"

#include <string.h>

#include "common/clock.h"
#include "common/ip_header.h"

#define RELISTEN_RETRY_NS (40 * NS_PER_MS)

static void reject(const struct cm_message *request, enum admission admission, const char *cause)
{
	const bool is_unknown = admission == NO_SERVICE;
	struct cm_message answer;

	if (!id_is_datagram(&request->sender)) {
		connection_refuse(request, is_unknown ? REJECT_NO_SERVICE : REJECT_BY_CONSUMER,
				  cause);
		return;
	}
	answer = message_answering(request, MAD_SIDR_REP,
				   is_unknown ? SIDR_NO_SERVICE : SIDR_REJECTED);
	message_send(&answer, sidr_receive_reject, cause);
}

/* The fault takes effect at once, whatever the link and the ports do. */
static void reject_as_ordered(struct cm_id *id, const struct cm_message *request)
{
	const bool is_sidr = id_is_datagram(id);
	struct cm_message answer =
		is_sidr ? message_answering(request, MAD_SIDR_REP, SIDR_REJECTED)
			: message_answering(request, MAD_REJ, REJECT_BY_CONSUMER);

	answer.cause = "a rejection was ordered for this request";
	(is_sidr ? sidr_receive_reject : connection_receive_reject)(id, &answer);
}

/* Rejects a stale or misaddressed REQ, as a port does before any listener sees it. */
static bool is_refused_by_port(const struct cm_message *request)
{
	if (connection_refuse_stale(request))
		return true;
	if (!request->to.device->is_infiniband ||
	    topology_gid_index(request->to, &request->sender.path.dgid) >= 0)
		return false;
	connection_refuse(request, REJECT_UNKNOWN_GID,
			  "the path's LID and GID belong to different ports");
	return true;
}

/*
 * A server such as perftest's listens anew for each connection, and relies on the time that a real
 * client needs for its route and QP. So if the process is already connected to that port number,
 * its request is retried briefly before it is rejected.
 */
static bool server_may_listen_again(const struct cm_id *id)
{
	for (uint32_t i = 0; id->sends_left && i < id_handle_limit(); i++) {
		const struct cm_id *other = id_at(i);

		if (other && other->phase == PHASE_ESTABLISHED && !other->is_passive &&
		    (uint16_t)other->service == (uint16_t)id->service &&
		    other->channel->account == id->channel->account &&
		    other->remote.device->host == id->remote.device->host)
			return true;
	}
	return false;
}

static void admit(struct cm_id *sender, const struct cm_message *request)
{
	const char *cause = NULL;
	const enum admission admission = listener_admit(sender, &cause);

	/* A full backlog rejects a SIDR request, but only ignores a REQ. */
	if (admission == NO_ROOM && id_is_datagram(sender))
		reject(request, REFUSED, "the listener's backlog is full");
	else if (admission == NO_SERVICE && server_may_listen_again(sender))
		timer_start(&sender->timer, RELISTEN_RETRY_NS);
	else if (admission == NO_SERVICE || admission == REFUSED)
		reject(request, admission, cause);
}

/* A request whose sender has given up meanwhile counts as lost. */
static void receive_request(struct cm_id *unused, const struct cm_message *request)
{
	struct cm_id *sender = message_sender(request);

	(void)unused;
	if (!sender || sender->phase != PHASE_REQUEST_SENT ||
	    sender->remote.port != request->to.port)
		return;
	if (!sender->peer && (id_is_datagram(sender) || !is_refused_by_port(request)))
		admit(sender, request);
	else if (sender->peer && sender->peer->phase == PHASE_REQUEST_RECEIVED &&
		 !id_is_datagram(sender))
		exchange_send_mra(request);
}

static void send_request(struct timer *timer)
{
	struct cm_id *id = id_of_timer(timer);
	struct cm_message request;

	if (id->place.device->is_infiniband && !id->peer)
		id->remote = topology_find_lid(&topology_page->topology, be16toh(id->path.dlid));
	if (!exchange_try_again(id)) {
		exchange_time_out(
			id, id->peer ? "the listener has not answered, or its answers are lost"
				     : "the request is lost: a port or link is down, the path is "
				       "wrong or the backlog is full");
		return;
	}
	request = message_from(id, id_is_datagram(id) ? MAD_SIDR_REQ : MAD_REQ, 0, id->data,
			       sizeof(id->data));
	if (id->fault == FAULT_REJECT)
		reject_as_ordered(id, &request);
	else if (id->fault == FAULT_DROP)
		exchange_time_out(id, "the loss of this request was ordered");
	else
		message_send(&request, receive_request, NULL);
}

static int check_path(const struct cm_id *id)
{
	const uint16_t pkey = be16toh(id->path.pkey);

	if (id->place.device->is_infiniband &&
	    !topology_find_gid(&topology_page->topology, id->host, &id->path.sgid, true).device)
		return deny(EINVAL, "no port has the path's source GID");
	if (network_pkey_index(id->place, pkey) < 0)
		return deny(ENOENT, "the port is not in the path's partition, %#x", pkey);
	return 0;
}

static int check(const struct cm_id *id, size_t data_size)
{
	const size_t room = id_is_datagram(id) ? SIDR_REQUEST_DATA_SIZE : REQUEST_DATA_SIZE;
	int ret;

	if (id->stage != STAGE_HAS_ROUTE)
		return id_deny_stage(id, "connecting needs a route, and no connection yet");
	if (id->qp_type != IBV_QPT_RC && id->qp_type != IBV_QPT_UC &&
	    id->qp_type != IBV_QPT_XRC_SEND && !id_is_datagram(id))
		return deny(EINVAL, "QP type %u cannot connect", id->qp_type);
	ret = exchange_check_data(data_size,
				  room - (id_is_native(id) ? 0 : sizeof(struct ip_header)),
				  "this request");
	return ret ? ret : check_path(id);
}

static void compose(struct cm_id *id, const struct ucma_abi_conn_param *param)
{
	struct ip_header header;

	if (id_is_native(id)) {
		memcpy(id->data, param->private_data, param->private_data_len);
		/*
		 * The kernel writes the IP CM version into this byte, although AF_IB has no such
		 * header.
		 */
		id->data[0] = 0;
		return;
	}
	header = ip_header_build(&id->src, &id->dst);
	memcpy(id->data, &header, sizeof(header));
	memcpy(id->data + sizeof(header), param->private_data, param->private_data_len);
}

int request_connect(struct cm_id *id, const struct ucma_abi_conn_param *param,
		    struct ucma_abi_ece ece)
{
	const int ret = check(id, param->private_data_len);
	struct fault_verdict verdict;

	if (ret)
		return ret;
	compose(id, param);
	exchange_set_own_params(id, param, ece);
	id->service = id_service(id, &id->dst);
	id->stage = STAGE_CONNECTING;
	verdict = faults_apply(FAULT_AT_REQUEST);
	id->fault = verdict.action;
	exchange_start(id, PHASE_REQUEST_SENT, verdict.delay_ns, send_request);
	return 0;
}
