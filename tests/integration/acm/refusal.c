// SPDX-License-Identifier: BSD-2-Clause
/* The kernel refuses a route query only when short of memory or in a race, so that is injected. */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <rdma/rdma_cma_abi.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "helpers.h"

static atomic_int pending;
static ssize_t (*next_write)(int fd, const void *data, size_t size);

__attribute__((constructor)) static void find_next_write(void)
{
	next_write = dlsym(RTLD_NEXT, "write");
}

void refuse_next_route_query(int error)
{
	pending = error;
}

/* The library's calls come here in place of libc's. */
ssize_t write(int fd, const void *data, size_t size)
{
	struct ucma_abi_cmd_hdr header;

	if (pending && size == sizeof(struct ucma_abi_resolve_route)) {
		memcpy(&header, data, sizeof(header));
		if (header.cmd == UCMA_CMD_RESOLVE_ROUTE) {
			errno = atomic_exchange(&pending, 0);
			return -1;
		}
	}
	return next_write(fd, data, size);
}
