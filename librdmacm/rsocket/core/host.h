/* SPDX-License-Identifier: BSD-2-Clause */
/* Questions for the IP stack, each asked with a socket of its own. Nothing is sent. */
#ifndef RSOCKET_CORE_HOST_H
#define RSOCKET_CORE_HOST_H

#include "common/sockaddr.h"

/* The address from which the kernel would send there, with port 0. False if there is none. */
bool host_find_source(const union sockaddr_any *to, union sockaddr_any *from);

/* What binding a TCP socket would give: 0 or a negative errno. */
int host_try_bind(const union sockaddr_any *addr);

#endif
