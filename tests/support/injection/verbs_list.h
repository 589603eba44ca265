/* SPDX-License-Identifier: BSD-2-Clause */
/* The verbs that the interposer wraps, as X(result, name, parameters, arguments). */
#ifndef TEST_VERBS_LIST_H
#define TEST_VERBS_LIST_H

#include <infiniband/verbs.h>

/* clang-format off */

/* Exported by libibverbs. They fail with NULL and errno. */
#define CREATING_VERBS(X) \
	X(struct ibv_device **, get_device_list, (int *num_devices), (num_devices)) \
	X(struct ibv_context *, open_device, (struct ibv_device *device), (device)) \
	X(struct ibv_pd *, alloc_pd, (struct ibv_context *context), (context)) \
	X(struct ibv_comp_channel *, create_comp_channel, (struct ibv_context *context), (context)) \
	X(struct ibv_cq *, create_cq, (struct ibv_context *context, int cqe, void *cq_context, \
	  struct ibv_comp_channel *channel, int comp_vector), \
	  (context, cqe, cq_context, channel, comp_vector)) \
	X(struct ibv_qp *, create_qp, (struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr), \
	  (pd, qp_init_attr)) \
	X(struct ibv_srq *, create_srq, (struct ibv_pd *pd, \
	  struct ibv_srq_init_attr *srq_init_attr), (pd, srq_init_attr))

/* Exported by libibverbs. They fail by returning an errno. */
#define STATUS_VERBS(X) \
	X(int, close_device, (struct ibv_context *context), (context)) \
	X(int, query_device, (struct ibv_context *context, struct ibv_device_attr *device_attr), \
	  (context, device_attr)) \
	X(int, dealloc_pd, (struct ibv_pd *pd), (pd)) \
	X(int, destroy_comp_channel, (struct ibv_comp_channel *channel), (channel)) \
	X(int, destroy_cq, (struct ibv_cq *cq), (cq)) \
	X(int, destroy_qp, (struct ibv_qp *qp), (qp)) \
	X(int, destroy_srq, (struct ibv_srq *srq), (srq)) \
	X(int, modify_qp, (struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask), \
	  (qp, attr, attr_mask)) \
	X(int, query_ece, (struct ibv_qp *qp, struct ibv_ece *ece), (qp, ece)) \
	X(int, set_ece, (struct ibv_qp *qp, struct ibv_ece *ece), (qp, ece)) \
	X(int, attach_mcast, (struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid), \
	  (qp, gid, lid)) \
	X(int, detach_mcast, (struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid), \
	  (qp, gid, lid))

/* Exported by libibverbs. They cannot fail, and are not logged. */
#define PLAIN_VERBS(X) \
	X(__be64, get_device_guid, (struct ibv_device *device), (device)) \
	X(int, get_device_index, (struct ibv_device *device), (device))

/* Inline functions, which call through the struct verbs_context. */
#define CREATING_OPS(X) \
	X(struct ibv_xrcd *, open_xrcd, (struct ibv_context *context, \
	  struct ibv_xrcd_init_attr *attr), (context, attr)) \
	X(struct ibv_qp *, create_qp_ex, (struct ibv_context *context, \
	  struct ibv_qp_init_attr_ex *attr), (context, attr)) \
	X(struct ibv_srq *, create_srq_ex, (struct ibv_context *context, \
	  struct ibv_srq_init_attr_ex *attr), (context, attr))
#define STATUS_OPS(X) \
	X(int, close_xrcd, (struct ibv_xrcd *xrcd), (xrcd))

#define LOGGED_VERBS(X) CREATING_VERBS(X) STATUS_VERBS(X) CREATING_OPS(X) STATUS_OPS(X)

/* clang-format on */

#endif
