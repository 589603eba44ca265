/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The calls behind /dev/infiniband/rdma_cm.
 *
 * SIM_CALL_CM_OPEN replies with an event channel: a Unix socket that is readable exactly while
 * events are queued. The socket's name contains the channel's number, so a process keeps no table
 * of channels and may duplicate and close them freely. A real write to the socket fails with EPIPE
 * and raises no signal.
 *
 * SIM_CALL_CM_COMMAND sends a struct sim_cm_request and gets a struct sim_cm_reply. Unused bytes at
 * the end of either are not sent. The call's result is the command's.
 */
#ifndef SIM_COMMON_CM_PROTOCOL_H
#define SIM_COMMON_CM_PROTOCOL_H

#include <rdma/rdma_cma_abi.h>
#include <stdint.h>

#define SIM_CM_NODE "/dev/infiniband/rdma_cm"
/* A channel's socket name is the fabric's prefix, this string, and the channel's number. */
#define SIM_CM_SOCKET "cm/"

enum {
	SIM_CM_MAX_OPTION = 64 * sizeof(struct ibv_path_data),
	SIM_CM_CAUSE_SIZE = 200,
};

union sim_cm_command {
	struct ucma_abi_cmd_hdr header;
	struct ucma_abi_accept accept;
	struct ucma_abi_bind bind;
	struct ucma_abi_bind_ip bind_ip;
	struct ucma_abi_connect connect;
	struct ucma_abi_create_id create_id;
	struct ucma_abi_destroy_id destroy_id;
	struct ucma_abi_disconnect disconnect;
	struct ucma_abi_get_event get_event;
	struct ucma_abi_init_qp_attr init_qp_attr;
	struct ucma_abi_join_ip_mcast join_ip_mcast;
	struct ucma_abi_join_mcast join_mcast;
	struct ucma_abi_listen listen;
	struct ucma_abi_migrate_id migrate_id;
	struct ucma_abi_notify notify;
	struct ucma_abi_query query;
	struct ucma_abi_reject reject;
	struct ucma_abi_resolve_addr resolve_addr;
	struct ucma_abi_resolve_ip resolve_ip;
	struct ucma_abi_resolve_route resolve_route;
	struct ucma_abi_set_option set_option;
};

union sim_cm_response {
	struct ucma_abi_create_id_resp created;
	struct ucma_abi_destroy_id_resp counted;
	struct ucma_abi_event_resp event;
	struct ucma_abi_query_addr_resp addresses;
	struct ucma_abi_query_route_resp route;
	struct ib_uverbs_qp_attr qp_attr;
	/* A struct ucma_abi_query_path_resp with room for one path. */
	struct {
		uint32_t count;
		uint32_t reserved;
		struct ibv_path_data first;
	} paths;
};

struct sim_cm_request {
	uint32_t channel;
	uint32_t former_channel; /* the channel that a migrating id leaves */
	uint32_t written;	 /* the length that write() was given */
	uint32_t may_bind_low_ports;
	union sim_cm_command command;
	uint8_t option[SIM_CM_MAX_OPTION];
};

struct sim_cm_reply {
	/* Each event puts a token byte in the socket. The caller must read this many back. */
	uint8_t drain;
	uint8_t drain_former;
	uint16_t response_size;
	union sim_cm_response response;
	/* For the caller's trace: why the command failed, or why its event reports an error. */
	char cause[SIM_CM_CAUSE_SIZE];
};

#endif
