/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The commands of the kernel's connection manager device, /dev/infiniband/rdma_cm. Applications
 * do not need this header.
 *
 * A command is one write(). It starts with its number (cmd), its length less the 8-byte header
 * (in), and the size of the buffer (out) at the address in its response field. Fields are in host
 * order unless their type says otherwise. A uid is a cookie that the kernel repeats in events; an
 * id is the kernel's handle.
 */
#ifndef RDMA_CMA_ABI_H
#define RDMA_CMA_ABI_H

#include <infiniband/sa.h>
#include <netinet/in.h>
#include <rdma/ib_user_sa.h>
#include <rdma/ib_user_verbs.h>

#define RDMA_USER_CM_MIN_ABI_VERSION 3
#define RDMA_USER_CM_MAX_ABI_VERSION 4

#define RDMA_MAX_PRIVATE_DATA 256

enum {
	UCMA_CMD_CREATE_ID = 0,
	UCMA_CMD_DESTROY_ID = 1,
	UCMA_CMD_BIND_IP = 2,
	UCMA_CMD_RESOLVE_IP = 3,
	UCMA_CMD_RESOLVE_ROUTE = 4,
	UCMA_CMD_QUERY_ROUTE = 5,
	UCMA_CMD_CONNECT = 6,
	UCMA_CMD_LISTEN = 7,
	UCMA_CMD_ACCEPT = 8,
	UCMA_CMD_REJECT = 9,
	UCMA_CMD_DISCONNECT = 10,
	UCMA_CMD_INIT_QP_ATTR = 11,
	UCMA_CMD_GET_EVENT = 12,
	UCMA_CMD_GET_OPTION = 13,
	UCMA_CMD_SET_OPTION = 14,
	UCMA_CMD_NOTIFY = 15,
	UCMA_CMD_JOIN_IP_MCAST = 16,
	UCMA_CMD_LEAVE_MCAST = 17,
	UCMA_CMD_MIGRATE_ID = 18,
	UCMA_CMD_QUERY = 19,
	UCMA_CMD_BIND = 20,
	UCMA_CMD_RESOLVE_ADDR = 21,
	UCMA_CMD_JOIN_MCAST = 22,
	/* Since Linux 6.18: */
	UCMA_CMD_RESOLVE_IB_SERVICE = 23,
	UCMA_CMD_WRITE_CM_EVENT = 24,
};

/* The start of every command. */
struct ucma_abi_cmd_hdr {
	__u32 cmd;
	__u16 in;
	__u16 out;
};

/* Connection parameters, as sent in commands and reported in events. */
struct ucma_abi_conn_param {
	__u32 qp_num;
	union {
		__u32 reserved;
		__u32 qkey; /* read only when accepting on an AF_IB datagram id */
	};
	__u8 private_data[RDMA_MAX_PRIVATE_DATA];
	__u8 private_data_len;
	__u8 srq;
	__u8 responder_resources;
	__u8 initiator_depth;
	__u8 flow_control;
	__u8 retry_count;
	__u8 rnr_retry_count;
	__u8 valid; /* 0 in an accept: confirm the peer's reply */
};

/* How to reach a datagram service or a multicast group. */
struct ucma_abi_ud_param {
	__u32 qp_num;
	__u32 qkey;
	struct ib_uverbs_ah_attr ah_attr;
	__u8 private_data[RDMA_MAX_PRIVATE_DATA];
	__u8 private_data_len;
	__u8 reserved[7];
	__u8 reserved2[4]; /* the kernel's padding after the event's parameters */
};

/* Enhanced connection establishment: a vendor and its options. */
struct ucma_abi_ece {
	__u32 vendor_id;
	__u32 attr_mod;
};

/* UCMA_CMD_CREATE_ID. The QP type counts only in RDMA_PS_IB. */
struct ucma_abi_create_id {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u64 uid;
	__u64 response;
	__u16 ps;
	__u8 qp_type;
	__u8 reserved[5];
};

/* The answer to UCMA_CMD_CREATE_ID, and to a join. */
struct ucma_abi_create_id_resp {
	__u32 id;
};

/* UCMA_CMD_DESTROY_ID, and UCMA_CMD_LEAVE_MCAST with a membership's handle. */
struct ucma_abi_destroy_id {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u64 response;
	__u32 id;
	__u32 reserved;
};

struct ucma_abi_destroy_id_resp {
	__u32 events_reported; /* events read so far, over the handle's whole life */
};

/* UCMA_CMD_MIGRATE_ID, written to the new channel. */
struct ucma_abi_migrate_id {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u64 response;
	__u32 id;
	__u32 fd; /* the old channel */
};

struct ucma_abi_migrate_resp {
	__u32 events_reported;
};

/* UCMA_CMD_SET_OPTION */
struct ucma_abi_set_option {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u64 optval;
	__u32 id;
	__u32 level;
	__u32 optname;
	__u32 optlen;
};

/* UCMA_CMD_BIND */
struct ucma_abi_bind {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u32 id;
	__u16 addr_size;
	__u16 reserved;
	struct sockaddr_storage addr;
};

/* UCMA_CMD_BIND_IP, the form without AF_IB. */
struct ucma_abi_bind_ip {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u64 response;
	struct sockaddr_in6 addr;
	__u32 id;
};

/* UCMA_CMD_RESOLVE_ADDR */
struct ucma_abi_resolve_addr {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u32 id;
	__u32 timeout_ms;
	__u16 src_size; /* 0: the kernel chooses the source */
	__u16 dst_size;
	__u32 reserved;
	struct sockaddr_storage src_addr;
	struct sockaddr_storage dst_addr;
};

/* UCMA_CMD_RESOLVE_IP, the form without AF_IB. */
struct ucma_abi_resolve_ip {
	__u32 cmd;
	__u16 in;
	__u16 out;
	struct sockaddr_in6 src_addr;
	struct sockaddr_in6 dst_addr;
	__u32 id;
	__u32 timeout_ms;
};

/* UCMA_CMD_RESOLVE_ROUTE */
struct ucma_abi_resolve_route {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u32 id;
	__u32 timeout_ms;
};

enum {
	UCMA_QUERY_ADDR = 0,
	UCMA_QUERY_PATH = 1,
	UCMA_QUERY_GID = 2,
	UCMA_QUERY_IB_SERVICE = 3, /* since Linux 6.18 */
};

/* UCMA_CMD_QUERY, and UCMA_CMD_QUERY_ROUTE, which ignores the option. */
struct ucma_abi_query {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u64 response;
	__u32 id;
	__u32 option;
};

/* The answer to UCMA_QUERY_ADDR, and to UCMA_QUERY_GID with both addresses as sockaddr_ib. */
struct ucma_abi_query_addr_resp {
	__be64 node_guid; /* 0 without a device */
	__u8 port_num;
	__u8 reserved;
	__be16 pkey;
	__u16 src_size;
	__u16 dst_size;
	struct sockaddr_storage src_addr;
	struct sockaddr_storage dst_addr;
	__u32 ibdev_index; /* older kernels leave it unwritten */
	__u32 reserved1;
};

/* The answer to UCMA_QUERY_PATH. */
struct ucma_abi_query_path_resp {
	__u32 num_paths; /* the total, even if fewer fit */
	__u32 reserved;
	struct ibv_path_data path_data[0];
};

/* The answer to UCMA_CMD_QUERY_ROUTE. */
struct ucma_abi_query_route_resp {
	__be64 node_guid;
	struct ib_user_path_rec ib_route[2];
	struct sockaddr_in6 src_addr;
	struct sockaddr_in6 dst_addr;
	__u32 num_paths;
	__u8 port_num;
	__u8 reserved[3];
	__u32 ibdev_index;
	__u32 reserved1;
};

/* UCMA_CMD_INIT_QP_ATTR. The answer is a struct ib_uverbs_qp_attr. */
struct ucma_abi_init_qp_attr {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u64 response;
	__u32 id;
	__u32 qp_state;
};

/* UCMA_CMD_LISTEN */
struct ucma_abi_listen {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u32 id;
	__u32 backlog;
};

/* UCMA_CMD_CONNECT */
struct ucma_abi_connect {
	__u32 cmd;
	__u16 in;
	__u16 out;
	struct ucma_abi_conn_param conn_param;
	__u32 id;
	__u32 reserved;
	struct ucma_abi_ece ece;
};

/* UCMA_CMD_ACCEPT. A new id has no events until this command has given it a uid. */
struct ucma_abi_accept {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u64 uid;
	struct ucma_abi_conn_param conn_param;
	__u32 id;
	__u32 reserved;
	struct ucma_abi_ece ece;
};

/* UCMA_CMD_REJECT */
struct ucma_abi_reject {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u32 id;
	__u8 private_data_len;
	__u8 reason;
	__u8 reserved[2];
	__u8 private_data[RDMA_MAX_PRIVATE_DATA];
};

/* UCMA_CMD_NOTIFY */
struct ucma_abi_notify {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u32 id;
	__u32 event;
};

/* UCMA_CMD_DISCONNECT */
struct ucma_abi_disconnect {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u32 id;
};

/* UCMA_CMD_JOIN_MCAST */
struct ucma_abi_join_mcast {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u64 response;
	__u64 uid;
	__u32 id;
	__u16 addr_size;
	__u16 join_flags;
	struct sockaddr_storage addr;
};

/* UCMA_CMD_JOIN_IP_MCAST, the form without AF_IB or flags. */
struct ucma_abi_join_ip_mcast {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u64 response;
	__u64 uid;
	struct sockaddr_in6 addr;
	__u32 id;
};

/* UCMA_CMD_GET_EVENT, the only command that waits. */
struct ucma_abi_get_event {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u64 response;
};

struct ucma_abi_event_resp {
	__u64 uid; /* the listener's in a request; the membership's in multicast events */
	__u32 id;  /* in a request, the new id's handle */
	__u32 event;
	__u32 status;
	union {
		struct ucma_abi_conn_param conn;
		struct ucma_abi_ud_param ud;
		__u32 arg32[2]; /* a written event's argument; a __u64 would move the union */
	} param;
	struct ucma_abi_ece ece;
};

#define UCMA_IB_SERVICE_NAME_SIZE 64

enum {
	UCMA_IB_SERVICE_FLAG_ID = 1 << 0,
	UCMA_IB_SERVICE_FLAG_NAME = 1 << 1,
};

/* A service that is registered with the subnet administrator. The flags say how it is named. */
struct ucma_abi_ib_service {
	__u64 service_id;
	__u8 service_name[UCMA_IB_SERVICE_NAME_SIZE];
	__u32 flags;
	__u32 reserved;
};

/* UCMA_CMD_RESOLVE_IB_SERVICE */
struct ucma_abi_resolve_ib_service {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u32 id;
	__u32 reserved;
	struct ucma_abi_ib_service ibs;
};

struct ucma_user_service_rec {
	__be64 id;
	__u8 gid[16];
	__be16 pkey;
	__u8 reserved[2];
	__be32 lease;
	__u8 key[16];
	__u8 name[UCMA_IB_SERVICE_NAME_SIZE];
	__u8 data_8[16];
	__be16 data_16[8];
	__be32 data_32[4];
	__be64 data_64[2];
};

/* The answer to UCMA_QUERY_IB_SERVICE. */
struct ucma_abi_query_ib_service_resp {
	__u32 num_service_recs; /* the total, even if fewer fit */
	__u32 reserved;
	struct ucma_user_service_rec recs[0];
};

/* UCMA_CMD_WRITE_CM_EVENT */
struct ucma_abi_write_cm_event {
	__u32 cmd;
	__u16 in;
	__u16 out;
	__u32 id;
	__u32 reserved;
	__u32 event;
	__u32 status;
	union {
		struct ucma_abi_conn_param conn;
		struct ucma_abi_ud_param ud;
		__u64 arg;
	} param;
};

#endif
