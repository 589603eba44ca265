/* SPDX-License-Identifier: BSD-2-Clause */
/* Attributes in the kernel's layout, converted to those of libibverbs. No I/O. */
#ifndef CM_WIRE_KERN_ATTR_H
#define CM_WIRE_KERN_ATTR_H

#include <infiniband/sa.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_sa.h>
#include <rdma/ib_user_verbs.h>

struct ibv_ah_attr ah_attr_from_kernel(const struct ib_uverbs_ah_attr *from);

/* Only what path_pack() reads. */
struct ibv_sa_path_rec path_from_kernel(const struct ib_user_path_rec *from);

/* Leaves alone the fields that the kernel does not report. */
void qp_attr_from_kernel(struct ibv_qp_attr *to, const struct ib_uverbs_qp_attr *from);

#endif
