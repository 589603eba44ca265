// SPDX-License-Identifier: GPL-2.0
/* The devices as ib_core sees them: registration, queries, stateless objects and port events. */
#include <linux/module.h>

#include "multicast.h"
#include "sa.h"

/* Reported as the limit for objects that only memory limits. */
#define PLENTY	  (1 << 20)
#define ACK_DELAY 12 /* 4.096 us << 12 = 17 ms */

/* The verbs that other drivers carry out in user space. */
#define DATA_PATH_COMMANDS                                                               \
	(BIT_ULL(IB_USER_VERBS_CMD_POST_SEND) | BIT_ULL(IB_USER_VERBS_CMD_POST_RECV) |   \
	 BIT_ULL(IB_USER_VERBS_CMD_POST_SRQ_RECV) | BIT_ULL(IB_USER_VERBS_CMD_POLL_CQ) | \
	 BIT_ULL(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ))

struct memib_ucontext {
	struct ib_ucontext ib;
	struct page *page; /* with the trait mapped_pages */
};

struct memib_pd {
	struct ib_pd ib;
};

static struct memib_device *devices[MEMIB_DEVICES];

static int query_device(struct ib_device *device, struct ib_device_attr *attr,
			struct ib_udata *udata)
{
	*attr = (struct ib_device_attr){
		.sys_image_guid = device->node_guid,
		.max_mr_size = U64_MAX,
		.page_size_cap = PAGE_SIZE,
		.max_qp = PLENTY,
		.max_qp_wr = MEMIB_MAX_WR,
		.max_send_sge = MEMIB_MAX_SGE,
		.max_recv_sge = MEMIB_MAX_SGE,
		.max_sge_rd = MEMIB_MAX_SGE,
		.max_cq = PLENTY,
		.max_cqe = MEMIB_MAX_CQE,
		.max_mr = PLENTY,
		.max_pd = PLENTY,
		.max_qp_rd_atom = MEMIB_MAX_RD_ATOMIC,
		.max_qp_init_rd_atom = MEMIB_MAX_RD_ATOMIC,
		.max_res_rd_atom = PLENTY,
		.max_ah = PLENTY,
		.max_mcast_grp = MEMIB_MAX_GROUPS,
		.max_mcast_qp_attach = PLENTY,
		.max_total_mcast_qp_attach = PLENTY,
		.max_srq = PLENTY,
		.max_srq_wr = MEMIB_MAX_WR,
		.max_srq_sge = MEMIB_MAX_SGE,
		.max_pkeys = memib_pkey_table_size(),
		.local_ca_ack_delay = ACK_DELAY,
	};
	return 0;
}

static int query_port(struct ib_device *device, u32 number, struct ib_port_attr *attr)
{
	const struct memib_port *port = memib_device_port(device, number);
	bool up = READ_ONCE(port->up);

	attr->state = up ? IB_PORT_ACTIVE : IB_PORT_DOWN;
	attr->phys_state = up ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_POLLING;
	attr->max_mtu = memib_port_mtu();
	attr->active_mtu = memib_port_mtu();
	attr->gid_tbl_len = 1;
	attr->pkey_tbl_len = memib_pkey_table_size();
	attr->max_msg_sz = MEMIB_MAX_MESSAGE;
	attr->lid = READ_ONCE(port->lid);
	attr->sm_lid = MEMIB_SM_LID;
	attr->subnet_timeout = MEMIB_PACKET_LIFE;
	attr->max_vl_num = 1;
	/* Together these are MEMIB_RATE. */
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_SDR;
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 number,
			      struct ib_port_immutable *immutable)
{
	immutable->gid_tbl_len = 1;
	immutable->pkey_tbl_len = memib_pkey_table_size();
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	if (memib_port_needs_grh(memib_device_port(device, number)))
		immutable->core_cap_flags |= RDMA_CORE_CAP_IB_GRH_REQUIRED;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
	*gid = memib_device_port(device, number)->gid;
	return 0;
}

static int query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
	if (index >= memib_pkey_table_size())
		return -EINVAL;
	*pkey = memib_port_pkey(memib_device_port(device, number), index);
	return 0;
}

/* ib_cm announces itself in the capability mask, which no subnet manager is there to read. */
static int modify_port(struct ib_device *device, u32 number, int mask,
		       struct ib_port_modify *change)
{
	return 0;
}

static int open_context(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct memib_ucontext *context = to_memib(ucontext, ibcontext);

	if (!memib_traits.mapped_pages)
		return 0;
	context->page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	if (!context->page)
		return -ENOMEM;
	strscpy(page_address(context->page), KBUILD_MODNAME, PAGE_SIZE);
	return 0;
}

static void close_context(struct ib_ucontext *context)
{
	if (to_memib(ucontext, context)->page)
		put_page(to_memib(ucontext, context)->page);
}

/* The mapping holds the context's file open, and so delays the device's removal. */
static int map_page(struct ib_ucontext *context, struct vm_area_struct *area)
{
	if (area->vm_pgoff || vma_pages(area) != 1)
		return -EINVAL;
	return vm_insert_page(area, area->vm_start, to_memib(ucontext, context)->page);
}

/* ib_core does the work, provided that the driver has this function. */
static void disassociate_context(struct ib_ucontext *context)
{
}

/* A protection domain holds nothing beyond what ib_core keeps. */
static int accept_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static int create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	struct memib_ah *ah = to_memib(ah, ibah);

	ah->attr = *init->ah_attr;
	/* The caller owns the reference to sgid_attr. */
	ah->attr.grh.sgid_attr = NULL;
	return 0;
}

static int query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	*attr = to_memib(ah, ibah)->attr;
	return 0;
}

static int destroy_ah(struct ib_ah *ibah, u32 flags)
{
	return 0;
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	/* At this ABI the stock ipathverbs provider sends every verb to the kernel as it is. */
	.driver_id = RDMA_DRIVER_QIB,
	.uverbs_abi_ver = 1,

	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.modify_port = modify_port,
	.alloc_ucontext = open_context,
	.dealloc_ucontext = close_context,
	.alloc_pd = accept_pd,
	.dealloc_pd = accept_pd,
	.create_ah = create_ah,
	.create_user_ah = create_ah,
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, memib_ucontext, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, memib_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_ah, memib_ah, ib),
};

static const struct ib_device_ops *const all_ops[] = {
	&device_ops,	      &memib_memory_ops, &memib_cq_ops, &memib_srq_ops,
	&memib_multicast_ops, &memib_post_ops,	 &memib_qp_ops,
};

static void describe_device(struct memib_device *device, unsigned int index)
{
	struct memib_port *port;

	for_each_port(port) {
		if (port->device == index && device->ib.phys_port_cnt++ == 0)
			device->ports = port;
	}
	device->ib.node_type = RDMA_NODE_IB_CA;
	device->ib.node_guid = cpu_to_be64(memib_node_guid(index));
	device->ib.num_comp_vectors = 1;
	device->ib.uverbs_cmd_mask |= DATA_PATH_COMMANDS;
	for (size_t ops = 0; ops < ARRAY_SIZE(all_ops); ops++)
		ib_set_device_ops(&device->ib, all_ops[ops]);
}

/* With disassociate, unplugging takes the device from programs instead of waiting for them. */
int memib_plug(unsigned int index, struct device *parent, bool disassociate)
{
	char name[IB_DEVICE_NAME_MAX];
	struct memib_device *device;
	int error;

	if (devices[index])
		return 0;
	device = ib_alloc_device(memib_device, ib);
	if (!device)
		return -ENOMEM;
	describe_device(device, index);
	device->ib.dev.parent = parent;
	if (disassociate)
		device->ib.ops.disassociate_ucontext = disassociate_context;
	if (memib_traits.mapped_pages)
		device->ib.ops.mmap = map_page;
	snprintf(name, sizeof(name), KBUILD_MODNAME "%u", index);
	error = ib_register_device(&device->ib, name, NULL);
	if (error) {
		ib_dealloc_device(&device->ib);
		return error;
	}
	devices[index] = device;
	return 0;
}

static void forget_memberships(const struct memib_port *port)
{
	spin_lock_irq(&memib_lock);
	memib_sa_forget_port(port);
	spin_unlock_irq(&memib_lock);
}

void memib_unplug(unsigned int index)
{
	struct memib_port *port;

	if (!devices[index])
		return;
	ib_unregister_device(&devices[index]->ib);
	ib_dealloc_device(&devices[index]->ib);
	devices[index] = NULL;
	for_each_port(port) {
		if (port->device == index)
			forget_memberships(port);
	}
}

bool memib_is_plugged(unsigned int index)
{
	return READ_ONCE(devices[index]);
}

/*
 * Each of these events ends the port's memberships, and its clients join again. Returns once
 * ib_core's cache and its SA client have taken in the event.
 */
static void announce(const struct memib_port *port, enum ib_event_type type)
{
	struct ib_event event = { .element.port_num = port->number, .event = type };

	if (!devices[port->device])
		return;
	forget_memberships(port);
	event.device = &devices[port->device]->ib;
	ib_dispatch_event(&event);
	/* The work that delivers the event queues the SA client's work. */
	flush_workqueue(ib_wq);
	flush_workqueue(ib_wq);
}

void memib_set_port_up(struct memib_port *port, bool up)
{
	if (port->up == up)
		return;
	spin_lock_irq(&memib_lock);
	port->up = up;
	spin_unlock_irq(&memib_lock);
	announce(port, up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
}

int memib_set_port_lid(struct memib_port *port, u16 lid)
{
	struct memib_port *other;

	if (lid == port->lid)
		return 0;
	if (lid == MEMIB_SM_LID || lid >= be16_to_cpu(IB_MULTICAST_LID_BASE))
		return -EINVAL;
	for_each_port(other) {
		if (lid && other->lid == lid)
			return -EADDRINUSE;
	}
	spin_lock_irq(&memib_lock);
	port->lid = lid;
	spin_unlock_irq(&memib_lock);
	announce(port, IB_EVENT_LID_CHANGE);
	if (!lid || lid == port->known_lid)
		return 0;
	/* Without this, IPoIB on the other ports would keep its paths to the old LID. */
	port->known_lid = lid;
	for_each_port(other) {
		if (other != port)
			announce(other, IB_EVENT_CLIENT_REREGISTER);
	}
	return 0;
}
