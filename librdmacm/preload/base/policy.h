/* SPDX-License-Identifier: BSD-2-Clause */
/* What the environment and preload_config ask for. */
#ifndef PRELOAD_BASE_POLICY_H
#define PRELOAD_BASE_POLICY_H

#include <rdma/rsocket.h>

#include "common/settings.h"
#include "preload/base/rules.h"

struct policy {
	struct rules rules;
	bool falls_back;
	enum listen_mode listen;
	uint32_t after_bytes;
	int connect_ms;
	int routers;
	uint32_t sizes[RDMA_INLINE + 1]; /* by SOL_RDMA option; 0 for the default */
};

/* The first call reads the policy. */
const struct policy *policy_get(void);

/* False if RLIMIT_MEMLOCK is too low for any connection. libibverbs would then print a warning. */
bool can_lock_memory(void);

/* Says in the trace which transport a socket has, and why. `ret` is a negative errno, or 0. */
void trace_transport(int fd, const char *transport, const char *reason, int ret);

#endif
