/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts the objects that the guest's kernel holds for all processes together. */
#ifndef TEST_KERNEL_OBJECTS_H
#define TEST_KERNEL_OBJECTS_H

/*
 * Counts programs' ids, bound or not, among the first 32 handles. The kernel gives out the lowest
 * free handle.
 */
int count_kernel_ids(void);
/* The contexts, PDs, CQs, QPs, SRQs, memory regions and bound ids that `rdma resource` sums up. */
long count_kernel_resources(void);

#endif
