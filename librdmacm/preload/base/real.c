// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/real.h"

#include <dlfcn.h>

#define REAL_NAME(name) #name,

void *_Atomic real_functions[REAL_COUNT];

void *real_look_up(enum real_function function)
{
	static const char *const names[] = { REAL_FUNCTIONS(REAL_NAME) };
	const int error = errno;
	void *found;

	/* dlsym() frees the message of an earlier failure, so it cannot find free() after one. */
	if (!real_functions[REAL_free])
		real_functions[REAL_free] = dlsym(RTLD_NEXT, "free");
	found = dlsym(RTLD_NEXT, names[function]);
	real_functions[function] = found;
	errno = error;
	return found;
}

/* dlsym() is not async-signal-safe, so every function is looked up at load time. */
__attribute__((constructor)) static void look_up_all(void)
{
	for (enum real_function function = 0; function < REAL_COUNT; function++)
		real_find(function);
}
