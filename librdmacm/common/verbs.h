/* SPDX-License-Identifier: BSD-2-Clause */
/* Creates verbs objects, with the workarounds that every caller needs. */
#ifndef COMMON_VERBS_H
#define COMMON_VERBS_H

#include <infiniband/verbs.h>

enum {
	SIW_VENDOR_ID = 0x626d74
};

/* As the verbs of these names, but they retry if Soft-iWARP's provider refuses an mmap offset. */
struct ibv_cq *verbs_create_cq(struct ibv_context *verbs, int entries, void *context,
			       struct ibv_comp_channel *channel);
struct ibv_qp *verbs_create_qp(struct ibv_context *verbs, struct ibv_qp_init_attr_ex *attr);
struct ibv_srq *verbs_create_srq(struct ibv_context *verbs, struct ibv_srq_init_attr_ex *attr);

/* Creates a completion channel whose descriptor is hidden from a preloaded program. */
struct ibv_comp_channel *comp_channel_create(struct ibv_context *verbs);

#endif
