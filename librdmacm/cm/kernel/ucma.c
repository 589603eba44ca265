// SPDX-License-Identifier: BSD-2-Clause
#include "cm/kernel/ucma.h"

#include <unistd.h>

#include "common/clock.h"
#include "common/lock.h"
#include "common/macros.h"
#include "common/sockaddr.h"
#include "common/trace.h"

/*
 * The header of the command held in `variable`. Callers zero their responses first: the kernel
 * fills them behind the back of memory checkers, and older kernels fill them only in part.
 */
#define HEADER(variable, name) \
	.cmd = UCMA_CMD_##name, .in = sizeof(variable) - sizeof(struct ucma_abi_cmd_hdr)
#define RESPONSE(buffer) .out = sizeof(buffer), .response = (uintptr_t) & (buffer)

/* Of an id that is being created. Its label may be any cookie. */
#define NO_HANDLE UINT32_MAX

/*
 * A cookie travels to another thread through the kernel, which neither C nor a race detector takes
 * for synchronisation. Both threads touch this counter, so that what the cookie points to is seen
 * whole.
 */
static atomic_uint cookies;

static uint64_t publish(const void *owner)
{
	atomic_fetch_add_explicit(&cookies, 1, memory_order_release);
	return (uintptr_t)owner;
}

static inline int write_command(int fd, const void *command, size_t size)
{
	const ssize_t written = write(fd, command, size);

	if (likely((size_t)written == size))
		return 0;
	return written < 0 ? last_error() : -ENODATA;
}

__attribute__((cold)) static void trace_command(const char *name, struct ucma_handle handle,
						int ret)
{
	const struct rdma_cm_id *id = handle.number == NO_HANDLE ? NULL : handle.label;

	trace_debug(handle.label, "%s(fd %d, handle %d)%s: %s", name, handle.fd, (int)handle.number,
		    sockaddr_format_ends(id ? &id->route.addr : NULL).text, trace_result(ret));
}

/* The caller has disabled cancellation, usually by holding the id's lock. */
static inline int run_command(const char *name, struct ucma_handle handle, const void *command,
			      size_t size, int64_t deadline)
{
	const int ret = deadline == NEVER ? write_command(handle.fd, command, size)
					  : ucma_write_until(handle.fd, command, size, deadline);

	if (trace_enabled(TRACE_DEBUG))
		trace_command(name, handle, ret);
	return ret;
}

#define run(handle, command) run_command(__func__, handle, &(command), sizeof(command), NEVER)

static inline uint16_t store_addr(struct sockaddr_storage *to, const struct sockaddr *from)
{
	const socklen_t size = sockaddr_size(from);

	if (size)
		sockaddr_copy(to, from);
	return (uint16_t)size;
}

int ucma_create_id(int fd, const void *owner, enum rdma_port_space ps, enum ibv_qp_type qp_type,
		   uint32_t *number)
{
	const struct ucma_handle none = { fd, NO_HANDLE, owner };
	struct ucma_abi_create_id_resp response = { 0 };
	const struct ucma_abi_create_id command = {
		HEADER(command, CREATE_ID), RESPONSE(response),		 .uid = publish(owner),
		.ps = (uint16_t)ps,	    .qp_type = (uint8_t)qp_type,
	};
	const int state = cancel_disable();
	const int ret = run(none, command);

	cancel_restore(state);
	*number = response.id;
	return ret;
}

int ucma_destroy_id(struct ucma_handle id, uint32_t *events_read)
{
	struct ucma_abi_destroy_id_resp response = { 0 };
	const struct ucma_abi_destroy_id command = { HEADER(command, DESTROY_ID),
						     RESPONSE(response), .id = id.number };
	const int ret = run(id, command);

	*events_read = response.events_reported;
	return ret;
}

int ucma_migrate_id(struct ucma_handle id, int new_fd, uint32_t *events_read)
{
	const struct ucma_handle moved = { new_fd, id.number, id.label };
	struct ucma_abi_migrate_resp response = { 0 };
	const struct ucma_abi_migrate_id command = { HEADER(command, MIGRATE_ID),
						     RESPONSE(response), .id = id.number,
						     .fd = (uint32_t)id.fd };
	const int ret = run(moved, command);

	*events_read = response.events_reported;
	return ret;
}

int ucma_leave_multicast(struct ucma_handle membership, uint32_t *events_read)
{
	struct ucma_abi_destroy_id_resp response = { 0 };
	const struct ucma_abi_destroy_id command = { HEADER(command, LEAVE_MCAST),
						     RESPONSE(response), .id = membership.number };
	const int ret = run(membership, command);

	*events_read = response.events_reported;
	return ret;
}

int ucma_set_option(struct ucma_handle id, int level, int name, const void *value, uint32_t size)
{
	const struct ucma_abi_set_option command = {
		HEADER(command, SET_OPTION), .id = id.number,
		.level = (uint32_t)level,    .optname = (uint32_t)name,
		.optval = (uintptr_t)value,  .optlen = size,
	};

	return run(id, command);
}

int ucma_bind(struct ucma_handle id, const struct sockaddr *addr)
{
	struct ucma_abi_bind command = { HEADER(command, BIND), .id = id.number };

	command.addr_size = store_addr(&command.addr, addr);
	return run(id, command);
}

int ucma_resolve_addr(struct ucma_handle id, const struct sockaddr *src, const struct sockaddr *dst,
		      int timeout_ms)
{
	struct ucma_abi_resolve_addr command = { HEADER(command, RESOLVE_ADDR), .id = id.number,
						 .timeout_ms = (uint32_t)timeout_ms };

	command.src_size = store_addr(&command.src_addr, src);
	command.dst_size = store_addr(&command.dst_addr, dst);
	return run(id, command);
}

int ucma_resolve_route(struct ucma_handle id, int timeout_ms)
{
	const struct ucma_abi_resolve_route command = { HEADER(command, RESOLVE_ROUTE),
							.id = id.number,
							.timeout_ms = (uint32_t)timeout_ms };

	return run(id, command);
}

static int query_addresses(const char *name, struct ucma_handle id, uint32_t option,
			   struct ucma_abi_query_addr_resp *response)
{
	const struct ucma_abi_query command = { HEADER(command, QUERY), RESPONSE(*response),
						.id = id.number, .option = option };

	*response = (struct ucma_abi_query_addr_resp){ .ibdev_index = UCMA_NO_DEVICE_INDEX };
	return run_command(name, id, &command, sizeof(command), NEVER);
}

int ucma_query_addr(struct ucma_handle id, struct ucma_abi_query_addr_resp *response)
{
	return query_addresses(__func__, id, UCMA_QUERY_ADDR, response);
}

int ucma_query_gid(struct ucma_handle id, struct ucma_abi_query_addr_resp *response)
{
	return query_addresses(__func__, id, UCMA_QUERY_GID, response);
}

int ucma_query_route(struct ucma_handle id, struct ucma_abi_query_route_resp *response)
{
	const struct ucma_abi_query command = { HEADER(command, QUERY_ROUTE), RESPONSE(*response),
						.id = id.number };

	*response = (struct ucma_abi_query_route_resp){ .ibdev_index = UCMA_NO_DEVICE_INDEX };
	return run(id, command);
}

int ucma_query_path(struct ucma_handle id, struct ucma_paths *response)
{
	const struct ucma_abi_query command = { HEADER(command, QUERY), RESPONSE(*response),
						.id = id.number, .option = UCMA_QUERY_PATH };

	memset(response, 0, sizeof(*response));
	return run(id, command);
}

int ucma_init_qp_attr(struct ucma_handle id, enum ibv_qp_state state,
		      struct ib_uverbs_qp_attr *response)
{
	const struct ucma_abi_init_qp_attr command = { HEADER(command, INIT_QP_ATTR),
						       RESPONSE(*response), .id = id.number,
						       .qp_state = state };

	memset(response, 0, sizeof(*response));
	return run(id, command);
}

int ucma_listen(struct ucma_handle id, int backlog)
{
	const struct ucma_abi_listen command = { HEADER(command, LISTEN), .id = id.number,
						 .backlog = (uint32_t)backlog };

	return run(id, command);
}

int ucma_connect(struct ucma_handle id, struct ucma_abi_connect *command, int64_t deadline)
{
	command->cmd = UCMA_CMD_CONNECT;
	command->in = sizeof(*command) - sizeof(struct ucma_abi_cmd_hdr);
	command->id = id.number;
	command->conn_param.valid = 1;
	return run_command(__func__, id, command, sizeof(*command), deadline);
}

int ucma_accept(struct ucma_handle id, const void *owner, struct ucma_abi_accept *command)
{
	command->cmd = UCMA_CMD_ACCEPT;
	command->in = sizeof(*command) - sizeof(struct ucma_abi_cmd_hdr);
	command->id = id.number;
	command->uid = publish(owner);
	command->conn_param.valid = 1;
	return run(id, *command);
}

int ucma_confirm(struct ucma_handle id)
{
	const struct ucma_abi_accept command = { HEADER(command, ACCEPT), .id = id.number };

	return run(id, command);
}

int ucma_reject(struct ucma_handle id, enum ucma_reject_reason reason, const void *data,
		uint8_t size)
{
	struct ucma_abi_reject command = { HEADER(command, REJECT), .id = id.number,
					   .reason = (uint8_t)reason, .private_data_len = size };

	if (size)
		memcpy(command.private_data, data, size);
	return run(id, command);
}

int ucma_notify(struct ucma_handle id, enum ibv_event_type event)
{
	const struct ucma_abi_notify command = { HEADER(command, NOTIFY), .id = id.number,
						 .event = event };

	return run(id, command);
}

int ucma_disconnect(struct ucma_handle id)
{
	const struct ucma_abi_disconnect command = { HEADER(command, DISCONNECT), .id = id.number };

	return run(id, command);
}

int ucma_join_multicast(struct ucma_handle id, const void *owner, const struct sockaddr *addr,
			enum rdma_cm_mc_join_flags kind, uint32_t *number)
{
	struct ucma_abi_create_id_resp response = { 0 };
	struct ucma_abi_join_mcast command = { HEADER(command, JOIN_MCAST), RESPONSE(response),
					       .id = id.number, .uid = publish(owner),
					       .join_flags = (uint16_t)kind };
	int ret;

	command.addr_size = store_addr(&command.addr, addr);
	ret = run(id, command);
	*number = response.id;
	return ret;
}

int ucma_check_service_commands(struct ucma_handle id)
{
	enum {
		UNKNOWN,
		ABSENT,
		PRESENT
	};
	static atomic_int known;
	struct ucma_abi_query_ib_service_resp response;
	int ret;

	/* The other two commands give EINVAL whether unknown or misused; the query does not. */
	if (atomic_load(&known) == UNKNOWN) {
		ret = ucma_query_service(id, &response, sizeof(response));
		if (ret && ret != -ENODATA && ret != -ENOSYS)
			return ret;
		atomic_store(&known, ret == -ENOSYS ? ABSENT : PRESENT);
	}
	return atomic_load(&known) == PRESENT ? 0 : -ENOSYS;
}

int ucma_resolve_service(struct ucma_handle id, const struct ucma_abi_ib_service *service)
{
	const struct ucma_abi_resolve_ib_service command = { HEADER(command, RESOLVE_IB_SERVICE),
							     .id = id.number, .ibs = *service };

	return run(id, command);
}

int ucma_query_service(struct ucma_handle id, struct ucma_abi_query_ib_service_resp *response,
		       uint16_t size)
{
	const struct ucma_abi_query command = { HEADER(command, QUERY), .out = size,
						.response = (uintptr_t)response, .id = id.number,
						.option = UCMA_QUERY_IB_SERVICE };

	memset(response, 0, size);
	return run(id, command);
}

int ucma_write_event(struct ucma_handle id, enum rdma_cm_event_type type, int status, uint64_t arg)
{
	struct ucma_abi_write_cm_event command;

	/* An initialiser would leave the rest of the union undefined. */
	memset(&command, 0, sizeof(command));
	command.cmd = UCMA_CMD_WRITE_CM_EVENT;
	command.in = sizeof(command) - sizeof(struct ucma_abi_cmd_hdr);
	command.id = id.number;
	command.event = type;
	command.status = (uint32_t)status;
	command.param.arg = arg;
	return run(id, command);
}

int ucma_get_event(int fd, struct ucma_abi_event_resp *response)
{
	const struct ucma_abi_get_event command = { HEADER(command, GET_EVENT),
						    RESPONSE(*response) };
	int ret;

	memset(response, 0, sizeof(*response));
	ret = write_command(fd, &command, sizeof(command));
	(void)atomic_load_explicit(&cookies, memory_order_acquire);
	trace_debug(NULL, "%s(fd %d): %s", __func__, fd, trace_result(ret));
	return ret;
}
