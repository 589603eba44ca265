// SPDX-License-Identifier: BSD-2-Clause
/* The nldev commands about devices, ports and device nodes. */
#include "sim/daemon/netlink/netlink.h"

#include <rdma/rdma_cma_abi.h>
#include <stdio.h>

enum {
	UVERBS_DRIVER_ABI = 1,
};

static void put_device(struct nl_exchange *exchange, const struct sim_device *device)
{
	nl_put_u32(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, device->port_count);
	nl_put_string(exchange, RDMA_NLDEV_ATTR_FW_VERSION, SIM_FIRMWARE);
	nl_put_u64(exchange, RDMA_NLDEV_ATTR_NODE_GUID, be64toh(device->guid));
	nl_put_u64(exchange, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, be64toh(device->guid));
	nl_put_u8(exchange, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, IBV_NODE_CA);
	nl_put_u8(exchange, NLDEV_ATTR_DEV_DIM, 0);
	nl_put_string(exchange, RDMA_NLDEV_ATTR_DEV_PROTOCOL,
		      device->is_infiniband ? "ib" : "roce");
}

static void put_port(struct nl_exchange *exchange, struct sim_port_ref place)
{
	const struct sim_address *address = topology_gid_address(place, 0);
	const struct ibv_port_attr attr = topology_port_attr(place);

	if (place.device->is_infiniband) {
		nl_put_u64(exchange, RDMA_NLDEV_ATTR_CAP_FLAGS, attr.port_cap_flags);
		nl_put_u64(exchange, RDMA_NLDEV_ATTR_SUBNET_PREFIX,
			   be64toh(place.port->gid.global.subnet_prefix));
		nl_put_u32(exchange, RDMA_NLDEV_ATTR_LID, attr.lid);
		nl_put_u32(exchange, RDMA_NLDEV_ATTR_SM_LID, attr.sm_lid);
		nl_put_u8(exchange, RDMA_NLDEV_ATTR_LMC, attr.lmc);
	}
	nl_put_u8(exchange, RDMA_NLDEV_ATTR_PORT_STATE, attr.state);
	nl_put_u8(exchange, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, attr.phys_state);
	if (address) {
		nl_put_u32(exchange, RDMA_NLDEV_ATTR_NDEV_INDEX, address->interface_index);
		nl_put_string(exchange, RDMA_NLDEV_ATTR_NDEV_NAME, address->interface);
	}
}

static void put_counter(struct nl_exchange *exchange, const char *name, uint64_t value)
{
	const size_t entry = nl_begin_nest(exchange, NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);

	nl_put_string(exchange, NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, name);
	nl_put_u64(exchange, NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, value);
	nl_end_nest(exchange, entry);
}

static void put_counters(struct nl_exchange *exchange, struct sim_port_ref place)
{
	const struct sim_counters counters =
		usage_counters(topology_port_slot(&topology_page->topology, place));
	const size_t table = nl_begin_nest(exchange, NLDEV_ATTR_STAT_HWCOUNTERS);

	put_counter(exchange, "sent_pkts", counters.values[SIM_SENT][SIM_PACKETS]);
	put_counter(exchange, "rcvd_pkts", counters.values[SIM_RECEIVED][SIM_PACKETS]);
	put_counter(exchange, "sent_bytes", counters.values[SIM_SENT][SIM_BYTES]);
	put_counter(exchange, "rcvd_bytes", counters.values[SIM_RECEIVED][SIM_BYTES]);
	nl_end_nest(exchange, table);
}

/* NULL unless the request names a device that is present on its host. */
static const struct sim_device *named_device(const struct nl_exchange *exchange)
{
	const struct sim_device *device = NULL;
	uint32_t index;

	if (nl_get_u32(exchange, RDMA_NLDEV_ATTR_DEV_INDEX, &index))
		device = topology_device(&topology_page->topology, index);
	return device && device->host == exchange->host ? device : NULL;
}

/* Answers for every device in a dump, and otherwise for the named one. */
static int answer_devices(struct nl_exchange *exchange,
			  void (*put)(struct nl_exchange *exchange,
				      const struct sim_device *device))
{
	const struct sim_device *named = named_device(exchange);

	for (struct sim_port_ref place = { 0 };
	     topology_next(&topology_page->topology, exchange->host, &place);)
		if (sim_port_number(place) == 1 &&
		    (nl_is_dump(exchange) || (named && place.device == named))) {
			const size_t start = nl_begin_device(exchange, place.device);

			put(exchange, place.device);
			nl_end_message(exchange, start);
		}
	return named || nl_is_dump(exchange) ? 0 : -EINVAL;
}

/* Answers for every port of the named device in a dump, and otherwise for the named port. */
static int answer_ports(struct nl_exchange *exchange,
			void (*put)(struct nl_exchange *exchange, struct sim_port_ref place))
{
	const struct sim_device *device = named_device(exchange);
	uint32_t named = 0;
	int ret = -EINVAL;

	nl_get_u32(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, &named);
	for (uint32_t port = 1; device && port <= device->port_count; port++)
		if (nl_is_dump(exchange) || port == named) {
			const size_t start = nl_begin_device(exchange, device);

			nl_put_u32(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, port);
			put(exchange, (struct sim_port_ref){ device, &device->ports[port - 1] });
			nl_end_message(exchange, start);
			ret = 0;
		}
	return ret;
}

static int answer_node(struct nl_exchange *exchange, const char *name, uint64_t abi, uint32_t major,
		       uint32_t minor)
{
	const size_t start = nl_begin_message(exchange);

	/* The kernel's huge_encode_dev(). */
	nl_put_u64(exchange, RDMA_NLDEV_ATTR_CHARDEV,
		   (minor & 0xff) | major << 8 | (minor & ~0xffU) << 12);
	nl_put_u64(exchange, RDMA_NLDEV_ATTR_CHARDEV_ABI, abi);
	nl_put_string(exchange, RDMA_NLDEV_ATTR_CHARDEV_NAME, name);
	nl_end_message(exchange, start);
	return 0;
}

static int find_node(struct nl_exchange *exchange)
{
	const struct sim_device *device = named_device(exchange);
	char name[SIM_NAME_SIZE];

	if (nl_has_string(exchange, RDMA_NLDEV_ATTR_CHARDEV_TYPE, "rdma_cm"))
		return answer_node(exchange, "rdma_cm", RDMA_USER_CM_MAX_ABI_VERSION, SIM_CM_MAJOR,
				   SIM_CM_MINOR);
	if (!device || !nl_has_string(exchange, RDMA_NLDEV_ATTR_CHARDEV_TYPE, "uverbs"))
		return -ENOENT;
	snprintf(name, sizeof(name), SIM_UVERBS_NAME, device->index);
	return answer_node(exchange, name, UVERBS_DRIVER_ABI, SIM_UVERBS_MAJOR,
			   SIM_FIRST_UVERBS_MINOR + device->index);
}

static int answer_system(struct nl_exchange *exchange)
{
	const size_t start = nl_begin_message(exchange);

	nl_put_u8(exchange, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, 1); /* shared */
	nl_put_u8(exchange, NLDEV_SYS_ATTR_COPY_ON_FORK, 1);
	nl_end_message(exchange, start);
	return 0;
}

int nldev_answer(struct nl_exchange *exchange)
{
	if (RDMA_NL_GET_CLIENT(exchange->request->nlmsg_type) != RDMA_NL_NLDEV)
		return -EINVAL;
	switch (nl_command(exchange)) {
	case RDMA_NLDEV_CMD_GET:
		return answer_devices(exchange, put_device);
	case RDMA_NLDEV_CMD_RES_GET:
		return answer_devices(exchange, nldev_put_summary);
	case RDMA_NLDEV_CMD_PORT_GET:
		return answer_ports(exchange, put_port);
	case NLDEV_CMD_STAT_GET:
		/* A dump lists the counters that are bound to QPs or MRs, and there are none. */
		return nl_is_dump(exchange) ? 0 : answer_ports(exchange, put_counters);
	case RDMA_NLDEV_CMD_GET_CHARDEV:
		return find_node(exchange);
	case RDMA_NLDEV_CMD_SYS_GET:
		return answer_system(exchange);
	case RDMA_NLDEV_CMD_SET:
	case RDMA_NLDEV_CMD_NEWLINK:
	case RDMA_NLDEV_CMD_DELLINK:
	case RDMA_NLDEV_CMD_SYS_SET:
		return -EPERM;
	default:
		return named_device(exchange)
			       ? nldev_list_resources(exchange, named_device(exchange))
			       : -EINVAL;
	}
}
