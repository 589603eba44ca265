/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A cache of hosts that recently failed to answer, so that later connections do not wait for them.
 */
#ifndef PRELOAD_BASE_SILENT_HOSTS_H
#define PRELOAD_BASE_SILENT_HOSTS_H

#include <stdatomic.h>

#include "common/sockaddr.h"

/* A zeroed table is empty. A hash collision evicts a host, which only costs one more wait. */
struct silent_hosts {
	/*
	 * An entry has the address's hash in its upper half, and its expiry in seconds in the
	 * lower.
	 */
	_Atomic uint64_t entries[256];
};

void silent_hosts_add(struct silent_hosts *hosts, const union sockaddr_any *addr);
void silent_hosts_remove(struct silent_hosts *hosts, const union sockaddr_any *addr);
bool silent_hosts_has(struct silent_hosts *hosts, const union sockaddr_any *addr);

#endif
