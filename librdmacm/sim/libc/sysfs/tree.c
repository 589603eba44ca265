// SPDX-License-Identifier: BSD-2-Clause
/* The layout of the tree: a table of entries, each of which may stand for several nodes. */
#include "sim/libc/sysfs/tree.h"

#include <stdio.h>
#include <sys/sysmacros.h>

#include "common/macros.h"
#include "sim/common/usage.h"
#include "sim/libc/session.h"

/* What an entry has one node for. */
enum instances {
	ONE,
	EACH_DEVICE,
	EACH_PORT,
	EACH_GID,
	EACH_PKEY,
	EACH_INTERFACE,	    /* of the device */
	EACH_SIM_INTERFACE, /* of any device, unless the host has it */
	ONE_ON_INFINIBAND,
};

enum naming {
	FIXED_NAME,
	DEVICE_NAME,
	NAME_AND_DEVICE_INDEX,
	PORT_NUMBER,
	ITEM_NUMBER,
	INTERFACE_NAME,
};

/* The entries that others refer to. */
enum {
	ROOT,
	DEV,
	SYS,
	CLASS,
	CLASS_MISC,
	CLASS_NET,
	DEVICES,
	LAST_HOST_DIRECTORY = DEVICES,

	DEV_INFINIBAND,
	CM_DEVICE,
	CLASS_INFINIBAND,
	CLASS_MAD,
	CLASS_VERBS,
	SIMULATOR,
	CM,
	ADAPTER,
	ADAPTER_INFINIBAND,
	ADAPTER_VERBS,
	ADAPTER_NET,
	UVERBS,
	INTERFACE,
	IB_DEVICE,
	PORTS,
	PORT,
	COUNTERS,
	HW_COUNTERS,
	GIDS,
	GID_ATTRS,
	GID_INTERFACES,
	GID_TYPES,
	PKEYS,
};

struct entry {
	uint8_t parent;
	uint8_t type;
	uint8_t instances;
	uint8_t naming;
	uint8_t value;
	uint8_t target; /* of a link */
	const char *name;
	const char *constant;
};

#define HOST(in, called)	   .parent = (in), .name = (called), .type = SYSFS_HOST_DIRECTORY
#define DIRECTORY(in, called)	   .parent = (in), .name = (called), .type = SYSFS_DIRECTORY
#define CHARACTER(in, called)	   .parent = (in), .name = (called), .type = SYSFS_CHARACTER_DEVICE
#define LINK(in, called, to)	   .parent = (in), .name = (called), .type = SYSFS_LINK, .target = (to)
#define VARIABLE(in, called, what) .parent = (in), .name = (called), .value = (what)
#define CONSTANT(in, called, text) .parent = (in), .name = (called), .constant = (text)
#define FOR(each, named)	   .instances = (each), .naming = (named)

static const struct entry entries[] = {
	[ROOT] = { HOST(ROOT, "") },
	[DEV] = { HOST(ROOT, "dev") },
	[SYS] = { HOST(ROOT, "sys") },
	[CLASS] = { HOST(SYS, "class") },
	[CLASS_MISC] = { HOST(CLASS, "misc") },
	[CLASS_NET] = { HOST(CLASS, "net") },
	[DEVICES] = { HOST(SYS, "devices") },

	[DEV_INFINIBAND] = { DIRECTORY(DEV, "infiniband") },
	[CM_DEVICE] = { CHARACTER(DEV_INFINIBAND, "rdma_cm") },
	[CLASS_INFINIBAND] = { DIRECTORY(CLASS, "infiniband") },
	/* There are no MAD devices. This directory hides the host's. */
	[CLASS_MAD] = { DIRECTORY(CLASS, "infiniband_mad") },
	[CLASS_VERBS] = { DIRECTORY(CLASS, "infiniband_verbs") },
	/* Not in devices/virtual, whose devices hwloc ignores. */
	[SIMULATOR] = { DIRECTORY(DEVICES, "rdma-sim") },
	[CM] = { DIRECTORY(SIMULATOR, "rdma_cm") },
	[ADAPTER] = { DIRECTORY(SIMULATOR, "hca"), FOR(EACH_DEVICE, NAME_AND_DEVICE_INDEX) },
	[ADAPTER_INFINIBAND] = { DIRECTORY(ADAPTER, "infiniband") },
	[ADAPTER_VERBS] = { DIRECTORY(ADAPTER, "infiniband_verbs") },
	[ADAPTER_NET] = { DIRECTORY(ADAPTER, "net") },
	[UVERBS] = { DIRECTORY(ADAPTER_VERBS, "uverbs"), FOR(ONE, NAME_AND_DEVICE_INDEX) },
	[INTERFACE] = { DIRECTORY(ADAPTER_NET, ""), FOR(EACH_INTERFACE, INTERFACE_NAME) },
	[IB_DEVICE] = { DIRECTORY(ADAPTER_INFINIBAND, ""), FOR(ONE, DEVICE_NAME) },
	[PORTS] = { DIRECTORY(IB_DEVICE, "ports") },
	[PORT] = { DIRECTORY(PORTS, ""), FOR(EACH_PORT, PORT_NUMBER) },
	[COUNTERS] = { DIRECTORY(PORT, "counters") },
	[HW_COUNTERS] = { DIRECTORY(PORT, "hw_counters") },
	[GIDS] = { DIRECTORY(PORT, "gids") },
	[GID_ATTRS] = { DIRECTORY(PORT, "gid_attrs") },
	[GID_INTERFACES] = { DIRECTORY(GID_ATTRS, "ndevs") },
	[GID_TYPES] = { DIRECTORY(GID_ATTRS, "types") },
	[PKEYS] = { DIRECTORY(PORT, "pkeys") },

	{ CHARACTER(DEV_INFINIBAND, "uverbs"), FOR(EACH_DEVICE, NAME_AND_DEVICE_INDEX) },
	{ LINK(CLASS_INFINIBAND, "", IB_DEVICE), FOR(EACH_DEVICE, DEVICE_NAME) },
	{ CONSTANT(CLASS_MAD, "abi_version", "5") },
	{ CONSTANT(CLASS_VERBS, "abi_version", "6") },
	{ LINK(CLASS_VERBS, "uverbs", UVERBS), FOR(EACH_DEVICE, NAME_AND_DEVICE_INDEX) },
	{ LINK(CLASS_MISC, "rdma_cm", CM) },
	{ LINK(CLASS_NET, "", INTERFACE), FOR(EACH_SIM_INTERFACE, INTERFACE_NAME) },

	{ CONSTANT(CM, "abi_version", "4") },
	{ VARIABLE(CM, "dev", VALUE_CM_NUMBER) },
	{ LINK(CM, "subsystem", CLASS_MISC) },
	{ VARIABLE(CM, "uevent", VALUE_CM_UEVENT) },

	{ CONSTANT(ADAPTER, "numa_node", "-1") },

	{ CONSTANT(UVERBS, "abi_version", "1") },
	{ VARIABLE(UVERBS, "dev", VALUE_UVERBS_NUMBER) },
	{ LINK(UVERBS, "device", ADAPTER) },
	{ VARIABLE(UVERBS, "ibdev", VALUE_DEVICE_NAME) },
	{ LINK(UVERBS, "subsystem", CLASS_VERBS) },
	{ VARIABLE(UVERBS, "uevent", VALUE_UVERBS_UEVENT) },

	{ VARIABLE(INTERFACE, "addr_len", VALUE_NET_ADDRESS_LENGTH) },
	{ VARIABLE(INTERFACE, "address", VALUE_NET_ADDRESS) },
	{ VARIABLE(INTERFACE, "carrier", VALUE_NET_CARRIER) },
	{ VARIABLE(INTERFACE, "dev_id", VALUE_NET_DEV_ID) },
	{ VARIABLE(INTERFACE, "dev_port", VALUE_NET_DEV_PORT) },
	{ LINK(INTERFACE, "device", ADAPTER) },
	{ CONSTANT(INTERFACE, "flags", "0x1003") },
	{ VARIABLE(INTERFACE, "ifindex", VALUE_NET_INDEX) },
	{ VARIABLE(INTERFACE, "iflink", VALUE_NET_INDEX) },
	{ CONSTANT(INTERFACE, "mode", "datagram"), FOR(ONE_ON_INFINIBAND, FIXED_NAME) },
	{ VARIABLE(INTERFACE, "mtu", VALUE_NET_MTU) },
	{ VARIABLE(INTERFACE, "operstate", VALUE_NET_OPERSTATE) },
	{ VARIABLE(INTERFACE, "pkey", VALUE_NET_PKEY), FOR(ONE_ON_INFINIBAND, FIXED_NAME) },
	{ CONSTANT(INTERFACE, "speed", "10000") },
	{ LINK(INTERFACE, "subsystem", CLASS_NET) },
	{ VARIABLE(INTERFACE, "type", VALUE_NET_TYPE) },
	{ VARIABLE(INTERFACE, "uevent", VALUE_NET_UEVENT) },

	{ CONSTANT(IB_DEVICE, "board_id", "rdma-sim") },
	{ LINK(IB_DEVICE, "device", ADAPTER) },
	{ CONSTANT(IB_DEVICE, "fw_ver", SIM_FIRMWARE) },
	{ CONSTANT(IB_DEVICE, "hca_type", "rdma-sim") },
	{ CONSTANT(IB_DEVICE, "hw_rev", "0") },
	{ VARIABLE(IB_DEVICE, "node_desc", VALUE_DEVICE_NAME) },
	{ VARIABLE(IB_DEVICE, "node_guid", VALUE_GUID) },
	{ CONSTANT(IB_DEVICE, "node_type", "1: CA") },
	{ LINK(IB_DEVICE, "subsystem", CLASS_INFINIBAND) },
	{ VARIABLE(IB_DEVICE, "sys_image_guid", VALUE_GUID) },
	{ VARIABLE(IB_DEVICE, "uevent", VALUE_DEVICE_UEVENT) },

	{ VARIABLE(PORT, "cap_mask", VALUE_CAP_MASK) },
	{ VARIABLE(PORT, "lid", VALUE_LID) },
	{ CONSTANT(PORT, "lid_mask_count", "0") },
	{ VARIABLE(PORT, "link_layer", VALUE_LINK_LAYER) },
	{ VARIABLE(PORT, "phys_state", VALUE_PHYS_STATE) },
	{ CONSTANT(PORT, "rate", "10 Gb/sec (4X SDR)") },
	{ VARIABLE(PORT, "sm_lid", VALUE_SM_LID) },
	{ CONSTANT(PORT, "sm_sl", "0") },
	{ VARIABLE(PORT, "state", VALUE_STATE) },
	{ VARIABLE(GIDS, "", VALUE_GID), FOR(EACH_GID, ITEM_NUMBER) },
	{ VARIABLE(GID_INTERFACES, "", VALUE_GID_INTERFACE), FOR(EACH_GID, ITEM_NUMBER) },
	{ VARIABLE(GID_TYPES, "", VALUE_GID_TYPE), FOR(EACH_GID, ITEM_NUMBER) },
	{ VARIABLE(PKEYS, "", VALUE_PKEY), FOR(EACH_PKEY, ITEM_NUMBER) },

	{ VARIABLE(COUNTERS, "link_downed", VALUE_LINK_DOWNED) },
	{ VARIABLE(COUNTERS, "multicast_rcv_packets", VALUE_MULTICASTS + SIM_RECEIVED) },
	{ VARIABLE(COUNTERS, "multicast_xmit_packets", VALUE_MULTICASTS + SIM_SENT) },
	{ VARIABLE(COUNTERS, "port_rcv_data", VALUE_WORDS + SIM_RECEIVED) },
	{ VARIABLE(COUNTERS, "port_rcv_packets", VALUE_PACKETS + SIM_RECEIVED) },
	{ VARIABLE(COUNTERS, "port_xmit_data", VALUE_WORDS + SIM_SENT) },
	{ VARIABLE(COUNTERS, "port_xmit_packets", VALUE_PACKETS + SIM_SENT) },
	{ VARIABLE(COUNTERS, "unicast_rcv_packets", VALUE_UNICASTS + SIM_RECEIVED) },
	{ VARIABLE(COUNTERS, "unicast_xmit_packets", VALUE_UNICASTS + SIM_SENT) },
	/* Faults of a link and of switches, which the simulator does not count. */
	{ CONSTANT(COUNTERS, "VL15_dropped", "0") },
	{ CONSTANT(COUNTERS, "excessive_buffer_overrun_errors", "0") },
	{ CONSTANT(COUNTERS, "link_error_recovery", "0") },
	{ CONSTANT(COUNTERS, "local_link_integrity_errors", "0") },
	{ CONSTANT(COUNTERS, "port_rcv_constraint_errors", "0") },
	{ CONSTANT(COUNTERS, "port_rcv_errors", "0") },
	{ CONSTANT(COUNTERS, "port_rcv_remote_physical_errors", "0") },
	{ CONSTANT(COUNTERS, "port_rcv_switch_relay_errors", "0") },
	{ CONSTANT(COUNTERS, "port_xmit_constraint_errors", "0") },
	{ CONSTANT(COUNTERS, "port_xmit_discards", "0") },
	{ CONSTANT(COUNTERS, "port_xmit_wait", "0") },
	{ CONSTANT(COUNTERS, "symbol_error", "0") },

	{ VARIABLE(HW_COUNTERS, "rcvd_bytes", VALUE_BYTES + SIM_RECEIVED) },
	{ VARIABLE(HW_COUNTERS, "rcvd_pkts", VALUE_PACKETS + SIM_RECEIVED) },
	{ VARIABLE(HW_COUNTERS, "sent_bytes", VALUE_BYTES + SIM_SENT) },
	{ VARIABLE(HW_COUNTERS, "sent_pkts", VALUE_PACKETS + SIM_SENT) },
};

_Static_assert(ARRAY_SIZE(entries) <= 256 && SIM_MAX_PORTS < 4 && SIM_MAX_ADDRESSES < 64,
	       "the fields of an inode number");

/*
 * The page is read in place, since a copy is too large for a signal handler's stack. A reader that
 * races with a change may see an address half written, but never an index out of bounds.
 */
static const struct sim_topology *shown_topology(void)
{
	static struct sim_topology no_devices; /* if const, it would take room in the file */
	const struct sim_topology_page *page = session_topology_page();

	return page ? &page->topology : &no_devices;
}

bool sysfs_is_valid(struct sysfs_node node)
{
	return node.entry < ARRAY_SIZE(entries) && node.port <= SIM_MAX_PORTS &&
	       node.item <= SIM_MAX_ADDRESSES;
}

enum sysfs_type sysfs_type(struct sysfs_node node)
{
	return entries[node.entry].type;
}

uint32_t sysfs_inode(struct sysfs_node node)
{
	return node.device_index << 16 | (uint32_t)(node.entry << 8 | node.port << 6 | node.item);
}

bool sysfs_is_cm_device(struct sysfs_node node)
{
	return node.entry == CM_DEVICE;
}

/* UCX opens a TCP socket on each interface in /sys/class/net, but ours serve only for RDMA. */
bool sysfs_is_listed(struct sysfs_node node)
{
	return sysfs_type(node) != SYSFS_HOST_DIRECTORY && entries[node.entry].parent != CLASS_NET;
}

dev_t sysfs_device_number(struct sysfs_node node)
{
	if (sysfs_type(node) != SYSFS_CHARACTER_DEVICE)
		return 0;
	return sysfs_is_cm_device(node)
		       ? makedev(SIM_CM_MAJOR, SIM_CM_MINOR)
		       : makedev(SIM_UVERBS_MAJOR, SIM_FIRST_UVERBS_MINOR + node.device_index);
}

bool sysfs_host_directory(unsigned int index, struct sysfs_node *node)
{
	*node = (struct sysfs_node){ .entry = (uint8_t)index };
	return index <= LAST_HOST_DIRECTORY;
}

/* The set of the enum instances of an entry and its ancestors. */
static unsigned int scope_of(unsigned int entry)
{
	unsigned int scope = 0;

	for (; entry != ROOT; entry = entries[entry].parent)
		scope |= 1U << entries[entry].instances;
	return scope;
}

enum {
	OF_INTERFACE = 1 << EACH_INTERFACE | 1 << EACH_SIM_INTERFACE,
	OF_ITEM = 1 << EACH_GID | 1 << EACH_PKEY | OF_INTERFACE,
	OF_PORT = 1 << EACH_PORT | OF_ITEM,
	OF_DEVICE = 1 << EACH_DEVICE | OF_PORT,
};

/* The node of another entry for the same device, port or item. */
static struct sysfs_node relative_of(struct sysfs_node node, uint8_t entry)
{
	const unsigned int scope = scope_of(entry);

	return (struct sysfs_node){ scope & OF_DEVICE ? node.device_index : 0, entry,
				    scope & OF_PORT ? node.port : 0,
				    scope & OF_ITEM ? node.item : 0 };
}

struct sysfs_node sysfs_parent(struct sysfs_node node)
{
	return relative_of(node, entries[node.entry].parent);
}

struct sysfs_node sysfs_link_target(struct sysfs_node link)
{
	return relative_of(link, entries[link.entry].target);
}

/* Whether the slot has the first of the addresses that programs see on its interface. */
static bool starts_interface(const struct sim_port *port, unsigned int slot)
{
	if (slot >= SIM_MAX_ADDRESSES || !sim_address_is_shown(&port->addresses[slot]))
		return false;
	for (unsigned int i = 0; i < slot; i++)
		if (sim_address_is_shown(&port->addresses[i]) &&
		    port->addresses[i].interface_index == port->addresses[slot].interface_index)
			return false;
	return true;
}

/* False if the node does not exist now. */
static bool find_subject(struct sysfs_node node, struct sysfs_subject *subject)
{
	static const struct sim_device no_device;
	const unsigned int scope = scope_of(node.entry);
	const struct sim_device *device;
	const struct sim_port *port;

	*subject = (struct sysfs_subject){ NULL, { &no_device, no_device.ports }, node.item };
	if (!(scope & OF_DEVICE))
		return true;
	subject->topology = shown_topology();
	device = topology_device(subject->topology, node.device_index);
	if (!device || device->host != session_host() || node.port > device->port_count)
		return false;
	port = &device->ports[node.port ? node.port - 1 : 0];
	subject->place = (struct sim_port_ref){ device, port };
	if (scope & OF_INTERFACE && !starts_interface(port, node.item))
		return false;
	switch (entries[node.entry].instances) {
	case EACH_GID:
		return node.item < topology_gid_count(device);
	case EACH_PKEY:
		return node.item < topology_port_attr(subject->place).pkey_tbl_len;
	case EACH_SIM_INTERFACE:
		return port->addresses[node.item].interface_index >= SIM_FIRST_INTERFACE_INDEX;
	case ONE_ON_INFINIBAND:
		return device->is_infiniband;
	default:
		return true;
	}
}

static bool find_name(struct sysfs_node node, char name[SIM_NAME_SIZE])
{
	const struct entry *entry = &entries[node.entry];
	struct sysfs_subject subject;
	const char *text = entry->name;

	if (!find_subject(node, &subject))
		return false;
	switch (entry->naming) {
	case NAME_AND_DEVICE_INDEX:
		return snprintf(name, SIM_NAME_SIZE, "%s%u", text, node.device_index);
	case PORT_NUMBER:
		return snprintf(name, SIM_NAME_SIZE, "%u", node.port);
	case ITEM_NUMBER:
		return snprintf(name, SIM_NAME_SIZE, "%u", node.item);
	case DEVICE_NAME:
		text = subject.place.device->name;
		break;
	case INTERFACE_NAME:
		text = subject.place.port->addresses[node.item].interface;
		break;
	default:
		break;
	}
	*stpncpy(name, text, SIM_NAME_SIZE - 1) = '\0';
	return true;
}

/* Fills in the fields by which the entry's nodes differ. False beyond the last candidate. */
static bool select_instance(struct sysfs_node *node, unsigned int instance)
{
	const unsigned int kind = 1U << entries[node->entry].instances;
	const struct sim_topology *topology;

	if (kind & OF_ITEM) {
		node->item = (uint8_t)(instance % (SIM_MAX_ADDRESSES + 1));
		instance /= SIM_MAX_ADDRESSES + 1;
	}
	if (kind & (1 << EACH_PORT | OF_INTERFACE)) {
		node->port = (uint8_t)(instance % SIM_MAX_PORTS + 1);
		instance /= SIM_MAX_PORTS;
	}
	if (!(kind & (1 << EACH_DEVICE | 1 << EACH_SIM_INTERFACE)))
		return !instance;
	topology = shown_topology();
	if (instance >= topology->host_devices)
		return false;
	node->device_index =
		topology->devices[session_host() * topology->host_devices + instance].index;
	return true;
}

bool sysfs_next_child(struct sysfs_node directory, struct sysfs_cursor *cursor,
		      struct sysfs_node *child, char name[SIM_NAME_SIZE])
{
	for (; cursor->entry < ARRAY_SIZE(entries); cursor->entry++, cursor->instance = 0) {
		if (cursor->entry == ROOT || entries[cursor->entry].parent != directory.entry)
			continue;
		*child = directory;
		child->entry = (uint8_t)cursor->entry;
		while (select_instance(child, cursor->instance++))
			if (find_name(*child, name))
				return true;
	}
	return false;
}

bool sysfs_find_child(struct sysfs_node directory, const char *name, size_t length,
		      struct sysfs_node *child)
{
	struct sysfs_cursor cursor = { 0 };
	char each[SIM_NAME_SIZE];

	while (sysfs_next_child(directory, &cursor, child, each))
		if (strlen(each) == length && !memcmp(each, name, length))
			return true;
	return false;
}

int sysfs_path(struct sysfs_node node, char path[SYSFS_PATH_SIZE])
{
	char *const end = path + SYSFS_PATH_SIZE - 1;
	char name[SIM_NAME_SIZE];
	char *start = end;

	*end = '\0';
	do {
		if (!find_name(node, name))
			return -ENOENT;
		start -= strlen(name);
		memcpy(start, name, strlen(name));
		*--start = '/';
		node = sysfs_parent(node);
	} while (node.entry != ROOT);
	memmove(path, start, (size_t)(end - start) + 1);
	return (int)(end - start);
}

/* As the kernel's, the text leads up to the nearest directory that has the target below it. */
int sysfs_link_text(struct sysfs_node link, char text[SYSFS_PATH_SIZE])
{
	char target[SYSFS_PATH_SIZE];
	char own[SYSFS_PATH_SIZE];
	size_t shared = 0;
	char *end = text;

	if (sysfs_path(link, own) < 0 || sysfs_path(sysfs_link_target(link), target) < 0)
		return -ENOENT;
	for (size_t i = 0; own[i] && own[i] == target[i]; i++)
		if (own[i] == '/')
			shared = i + 1;
	for (const char *rest = own + shared; (rest = strchr(rest, '/')); rest++)
		end = stpcpy(end, "../");
	return (int)(stpcpy(end, target + shared) - text);
}

int sysfs_value(struct sysfs_node file, char text[SYSFS_VALUE_SIZE])
{
	const struct entry *entry = &entries[file.entry];
	struct sysfs_subject subject;

	if (!find_subject(file, &subject))
		return -ENOENT;
	if (entry->constant)
		return snprintf(text, SYSFS_VALUE_SIZE, "%s\n", entry->constant);
	return sysfs_format(entry->value, &subject, text);
}
