// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/real.h"

#include "common/fd.h"
#include "common/next_function.h"
#include "preload/base/caller.h"

#define REAL_NAME(name) #name,

void *_Atomic real_functions[REAL_COUNT];

static int epoll_pwait2_by_kernel(int fd, struct epoll_event *events, int room,
				  const struct timespec *timeout, const sigset_t *mask)
{
	const struct timespec64 wide = { timeout ? timeout->tv_sec : 0,
					 timeout ? timeout->tv_nsec : 0 };
	int result;
	int type;

	/* NOLINTNEXTLINE(cert-pos47-c): this is how libc makes a system call cancellable. */
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
	result = (int)REAL(syscall)(SYS_epoll_pwait2, (long)fd, events, (long)room,
				    timeout ? &wide : NULL, mask, (long)(NSIG / 8));
	pthread_setcanceltype(type, NULL);
	return result;
}

static int execveat_by_kernel(int fd, const char *path, char *const argv[], char *const envp[],
			      int flags)
{
	return (int)REAL(syscall)(SYS_execveat, (long)fd, path, argv, envp, (long)flags);
}

static int fail_to_spawn(void)
{
	return ENOSYS;
}

static long fail(void)
{
	return api_errno(-ENOSYS);
}

static void *fail_to_allocate(void)
{
	return NULL;
}

/* A program that probes for a function finds the wrapper, and calls it whatever libc has. */
static void *substitute_for(enum real_function function)
{
	switch (function) {
	case REAL_closefrom:
		return fd_close_from;
	case REAL_epoll_pwait2:
		return epoll_pwait2_by_kernel;
	case REAL_execveat:
		return execveat_by_kernel;
	case REAL__Fork:
		return fork;
	case REAL_pidfd_spawn:
	case REAL_pidfd_spawnp:
		return fail_to_spawn;
	default:
		return fail;
	}
}

void *real_look_up(enum real_function function)
{
	static const char *const names[] = { REAL_FUNCTIONS(REAL_NAME) };
	static THREAD_LOCAL volatile bool is_in_dlsym;
	const bool was_in_dlsym = is_in_dlsym;
	const int error = errno;
	void *found;

	/* Before glibc 2.34 a thread's first dlsym() calls calloc(), and tolerates a failure. */
	if (was_in_dlsym && function == REAL_calloc)
		return fail_to_allocate;
	is_in_dlsym = true;
	/* dlsym() frees the message of an earlier failure, so it cannot find free() after one. */
	if (!real_functions[REAL_free])
		real_functions[REAL_free] = dlsym(RTLD_NEXT, "free");
	found = next_function(names[function]);
	if (!found)
		found = substitute_for(function);
	real_functions[function] = found;
	is_in_dlsym = was_in_dlsym;
	errno = error;
	return found;
}

/* dlsym() is not async-signal-safe, so every function is looked up at load time. */
__attribute__((constructor)) static void look_up_all(void)
{
	for (enum real_function function = 0; function < REAL_COUNT; function++)
		real_find(function);
}
