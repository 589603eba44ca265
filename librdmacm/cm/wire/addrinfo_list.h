/* SPDX-License-Identifier: BSD-2-Clause */
/* Entries of rdma_getaddrinfo(). Programs splice them and free their parts, so each is a block. */
#ifndef CM_WIRE_ADDRINFO_LIST_H
#define CM_WIRE_ADDRINFO_LIST_H

#include <rdma/rdma_cma.h>

/* A lone entry with the flags, family, QP type and port space of `model`; or NULL. */
struct rdma_addrinfo *addrinfo_like(const struct rdma_addrinfo *model);

/* Leaves alone an address that is set already. */
int addrinfo_fill_addr(struct sockaddr **to, socklen_t *to_size, const struct sockaddr *from,
		       socklen_t size);

/* Copies what a lookup reads of its hints. `*copy` needs freeing even on failure. */
int addrinfo_copy_hints(const struct rdma_addrinfo *hints, struct rdma_addrinfo **copy);

void addrinfo_free(struct rdma_addrinfo *info);

#endif
