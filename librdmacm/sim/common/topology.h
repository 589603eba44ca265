/* SPDX-License-Identifier: BSD-2-Clause */
/* The simulated devices, which the daemon writes and every process reads. No I/O. */
#ifndef SIM_COMMON_TOPOLOGY_H
#define SIM_COMMON_TOPOLOGY_H

#include <net/if.h>
#include <stdbool.h>
#include <string.h>

#include "common/sockaddr.h"

enum {
	SIM_MAX_HOSTS = 65,		      /* host0, and the 64 that --hosts can add */
	SIM_MAX_DEVICES = 8,		      /* of one host */
	SIM_MAX_PORTS = 2,		      /* of one device */
	SIM_MAX_ADDRESSES = 32,		      /* of one port */
	SIM_DEVICE_SLOTS = 4 * SIM_MAX_HOSTS, /* of all hosts together */
	SIM_PORT_SLOTS = SIM_DEVICE_SLOTS * SIM_MAX_PORTS,
	/* The usual prefix lengths. */
	SIM_IPV4_PREFIX = 24,
	SIM_IPV6_PREFIX = 64,
	SIM_MAX_MESSAGE = 1 << 30,
	SIM_NAME_SIZE = 32,
	SIM_SM_LID = 1,
	SIM_PACKET_LIFE = 14, /* on InfiniBand: 4.096 us times 2 to this power */
	/* Every InfiniBand port has both pkeys, in this order. A RoCE port has only the first. */
	SIM_DEFAULT_PKEY = 0xffff,
	SIM_SECOND_PKEY = 0x8001,
	/* Interfaces that the host lacks are numbered from here. */
	SIM_FIRST_INTERFACE_INDEX = 10001,
	SIM_MAX_LINK_ADDRESS = 20,
	/* The numbers of the device nodes. The kernel assigns rdma_cm's minor dynamically. */
	SIM_CM_MAJOR = 10,
	SIM_CM_MINOR = 58,
	SIM_UVERBS_MAJOR = 231,
	SIM_FIRST_UVERBS_MINOR = 192,
};

#define SIM_INFINIBAND_MTU IBV_MTU_2048
#define SIM_ROCE_MTU	   IBV_MTU_1024
#define SIM_RATE	   IBV_RATE_10_GBPS
#define SIM_FIRMWARE	   "0.0.0"
/* A device's node in /dev/infiniband and its entry in /sys/class/infiniband_verbs, by its index. */
#define SIM_UVERBS_NAME "uverbs%u"

struct sim_address {
	union sockaddr_any ip; /* AF_UNSPEC in an empty slot */
	char interface[IF_NAMESIZE];
	uint32_t interface_index;
	uint16_t pkey;
	uint8_t prefix_length;
	bool is_on_host; /* the host really has this address, on this interface */
	bool is_remote;	 /* hidden from programs, which take it for another host's */
};

static inline bool sim_address_is_shown(const struct sim_address *address)
{
	return address->ip.sa.sa_family && !address->is_remote;
}

struct sim_port {
	union ibv_gid gid;
	uint16_t lid; /* 0 on RoCE */
	bool active;
	uint32_t times_down;
	/* On RoCE, slot N is entry N + 1 of the GID table. */
	struct sim_address addresses[SIM_MAX_ADDRESSES];
};

struct sim_device {
	char name[SIM_NAME_SIZE];
	__be64 guid;
	uint32_t index; /* the kernel's index, which changes when a device is added again */
	uint8_t host;	/* from 0 */
	uint8_t port_count;
	bool is_infiniband;
	bool present;
	struct sim_port ports[SIM_MAX_PORTS];
};

/* A device keeps its slot while it is removed. Each host has the same number, one after another. */
struct sim_topology {
	uint32_t host_count; /* 1 without --hosts */
	uint32_t host_devices;
	uint32_t device_count;
	struct sim_device devices[SIM_DEVICE_SLOTS];
};

/* Copies only the slots in use. */
void topology_copy(struct sim_topology *copy, const struct sim_topology *topology);

/* The address that --hosts gives to the host's port, counted from 1 over the host's devices. */
union sockaddr_any topology_host_ip(unsigned int host, unsigned int port, int family);

/* Refers to a port. Both pointers are NULL if there is no such port. */
struct sim_port_ref {
	const struct sim_device *device;
	const struct sim_port *port;
};

/* The port's number within its device, from 1. */
static inline uint8_t sim_port_number(struct sim_port_ref place)
{
	return (uint8_t)(place.port - place.device->ports + 1);
}

/* A number below SIM_PORT_SLOTS, which the port keeps even while its device is removed. */
static inline unsigned int topology_port_slot(const struct sim_topology *topology,
					      struct sim_port_ref place)
{
	return (unsigned int)(place.device - topology->devices) * SIM_MAX_PORTS +
	       sim_port_number(place) - 1;
}

static inline uint16_t topology_pkey(unsigned int index)
{
	return index ? SIM_SECOND_PKEY : SIM_DEFAULT_PKEY;
}

/* What the verbs, sysfs and netlink say of a port. */
struct ibv_port_attr topology_port_attr(struct sim_port_ref place);

/* Iterates over the ports of a host's present devices, by index. Start with a zeroed `place`. */
bool topology_next(const struct sim_topology *topology, unsigned int host,
		   struct sim_port_ref *place);

/* NULL if that device is not present. */
const struct sim_device *topology_device(const struct sim_topology *topology, uint32_t index);

struct sim_port_ref topology_find_lid(const struct sim_topology *topology, uint16_t lid);

/* This and topology_find_ip() look at `host` first, and for a loopback address only there. */
struct sim_port_ref topology_find_gid(const struct sim_topology *topology, unsigned int host,
				      const union ibv_gid *gid, bool on_infiniband);

/* The port that owns `ip`. Scopes must match if both are set. `found` may be NULL. */
struct sim_port_ref topology_find_ip(const struct sim_topology *topology, unsigned int host,
				     const union sockaddr_any *ip,
				     const struct sim_address **found);

/* The source for a packet to `ip`: `ip` itself if it is local, or else an address on its subnet. */
struct sim_port_ref topology_find_source(const struct sim_topology *topology, unsigned int host,
					 const union sockaddr_any *ip,
					 const struct sim_address **found);

unsigned int topology_gid_count(const struct sim_device *device);

/* Reads the port's GID table. False if the entry is empty or out of range. */
bool topology_gid(struct sim_port_ref place, unsigned int index, union ibv_gid *gid);

/* The address on whose interface a GID of a RoCE port lies, or NULL. */
const struct sim_address *topology_gid_address(struct sim_port_ref place, unsigned int index);

/* The hardware address of the port's interfaces. Returns its length. */
size_t topology_link_address(struct sim_port_ref place, uint8_t address[SIM_MAX_LINK_ADDRESS]);

/* -1 if the port does not have the GID. */
int topology_gid_index(struct sim_port_ref place, const union ibv_gid *gid);

/* The characters allowed in the name of a fabric, a device or an interface. */
#define SIM_NAME_RULE "letters, digits, '_', '-' and '.'"

static inline bool sim_name_is_valid(const char *name, size_t longest)
{
	const size_t length =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");

	return length && length <= longest && !name[length];
}

#endif
