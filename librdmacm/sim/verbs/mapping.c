/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether the kernel could pin a range of this process's memory, and would allow it. */
#include "sim/verbs/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "common/fork.h"
#include "sim/libc/session.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ  22
#define MADV_POPULATE_WRITE 23
#endif

/* rdma-sim's --memlock sets this, to a number of KiB, "unlimited" or "ulimit". */
#define MEMLOCK_VARIABLE "RDMA_SIM_MEMLOCK"

/* What Linux and systemd give a user, who cannot raise it. UCX and MPI need more. */
#define STOCK_LIMIT (8 << 20)

/* A forked child starts from 0, as in the kernel. */
static uint64_t locked_pages;
static unsigned int locked_generation;

static int check_in_list(uintptr_t next, uintptr_t end, bool for_writing, const char **why)
{
	FILE *list = fopen("/proc/self/maps", "rce");
	char *line = NULL;
	size_t room = 0;

	if (!list)
		return errno == ENOENT ? 0 : last_error();
	*why = "the memory is not mapped";
	while (next < end && getline(&line, &room, list) > 0) {
		char *rest;
		const uintptr_t low = strtoul(line, &rest, 16);
		const uintptr_t high = strtoul(rest + 1, &rest, 16);

		if (high <= next)
			continue;
		if (low > next)
			break;
		if (for_writing ? rest[2] != 'w' : rest[1] != 'r') {
			*why = for_writing ? "the memory is not writable"
					   : "the memory is not readable";
			break;
		}
		next = high;
	}
	free(line);
	fclose(list);
	return next < end ? -EFAULT : 0;
}

int mapping_check(uintptr_t start, size_t length, bool for_writing, const char **why)
{
	const size_t lead = start % (size_t)getpagesize();
	const int error = errno;
	int ret;

	/* Linux has this advice since 5.14. */
	if (!length || !madvise((void *)(start - lead), lead + length,
				for_writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ))
		return 0;
	if (errno == EFAULT) {
		*why = "an access would raise SIGBUS; the memory may lie beyond the end of its "
		       "file";
		ret = -EFAULT;
	} else {
		ret = check_in_list(start, start + length, for_writing, why);
	}
	errno = error;
	return ret;
}

static void report_stock_limit(void)
{
	static bool is_reported;

	if (!is_reported)
		verbs_trace("the registered memory exceeds the 8192 KiB of ulimit -l, so a device "
			    "would refuse it; --memlock ulimit refuses it too");
	is_reported = true;
}

static bool is_within_limit(uint64_t bytes, uint64_t *limit)
{
	const char *setting = secure_getenv(MEMLOCK_VARIABLE);
	const bool is_strict = setting && !strcmp(setting, "ulimit");
	struct rlimit own;

	if (setting && *setting && !is_strict) {
		*limit = strtoull(setting, NULL, 10);
		return !strcmp(setting, "unlimited") || bytes / 1024 <= *limit;
	}
	if (getrlimit(RLIMIT_MEMLOCK, &own) || own.rlim_cur == RLIM_INFINITY)
		return true;
	*limit = own.rlim_cur / 1024;
	if (bytes <= own.rlim_cur || is_capable(CAP_IPC_LOCK))
		return true;
	if (is_strict || own.rlim_cur != STOCK_LIMIT)
		return false;
	report_stock_limit();
	return true;
}

/* As in the kernel, a page counts once for each MR that has it. */
int mapping_lock(struct mr *mr, uintptr_t start, size_t length)
{
	const size_t page = (size_t)getpagesize();
	const size_t pages = length ? (start + length - 1) / page - start / page + 1 : 0;
	uint64_t limit = 0;

	if (locked_generation != fork_generation())
		locked_pages = 0;
	locked_generation = fork_generation();
	if (!is_within_limit((locked_pages + pages) * page, &limit))
		return verbs_refuse(
			ENOMEM,
			"registering %zu KiB more than the present %llu KiB exceeds the "
			"%llu KiB of locked memory that ulimit -l or --memlock allows",
			pages * (page / 1024), (unsigned long long)(locked_pages * page / 1024),
			(unsigned long long)limit);
	locked_pages += pages;
	mr->locked_pages = pages;
	mr->generation = locked_generation;
	return 0;
}

void mapping_unlock(struct mr *mr)
{
	if (mr->generation == locked_generation)
		locked_pages -= mr->locked_pages;
	mr->locked_pages = 0;
}
