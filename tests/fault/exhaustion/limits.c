// SPDX-License-Identifier: BSD-2-Clause
/* Exhaustion through limits that the kernel enforces. */
#include <fcntl.h>
#include <linux/capability.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "footprint.h"
#include "resources.h"

static struct rlimit usual;
static int limited;

static void impose(int resource, long limit)
{
	assert_ok(getrlimit(resource, &usual));
	limited = resource;
	assert_ok(setrlimit(resource, &(struct rlimit){ (rlim_t)limit, usual.rlim_max }));
}

static void lift(void)
{
	assert_ok(setrlimit(limited, &usual));
}

static void limit_descriptors(int level)
{
	int limit = 0;

	for (int unused = 0; fcntl(limit, F_GETFD) >= 0 || unused++ < level;)
		limit++;
	impose(RLIMIT_NOFILE, limit);
}

const struct fault few_descriptors = {
	.name = "few descriptors",
	.error = EMFILE,
	.begin = limit_descriptors,
	.end = lift,
};

/* Every block that the heap had left, each pointing to the next. */
static void **ballast;

/* malloc keeps freed blocks by size, in steps of 16 bytes up to about 1 KiB. */
static void use_up_heap(void)
{
	for (size_t size = 1040; size; size -= 16) {
		for (void **block = malloc(size); block; block = malloc(size)) {
			*block = ballast;
			ballast = block;
		}
	}
}

static void release_heap(void)
{
	lift();
	while (ballast) {
		void **next = *ballast;

		free(ballast);
		ballast = next;
	}
}

/* The stack cannot grow under these limits either. */
__attribute__((noinline)) static void grow_stack(void)
{
	char room[128 * 1024];

	explicit_bzero(room, sizeof(room));
}

/* One heap for all threads, which grows page by page. */
__attribute__((constructor)) static void tighten_heap(void)
{
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_TOP_PAD, 0);
}

static void leave_pages(int resource, long used_bytes, int pages)
{
	impose(resource, used_bytes);
	use_up_heap();
	lift();
	impose(resource, used_bytes + (long)pages * getpagesize());
}

static void limit_memory(int level)
{
	grow_stack();
	leave_pages(RLIMIT_AS, process_status("VmSize") * 1024, level);
}

const struct fault little_memory = {
	.name = "little memory",
	.error = ENOMEM,
	.begin = limit_memory,
	.end = release_heap,
};

void submit_to_locked_memory_limit(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	assert_ok((int)syscall(SYS_capget, &header, sets));
	sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	assert_ok((int)syscall(SYS_capset, &header, sets));
}

/* The software devices pin no queues, but in a program that locks its memory they count. */
static void limit_locked_memory(int level)
{
	assert_ok(mlockall(MCL_FUTURE));
	leave_pages(RLIMIT_MEMLOCK, 1, level);
}

static void unlock_memory(void)
{
	release_heap();
	assert_ok(munlockall());
}

const struct fault little_locked_memory = {
	.name = "little locked memory",
	.error = ENOMEM,
	.begin = limit_locked_memory,
	.end = unlock_memory,
};
