// SPDX-License-Identifier: BSD-2-Clause
/* Validating a ucma command and dispatching it. */
#include "sim/daemon/cm/internal.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"

static_assert(sizeof(struct sim_cm_request) <= SIM_MAX_PAYLOAD, "a request is read whole");
static_assert(sizeof(struct sim_cm_reply) <= SIM_MAX_PAYLOAD, "a reply is written whole");

/* The sizes of older libraries' structs, which end before the named member. */
#define OLD_EVENT_SIZE		  (offsetof(struct ucma_abi_event_resp, ece) - sizeof(uint32_t))
#define OLD_SIZE(name, first_new) offsetof(struct ucma_abi_##name, first_new)

enum need {
	ANY_ID,
	LIVE_ID,
	ID_WITH_DEVICE,
	ID_WITH_PEER, /* the id has, has had or has requested a connection */
};

static int find_on(const struct cm_channel *channel, uint32_t handle, enum need need,
		   struct cm_id **found)
{
	struct cm_id *id = id_at(handle);

	if (!id)
		return deny(ENOENT, "there is no such id");
	if (id->channel != channel)
		return deny(EINVAL, "the id is on another channel");
	if (need >= LIVE_ID && id->stage == STAGE_REMOVED)
		return deny(ENXIO, "the id has lost its device, and can only be destroyed");
	if (need >= ID_WITH_DEVICE && !id->place.device)
		return deny(EINVAL, "the id has no device: bind it to one, or resolve an address");
	*found = id;
	if (need >= ID_WITH_PEER && !id->phase)
		return id_deny_stage(id, "this needs a connection or a request");
	return 0;
}

static int find(const struct cm_command *command, uint32_t handle, enum need need,
		struct cm_id **found)
{
	return find_on(command->channel, handle, need, found);
}

static int need_room(const struct cm_command *command, size_t least)
{
	if (command->request->command.header.out < least)
		return deny(ENOSPC, "the response needs %zu bytes", least);
	return 0;
}

static int respond(const struct cm_command *command, size_t size)
{
	command->reply->response_size = (uint16_t)MIN(size, command->request->command.header.out);
	return 0;
}

/* `room` is the size of the command's field. `stated`, the size it claims, is checked unless 0. */
static int load_address(const void *field, size_t room, size_t stated, union sockaddr_any *addr)
{
	const size_t size = sockaddr_size(field);

	if (!size || size > room || (stated && stated != size))
		return deny(EINVAL, "an address has the wrong family or size");
	*addr = sockaddr_load(field);
	return 0;
}

static int do_create_id(const struct cm_command *command)
{
	const struct ucma_abi_create_id *given = &command->request->command.create_id;
	uint8_t qp_type = given->qp_type;
	struct cm_id *id;

	if (given->ps == RDMA_PS_TCP)
		qp_type = IBV_QPT_RC;
	else if (given->ps == RDMA_PS_UDP || given->ps == RDMA_PS_IPOIB)
		qp_type = IBV_QPT_UD;
	else if (given->ps != RDMA_PS_IB)
		return deny(EINVAL, "there is no port space %#x", given->ps);
	id = id_new(command->channel, given->ps, qp_type);
	if (!id)
		return deny(ENOMEM, "a process can have %d ids, memory permitting", CM_MAX_IDS);
	id->uid = given->uid;
	command->reply->response.created.id = id->handle;
	return respond(command, sizeof(struct ucma_abi_create_id_resp));
}

static int do_destroy_id(const struct cm_command *command)
{
	struct cm_id *id = NULL;
	const int ret = find(command, command->request->command.destroy_id.id, ANY_ID, &id);

	if (ret)
		return ret;
	command->reply->response.counted.events_reported = id->events_read;
	lifetime_destroy(id);
	return respond(command, sizeof(struct ucma_abi_destroy_id_resp));
}

static int do_migrate_id(const struct cm_command *command)
{
	struct cm_channel *former = NULL;
	struct cm_id *id = NULL;
	int ret = channel_find(command->call, command->request->former_channel, &former);

	if (ret)
		return ret;
	if (former->account != command->channel->account)
		return deny(EACCES, "the channels belong to different processes");
	ret = find_on(former, command->request->command.migrate_id.id, LIVE_ID, &id);
	if (ret)
		return ret;
	lifetime_migrate(id, command->channel);
	command->reply->drain_former = channel_spent_tokens(former);
	command->reply->response.counted.events_reported = id->events_read;
	command->reply->response_size = sizeof(struct ucma_abi_migrate_resp);
	return 0;
}

static int do_get_event(const struct cm_command *command)
{
	const int ret = event_take(command->channel, &command->reply->response.event);

	return ret ? ret : respond(command, sizeof(struct ucma_abi_event_resp));
}

static int bind_to(const struct cm_command *command, uint32_t handle,
		   const union sockaddr_any *addr)
{
	struct cm_id *id = NULL;
	const int ret = find(command, handle, LIVE_ID, &id);

	return ret ? ret : bind_id(id, addr, NULL, command->request->may_bind_low_ports);
}

static int do_bind_ip(const struct cm_command *command)
{
	const struct ucma_abi_bind_ip *given = &command->request->command.bind_ip;
	union sockaddr_any addr;
	const int ret = load_address(&given->addr, sizeof(given->addr), 0, &addr);

	return ret ? ret : bind_to(command, given->id, &addr);
}

static int do_bind(const struct cm_command *command)
{
	const struct ucma_abi_bind *given = &command->request->command.bind;
	union sockaddr_any addr;
	const int ret = load_address(&given->addr, sizeof(given->addr), given->addr_size, &addr);

	if (ret)
		return ret;
	if (given->reserved || !given->addr_size)
		return deny(EINVAL, "the address has no size, or a reserved field is set");
	return bind_to(command, given->id, &addr);
}

static int resolve(const struct cm_command *command, uint32_t handle, const union sockaddr_any *src,
		   const union sockaddr_any *dst, uint32_t timeout_ms)
{
	struct cm_id *id = NULL;
	const int ret = find(command, handle, LIVE_ID, &id);

	return ret ? ret
		   : address_resolve(id, src, dst, timeout_ms * NS_PER_MS,
				     command->request->may_bind_low_ports);
}

static int do_resolve_ip(const struct cm_command *command)
{
	const struct ucma_abi_resolve_ip *given = &command->request->command.resolve_ip;
	union sockaddr_any src = sockaddr_load(NULL);
	union sockaddr_any dst;
	int ret = load_address(&given->dst_addr, sizeof(given->dst_addr), 0, &dst);

	if (ret)
		return ret;
	if (given->src_addr.sin6_family)
		ret = load_address(&given->src_addr, sizeof(given->src_addr), 0, &src);
	return ret ? ret : resolve(command, given->id, &src, &dst, given->timeout_ms);
}

static int do_resolve_addr(const struct cm_command *command)
{
	const struct ucma_abi_resolve_addr *given = &command->request->command.resolve_addr;
	union sockaddr_any src = sockaddr_load((const struct sockaddr *)&given->src_addr);
	union sockaddr_any dst;
	int ret = load_address(&given->dst_addr, sizeof(given->dst_addr), given->dst_size, &dst);

	if (ret)
		return ret;
	src.sa.sa_family = given->src_addr.ss_family;
	if (given->src_size)
		ret = load_address(&given->src_addr, sizeof(given->src_addr), given->src_size,
				   &src);
	if (ret)
		return ret;
	if (given->reserved || !given->dst_size)
		return deny(EINVAL, "the destination has no size, or a reserved field is set");
	return resolve(command, given->id, &src, &dst, given->timeout_ms);
}

static int do_resolve_route(const struct cm_command *command)
{
	const struct ucma_abi_resolve_route *given = &command->request->command.resolve_route;
	struct cm_id *id = NULL;
	const int ret = find(command, given->id, ID_WITH_DEVICE, &id);

	return ret ? ret : route_resolve(id, given->timeout_ms * NS_PER_MS);
}

static int do_query_route(const struct cm_command *command)
{
	struct cm_id *id = NULL;
	const int ret = find(command, command->request->command.query.id, LIVE_ID, &id);

	if (ret)
		return ret;
	query_route(id, &command->reply->response.route);
	return respond(command, sizeof(struct ucma_abi_query_route_resp));
}

static int query_paths(const struct cm_command *command, const struct cm_id *id)
{
	union sim_cm_response *response = &command->reply->response;
	const size_t bare = sizeof(struct ucma_abi_query_path_resp);
	const bool fits = command->request->command.header.out >= sizeof(response->paths);
	const int ret = need_room(command, bare);

	if (ret)
		return ret;
	response->paths.count = id->has_path;
	response->paths.first = (struct ibv_path_data){ .flags = PATH_FLAGS, .path = id->path };
	return respond(command, id->has_path && fits ? sizeof(response->paths) : bare);
}

static int do_query(const struct cm_command *command)
{
	const struct ucma_abi_query *given = &command->request->command.query;
	struct cm_id *id = NULL;
	int ret = find(command, given->id, LIVE_ID, &id);

	if (ret)
		return ret;
	if (given->option == UCMA_QUERY_PATH)
		return query_paths(command, id);
	/* Not traced: libraries probe for a newer kernel this way. */
	if (given->option != UCMA_QUERY_ADDR && given->option != UCMA_QUERY_GID)
		return -ENOSYS;
	ret = need_room(command, OLD_SIZE(query_addr_resp, ibdev_index));
	if (ret)
		return ret;
	if (given->option == UCMA_QUERY_ADDR)
		query_addresses(id, &command->reply->response.addresses);
	else
		query_gids(id, &command->reply->response.addresses);
	return respond(command, sizeof(struct ucma_abi_query_addr_resp));
}

static int do_listen(const struct cm_command *command)
{
	const struct ucma_abi_listen *given = &command->request->command.listen;
	struct cm_id *id = NULL;
	const int ret = find(command, given->id, LIVE_ID, &id);

	return ret ? ret : bind_listen(id, given->backlog);
}

/* ECE options are the last field of a command, and older libraries omit them. */
static int load_ece(const struct cm_command *command, const struct ucma_abi_ece *field,
		    struct ucma_abi_ece *ece)
{
	const union sim_cm_command *given = &command->request->command;
	const size_t offset = (size_t)((const char *)field - (const char *)given);
	const size_t size = sizeof(given->header) + given->header.in;

	*ece = size >= offset + sizeof(*field) ? *field : (struct ucma_abi_ece){ 0 };
	return size < offset ? deny(EINVAL, "the command is too short") : 0;
}

static int do_connect(const struct cm_command *command)
{
	const struct ucma_abi_connect *given = &command->request->command.connect;
	struct ucma_abi_ece ece;
	struct cm_id *id = NULL;
	int ret = load_ece(command, &given->ece, &ece);

	if (ret)
		return ret;
	if (!given->conn_param.valid)
		return deny(EINVAL, "connecting needs parameters");
	ret = find(command, given->id, ID_WITH_DEVICE, &id);
	return ret ? ret : request_connect(id, &given->conn_param, ece);
}

static int do_accept(const struct cm_command *command)
{
	static const struct ucma_abi_conn_param none;
	const struct ucma_abi_accept *given = &command->request->command.accept;
	const struct ucma_abi_conn_param *param = &given->conn_param;
	struct ucma_abi_ece ece;
	struct cm_id *id = NULL;
	uint64_t former_uid;
	int ret = load_ece(command, &given->ece, &ece);

	if (ret)
		return ret;
	ret = find(command, given->id, ID_WITH_PEER, &id);
	if (ret)
		return ret;
	if (!param->valid)
		return id_is_datagram(id) ? sidr_accept(id, &none) : connection_confirm(id);

	/* Set the uid first, because accepting may raise the id's next event at once. */
	former_uid = id->uid;
	id->uid = given->uid;
	ret = id_is_datagram(id) ? sidr_accept(id, param) : connection_accept(id, param, ece);
	if (ret)
		id->uid = former_uid;
	return ret;
}

static int do_reject(const struct cm_command *command)
{
	const struct ucma_abi_reject *given = &command->request->command.reject;
	const enum reject_reason reason = given->reason ? given->reason : REJECT_BY_CONSUMER;
	struct cm_id *id = NULL;
	int ret;

	if (reason != REJECT_BY_CONSUMER && reason != REJECT_VENDOR_OPTION)
		return deny(EINVAL, "a program cannot give the reason %u", given->reason);
	ret = find(command, given->id, ID_WITH_PEER, &id);
	if (ret)
		return ret;
	if (id_is_datagram(id))
		return sidr_reject(id, given->private_data, given->private_data_len);
	return connection_reject(id, reason, given->private_data, given->private_data_len);
}

static int do_disconnect(const struct cm_command *command)
{
	struct cm_id *id = NULL;
	const int ret = find(command, command->request->command.disconnect.id, ID_WITH_DEVICE, &id);

	/* The kernel lets disconnect succeed on a listener. */
	if (ret || id->stage == STAGE_LISTENING)
		return ret;
	if (!id->phase)
		return id_deny_stage(id, "this needs a connection or a request");
	connection_disconnect(id);
	return 0;
}

static int do_notify(const struct cm_command *command)
{
	const struct ucma_abi_notify *given = &command->request->command.notify;
	struct cm_id *id = NULL;
	const int ret = find(command, given->id, ID_WITH_PEER, &id);

	return ret ? ret : connection_notify(id, given->event);
}

static int do_init_qp_attr(const struct cm_command *command)
{
	const struct ucma_abi_init_qp_attr *given = &command->request->command.init_qp_attr;
	struct cm_id *id = NULL;
	int ret;

	if (given->qp_state > IBV_QPS_ERR)
		return deny(EINVAL, "there is no QP state %u", given->qp_state);
	ret = find(command, given->id, ID_WITH_DEVICE, &id);
	if (ret)
		return ret;
	ret = qp_attr_for(id, given->qp_state, &command->reply->response.qp_attr);
	return ret ? ret : respond(command, sizeof(struct ib_uverbs_qp_attr));
}

static int do_set_option(const struct cm_command *command)
{
	const struct ucma_abi_set_option *given = &command->request->command.set_option;
	struct cm_id *id = NULL;
	int ret;

	if (given->optlen > SIM_CM_MAX_OPTION)
		return deny(EINVAL, "an option can have %d bytes", SIM_CM_MAX_OPTION);
	ret = find(command, given->id, LIVE_ID, &id);
	return ret ? ret
		   : option_set(id, given->level, given->optname, command->request->option,
				given->optlen);
}

static int join(const struct cm_command *command, uint32_t handle, const union sockaddr_any *addr,
		uint64_t uid)
{
	struct cm_id *id = NULL;
	int ret = find(command, handle, ID_WITH_DEVICE, &id);

	if (ret)
		return ret;
	ret = multicast_join(id, addr, uid, &command->reply->response.created.id);
	return ret ? ret : respond(command, sizeof(struct ucma_abi_create_id_resp));
}

static int do_join_ip_mcast(const struct cm_command *command)
{
	const struct ucma_abi_join_ip_mcast *given = &command->request->command.join_ip_mcast;
	union sockaddr_any addr;
	const int ret = load_address(&given->addr, sizeof(given->addr), 0, &addr);

	return ret ? ret : join(command, given->id, &addr, given->uid);
}

static int do_join_mcast(const struct cm_command *command)
{
	const struct ucma_abi_join_mcast *given = &command->request->command.join_mcast;
	union sockaddr_any addr;
	const int ret = load_address(&given->addr, sizeof(given->addr), given->addr_size, &addr);

	if (ret)
		return ret;
	if (!given->addr_size || given->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		return deny(EINVAL,
			    "the address has no size, or the kind of membership is unknown");
	return join(command, given->id, &addr, given->uid);
}

static int do_leave_mcast(const struct cm_command *command)
{
	const int ret = multicast_leave(command->channel, command->request->command.destroy_id.id,
					&command->reply->response.counted.events_reported);

	return ret ? ret : respond(command, sizeof(struct ucma_abi_destroy_id_resp));
}

static const struct {
	int (*run)(const struct cm_command *command);
	size_t least_response;
	bool frees_events;
} handlers[] = {
	[UCMA_CMD_CREATE_ID] = { do_create_id, sizeof(uint32_t), false },
	[UCMA_CMD_DESTROY_ID] = { do_destroy_id, sizeof(uint32_t), true },
	[UCMA_CMD_BIND_IP] = { do_bind_ip, 0, false },
	[UCMA_CMD_RESOLVE_IP] = { do_resolve_ip, 0, false },
	[UCMA_CMD_RESOLVE_ROUTE] = { do_resolve_route, 0, false },
	[UCMA_CMD_QUERY_ROUTE] = { do_query_route, OLD_SIZE(query_route_resp, ibdev_index), false },
	[UCMA_CMD_CONNECT] = { do_connect, 0, false },
	[UCMA_CMD_LISTEN] = { do_listen, 0, false },
	[UCMA_CMD_ACCEPT] = { do_accept, 0, false },
	[UCMA_CMD_REJECT] = { do_reject, 0, false },
	[UCMA_CMD_DISCONNECT] = { do_disconnect, 0, false },
	[UCMA_CMD_INIT_QP_ATTR] = { do_init_qp_attr, sizeof(struct ib_uverbs_qp_attr), false },
	[UCMA_CMD_GET_EVENT] = { do_get_event, OLD_EVENT_SIZE, true },
	[UCMA_CMD_SET_OPTION] = { do_set_option, 0, false },
	[UCMA_CMD_NOTIFY] = { do_notify, 0, false },
	[UCMA_CMD_JOIN_IP_MCAST] = { do_join_ip_mcast, sizeof(uint32_t), false },
	[UCMA_CMD_LEAVE_MCAST] = { do_leave_mcast, sizeof(uint32_t), true },
	[UCMA_CMD_MIGRATE_ID] = { do_migrate_id, 0, false },
	[UCMA_CMD_QUERY] = { do_query, 0, false },
	[UCMA_CMD_BIND] = { do_bind, 0, false },
	[UCMA_CMD_RESOLVE_ADDR] = { do_resolve_addr, 0, false },
	[UCMA_CMD_JOIN_MCAST] = { do_join_mcast, sizeof(uint32_t), false },
};

int command_execute(const struct cm_command *command)
{
	const struct ucma_abi_cmd_hdr *header = &command->request->command.header;
	const uint32_t number = header->cmd;
	int ret;

	if (command->request->written < sizeof(*header) + header->in)
		return deny(EINVAL, "the command is shorter than its header says");
	if (number >= ARRAY_SIZE(handlers))
		return deny(EINVAL, "Linux before 6.18 has no command %u", number);
	if (!handlers[number].run)
		return deny(ENOSYS, "Linux does not implement command %u", number);
	if (command->channel->account->events >= CM_MAX_UNREAD_EVENTS &&
	    !handlers[number].frees_events)
		return deny(ENOMEM, "the process has left %d events unread", CM_MAX_UNREAD_EVENTS);
	ret = need_room(command, handlers[number].least_response);
	return ret ? ret : handlers[number].run(command);
}
