/* SPDX-License-Identifier: BSD-2-Clause */
/* An open device, and its protection, parent and thread domains. */
#include "sim/verbs/objects.h"

struct thread_domain {
	struct ibv_td ibv;
	unsigned int users;
};

int context_check(struct ibv_context *context)
{
	if (!topology_device(current_topology(), context_of(context)->device_index))
		return verbs_refuse(EIO, "%s has been removed", context->device->name);
	return 0;
}

int context_port(struct ibv_context *context, unsigned int port, struct sim_port_ref *place)
{
	int ret;

	*place = current_port(context_of(context)->device_index, port);
	if (place->port)
		return 0;
	ret = context_check(context);
	return ret ? ret : verbs_refuse(EINVAL, "%s has no port %u", context->device->name, port);
}

void pd_count_user(struct ibv_pd *pd, int change)
{
	struct pd *own = pd_of(pd);

	own->users += (unsigned int)change;
	object_record(own)->users = own->users;
}

API struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct pd *pd;
	int ret;

	verbs_enter();
	pd = object_new(context, OBJECT_PD, sizeof(*pd), &ret);
	if (pd) {
		*pd = (struct pd){ .ibv = { context, object_handle(context) }, .domain = pd };
		object_set_creator(pd, __builtin_return_address(0));
	}
	return verbs_leave_with(pd, ret);
}

/* The simulator has no queue memory to ask the program's allocator for, so it never calls that. */
struct ibv_pd *operation_alloc_parent_domain(struct ibv_context *context,
					     struct ibv_parent_domain_init_attr *attr)
{
	const uint32_t known =
		IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
	struct pd *pd;
	int ret;

	verbs_enter();
	if (attr->comp_mask & ~known || !attr->pd || attr->pd->context != context)
		return verbs_leave_with(
			NULL, verbs_refuse(EINVAL, "a parent domain needs a PD of its context, "
						   "and known attributes"));
	pd = object_new(context, OBJECT_PD, sizeof(*pd), &ret);
	if (!pd)
		return verbs_leave_with(NULL, ret);
	*pd = (struct pd){ .ibv = *attr->pd, .domain = pd_of(attr->pd)->domain };
	pd_count_user(&pd->domain->ibv, 1);
	if (attr->td) {
		pd->thread_domain = container_of(attr->td, struct thread_domain, ibv);
		pd->thread_domain->users++;
	}
	return verbs_leave_with(pd, 0);
}

API int ibv_dealloc_pd(struct ibv_pd *pd)
{
	struct pd *own = pd_of(pd);

	verbs_enter();
	if (own->users)
		return verbs_leave(verbs_refuse(
			EBUSY, "the PD still has %u MRs, MWs, QPs, SRQs or AHs", own->users));
	if (own->domain != own)
		pd_count_user(&own->domain->ibv, -1);
	if (own->thread_domain)
		own->thread_domain->users--;
	object_free(own);
	return verbs_leave(0);
}

struct ibv_td *operation_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	struct thread_domain *td;
	int ret = attr->comp_mask ? verbs_refuse(EINVAL, "a thread domain has no attributes") : 0;

	verbs_enter();
	td = ret ? NULL : object_new(context, OBJECT_TD, sizeof(*td), &ret);
	if (td)
		td->ibv.context = context;
	return verbs_leave_with(td, ret);
}

int operation_dealloc_td(struct ibv_td *td)
{
	verbs_enter();
	if (container_of(td, struct thread_domain, ibv)->users)
		return verbs_leave(
			verbs_refuse(EBUSY, "a parent domain still has the thread domain"));
	object_free(td);
	return verbs_leave(0);
}
