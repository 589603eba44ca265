// SPDX-License-Identifier: BSD-2-Clause
/* The daemon's entry points to the connection manager, which behaves as Linux's before 6.18. */
#include "sim/daemon/daemon.h"

#include <string.h>

#include "sim/daemon/cm/internal.h"

static const char *fabric_name;

static void raise_address_change(const struct change *change)
{
	for (uint32_t i = 0; i < id_handle_limit(); i++) {
		struct cm_id *id = id_at(i);

		if (id && id->place.port == change->place.port &&
		    sockaddr_same_host(&id->src, &change->address->ip))
			event_raise(id, RDMA_CM_EVENT_ADDR_CHANGE, 0,
				    "its port has lost its address");
	}
}

static void topology_changed(const struct change *change)
{
	if (change->kind == CHANGE_DEVICE_REMOVED)
		lifetime_remove_device(change->place.device);
	else if (change->kind == CHANGE_ADDRESS_REMOVED)
		raise_address_change(change);
	else
		address_retry_pending();
}

void cm_init(const char *fabric)
{
	static struct observer observer = { .changed = topology_changed };

	fabric_name = fabric;
	id_seed(topology_page->seed);
	topology_observe(&observer);
}

static void channel_hung_up(struct source *source, bool hung_up)
{
	(void)hung_up;
	lifetime_close_channel(container_of(source, struct cm_channel, source));
}

int cm_open(struct call *call)
{
	const int fd = channel_open(fabric_name, call, channel_hung_up);

	if (fd < 0)
		return fd;
	call->reply_fd = fd;
	return 0;
}

int cm_command(struct call *call)
{
	struct sim_cm_reply *reply = call->reply;
	struct cm_command command = { .call = call, .request = call->request, .reply = reply };
	int ret;

	cause_collect_in(reply->cause);
	ret = channel_find(call, command.request->channel, &command.channel);
	if (!ret) {
		ret = command_execute(&command);
		reply->drain = channel_spent_tokens(command.channel);
	}
	call->reply_size = offsetof(struct sim_cm_reply, cause) + strlen(reply->cause);
	return ret;
}

void cm_renumber(uint32_t former, uint32_t session)
{
	channel_renumber_account(former, session);
}

unsigned int cm_disconnect_established(uint16_t port)
{
	unsigned int count = 0;

	for (uint32_t i = 0; i < id_handle_limit(); i++) {
		struct cm_id *id = id_at(i);

		if (id && id->phase == PHASE_ESTABLISHED &&
		    (!port || port == (uint16_t)id->service)) {
			connection_force_disconnect(id);
			count++;
		}
	}
	return count;
}

const union sockaddr_any *cm_next_listener(uint32_t *cursor, unsigned int *host)
{
	while (*cursor < id_handle_limit()) {
		const struct cm_id *id = id_at((*cursor)++);

		if (id && id->stage == STAGE_LISTENING) {
			*host = id->host;
			return &id->src;
		}
	}
	return NULL;
}

struct cm_counts cm_count(void)
{
	struct cm_counts counts = { 0, route_query_count(), groups_join_count() };

	for (uint32_t i = 0; i < id_handle_limit(); i++)
		counts.ids += !!id_at(i);
	return counts;
}
