/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Answers the commands of Linux 6.18 in the kernel's place, and checks their layout by offsets of
 * its own. The library asks once whether they exist, so a test needs a fresh process.
 */
#ifndef FAULT_INJECTION_FAKE_SERVICES_H
#define FAULT_INJECTION_FAKE_SERVICES_H

#include <stdint.h>

/* Record n has this service ID plus n, the second device's GID and the default pkey. */
#define FIRST_SERVICE_ID 0x013f1234

struct fake_services {
	/* What the subnet administrator has. */
	uint32_t records;
	/* So many lookups find nothing all the same. */
	int misses;

	/* The latest question. */
	uint64_t id;
	char name[64];
	uint32_t flags;
};

extern struct fake_services fake_services;

/* A written event or a miss does not make the channel readable, but can be read at once. */
void pretend_linux_6_18(void);

#endif
