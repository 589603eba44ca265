// SPDX-License-Identifier: BSD-2-Clause
#include "sim/daemon/cm/id.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "sim/common/random.h"
#include "sim/daemon/cm/channel.h"

enum {
	PSN_MASK = 0xffffff,
};

static struct handles ids;
static uint64_t last_serial;
static uint64_t random_state;

void id_seed(uint64_t seed)
{
	random_state = seed;
}

uint64_t id_random(void)
{
	return random_next(&random_state);
}

struct cm_id *id_new(struct cm_channel *channel, uint16_t port_space, uint8_t qp_type)
{
	struct cm_id *id = channel->account->ids < CM_MAX_IDS ? calloc(1, sizeof(*id)) : NULL;

	if (!id || handles_add(&ids, id, &id->handle)) {
		free(id);
		return NULL;
	}
	id->serial = ++last_serial;
	id->channel = channel;
	id->host = channel->account->host;
	id->port_space = port_space;
	id->qp_type = qp_type;
	id->own.psn = id_random() & PSN_MASK;
	list_append(&channel->ids, &id->in_channel);
	channel->account->ids++;
	return id;
}

void id_free(struct cm_id *id)
{
	id->channel->account->ids--;
	list_remove(&id->channel->ids, &id->in_channel);
	handles_remove(&ids, id->handle);
	free(id);
}

uint32_t id_handle_limit(void)
{
	return ids.limit;
}

struct cm_id *id_at(uint32_t handle)
{
	return handles_find(&ids, handle);
}

void id_after(struct cm_id *id, int64_t delay_ns, void (*expired)(struct timer *timer))
{
	timer_stop(&id->timer);
	id->timer.expired = expired;
	if (delay_ns)
		timer_start(&id->timer, delay_ns);
	else
		expired(&id->timer);
}

void id_await_answer(struct cm_id *id, const struct id_inquiry *inquiry, int64_t wait_ns,
		     int64_t retry_ns)
{
	const int64_t left_ns = MAX(id->deadline - clock_now_ns(), 0);

	if (wait_ns <= left_ns)
		id_after(id, wait_ns, inquiry->answered);
	else if (wait_ns == NEVER && retry_ns < left_ns)
		id_after(id, retry_ns, inquiry->ask);
	else
		id_after(id, left_ns, inquiry->timed_out);
}

static const char *describe(const struct cm_id *id)
{
	static const char *const stages[] = {
		[STAGE_NEW] = "is not bound",
		[STAGE_BOUND] = "is bound",
		[STAGE_LISTENING] = "is listening",
		[STAGE_FINDING_ADDRESS] = "is resolving an address",
		[STAGE_HAS_ADDRESS] = "has resolved an address",
		[STAGE_FINDING_ROUTE] = "is resolving a route",
		[STAGE_HAS_ROUTE] = "has a route",
		[STAGE_CONNECTING] = "is connecting",
		[STAGE_DISCONNECTED] = "is disconnected",
		[STAGE_REMOVED] = "has lost its device",
	};
	static const char *const phases[] = {
		[PHASE_REQUEST_SENT] = "has sent a request",
		[PHASE_REQUEST_RECEIVED] = "has a request to answer",
		[PHASE_REPLY_SENT] = "has accepted a request",
		[PHASE_REPLY_RECEIVED] = "has a reply to confirm",
		[PHASE_ESTABLISHED] = "is connected",
		[PHASE_DISCONNECT_SENT] = "is disconnecting",
		[PHASE_DISCONNECT_RECEIVED] = "was disconnected by its peer",
		[PHASE_TIME_WAIT] = "has ended its connection",
		[PHASE_OVER] = "has finished with its peer, or its peer with it",
	};

	return id->phase ? phases[id->phase] : stages[id->stage];
}

int id_deny_stage(const struct cm_id *id, const char *need)
{
	return deny(EINVAL, "%s, but the id %s", need, describe(id));
}

uint64_t id_service(const struct cm_id *id, const union sockaddr_any *addr)
{
	if (addr->sa.sa_family == AF_IB)
		return be64toh(addr->ib.sib_sid);
	return (uint64_t)id->port_space << 16 | be16toh(sockaddr_port(&addr->sa));
}
