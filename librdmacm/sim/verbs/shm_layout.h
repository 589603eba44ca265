/* SPDX-License-Identifier: BSD-2-Clause */
/* What the two processes of a link share. */
#ifndef SIM_VERBS_LINK_MEMORY_H
#define SIM_VERBS_LINK_MEMORY_H

#include <fcntl.h>

#include "sim/verbs/ring.h"

#define LINK_MEMORY_NAME "rdma-sim-link"

/* Memory that could shrink would let a peer raise SIGBUS here. */
#define LINK_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

/* What it takes to make a process look at a link. */
enum attention {
	ATTENTION_WAKE_THREAD,
	ATTENTION_WAKE_WAITER, /* a thread of the program, in ibv_get_cq_event() */
	ATTENTION_POLLING,     /* nothing, unless it has just stopped */
	ATTENTION_WOKEN,
};

struct link_end {
	alignas(CACHE_LINE) atomic_uint attention;
	atomic_uint has_closed;
	struct ring_memory written;
};

struct link_memory {
	struct link_end requester;
	struct link_end responder;
};

#endif
