/* SPDX-License-Identifier: BSD-2-Clause */
/* Queries of devices, ports, GIDs and pkeys. */
#include <sys/param.h>

#include "common/clock.h"
#include "sim/verbs/newer_verbs.h"
#include "sim/verbs/objects.h"

enum {
	ODP_MESSAGES = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV,
	ODP_RELIABLE = ODP_MESSAGES | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
		       IBV_ODP_SUPPORT_ATOMIC,
};

static struct ibv_device_attr describe_device(const struct sim_device *device)
{
	return (struct ibv_device_attr){
		.fw_ver = SIM_FIRMWARE,
		.node_guid = device->guid,
		.sys_image_guid = device->guid,
		.max_mr_size = UINT64_MAX,
		.page_size_cap = 0xfffff000,
		.vendor_id = VENDOR_ID,
		.vendor_part_id = PART_ID,
		.max_qp = MAX_QPS,
		.max_qp_wr = MAX_WR,
		.device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT |
				    IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN |
				    IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_XRC | IBV_DEVICE_MEM_WINDOW |
				    IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_MEM_MGT_EXTENSIONS,
		.max_sge = MAX_SGE,
		.max_sge_rd = MAX_SGE,
		.max_cq = MAX_OBJECTS,
		.max_cqe = MAX_CQE,
		.max_mr = MAX_OBJECTS,
		.max_mw = MAX_OBJECTS,
		.max_pd = MAX_OBJECTS,
		.max_qp_rd_atom = device_max_rd_atomic(device),
		.max_res_rd_atom = device_max_rd_atomic(device) * MAX_QPS,
		.max_qp_init_rd_atom = device_max_rd_atomic(device),
		.atomic_cap = IBV_ATOMIC_HCA,
		.max_mcast_grp = SIM_MAX_ATTACHMENTS,
		.max_mcast_qp_attach = SIM_MAX_MEMBERS,
		.max_total_mcast_qp_attach = SIM_MAX_ATTACHMENTS,
		.max_ah = MAX_OBJECTS,
		.max_srq = MAX_OBJECTS,
		.max_srq_wr = MAX_WR,
		.max_srq_sge = MAX_SGE,
		.max_pkeys = (uint16_t)device_pkey_count(device),
		.local_ca_ack_delay = 15,
		.phys_port_cnt = device->port_count,
	};
}

/* The caller's header may be older or newer than ours. */
static void copy_sized(void *to, size_t room, const void *from, size_t size)
{
	memset(to, 0, room);
	memcpy(to, from, MIN(room, size));
}

int operation_query_device(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t size)
{
	struct ibv_device_attr_ex all = { 0 };
	struct sim_port_ref place;
	int ret;

	verbs_enter();
	ret = input && input->comp_mask ? -EINVAL : context_port(context, 1, &place);
	if (ret)
		return verbs_leave(ret);
	all.orig_attr = describe_device(place.device);
	all.device_cap_flags_ex = all.orig_attr.device_cap_flags;
	all.odp_caps = (struct ibv_odp_caps){ IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
					      { ODP_RELIABLE, ODP_MESSAGES | IBV_ODP_SUPPORT_WRITE,
						ODP_MESSAGES } };
	all.xrc_odp_caps = ODP_RELIABLE & ~IBV_ODP_SUPPORT_RECV;
	all.completion_timestamp_mask = INT64_MAX;
	all.hca_core_clock = NS_PER_MS; /* in kHz: the clock counts nanoseconds */
	all.max_dm_size = MAX_DEVICE_MEMORY;
#ifndef LACKS_PHYS_PORT_CNT_EX
	all.phys_port_cnt_ex = all.orig_attr.phys_port_cnt;
#endif
	copy_sized(attr, size, &all, sizeof(all));
	return verbs_leave(0);
}

API int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	return operation_query_device(context, NULL, (void *)device_attr, sizeof(*device_attr));
}

/* As with mlx5, the device's ticks are all in `tv_nsec`, as far as they fit. */
int operation_query_clock(struct ibv_context *context, struct ibv_values_ex *values)
{
	const int64_t now = clock_now_ns();

	verbs_enter();
	if (values->comp_mask & ~(uint32_t)IBV_VALUES_MASK_RAW_CLOCK)
		return verbs_leave(verbs_refuse(EINVAL, "only the raw clock can be queried"));
	if (values->comp_mask)
		values->raw_clock = sizeof(long) == sizeof(now)
					    ? (struct timespec){ .tv_nsec = (long)now }
					    : clock_timespec(now);
	return verbs_leave(context_check(context));
}

int operation_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
			 size_t size)
{
	struct ibv_port_attr all;
	struct sim_port_ref place;
	int ret;

	verbs_enter();
	ret = context_port(context, port, &place);
	if (ret)
		return verbs_leave(ret);
	all = topology_port_attr(place);
	all.qkey_viol_cntr = context_of(context)->qkey_violations[port - 1];
	copy_sized(attr, size, &all, sizeof(all));
	return verbs_leave(0);
}

#undef ibv_query_port
API int ibv_query_port(struct ibv_context *context, uint8_t port_num,
		       struct _compat_ibv_port_attr *port_attr)
{
	return operation_query_port(context, port_num, (void *)port_attr,
				    offsetof(struct ibv_port_attr, port_cap_flags2));
}

API int ibv_query_port_speed(struct ibv_context *context, uint32_t port_num, uint64_t *port_speed)
{
	struct sim_port_ref place;
	int ret;

	verbs_enter();
	ret = context_port(context, port_num, &place);
	if (!ret) /* in units of 100 Mb/s */
		*port_speed = place.port->active ? (uint64_t)ibv_rate_to_mbps(SIM_RATE) / 100 : 0;
	return verbs_leave(ret);
}

/* -ENODATA for an empty entry. */
static int read_gid(struct ibv_context *context, uint32_t port, uint32_t index,
		    struct ibv_gid_entry *entry)
{
	struct sim_port_ref place;
	const int ret = context_port(context, port, &place);

	*entry = (struct ibv_gid_entry){ .gid_index = index, .port_num = port };
	if (ret)
		return ret;
	if (index >= topology_gid_count(place.device))
		return verbs_refuse(EINVAL, "GID index %u is beyond the table", index);
	if (!topology_gid(place, index, &entry->gid))
		return -ENODATA;
	if (!place.device->is_infiniband) {
		entry->gid_type = IBV_GID_TYPE_ROCE_V2;
		entry->ndev_ifindex = place.port->addresses[index ? index - 1 : 0].interface_index;
	}
	return 0;
}

API int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
	struct ibv_gid_entry entry;
	int ret;

	verbs_enter();
	ret = read_gid(context, port_num, (uint32_t)index, &entry);
	if (ret && ret != -ENODATA)
		return verbs_leave_minus_one(ret);
	*gid = entry.gid;
	return verbs_leave(0);
}

API int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned int index, int *type)
{
	struct ibv_gid_entry entry;
	int ret;

	verbs_enter();
	ret = read_gid(context, port, index, &entry);
	*type = entry.gid_type == IBV_GID_TYPE_ROCE_V2;
	return verbs_leave_minus_one(ret == -ENODATA ? 0 : ret);
}

API int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
			  struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
	verbs_enter();
	if (flags || entry_size < sizeof(*entry))
		return verbs_leave(verbs_refuse(EINVAL, "a GID query takes no flags"));
	return verbs_leave(read_gid(context, port_num, gid_index, entry));
}

API ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
				 size_t max_entries, uint32_t flags, size_t entry_size)
{
	struct ibv_gid_entry entry;
	struct sim_port_ref place;
	unsigned int per_port;
	unsigned int total;
	size_t count = 0;
	int ret;

	verbs_enter();
	if (flags || entry_size < sizeof(entry))
		return -verbs_leave(verbs_refuse(EINVAL, "a GID query takes no flags"));
	ret = context_port(context, 1, &place);
	if (ret)
		return -verbs_leave(ret);
	per_port = topology_gid_count(place.device);
	total = per_port * place.device->port_count;
	for (unsigned int i = 0; i < total; i++) {
		if (read_gid(context, 1 + i / per_port, i % per_port, &entry))
			continue;
		if (count == max_entries)
			return -verbs_leave(verbs_refuse(
				EINVAL, "the device has more than %zu GIDs", max_entries));
		copy_sized((char *)entries + entry_size * count++, entry_size, &entry,
			   sizeof(entry));
	}
	verbs_leave(0);
	return (ssize_t)count;
}

API int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
	struct sim_port_ref place;
	int ret;

	verbs_enter();
	ret = context_port(context, port_num, &place);
	/* libibverbs reads pkeys from sysfs, so every failure is ENOENT. */
	if (ret || (unsigned int)index >= device_pkey_count(place.device))
		ret = verbs_refuse(ENOENT, "port %u has no pkey index %d", port_num, index);
	else
		*pkey = htobe16(topology_pkey((unsigned int)index));
	return verbs_leave_minus_one(ret);
}

API int ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num, __be16 pkey)
{
	__be16 each;

	for (int i = 0; !ibv_query_pkey(context, port_num, i, &each); i++)
		if (each == pkey)
			return i;
	return -1;
}
