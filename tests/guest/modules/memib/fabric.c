// SPDX-License-Identifier: GPL-2.0
/* The ports, and how an address leads to a port or a QP. */
#include <linux/xarray.h>

#include "memib.h"

#define GUID_BASE	  0x0002000000000000ULL
#define LINK_LOCAL_PREFIX 0xfe80000000000000ULL
#define PKEY_BASE_MASK	  0x7fff
#define SMI_QPN		  0
#define GSI_QPN		  1
#define ORDINARY_QPNS	  XA_LIMIT(0x10, IB_MULTICAST_QPN - 1)

DEFINE_SPINLOCK(memib_lock);
unsigned long memib_counters[MEMIB_COUNTERS];
const u16 memib_pkeys[MEMIB_PKEYS] = { 0xffff, 0x8001 };

struct memib_port memib_ports[MEMIB_PORTS] = {
	{ .device = 0, .number = 1 },
	{ .device = 0, .number = 2 },
	{ .device = 1, .number = 1 },
};

/* QP numbers are unique in the whole fabric. */
static DEFINE_XARRAY_ALLOC(qps);

u64 memib_node_guid(unsigned int device)
{
	return GUID_BASE | (device + 1) << 16;
}

void memib_init_ports(void)
{
	struct memib_port *port;
	u16 lid = MEMIB_SM_LID;

	for_each_port(port) {
		port->up = true;
		port->lid = port->known_lid = ++lid;
		port->gid.global.subnet_prefix = cpu_to_be64(LINK_LOCAL_PREFIX);
		port->gid.global.interface_id =
			cpu_to_be64(memib_node_guid(port->device) | port->number);
	}
}

struct memib_port *memib_device_port(struct ib_device *device, u32 number)
{
	return &to_memib(device, device)->ports[number - 1];
}

struct memib_port *memib_qp_port(const struct memib_qp *qp)
{
	return memib_device_port(qp->ib.device, qp->attr.port_num);
}

bool memib_port_works(const struct memib_port *port)
{
	return port->gsi && port->up && port->lid;
}

struct memib_port *memib_port_by_lid(u16 lid)
{
	struct memib_port *port;

	for_each_port(port) {
		if (port->lid == lid && memib_port_works(port))
			return port;
	}
	return NULL;
}

struct memib_port *memib_port_by_gid(const union ib_gid *gid)
{
	struct memib_port *port;

	for_each_port(port) {
		if (!memcmp(&port->gid, gid, sizeof(*gid)) && memib_port_works(port))
			return port;
	}
	return NULL;
}

bool memib_port_needs_grh(const struct memib_port *port)
{
	return memib_traits.grh_required & BIT(port->device);
}

/* Virtual functions share a LID, so only a GRH can lead a packet to one of them. */
bool memib_port_accepts(const struct memib_port *port, const struct rdma_ah_attr *address)
{
	return !memib_port_needs_grh(port) ||
	       ((rdma_ah_get_ah_flags(address) & IB_AH_GRH) &&
		!memcmp(&rdma_ah_read_grh(address)->dgid, &port->gid, sizeof(port->gid)));
}

enum ib_mtu memib_port_mtu(void)
{
	return memib_traits.omni_path ? IB_MTU_4096 : MEMIB_MTU;
}

/* The partition's place in memib_pkeys, whatever the membership bit. */
int memib_pkey_index(u16 pkey)
{
	for (int index = 0; index < MEMIB_PKEYS; index++) {
		if (!((memib_pkeys[index] ^ pkey) & PKEY_BASE_MASK))
			return index;
	}
	return -ENOENT;
}

unsigned int memib_pkey_table_size(void)
{
	return MEMIB_PKEYS + !!memib_traits.limited_pkey;
}

/* 0 for an empty entry. */
u16 memib_port_pkey(const struct memib_port *port, unsigned int index)
{
	if (index >= memib_pkey_table_size())
		return 0;
	if (index == MEMIB_PKEYS)
		return memib_traits.only_limited & BIT(port->device) ? 0 : memib_pkeys[0];
	if (!index && memib_traits.limited_pkey)
		return memib_pkeys[0] & ~MEMIB_FULL_MEMBER;
	return memib_pkeys[index];
}

u16 memib_qp_pkey(const struct memib_qp *qp)
{
	return memib_port_pkey(memib_qp_port(qp), qp->attr.pkey_index);
}

/* Two limited members of a partition cannot reach each other. */
bool memib_pkeys_match(u16 first, u16 second)
{
	return !((first ^ second) & PKEY_BASE_MASK) && ((first | second) & MEMIB_FULL_MEMBER);
}

/* The index at which the port takes a packet with this pkey. Full membership comes last. */
int memib_port_match_pkey(const struct memib_port *port, u16 pkey)
{
	for (int index = memib_pkey_table_size(); index--;) {
		if (memib_pkeys_match(memib_port_pkey(port, index), pkey))
			return index;
	}
	return -ENOENT;
}

/* Gives the QP its number, under which senders find it from now on. */
int memib_publish_qp(struct ib_qp *ibqp)
{
	struct memib_qp *qp = to_memib(qp, ibqp);
	static u32 next;

	switch (ibqp->qp_type) {
	case IB_QPT_SMI:
		ibqp->qp_num = SMI_QPN;
		return 0;
	case IB_QPT_GSI:
		ibqp->qp_num = GSI_QPN;
		spin_lock_irq(&memib_lock);
		memib_qp_port(qp)->gsi = qp;
		spin_unlock_irq(&memib_lock);
		return 0;
	default:
		/* A positive result only says that the numbers wrapped. */
		return min(0, xa_alloc_cyclic(&qps, &ibqp->qp_num, qp, ORDINARY_QPNS, &next,
					      GFP_KERNEL));
	}
}

/* On return no sender is using the QP, and none will find it. */
void memib_withdraw_qp(struct ib_qp *ibqp)
{
	xa_erase(&qps, ibqp->qp_num);
	spin_lock_irq(&memib_lock);
	if (ibqp->qp_type == IB_QPT_GSI)
		memib_qp_port(to_memib(qp, ibqp))->gsi = NULL;
	spin_unlock_irq(&memib_lock);
}

struct memib_qp *memib_find_qp(u16 lid, u32 number)
{
	struct memib_port *port = memib_port_by_lid(lid);
	struct memib_qp *qp;

	if (!port)
		return NULL;
	if (number == GSI_QPN)
		return port->gsi;
	qp = xa_load(&qps, number);
	return qp && memib_qp_port(qp) == port ? qp : NULL;
}
