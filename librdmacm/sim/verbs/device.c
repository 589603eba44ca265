/* SPDX-License-Identifier: BSD-2-Clause */
/* Listing, opening and closing devices, and their asynchronous events. */
#include <stdio.h>
#include <stdlib.h>

#include "sim/libc/session.h"
#include "sim/verbs/engine.h"
#include "sim/verbs/memory.h"
#include "sim/verbs/qp.h"

/* Never freed: programs compare these pointers, and keep them after freeing the list. */
struct device {
	struct ibv_device ibv;
	char padding[PROVIDER_PADDING];
	struct list_node node;
	__be64 guid;
	uint32_t index;
};

static struct list devices;

static struct device *device_of(struct ibv_device *device)
{
	return container_of(device, struct device, ibv);
}

static struct ibv_device *find_or_add(const struct sim_device *model)
{
	struct device *device;

	list_for_each(device, &devices, node)
		if (device->index == model->index)
			return &device->ibv;
	device = calloc(1, sizeof(*device));
	if (!device)
		return NULL;
	device->ibv.node_type = IBV_NODE_CA;
	device->ibv.transport_type = IBV_TRANSPORT_IB;
	snprintf(device->ibv.name, sizeof(device->ibv.name), "%s", model->name);
	snprintf(device->ibv.dev_name, sizeof(device->ibv.dev_name), SIM_UVERBS_NAME, model->index);
	snprintf(device->ibv.dev_path, sizeof(device->ibv.dev_path),
		 "/sys/class/infiniband_verbs/" SIM_UVERBS_NAME, model->index);
	snprintf(device->ibv.ibdev_path, sizeof(device->ibv.ibdev_path), "/sys/class/infiniband/%s",
		 model->name);
	device->guid = model->guid;
	device->index = model->index;
	list_prepend(&devices, &device->node);
	return &device->ibv;
}

API struct ibv_device **ibv_get_device_list(int *num_devices)
{
	const struct sim_topology *topology;
	struct sim_port_ref place = { 0 };
	struct ibv_device **list;
	int count = 0;

	if (num_devices)
		*num_devices = 0;
	verbs_enter();
	if (!session_topology_page()) {
		const int ret = (int)session_number();

		/* libibverbs gives ENOSYS if the kernel's modules are missing. */
		return verbs_leave_with(NULL, is_exhaustion(ret) ? ret : -ENOSYS);
	}
	list = calloc(SIM_MAX_DEVICES + 1, sizeof(struct ibv_device *));
	topology = current_topology();
	while (list && topology_next(topology, session_host(), &place)) {
		if (sim_port_number(place) > 1)
			continue;
		list[count] = find_or_add(place.device);
		if (!list[count++]) {
			free(list);
			list = NULL;
		}
	}
	if (list && num_devices)
		*num_devices = count;
	return verbs_leave_with(list, list ? 0 : -ENOMEM);
}

API void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

API const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

API int ibv_get_device_index(struct ibv_device *device)
{
	return (int)device_of(device)->index;
}

API __be64 ibv_get_device_guid(struct ibv_device *device)
{
	return device_of(device)->guid;
}

/* The inline functions of verbs.h answer EOPNOTSUPP for whatever is left NULL. */
static void set_operations(struct verbs_context *verbs)
{
	verbs->sz = sizeof(*verbs);
	verbs->query_port = operation_query_port;
	verbs->query_device_ex = operation_query_device;
	verbs->create_qp_ex = operation_create_qp;
	verbs->query_rt_values = operation_query_clock;
	verbs->alloc_parent_domain = operation_alloc_parent_domain;
	verbs->alloc_td = operation_alloc_td;
	verbs->dealloc_td = operation_dealloc_td;
	verbs->create_cq_ex = operation_create_cq;
	verbs->create_srq_ex = operation_create_srq;
	verbs->get_srq_num = operation_get_srq_number;
	verbs->open_xrcd = operation_open_xrcd;
	verbs->close_xrcd = operation_close_xrcd;
	verbs->open_qp = operation_open_qp;
	verbs->alloc_null_mr = operation_alloc_null_mr;
	verbs->advise_mr = operation_advise_mr;
	verbs->alloc_dm = operation_alloc_dm;
	verbs->free_dm = operation_free_dm;
	verbs->reg_dm_mr = operation_reg_dm_mr;
	verbs->context.abi_compat = __VERBS_ABI_IS_EXTENDED;
	verbs->context.ops = (struct ibv_context_ops){
		._compat_query_device = ibv_query_device,
		._compat_query_port = ibv_query_port,
		.alloc_mw = operation_alloc_mw,
		.bind_mw = operation_bind_mw,
		.dealloc_mw = operation_dealloc_mw,
		.poll_cq = operation_poll_cq,
		.req_notify_cq = operation_notify_cq,
		.post_send = operation_post_send,
		.post_recv = operation_post_recv,
		.post_srq_recv = operation_post_srq_recv,
	};
}

API struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	const uint32_t index = device_of(device)->index;
	const struct sim_device *model;
	struct ibv_context *opened;
	struct context *context;
	int ret;

	verbs_enter();
	model = topology_device(current_topology(), index);
	if (!model)
		return verbs_leave_with(NULL,
					verbs_refuse(ENOENT, "%s has been removed", device->name));
	context = object_new_context(index, &ret);
	if (!context)
		return verbs_leave_with(NULL, ret);
	ret = event_queue_open(&context->events, &index);
	if (ret) {
		object_free(context);
		return verbs_leave_with(NULL, ret);
	}
	object_set_creator(context, __builtin_return_address(0));
	/* This also has the trace read its level, on which some checks depend. */
	trace_debug(NULL, "rdma-sim: %s is opened", device->name);
	context->device_index = index;
	context->is_infiniband = model->is_infiniband;
	set_operations(&context->verbs);
	opened = &context->verbs.context;
	opened->device = device;
	opened->cmd_fd = context->events.write_fd;
	opened->async_fd = context->events.fd;
	opened->num_comp_vectors = 2;
	pthread_mutex_init(&opened->mutex, NULL);
	return verbs_leave_with(opened, 0);
}

API int ibv_close_device(struct ibv_context *context)
{
	verbs_enter();
	qp_retire_all(context);
	windows_retire_all(context);
	mr_retire_all(context);
	objects_abandon(context);
	event_queue_close(&context_of(context)->events);
	object_free(context_of(context));
	engine_leave();
	return 0;
}

API int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	struct event_queue *events = &context_of(context)->events;
	int ret;

	verbs_enter();
	ret = event_queue_adopt(events);
	while (!ret && !event_queue_take(events, event))
		ret = event_queue_wait(events);
	return verbs_leave_minus_one(ret);
}

API void ibv_ack_async_event(struct ibv_async_event *event)
{
	verbs_enter();
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		event_acknowledge(&cq_of(event->element.cq)->unacked_async, 1);
		break;
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		event_acknowledge(&srq_of(event->element.srq)->unacked, 1);
		break;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		event_acknowledge(&qp_of(event->element.qp)->unacked, 1);
		break;
	default:
		break;
	}
	verbs_leave(0);
}
