// SPDX-License-Identifier: BSD-2-Clause
/* Whether programs may pin enough memory. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "checks.h"

/* Distributions allow 64 KiB or 8 MiB, which the buffers of most RDMA programs exceed. */
#define ENOUGH_MIB 64
#define ENOUGH	   ((size_t)ENOUGH_MIB << 20)

/* CAP_IPC_LOCK lifts the limit, though not in a user namespace. This touches no memory. */
static bool is_exempt(void)
{
	void *memory =
		mmap(NULL, ENOUGH, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);

	return memory != MAP_FAILED && !munmap(memory, ENOUGH);
}

void check_memlock(struct report *report)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur >= ENOUGH || is_exempt())
		return;
	add_finding(
		report, SEVERITY_WARNING, "memlock-low", "memlock",
		textf("the limit is %llu KiB, less than %d MiB; beyond it, registering memory "
		      "and creating queues fail with ENOMEM",
		      (unsigned long long)limit.rlim_cur >> 10, ENOUGH_MIB),
		textf("raise ulimit -l: memlock in /etc/security/limits.conf, "
		      "LimitMEMLOCK=infinity for a service, --ulimit memlock=-1 for a container"));
}
