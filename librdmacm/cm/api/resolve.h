/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives an id its addresses. Both take the id's lock; the second waits on a synchronous id.
 */
#ifndef CM_API_RESOLVE_H
#define CM_API_RESOLVE_H

#include "cm/id/id.h"

int resolve_bind(struct id *id, const struct sockaddr *addr);
int resolve_addr(struct id *id, const struct sockaddr *src, const struct sockaddr *dst,
		 int timeout_ms);

#endif
