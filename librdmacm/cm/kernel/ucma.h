/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The kernel's commands, one function each. Nothing else writes to the device.
 * Only ucma_get_event() waits, and only it is a cancellation point.
 */
#ifndef CM_KERNEL_UCMA_H
#define CM_KERNEL_UCMA_H

#include <rdma/rdma_cma.h>
#include <rdma/rdma_cma_abi.h>
#include <stdbool.h>

/* ucma_node.c: finds and opens the kernel's connection manager device. */

/* Asks the kernel where the device is, which also loads its module. Remembers a success. */
int ucma_node_find(void);

/* Returns a new close-on-exec descriptor, or a negative errno. */
int ucma_node_open(void);

/* ucma.c: the commands. */

/* An id or a multicast membership, as the kernel knows it. Two registers can pass it. */
struct ucma_handle {
	int fd;
	uint32_t number;
	const void *label; /* the rdma_cm_id under which the trace shows the command */
};

/* What a query reports as the device index if the kernel is too old to know it. */
#define UCMA_NO_DEVICE_INDEX UINT32_MAX

/* A primary and an alternate path. */
enum {
	UCMA_MAX_PATHS = 2
};

/* A struct ucma_abi_query_path_resp with room behind it. `count` may exceed that room. */
struct ucma_paths {
	uint32_t count;
	uint32_t reserved;
	struct ibv_path_data paths[UCMA_MAX_PATHS];
};

enum ucma_reject_reason {
	UCMA_REJECT_CONSUMER = 28,
	UCMA_REJECT_VENDOR_OPTION = 35,
};

/* `owner` comes back as the uid of the handle's events. */
int ucma_create_id(int fd, const void *owner, enum rdma_port_space ps, enum ibv_qp_type qp_type,
		   uint32_t *number);

/* These three report how many events have been read for the handle. */
int ucma_destroy_id(struct ucma_handle id, uint32_t *events_read);
int ucma_migrate_id(struct ucma_handle id, int new_fd, uint32_t *events_read);
int ucma_leave_multicast(struct ucma_handle membership, uint32_t *events_read);

int ucma_set_option(struct ucma_handle id, int level, int name, const void *value, uint32_t size);
int ucma_bind(struct ucma_handle id, const struct sockaddr *addr);
int ucma_resolve_addr(struct ucma_handle id, const struct sockaddr *src, const struct sockaddr *dst,
		      int timeout_ms);
int ucma_resolve_route(struct ucma_handle id, int timeout_ms);

int ucma_query_addr(struct ucma_handle id, struct ucma_abi_query_addr_resp *response);
int ucma_query_gid(struct ucma_handle id, struct ucma_abi_query_addr_resp *response);
int ucma_query_route(struct ucma_handle id, struct ucma_abi_query_route_resp *response);
int ucma_query_path(struct ucma_handle id, struct ucma_paths *response);
int ucma_init_qp_attr(struct ucma_handle id, enum ibv_qp_state state,
		      struct ib_uverbs_qp_attr *response);

int ucma_listen(struct ucma_handle id, int backlog);

/*
 * The caller of these two has zeroed the command, and set its `conn_param` and `ece`. The deadline
 * may be NEVER, and is otherwise as for ucma_write_until().
 */
int ucma_connect(struct ucma_handle id, struct ucma_abi_connect *command, int64_t deadline);
int ucma_accept(struct ucma_handle id, const void *owner, struct ucma_abi_accept *command);

/* The active side's form of the accept command, which confirms the peer's reply. */
int ucma_confirm(struct ucma_handle id);
int ucma_reject(struct ucma_handle id, enum ucma_reject_reason reason, const void *data,
		uint8_t size);
int ucma_notify(struct ucma_handle id, enum ibv_event_type event);
int ucma_disconnect(struct ucma_handle id);

int ucma_join_multicast(struct ucma_handle id, const void *owner, const struct sockaddr *addr,
			enum rdma_cm_mc_join_flags kind, uint32_t *number);

/*
 * Returns -ENOSYS if the kernel lacks the three commands below, which came with Linux 6.18. Only
 * the first call asks the kernel, through `id`.
 */
int ucma_check_service_commands(struct ucma_handle id);
int ucma_resolve_service(struct ucma_handle id, const struct ucma_abi_ib_service *service);
/* `size` is the size of the whole response buffer. */
int ucma_query_service(struct ucma_handle id, struct ucma_abi_query_ib_service_resp *response,
		       uint16_t size);
int ucma_write_event(struct ucma_handle id, enum rdma_cm_event_type type, int status, uint64_t arg);

/* A thread can be cancelled just after taking an event; the uid in `response` is then not 0. */
int ucma_get_event(int fd, struct ucma_abi_event_resp *response);

/*
 * timed_write.c: issues a command that may sleep, and interrupts it at the deadline. The result is
 * then -ECANCELED, even if the command has just succeeded.
 */
int ucma_write_until(int fd, const void *command, size_t size, int64_t deadline);

#endif
