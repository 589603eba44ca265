/* SPDX-License-Identifier: GPL-2.0 */
/* The subnet administrator. Each function turns a request into its answer, in place. */
#ifndef MEMIB_SA_H
#define MEMIB_SA_H

#include <rdma/ib_sa.h>

#include "memib.h"

enum sa_status {
	SA_OK = 0,
	SA_NOT_SERVED = IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB,
	SA_NO_RESOURCES = 0x100,
	SA_INVALID = 0x200,
	SA_NO_RECORDS = 0x300,
	SA_INSUFFICIENT_COMPONENTS = 0x600,
};

/* An MTU, rate or packet lifetime has a selector in its top two bits. */
#define SA_EXACTLY(value) (IB_SA_EQ << 6 | (value))
#define SA_VALUE(field)	  ((field)&GENMASK(5, 0))

#define SA_PATH_FLOW_LABEL GENMASK(27, 8)
#define SA_PATH_REVERSIBLE BIT(7)

struct sa_path {
	__be64 service_id;
	union ib_gid dgid;
	union ib_gid sgid;
	__be16 dlid;
	__be16 slid;
	__be32 flow_label_hop_limit;
	u8 traffic_class;
	u8 reversible_path_count;
	__be16 pkey;
	__be16 qos_class_sl;
	u8 mtu;
	u8 rate;
	u8 packet_life;
	u8 preference;
	u8 reserved[6];
};
static_assert(sizeof(struct sa_path) == 64);

#define SA_MEMBER_SCOPE	     GENMASK(7, 4)
#define SA_MEMBER_JOIN_STATE GENMASK(3, 0)

/* What all members of a multicast group have in common. */
struct sa_group_settings {
	__be32 qkey;
	__be16 mlid;
	u8 mtu;
	u8 traffic_class;
	__be16 pkey;
	u8 rate;
	u8 packet_life;
	__be32 sl_flow_label_hop_limit;
};

struct sa_member {
	union ib_gid mgid;
	union ib_gid port_gid;
	struct sa_group_settings group;
	u8 scope_join_state;
	u8 proxy_join;
	u8 reserved[6];
};
static_assert(sizeof(struct sa_member) == 56);

struct sa_service {
	__be64 id;
	union ib_gid gid;
	__be16 pkey;
	u8 reserved[2];
	__be32 lease;
	u8 key[16];
	char name[64];
	u8 data[64];
};
static_assert(sizeof(struct sa_service) == 176);

struct sa_mad {
	struct ib_mad_hdr header;
	struct ib_rmpp_hdr rmpp;
	struct ib_sa_hdr sa;
	union {
		struct ib_class_port_info class_info;
		struct sa_path path;
		struct sa_member member;
		struct sa_service service;
		u8 bytes[IB_MGMT_SA_DATA];
	};
};
static_assert(sizeof(struct sa_mad) == IB_MGMT_MAD_SIZE);

/* Makes the answer a segment of a table, which travels as an RMPP transfer. */
static inline void memib_sa_frame_segment(struct sa_mad *mad, u32 number, u8 flags, u32 payload,
					  size_t record_size)
{
	mad->rmpp = (struct ib_rmpp_hdr){
		.rmpp_version = IB_MGMT_RMPP_VERSION,
		.rmpp_type = IB_MGMT_RMPP_TYPE_DATA,
		.rmpp_rtime_flags = flags,
		.seg_num = cpu_to_be32(number),
		.paylen_newwin = cpu_to_be32(payload),
	};
	mad->sa.attr_offset = cpu_to_be16(record_size / sizeof(u64));
}

enum sa_status memib_sa_path(struct sa_path *path, ib_sa_comp_mask given, struct memib_port *asker);

enum sa_status memib_sa_join(struct sa_member *member, ib_sa_comp_mask given,
			     const struct memib_port *asker);
enum sa_status memib_sa_leave(struct sa_member *member, const struct memib_port *asker);
void memib_sa_forget_port(const struct memib_port *port);
unsigned int memib_sa_broadcast_groups(const struct memib_port *port);

extern struct device_attribute memib_sa_services_file;
enum sa_status memib_sa_list_services(struct sa_mad *mad, const struct memib_port *asker);
/* Turns a segment or its acknowledgement into the next segment. False if none is due. */
bool memib_sa_next_segment(struct sa_mad *mad, const struct memib_port *asker);

/* False if the datagram gets no answer. */
bool memib_sa_answer(struct sa_mad *mad, struct memib_port *asker);

#endif
