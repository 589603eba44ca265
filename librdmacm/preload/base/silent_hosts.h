/* SPDX-License-Identifier: BSD-2-Clause */
/* Hosts that have lately failed to answer, so that later connections need not wait for them. */
#ifndef PRELOAD_BASE_SILENT_HOSTS_H
#define PRELOAD_BASE_SILENT_HOSTS_H

#include <stdatomic.h>

#include "common/sockaddr.h"

/* Starts as zeros. A host may push another out, which then merely costs one more wait. */
struct silent_hosts {
	/* A hash of the address in the upper half, and the second of its expiry in the lower. */
	_Atomic uint64_t entries[256];
};

void silent_hosts_add(struct silent_hosts *hosts, const union sockaddr_any *addr);
void silent_hosts_remove(struct silent_hosts *hosts, const union sockaddr_any *addr);
bool silent_hosts_has(struct silent_hosts *hosts, const union sockaddr_any *addr);

#endif
