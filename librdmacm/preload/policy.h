/* SPDX-License-Identifier: BSD-2-Clause */
/* What the environment and preload_config ask for. */
#ifndef PRELOAD_POLICY_H
#define PRELOAD_POLICY_H

#include <rdma/rsocket.h>

#include "preload/rules.h"

struct policy {
	struct rules rules;
	bool falls_back;
	bool listens_to_both;
	bool fork_mode;
	int connect_ms;
	uint32_t sizes[RDMA_INLINE + 1]; /* by SOL_RDMA option; 0 for the default */
};

/* Read at the first call. */
const struct policy *policy_get(void);

#endif
