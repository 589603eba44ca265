/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * XRC domains, SRQs and QPs that only record what is asked of them, since no device of the guest
 * has XRC. The ids, the handshake, PDs and CQs stay real.
 */
#ifndef FAKE_XRC_H
#define FAKE_XRC_H

#include "suites.h"
#include "xrc_endpoints.h"

struct fake_srq {
	struct ibv_srq srq;
	struct ibv_srq_init_attr_ex attr;
};

struct fake_qp {
	struct ibv_qp qp;
	struct ibv_xrcd *xrcd;
	char states[64];
	/* The latest move to each state. */
	struct {
		struct ibv_qp_attr attr;
		int mask;
	} moves[IBV_QPS_ERR + 1];
};

/* From now on every QP and SRQ is a fake, and has to be an XRC one. */
void fake_xrc(void);

static inline struct fake_srq *fake_srq_of(struct rdma_cm_id *id)
{
	return (struct fake_srq *)id->srq;
}

static inline struct fake_qp *fake_qp_of(struct rdma_cm_id *id)
{
	return (struct fake_qp *)id->qp;
}

#endif
