/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds out whether ibacm answers, at the address and within the time-out that the library uses. */
#ifndef EXAMPLES_IBACM_H
#define EXAMPLES_IBACM_H

#include "attempt.h"

enum ibacm_state {
	IBACM_ANSWERING,
	IBACM_ABSENT,
	IBACM_SILENT,
	IBACM_UNUSABLE,
	IBACM_DISABLED,
};

struct ibacm {
	enum ibacm_state state;
	const char *directory;
	int timeout_ms;
	struct attempt attempt;
};

/* Waits for @limit_ms at most, whatever the library's setting is. */
struct ibacm ibacm_probe(int limit_ms);
/* The same, with these values for RDMACM_ACM_DIR and RDMACM_ACM_TIMEOUT_MS. */
struct ibacm ibacm_probe_in(const char *directory, int timeout_ms, int limit_ms);
const char *ibacm_state_name(enum ibacm_state state);

#endif
