/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells a call that blocks from one that returns, without a clock. */
#ifndef BLOCKING_H
#define BLOCKING_H

#include <rdma/rdma_cma.h>

/* The call blocks if it sleeps in this system call (SYS_*). Nothing may be about to wake it. */
void note_whether_it_blocks(long system_call, int (*function)(struct rdma_cm_id *id),
			    struct rdma_cm_id *id);

#endif
