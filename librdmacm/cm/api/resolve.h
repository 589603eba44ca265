/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives an id its addresses. Both take the id's lock; the second waits on a synchronous id.
 */
#ifndef RESOLVE_H
#define RESOLVE_H

#include "id.h"

int resolve_bind(struct id *id, const struct sockaddr *addr);
int resolve_addr(struct id *id, const struct sockaddr *src, const struct sockaddr *dst,
		 int timeout_ms);

#endif
