/* SPDX-License-Identifier: BSD-2-Clause */
/* Reaching the function that a wrapper stands in front of. */
#ifndef SIM_LIBC_NEXT_H
#define SIM_LIBC_NEXT_H

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>

static inline void *next_find(void *_Atomic *known, const char *name)
{
	void *found = atomic_load_explicit(known, memory_order_relaxed);

	if (!found) {
		const int error = errno;

		found = dlsym(RTLD_NEXT, name);
		atomic_store_explicit(known, found, memory_order_relaxed);
		errno = error;
	}
	return found;
}

/*
 * Once for each wrapped function. It is looked up at the start, because the loader cannot be asked
 * from a signal handler; but another library's constructor may call even sooner.
 */
#define DECLARE_NEXT(name)                                            \
	static void *_Atomic next_##name;                             \
	__attribute__((constructor)) static void look_up_##name(void) \
	{                                                             \
		next_find(&next_##name, #name);                       \
	}

#define NEXT(name) ((__typeof__(&(name)))next_find(&next_##name, #name))

#endif
