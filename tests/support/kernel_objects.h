/* SPDX-License-Identifier: BSD-2-Clause */
/* What the guest's kernel holds, for all processes together, by its own account. */
#ifndef TEST_KERNEL_OBJECTS_H
#define TEST_KERNEL_OBJECTS_H

/* The ids of programs, bound or not, among the first 32 handles. The kernel uses the lowest free.
 */
int count_kernel_ids(void);
/* The contexts, PDs, CQs, QPs, SRQs, memory regions and bound ids that `rdma resource` sums up. */
long count_kernel_resources(void);

#endif
