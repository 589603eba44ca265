// SPDX-License-Identifier: BSD-2-Clause
/*
 * Holds rdma_cma_abi.h against the kernel's own header, at compile time. A file of its own,
 * because that header and rdma_cma.h define the same enumerators.
 */
#include <rdma/rdma_cma_abi.h>

#include <assert.h>
#include <rdma/rdma_user_cm.h>
#include <stddef.h>

/* Our commands include the header, which the kernel's structs leave out. */
#define SAME_LAYOUT(name, skip, last)                                                              \
	static_assert(sizeof(struct ucma_abi_##name) == (skip) + sizeof(struct rdma_ucm_##name) && \
			      offsetof(struct ucma_abi_##name, last) ==                            \
				      (skip) + offsetof(struct rdma_ucm_##name, last),             \
		      "struct ucma_abi_" #name " differs from the kernel's")
#define SAME_COMMAND(name, last) SAME_LAYOUT(name, sizeof(struct rdma_ucm_cmd_hdr), last)
#define SAME_STRUCT(name, last)	 SAME_LAYOUT(name, 0, last)

SAME_COMMAND(accept, ece);
SAME_COMMAND(bind, addr);
SAME_COMMAND(bind_ip, id);
SAME_COMMAND(connect, ece);
SAME_COMMAND(create_id, qp_type);
SAME_COMMAND(destroy_id, id);
SAME_COMMAND(disconnect, id);
SAME_COMMAND(get_event, response);
SAME_COMMAND(init_qp_attr, qp_state);
SAME_COMMAND(join_ip_mcast, id);
SAME_COMMAND(join_mcast, addr);
SAME_COMMAND(listen, backlog);
SAME_COMMAND(migrate_id, fd);
SAME_COMMAND(notify, event);
SAME_COMMAND(query, option);
SAME_COMMAND(reject, private_data);
SAME_COMMAND(resolve_addr, dst_addr);
SAME_COMMAND(resolve_ip, timeout_ms);
SAME_COMMAND(resolve_route, timeout_ms);
SAME_COMMAND(set_option, optlen);

SAME_STRUCT(cmd_hdr, out);
SAME_STRUCT(conn_param, valid);
SAME_STRUCT(create_id_resp, id);
SAME_STRUCT(destroy_id_resp, events_reported);
SAME_STRUCT(ece, attr_mod);
SAME_STRUCT(event_resp, ece);
SAME_STRUCT(migrate_resp, events_reported);
SAME_STRUCT(query_addr_resp, ibdev_index);
SAME_STRUCT(query_path_resp, path_data);
SAME_STRUCT(query_route_resp, ibdev_index);

static_assert((int)UCMA_CMD_JOIN_MCAST == (int)RDMA_USER_CM_CMD_JOIN_MCAST, "command numbers");

/* The commands of Linux 6.18, which the kernel's header may be too old to have. */
static_assert(sizeof(struct ucma_abi_resolve_ib_service) == 96, "the service lookup");
static_assert(offsetof(struct ucma_abi_resolve_ib_service, ibs.flags) == 88, "the service lookup");
static_assert(sizeof(struct ucma_user_service_rec) == 176, "a service record");
static_assert(offsetof(struct ucma_abi_query_ib_service_resp, recs) == 8, "the service records");
static_assert(sizeof(struct ucma_abi_write_cm_event) >= 328, "the kernel reads this much");
static_assert(offsetof(struct ucma_abi_write_cm_event, param) == 24, "a written event");
