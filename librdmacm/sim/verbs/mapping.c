/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether the kernel could pin a range of this process's memory. */
#include "sim/verbs/objects.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "sim/verbs/process.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ  22
#define MADV_POPULATE_WRITE 23
#endif

static int check_in_list(uintptr_t next, uintptr_t end, bool for_writing)
{
	FILE *list = fopen("/proc/self/maps", "rce");
	const char *why = "not mapped";
	char *line = NULL;
	size_t room = 0;

	if (!list)
		return errno == ENOENT ? 0 : last_error();
	while (next < end && getline(&line, &room, list) > 0) {
		char *rest;
		const uintptr_t low = strtoul(line, &rest, 16);
		const uintptr_t high = strtoul(rest + 1, &rest, 16);

		if (high <= next)
			continue;
		if (low > next)
			break;
		if (for_writing ? rest[2] != 'w' : rest[1] != 'r') {
			why = for_writing ? "not writable" : "not readable";
			break;
		}
		next = high;
	}
	free(line);
	fclose(list);
	if (next < end)
		return verbs_refuse(EFAULT, "the memory to register is %s at %#lx", why,
				    (unsigned long)next);
	return 0;
}

int mapping_check(void *start, size_t length, bool for_writing)
{
	const uintptr_t address = (uintptr_t)start;
	const size_t lead = address % (size_t)getpagesize();

	/* This faults the pages in, as pinning does. Linux has it since 5.14. */
	if (!length || !madvise((void *)(address - lead), lead + length,
				for_writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ))
		return 0;
	return check_in_list(address, address + length, for_writing);
}
