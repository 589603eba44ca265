/* SPDX-License-Identifier: BSD-2-Clause */
/* An open device, and its protection domains. */
#include "sim/verbs/objects.h"

#include <stdlib.h>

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

void *object_new(struct ibv_context *context, enum object_kind kind, size_t size, int *ret)
{
	struct context *own = context_of(context);
	void *object;

	*ret = context_check(context);
	if (*ret)
		return NULL;
	*ret = event_queue_adopt(&own->events);
	if (*ret)
		return NULL;
	if (own->counts[kind] == MAX_OBJECTS) {
		*ret = verbs_refuse(ENOMEM, "a context holds at most %d objects of a kind",
				    MAX_OBJECTS);
		return NULL;
	}
	object = calloc(1, size);
	if (object)
		own->counts[kind]++;
	else
		*ret = -ENOMEM;
	return object;
}

void object_free(struct ibv_context *context, enum object_kind kind, void *object)
{
	context_of(context)->counts[kind]--;
	free(object);
}

API struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct pd *pd;
	int ret;

	verbs_enter();
	pd = object_new(context, OBJECT_PD, sizeof(*pd), &ret);
	if (pd)
		pd->ibv = (struct ibv_pd){ context, object_handle(context) };
	return verbs_leave_with(pd, ret);
}

API int ibv_dealloc_pd(struct ibv_pd *pd)
{
	verbs_enter();
	if (pd_of(pd)->users)
		return verbs_leave(verbs_refuse(EBUSY, "the PD still has %u MRs, QPs, SRQs or AHs",
						pd_of(pd)->users));
	object_free(pd->context, OBJECT_PD, pd);
	return verbs_leave(0);
}
