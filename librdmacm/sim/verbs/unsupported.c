/* SPDX-License-Identifier: BSD-2-Clause */
/* Verbs that are not simulated. */
#include "sim/verbs/newer_verbs.h"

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

API int ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
				    uint8_t eth_mac[ETHERNET_LL_SIZE], uint16_t *vid)
{
	return -decline(__func__);
}

API int ibv_dm_export_dmabuf_fd(struct ibv_dm *dm)
{
	decline(__func__);
	return -1;
}

API int ibv_export_buf_dmabuf_fd(struct ibv_buf *buf)
{
	decline(__func__);
	return -1;
}

API struct ibv_dmah *ibv_alloc_dmah(struct ibv_context *context, struct ibv_dmah_init_attr *attr)
{
	return decline_object(__func__);
}

API int ibv_dealloc_dmah(struct ibv_dmah *dmah)
{
	return decline(__func__);
}

API int _ibv_query_comp_cntr_caps(struct ibv_context *context, struct ibv_comp_cntr_caps *caps,
				  size_t caps_size)
{
	return decline(__func__);
}

API struct ibv_comp_cntr *ibv_create_comp_cntr(struct ibv_context *context,
					       struct ibv_comp_cntr_init_attr *cc_attr)
{
	return decline_object(__func__);
}

API int ibv_destroy_comp_cntr(struct ibv_comp_cntr *comp_cntr)
{
	return decline(__func__);
}

API int ibv_set_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t value)
{
	return decline(__func__);
}

API int ibv_set_err_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t value)
{
	return decline(__func__);
}

API int ibv_inc_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t amount)
{
	return decline(__func__);
}

API int ibv_inc_err_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t amount)
{
	return decline(__func__);
}

API int ibv_read_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t *value)
{
	return decline(__func__);
}

API int ibv_read_err_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t *value)
{
	return decline(__func__);
}

API int ibv_qp_attach_comp_cntr(struct ibv_qp *qp, struct ibv_comp_cntr *comp_cntr,
				struct ibv_qp_attach_comp_cntr_attr *attr)
{
	return decline(__func__);
}

/* No page is pinned, so fork() needs no preparation. */
API int ibv_dontfork_range(void *start, size_t size)
{
	return 0;
}

API int ibv_dofork_range(void *start, size_t size)
{
	return 0;
}

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */

API int ibv_fork_init(void)
{
	return 0;
}

API enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}
