/* SPDX-License-Identifier: BSD-2-Clause */
/* Services that are registered with the subnet administrator (RAI_SA). All need the id's lock. */
#ifndef CM_EVENT_SERVICE_H
#define CM_EVENT_SERVICE_H

#include "cm/id/id.h"

int service_check_kernel(const struct id *id);

int service_start(struct id *id, const char *service);

/* Puts the records that the kernel has found into id->addrinfo. */
int service_collect(struct id *id);

#endif
