// SPDX-License-Identifier: BSD-2-Clause
/* The daemon's side of the topology page, and the observers of its changes. */
#include "sim/daemon/daemon.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/compat.h"
#include "common/macros.h"

struct sim_topology_page *topology_page;

static int page_fd;
static struct list observers;

int topology_page_init(uint64_t seed)
{
	const int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL;

	page_fd = memfd_create("rdma-sim-topology", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (page_fd < 0 || ftruncate(page_fd, sizeof(*topology_page)))
		return last_error();
	topology_page =
		mmap(NULL, sizeof(*topology_page), PROT_READ | PROT_WRITE, MAP_SHARED, page_fd, 0);
	if (topology_page == MAP_FAILED)
		return last_error();
	/* Before Linux 5.1 only the readers' read-only mappings keep them from writing. */
	if (fcntl(page_fd, F_ADD_SEALS, seals) &&
	    fcntl(page_fd, F_ADD_SEALS, seals & ~F_SEAL_FUTURE_WRITE))
		return last_error();
	topology_page->seed = seed;
	return 0;
}

int topology_page_open(void)
{
	const int fd = fcntl(page_fd, F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? last_error() : fd;
}

void topology_observe(struct observer *observer)
{
	list_prepend(&observers, &observer->node);
}

void topology_begin_change(void)
{
	atomic_fetch_add(&topology_page->sequence, 1);
}

void topology_end_change(const struct change *change)
{
	const struct observer *each;

	atomic_fetch_add(&topology_page->sequence, 1);
	if (!change)
		return;
	list_for_each(each, &observers, node)
		each->changed(change);
}
