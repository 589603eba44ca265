/* SPDX-License-Identifier: BSD-2-Clause */
/* Attributes in the kernel's layout, converted to those of libibverbs. */
#ifndef COMMON_KERN_ATTR_H
#define COMMON_KERN_ATTR_H

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

struct ibv_ah_attr ah_attr_from_kernel(const struct ib_uverbs_ah_attr *from);

/* Leaves alone the fields that the kernel does not report, and `qp_state`. */
void qp_attr_from_kernel(struct ibv_qp_attr *to, const struct ib_uverbs_qp_attr *from);

#endif
