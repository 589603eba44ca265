// SPDX-License-Identifier: BSD-2-Clause
/* The contents of the tree's files. */
#include "sim/libc/sysfs/tree.h"

#include <inttypes.h>
#include <net/if_arp.h>
#include <stdio.h>

#include "common/fd.h"
#include "common/macros.h"
#include "sim/common/usage.h"
#include "sim/libc/session.h"

enum {
	/* LRH, BTH and ICRC; or Ethernet, IPv4, UDP, BTH and ICRC. */
	INFINIBAND_HEADERS = 24,
	ROCE_HEADERS = 58,
	IPOIB_MTU = 2044,
	ETHERNET_MTU = 1500,
};

#define show(...) snprintf(text, SYSFS_VALUE_SIZE, __VA_ARGS__)

/* Prints the bytes in hexadecimal, with a colon between the groups. */
static int show_groups(const void *data, size_t size, size_t group, char *text)
{
	const uint8_t *bytes = data;
	char *end = text;

	for (size_t i = 1; i <= size; i++)
		end += snprintf(end, sizeof("ff:"), "%02x%s", bytes[i - 1],
				i == size ? "\n" : (i % group ? "" : ":"));
	return (int)(end - text);
}

static int show_node_uevent(unsigned int major, unsigned int minor, const char *name, char *text)
{
	return show("MAJOR=%u\nMINOR=%u\nDEVNAME=infiniband/%s\nDEVMODE=0666\n", major, minor,
		    name);
}

static int show_device(enum sysfs_value value, const struct sim_device *device, char *text)
{
	char name[SIM_NAME_SIZE];

	switch (value) {
	case VALUE_DEVICE_NAME:
		return show("%s\n", device->name);
	case VALUE_DEVICE_UEVENT:
		return show("NAME=%s\n", device->name);
	case VALUE_GUID:
		return show_groups(&device->guid, sizeof(device->guid), 2, text);
	case VALUE_UVERBS_NUMBER:
		return show("%u:%u\n", SIM_UVERBS_MAJOR, SIM_FIRST_UVERBS_MINOR + device->index);
	case VALUE_UVERBS_UEVENT:
		snprintf(name, sizeof(name), SIM_UVERBS_NAME, device->index);
		return show_node_uevent(SIM_UVERBS_MAJOR, SIM_FIRST_UVERBS_MINOR + device->index,
					name, text);
	case VALUE_CM_NUMBER:
		return show("%u:%u\n", SIM_CM_MAJOR, SIM_CM_MINOR);
	default:
		return show_node_uevent(SIM_CM_MAJOR, SIM_CM_MINOR, "rdma_cm", text);
	}
}

static int show_gid(enum sysfs_value value, const struct sysfs_subject *subject, char *text)
{
	const bool is_infiniband = subject->place.device->is_infiniband;
	const struct sim_address *address = topology_gid_address(subject->place, subject->item);
	union ibv_gid gid = { 0 };
	const bool is_used = topology_gid(subject->place, subject->item, &gid);

	if (value == VALUE_GID)
		return show_groups(gid.raw, sizeof(gid.raw), 2, text);
	if (!is_used)
		return -EINVAL;
	if (value == VALUE_GID_TYPE)
		return show("%s\n", is_infiniband ? "IB/RoCE v1" : "RoCE v2");
	return address ? show("%.*s\n", IF_NAMESIZE, address->interface) : -EINVAL;
}

static int show_port(enum sysfs_value value, const struct sysfs_subject *subject, char *text)
{
	const struct ibv_port_attr attr = topology_port_attr(subject->place);
	const bool is_active = attr.state == IBV_PORT_ACTIVE;

	switch (value) {
	case VALUE_CAP_MASK:
		return show("0x%08x\n", attr.port_cap_flags);
	case VALUE_LID:
		return show("0x%x\n", attr.lid);
	case VALUE_LINK_LAYER:
		return show("%s\n",
			    subject->place.device->is_infiniband ? "InfiniBand" : "Ethernet");
	case VALUE_PHYS_STATE:
		return show("%u: %s\n", attr.phys_state, is_active ? "LinkUp" : "Disabled");
	case VALUE_SM_LID:
		return show("0x%x\n", attr.sm_lid);
	case VALUE_STATE:
		return show("%u: %s\n", attr.state, is_active ? "ACTIVE" : "DOWN");
	case VALUE_PKEY:
		return show("0x%04x\n", topology_pkey(subject->item));
	case VALUE_LINK_DOWNED:
		return show("%u\n", subject->place.port->times_down);
	default:
		return show_gid(value, subject, text);
	}
}

/* An Ethernet interface of the host keeps its own value, as it does in getifaddrs(). */
static int read_host_value(const struct sysfs_subject *subject, const char *name, char *text)
{
	const struct sim_address *address = &subject->place.port->addresses[subject->item];
	char path[SYSFS_VALUE_SIZE];

	if (subject->place.device->is_infiniband ||
	    address->interface_index >= SIM_FIRST_INTERFACE_INDEX)
		return -ENOENT;
	snprintf(path, sizeof(path), "/sys/class/net/%.*s/%s", IF_NAMESIZE, address->interface,
		 name);
	return file_read_text(path, text, SYSFS_VALUE_SIZE);
}

static int show_interface(enum sysfs_value value, const struct sysfs_subject *subject, char *text)
{
	const struct sim_port_ref place = subject->place;
	const struct sim_address *address = &place.port->addresses[subject->item];
	const bool is_ipoib = place.device->is_infiniband;
	uint8_t link[SIM_MAX_LINK_ADDRESS];
	const size_t link_size = topology_link_address(place, link);
	int length;

	switch (value) {
	case VALUE_NET_ADDRESS:
		length = read_host_value(subject, "address", text);
		return length > 1 ? length : show_groups(link, link_size, 1, text);
	case VALUE_NET_ADDRESS_LENGTH:
		return show("%zu\n", link_size);
	case VALUE_NET_CARRIER:
		return show("%d\n", place.port->active);
	case VALUE_NET_DEV_ID:
		return show("0x%x\n", sim_port_number(place) - 1);
	case VALUE_NET_DEV_PORT:
		return show("%d\n", sim_port_number(place) - 1);
	case VALUE_NET_INDEX:
		return show("%u\n", address->interface_index);
	case VALUE_NET_MTU:
		length = read_host_value(subject, "mtu", text);
		return length > 1 ? length : show("%d\n", is_ipoib ? IPOIB_MTU : ETHERNET_MTU);
	case VALUE_NET_OPERSTATE:
		return show("%s\n", place.port->active ? "up" : "down");
	case VALUE_NET_PKEY:
		return show("0x%04x\n", address->pkey);
	case VALUE_NET_TYPE:
		return show("%d\n", is_ipoib ? ARPHRD_INFINIBAND : ARPHRD_ETHER);
	default:
		return show("INTERFACE=%.*s\nIFINDEX=%u\n", IF_NAMESIZE, address->interface,
			    address->interface_index);
	}
}

static int show_counter(enum sysfs_value value, const struct sysfs_subject *subject, char *text)
{
	const uint32_t slot = topology_port_slot(subject->topology, subject->place);
	const unsigned int direction = (value - VALUE_WORDS) % SIM_DIRECTIONS;
	const unsigned int headers =
		subject->place.device->is_infiniband ? INFINIBAND_HEADERS : ROCE_HEADERS;
	struct sim_counters all = { 0 };
	struct sim_exchange exchange = { .request = &slot,
					 .request_size = sizeof(slot),
					 .reply = &all,
					 .reply_size = sizeof(all) };
	const int ret = session_call(SIM_CALL_COUNTERS, &exchange);
	const uint64_t *counts = all.values[direction];

	if (ret)
		return ret;
	switch (value - direction) {
	case VALUE_WORDS:
		return show("%" PRIu64 "\n",
			    (counts[SIM_BYTES] + headers * counts[SIM_PACKETS]) / 4);
	case VALUE_BYTES:
		return show("%" PRIu64 "\n", counts[SIM_BYTES]);
	case VALUE_PACKETS:
		return show("%" PRIu64 "\n", counts[SIM_PACKETS]);
	case VALUE_UNICASTS:
		return show("%" PRIu64 "\n", counts[SIM_PACKETS] - counts[SIM_MULTICASTS]);
	default:
		return show("%" PRIu64 "\n", counts[SIM_MULTICASTS]);
	}
}

int sysfs_format(enum sysfs_value value, const struct sysfs_subject *subject,
		 char text[SYSFS_VALUE_SIZE])
{
	if (value >= VALUE_WORDS)
		return show_counter(value, subject, text);
	if (value >= VALUE_NET_ADDRESS)
		return show_interface(value, subject, text);
	if (value >= VALUE_CAP_MASK)
		return show_port(value, subject, text);
	return show_device(value, subject->place.device, text);
}
