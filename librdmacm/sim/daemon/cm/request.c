// SPDX-License-Identifier: BSD-2-Clause
/* The sending end of a connection request or a SIDR request. */
#include "sim/daemon/cm/internal.h"

#include <string.h>

#include "common/clock.h"
#include "common/ip_header.h"

#define RELISTEN_RETRY_NS (40 * NS_PER_MS)

static void reject(struct cm_id *id, enum admission admission, const char *cause)
{
	const bool is_unknown = admission == NO_SERVICE;

	if (id_is_datagram(id)) {
		const enum sidr_status status = is_unknown ? SIDR_NO_SERVICE : SIDR_REJECTED;

		mad_capture_answer(id, MAD_SIDR_REP, status);
		sidr_receive_reject(id, status, NULL, cause);
	} else {
		const enum reject_reason reason =
			is_unknown ? REJECT_NO_SERVICE : REJECT_BY_CONSUMER;

		mad_capture_answer(id, MAD_REJ, reason);
		connection_receive_reject(id, reason, NULL, cause);
	}
}

/* Rejects a stale or misaddressed REQ, as a port does before any listener sees it. */
static bool is_refused_by_port(struct cm_id *id)
{
	if (connection_refuse_stale(id))
		return true;
	if (!id->remote.device->is_infiniband ||
	    topology_gid_index(id->remote, &id->path.dgid) >= 0)
		return false;
	mad_capture_answer(id, MAD_REJ, REJECT_UNKNOWN_GID);
	connection_receive_reject(id, REJECT_UNKNOWN_GID, NULL,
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

static void deliver(struct cm_id *id)
{
	const char *cause = NULL;
	enum admission admission = ADMITTED;

	if (!id->peer) {
		if (!id_is_datagram(id) && is_refused_by_port(id))
			return;
		admission = listener_admit(id, &cause);
	}
	if (admission == ADMITTED && !id_is_datagram(id))
		exchange_receive_mra(id);
	/* A full backlog rejects a SIDR request, but only ignores a REQ. */
	else if (admission == NO_ROOM && id_is_datagram(id))
		reject(id, REFUSED, "the listener's backlog is full");
	else if (admission == NO_SERVICE && server_may_listen_again(id))
		timer_start(&id->timer, RELISTEN_RETRY_NS);
	else if (admission == NO_SERVICE || admission == REFUSED)
		reject(id, admission, cause);
}

static void send_request(struct timer *timer)
{
	struct cm_id *id = id_of_timer(timer);

	if (id->place.device->is_infiniband && !id->peer)
		id->remote = topology_find_lid(&topology_page->topology, be16toh(id->path.dlid));
	if (id->sends_left)
		mad_capture(id, id_is_datagram(id) ? MAD_SIDR_REQ : MAD_REQ, 0, id->data);
	if (id->fault == FAULT_REJECT)
		reject(id, REFUSED, "a rejection was ordered for this request");
	else if (id->fault == FAULT_DROP)
		exchange_time_out(id, "the loss of this request was ordered");
	else if (!exchange_try_again(id))
		exchange_time_out(id, id->peer ? "the listener has neither accepted nor rejected"
					       : "the request is lost: a port is down, the path is "
						 "wrong or the backlog is full");
	else if (exchange_reaches_peer(id))
		deliver(id);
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
