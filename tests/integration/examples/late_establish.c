// SPDX-License-Identifier: BSD-2-Clause
/* Preloaded into a client with its own QP, so that the server sees data before ESTABLISHED. */
#include <dlfcn.h>
#include <rdma/rdma_cma.h>

static int call_library(const char *name, struct rdma_cm_id *id)
{
	int (*function)(struct rdma_cm_id *) = dlsym(RTLD_NEXT, name);

	return function(id);
}

int rdma_establish(struct rdma_cm_id *id)
{
	(void)id;
	return 0;
}

int rdma_disconnect(struct rdma_cm_id *id)
{
	return call_library("rdma_establish", id) ? -1 : call_library("rdma_disconnect", id);
}
