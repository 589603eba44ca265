// SPDX-License-Identifier: BSD-2-Clause
/* Whether programs may pin enough memory, and for how many connections. */
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "checks.h"

/* Distributions allow 64 KiB or 8 MiB, which the buffers of most RDMA programs exceed. */
#define ENOUGH_MIB 64

/* CAP_IPC_LOCK lifts the limit, though not in a user namespace. This touches no memory. */
static bool is_exempt(const struct rlimit *limit)
{
	void *memory;

	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, limit->rlim_max }))
		return false;
	memory = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
	setrlimit(RLIMIT_MEMLOCK, limit);
	return memory != MAP_FAILED && !munmap(memory, 1);
}

void check_memlock(struct report *report)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit))
		return;
	report->memlock = (struct memlock){
		.is_known = true,
		.is_limited = limit.rlim_cur != RLIM_INFINITY && !is_exempt(&limit),
		.limit = limit.rlim_cur,
	};
	if (!report->memlock.is_limited || limit.rlim_cur >> 20 >= ENOUGH_MIB)
		return;
	add_finding(
		report, SEVERITY_WARNING, "memlock-low", "memlock",
		textf("the limit is %llu KiB, less than %d MiB; beyond it, registering memory "
		      "and creating queues fail with ENOMEM",
		      (unsigned long long)limit.rlim_cur >> 10, ENOUGH_MIB),
		textf("raise ulimit -l: memlock in /etc/security/limits.conf, "
		      "LimitMEMLOCK=infinity for a service, --ulimit memlock=-1 for a container"));
}

void check_capacity(struct report *report, int timeout_ms)
{
	struct footprint *largest = &report->memlock.footprint;

	for (size_t i = 0; report->memlock.is_limited && i < report->port_count; i++) {
		const struct port *port = &report->ports[i];
		struct footprint footprint;

		if (port->connection != CONNECTION_WORKS || !port->has_routable_address)
			continue;
		footprint = measure_footprint(port, timeout_ms);
		largest->rsocket = MAX(largest->rsocket, footprint.rsocket);
		largest->moved = MAX(largest->moved, footprint.moved);
	}
}
