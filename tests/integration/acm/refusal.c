// SPDX-License-Identifier: BSD-2-Clause
#undef _FORTIFY_SOURCE
#include "refusal.h"

#include <dlfcn.h>
#include <errno.h>
#include <rdma/rdma_user_cm.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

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
	struct rdma_ucm_cmd_hdr header;

	if (pending && size == sizeof(header) + sizeof(struct rdma_ucm_resolve_route)) {
		memcpy(&header, data, sizeof(header));
		if (header.cmd == RDMA_USER_CM_CMD_RESOLVE_ROUTE) {
			errno = atomic_exchange(&pending, 0);
			return -1;
		}
	}
	return next_write(fd, data, size);
}
