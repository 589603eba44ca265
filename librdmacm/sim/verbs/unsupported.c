/* SPDX-License-Identifier: BSD-2-Clause */
/* Verbs that are not simulated. The real ones would crash on a simulated object. */
#include "sim/verbs/process.h"

/* A program may run with a newer libibverbs than the one whose header is included here. */
#pragma GCC diagnostic ignored "-Wmissing-declarations"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#ifdef LACKS_FORK_STATUS
enum ibv_fork_status {
	IBV_FORK_UNNEEDED = 2
};
#endif

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */

static int decline(const char *verb)
{
	/* Programs probe for these verbs, so this is not traced as an error. */
	trace_info(NULL, "rdma-sim: %s() is not simulated", verb);
	errno = EOPNOTSUPP;
	return EOPNOTSUPP;
}

static void *decline_object(const char *verb)
{
	decline(verb);
	return NULL;
}

API struct ibv_context *ibv_import_device(int cmd_fd)
{
	return decline_object(__func__);
}

API struct ibv_pd *ibv_import_pd(struct ibv_context *context, uint32_t pd_handle)
{
	return decline_object(__func__);
}

API struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t mr_handle)
{
	return decline_object(__func__);
}

API struct ibv_dm *ibv_import_dm(struct ibv_context *context, uint32_t dm_handle)
{
	return decline_object(__func__);
}

API void ibv_unimport_pd(struct ibv_pd *pd)
{
	decline(__func__);
}

API void ibv_unimport_mr(struct ibv_mr *mr)
{
	decline(__func__);
}

API void ibv_unimport_dm(struct ibv_dm *dm)
{
	decline(__func__);
}

API struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
				     uint64_t iova, int fd, int access)
{
	return decline_object(__func__);
}

API struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	return decline_object(__func__);
}

API int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	return decline(__func__);
}

API int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	return decline(__func__);
}

API int ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
				    uint8_t eth_mac[ETHERNET_LL_SIZE], uint16_t *vid)
{
	return -decline(__func__);
}

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */

/* No page is pinned, so fork() needs no preparation. */
API int ibv_fork_init(void)
{
	return 0;
}

API enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}
