/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's IP route to an address. Looking it up sends no packet. */
#ifndef DOCTOR_ROUTE_H
#define DOCTOR_ROUTE_H

#include <net/if.h>

#include "attempt.h"

struct route {
	union address source;	     /* AF_UNSPEC if the host has no source address */
	char interface[IF_NAMESIZE]; /* for a local address, the interface that has it */
};

/* Returns 0 or an errno value. */
int find_route(const union address *destination, struct route *route);

#endif
