/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What vendors' libraries, such as libmlx5, import from libibverbs. They need these symbols to
 * load. Apart from registering, they call them only for their own devices, and so never here.
 */
#include "sim/verbs/process.h"

static int decline(void)
{
	errno = EOPNOTSUPP;
	return EOPNOTSUPP;
}

static void *decline_object(void)
{
	decline();
	return NULL;
}

static void ignore_driver(void)
{
}

#define DECLINED(name) API int name(void) __attribute__((alias("decline")))
/* NOLINTNEXTLINE(bugprone-macro-parentheses): this is a declaration */
#define DECLINED_OBJECT(name) API void *name(void) __attribute__((alias("decline_object")))
#define IGNORED(name)	      API void name(void) __attribute__((alias("ignore_driver")))

/* The name ends with the number of the private version. meson.build has the same range. */
#define TEN_RELEASES(tens)                        \
	IGNORED(verbs_register_driver_##tens##0); \
	IGNORED(verbs_register_driver_##tens##1); \
	IGNORED(verbs_register_driver_##tens##2); \
	IGNORED(verbs_register_driver_##tens##3); \
	IGNORED(verbs_register_driver_##tens##4); \
	IGNORED(verbs_register_driver_##tens##5); \
	IGNORED(verbs_register_driver_##tens##6); \
	IGNORED(verbs_register_driver_##tens##7); \
	IGNORED(verbs_register_driver_##tens##8); \
	IGNORED(verbs_register_driver_##tens##9)

TEN_RELEASES(2);
TEN_RELEASES(3);
TEN_RELEASES(4);
TEN_RELEASES(5);
TEN_RELEASES(6);
TEN_RELEASES(7);
TEN_RELEASES(8);
TEN_RELEASES(9);
IGNORED(ibv_register_driver);

extern API bool verbs_allow_disassociate_destroy;
bool verbs_allow_disassociate_destroy;

DECLINED_OBJECT(_verbs_init_and_alloc_context);
DECLINED_OBJECT(ibv_dmabuf_heap_alloc);
DECLINED_OBJECT(ibv_dmabuf_heap_cc_shared_init);
DECLINED_OBJECT(verbs_open_device);

DECLINED(__ioctl_final_num_attrs);
DECLINED(__verbs_log);
DECLINED(execute_ioctl);
DECLINED(ibv_cmd_advise_mr);
DECLINED(ibv_cmd_alloc_dm);
DECLINED(ibv_cmd_alloc_dmah);
DECLINED(ibv_cmd_alloc_mw);
DECLINED(ibv_cmd_alloc_pd);
DECLINED(ibv_cmd_attach_mcast);
DECLINED(ibv_cmd_close_xrcd);
DECLINED(ibv_cmd_create_ah);
DECLINED(ibv_cmd_create_comp_cntr);
DECLINED(ibv_cmd_create_counters);
DECLINED(ibv_cmd_create_cq);
DECLINED(ibv_cmd_create_cq_ex);
DECLINED(ibv_cmd_create_cq_ex2);
DECLINED(ibv_cmd_create_flow);
DECLINED(ibv_cmd_create_flow_action_esp);
DECLINED(ibv_cmd_create_qp);
DECLINED(ibv_cmd_create_qp_ex);
DECLINED(ibv_cmd_create_qp_ex2);
DECLINED(ibv_cmd_create_rwq_ind_table);
DECLINED(ibv_cmd_create_srq);
DECLINED(ibv_cmd_create_srq_ex);
DECLINED(ibv_cmd_create_wq);
DECLINED(ibv_cmd_dealloc_mw);
DECLINED(ibv_cmd_dealloc_pd);
DECLINED(ibv_cmd_dereg_mr);
DECLINED(ibv_cmd_destroy_ah);
DECLINED(ibv_cmd_destroy_comp_cntr);
DECLINED(ibv_cmd_destroy_counters);
DECLINED(ibv_cmd_destroy_cq);
DECLINED(ibv_cmd_destroy_flow);
DECLINED(ibv_cmd_destroy_flow_action);
DECLINED(ibv_cmd_destroy_qp);
DECLINED(ibv_cmd_destroy_rwq_ind_table);
DECLINED(ibv_cmd_destroy_srq);
DECLINED(ibv_cmd_destroy_wq);
DECLINED(ibv_cmd_detach_mcast);
DECLINED(ibv_cmd_export_dmabuf_fd);
DECLINED(ibv_cmd_free_dm);
DECLINED(ibv_cmd_free_dmah);
DECLINED(ibv_cmd_get_context);
DECLINED(ibv_cmd_inc_comp_cntr);
DECLINED(ibv_cmd_inc_err_comp_cntr);
DECLINED(ibv_cmd_modify_cq);
DECLINED(ibv_cmd_modify_flow_action_esp);
DECLINED(ibv_cmd_modify_qp);
DECLINED(ibv_cmd_modify_qp_ex);
DECLINED(ibv_cmd_modify_srq);
DECLINED(ibv_cmd_modify_wq);
DECLINED(ibv_cmd_open_qp);
DECLINED(ibv_cmd_open_xrcd);
DECLINED(ibv_cmd_poll_cq);
DECLINED(ibv_cmd_post_recv);
DECLINED(ibv_cmd_post_send);
DECLINED(ibv_cmd_post_srq_recv);
DECLINED(ibv_cmd_qp_attach_comp_cntr);
DECLINED(ibv_cmd_query_comp_cntr_caps);
DECLINED(ibv_cmd_query_context);
DECLINED(ibv_cmd_query_device_any);
DECLINED(ibv_cmd_query_mr);
DECLINED(ibv_cmd_query_port);
DECLINED(ibv_cmd_query_port_speed);
DECLINED(ibv_cmd_query_qp);
DECLINED(ibv_cmd_query_srq);
DECLINED(ibv_cmd_read_comp_cntr);
DECLINED(ibv_cmd_read_counters);
DECLINED(ibv_cmd_read_err_comp_cntr);
DECLINED(ibv_cmd_reg_dm_mr);
DECLINED(ibv_cmd_reg_dmabuf_mr);
DECLINED(ibv_cmd_reg_mr);
DECLINED(ibv_cmd_reg_mr_ex);
DECLINED(ibv_cmd_req_notify_cq);
DECLINED(ibv_cmd_rereg_mr);
DECLINED(ibv_cmd_resize_cq);
DECLINED(ibv_cmd_set_comp_cntr);
DECLINED(ibv_cmd_set_err_comp_cntr);
DECLINED(ibv_dmabuf_heap_destroy);
DECLINED(ibv_dmabuf_heap_free);
DECLINED(ibv_read_ibdev_sysfs_file);
DECLINED(verbs_init_cq);
DECLINED(verbs_set_ops);
DECLINED(verbs_uninit_context);
