// SPDX-License-Identifier: BSD-2-Clause
/*
 * What connections and SIDR (UD service lookups) share. A message that needs an answer is retried
 * at the kernel's intervals, unless `cm timeout` has set another.
 */
#include "sim/daemon/cm/internal.h"

#include <sys/param.h>

#include "common/clock.h"
#include "sim/daemon/links.h"

enum {
	TRIES = 16,
	/* As exponents: about 4 s, and about a minute. */
	RESPONSE_TIMEOUT = 20,
	MRA_TIMEOUT = 24,
	MAX_TIMEOUT_EXPONENT = 31,
	FIELD_24_BITS = 0xffffff,
	MAX_RETRY_COUNT = 7,
	BUCKETS = 1 << 16,
};

static struct list by_remote_qp[BUCKETS];
static int64_t chosen_timeout_ns;

void cm_set_timeout(int64_t timeout_ns)
{
	chosen_timeout_ns = timeout_ns;
}

int64_t cm_timeout(void)
{
	return chosen_timeout_ns;
}

int64_t exchange_shorten(int64_t interval_ns)
{
	return chosen_timeout_ns ? MIN(chosen_timeout_ns, interval_ns) : interval_ns;
}

bool exchange_reaches_peer(const struct cm_id *id)
{
	/*
	 * The sender's device need not be present: one that is being removed still sends DREQ or
	 * REJ.
	 */
	if (!id->place.port->active || !network_port_works(id->remote) ||
	    links_obstacle(id->place, id->remote))
		return false;
	if (!id->place.device->is_infiniband)
		return true;
	return id->place.port->lid &&
	       (!id->has_path || be16toh(id->path.dlid) == id->remote.port->lid);
}

int64_t exchange_duration_ns(unsigned int exponent)
{
	return NS_PER_MS << (MIN(MAX(exponent, 8U), (unsigned int)MAX_TIMEOUT_EXPONENT) - 8);
}

void exchange_start(struct cm_id *id, enum id_phase phase, int64_t delay_ns,
		    void (*send)(struct timer *timer))
{
	id->phase = phase;
	id->sends_left = TRIES;
	id->has_mra = false;
	id_after(id, delay_ns, send);
}

static int64_t time_for_answer(const struct cm_id *id)
{
	if (chosen_timeout_ns)
		return chosen_timeout_ns << (id->has_mra ? MRA_TIMEOUT - RESPONSE_TIMEOUT : 0);
	if (id->has_mra)
		return exchange_duration_ns(MRA_TIMEOUT);
	if (id->is_passive || id_is_datagram(id))
		return exchange_duration_ns(RESPONSE_TIMEOUT);
	return exchange_duration_ns(RESPONSE_TIMEOUT) +
	       2 * exchange_duration_ns(path_value(id->path.packetlifetime));
}

bool exchange_try_again(struct cm_id *id)
{
	if (!id->sends_left)
		return false;
	id->sends_left--;
	timer_start(&id->timer, time_for_answer(id));
	return true;
}

static void receive_mra(struct cm_id *id, const struct cm_message *message)
{
	(void)message;
	if (!id || id->has_mra ||
	    (id->phase != PHASE_REQUEST_SENT && id->phase != PHASE_REPLY_SENT))
		return;
	id->has_mra = true;
	timer_start(&id->timer, time_for_answer(id));
}

void exchange_send_mra(const struct cm_message *repeated)
{
	const struct cm_message mra = message_answering(repeated, MAD_MRA, 0);

	message_send(&mra, receive_mra, NULL);
}

void exchange_stop_retries(struct cm_id *id, enum id_phase phase)
{
	timer_stop(&id->timer);
	id->phase = phase;
}

void exchange_end(struct cm_id *id, enum id_phase phase)
{
	exchange_stop_retries(id, phase);
	if (id->peer)
		id->peer->peer = NULL;
	id->peer = NULL;
	if (id->same_remote_qps)
		list_remove(id->same_remote_qps, &id->by_remote_qp);
	id->same_remote_qps = NULL;
}

void exchange_time_out(struct cm_id *id, const char *cause)
{
	exchange_end(id, PHASE_OVER);
	event_raise(id, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT, cause);
}

struct cm_id *exchange_find_by_remote_qp(const struct sim_device *device, uint32_t qp_num)
{
	struct cm_id *id;

	list_for_each(id, &by_remote_qp[qp_num % BUCKETS], by_remote_qp)
		if (id->theirs.qp_num == qp_num && id->remote.device == device)
			return id;
	return NULL;
}

void exchange_claim_remote_qp(struct cm_id *id)
{
	id->same_remote_qps = &by_remote_qp[id->theirs.qp_num % BUCKETS];
	list_append(id->same_remote_qps, &id->by_remote_qp);
}

void exchange_set_own_params(struct cm_id *id, const struct ucma_abi_conn_param *param,
			     struct ucma_abi_ece ece)
{
	id->own = (struct conn_params){
		.qp_num = param->qp_num & FIELD_24_BITS,
		.psn = id->own.psn,
		.ece = { ece.vendor_id & FIELD_24_BITS, ece.attr_mod },
		.responder_resources = param->responder_resources,
		.initiator_depth = param->initiator_depth,
		/* A REP has no retry count: the REQ's applies to both sides. */
		.retry_count = id->is_passive ? 0 : MIN(param->retry_count, MAX_RETRY_COUNT),
		.rnr_retry_count = MIN(param->rnr_retry_count, MAX_RETRY_COUNT),
		.flow_control = param->flow_control & 1,
		.srq = param->srq,
	};
}

struct conn_params exchange_sent_params(const struct cm_id *id)
{
	struct conn_params sent = id->own;

	if (id->qp_type == IBV_QPT_XRC_SEND) {
		sent.responder_resources = 0;
		sent.retry_count = 0;
		sent.rnr_retry_count = 0;
		sent.srq = false;
	} else if (id->qp_type == IBV_QPT_XRC_RECV) {
		sent.initiator_depth = 0;
		sent.flow_control = false;
		sent.srq = true;
	}
	return sent;
}

int exchange_check_data(size_t size, size_t room, const char *message)
{
	if (size <= room)
		return 0;
	return deny(EINVAL, "%s holds %zu bytes of private data, not %zu", message, room, size);
}
