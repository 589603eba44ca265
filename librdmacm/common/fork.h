/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the library usable in a child that was forked while other threads were inside it. */
#ifndef COMMON_FORK_H
#define COMMON_FORK_H

#include "common/list.h"
#include "common/lock.h"

/* A process-wide lock. fork() waits for it, so the child finds it free and its data whole. */
struct fork_guard {
	struct list_node node;
	struct lock *lock;
	/* Each callback may be NULL, and runs under the lock. */
	void (*before)(void);
	void (*after)(void);
	void (*in_child)(void);
};

/* Call from a constructor. No guarded lock may be taken while another is held. */
void fork_guard_add(struct fork_guard *guard);

/* Use at most once in a file. The arguments initialise a struct fork_guard. */
#define FORK_GUARD(...)                                               \
	__attribute__((constructor)) static void add_fork_guard(void) \
	{                                                             \
		static struct fork_guard guard = { __VA_ARGS__ };     \
                                                                      \
		fork_guard_add(&guard);                               \
	}

extern __attribute__((visibility("hidden"))) unsigned int forks_since_load;

/* Returns a number that differs between a process and each of its ancestors. */
static inline unsigned int fork_generation(void)
{
	return forks_since_load;
}

#endif
