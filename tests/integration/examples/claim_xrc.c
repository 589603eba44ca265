// SPDX-License-Identifier: BSD-2-Clause
/* No emulated device has XRC. This preload claims it, and prints the endpoint that is asked for. */
#include <dlfcn.h>
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	int (*query)(struct ibv_context *, struct ibv_device_attr *) =
		dlsym(RTLD_NEXT, "ibv_query_device");
	int error = query(context, device_attr);

	if (!error)
		device_attr->device_cap_flags |= IBV_DEVICE_XRC;
	return error;
}

int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
		   struct ibv_qp_init_attr *qp_init_attr)
{
	(void)id;
	(void)pd;
	printf("port space %#x, QP type %d, %u sends, %u receives\n", res->ai_port_space,
	       res->ai_qp_type, qp_init_attr->cap.max_send_wr, qp_init_attr->cap.max_recv_wr);
	errno = EOPNOTSUPP;
	return -1;
}
