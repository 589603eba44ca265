/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Loopback addresses. The kernel takes them for wildcards: it accepts anyone on them, and cannot
 * connect to them. So the library swaps them for a port's own address, and shows the application
 * the address that it asked for. All need the id's lock.
 */
#ifndef CM_ID_LOOPBACK_H
#define CM_ID_LOOPBACK_H

#include "cm/id/id.h"

/* The address to give the kernel, and the one to show; the latter AF_UNSPEC if they are alike. */
struct alias {
	union sockaddr_any real;
	union sockaddr_any shown;
};

struct alias loopback_for_bind(const struct sockaddr *addr);

int loopback_for_resolve(const struct id *id, const struct sockaddr *src_addr,
			 const struct sockaddr *dst_addr, struct alias *src, struct alias *dst);

/* Whether the listener may see this request. `data` is the request's private data. */
bool loopback_admits(const struct id *listener, const struct id *child, const void *data,
		     size_t size);

#endif
