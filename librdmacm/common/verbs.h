/* SPDX-License-Identifier: BSD-2-Clause */
/* Creates verbs objects, with the workarounds that every caller needs. */
#ifndef COMMON_VERBS_H
#define COMMON_VERBS_H

#include <infiniband/verbs.h>

#include "common/macros.h"

enum {
	SIW_VENDOR_ID = 0x626d74,
	/*
	 * A refused send queue that is longer than this is worth halving. mlx5's max_qp_wr may
	 * count 64-byte blocks, of which each request takes several.
	 */
	SHORT_SEND_QUEUE = 1024,
	/* Omni-Path's paths have two MTUs beyond those of enum ibv_mtu. */
	OPA_MTU_8192 = 6,
	OPA_MTU_10240 = 7,
};

/* The size that a path's MTU stands for, or 0 if there is no such MTU. */
static inline uint32_t mtu_bytes(unsigned int mtu)
{
	if (mtu == OPA_MTU_10240)
		return 10240;
	return mtu >= IBV_MTU_256 && mtu <= OPA_MTU_8192 ? 128U << mtu : 0;
}

/* As the verbs of these names, but they retry if Soft-iWARP's provider refuses an mmap offset. */
struct ibv_cq *verbs_create_cq(struct ibv_context *verbs, int entries, void *context,
			       struct ibv_comp_channel *channel);
struct ibv_qp *verbs_create_qp(struct ibv_context *verbs, struct ibv_qp_init_attr_ex *attr);
struct ibv_srq *verbs_create_srq(struct ibv_context *verbs, struct ibv_srq_init_attr_ex *attr);

/* Creates a completion channel whose descriptor is hidden from a preloaded program. */
struct ibv_comp_channel *comp_channel_create(struct ibv_context *verbs);

/* Takes a CQ event and acknowledges it. A thread that is cancelled meanwhile leaves none owed. */
int comp_channel_take_event(struct ibv_comp_channel *channel);

/* The negative errno for a failure of ibv_poll_cq(). Several providers give -2 for any. */
static inline int verbs_poll_error(int result)
{
	return result < -2 ? error_from_code(result) : last_error();
}

/* As ibv_poll_cq(), but a failure is a negative errno. */
static inline int verbs_poll(struct ibv_cq *cq, int most, struct ibv_wc *completions)
{
	const int old_errno = errno_take();
	const int count = ibv_poll_cq(cq, most, completions);

	if (count < 0)
		return verbs_poll_error(count);
	errno = old_errno;
	return count;
}

#endif
