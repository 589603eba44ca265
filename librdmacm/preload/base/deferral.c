// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/deferral.h"

#include <sys/syscall.h>
#include <ucontext.h>

#include "common/lock.h"
#include "common/preload_hooks.h"
#include "preload/base/real.h"

enum {
	/* The kernel stacks the frames of signals that are pending together. */
	MOST_DEFERRED = 4
};

struct deferred_signal {
	handler_function *handler;
	int flags;
	int number;
	siginfo_t info;
	sigset_t mask; /* the handler's */
};

struct deferred {
	sigset_t mask; /* the program's */
	pid_t process;
	unsigned int count;
	struct deferred_signal signals[MOST_DEFERRED];
};

THREAD_LOCAL volatile unsigned int deferral_depth;
THREAD_LOCAL volatile bool deferral_has_blocked_signals;
atomic_bool deferral_is_unsafe;

static THREAD_LOCAL struct deferred deferred;

void deferral_check_handlers(void)
{
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (!signal_is_fault(number) && !REAL(sigaction)(number, NULL, &action) &&
		    action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
		    !is_library_code((const void *)(uintptr_t)action.sa_handler))
			deferral_is_unsafe = true;
	}
}

void deferral_block_signals(void)
{
	sigset_t mask;

	if (deferral_has_blocked_signals)
		return;
	signals_block_all_but_faults(&mask);
	/* A signal may have been deferred just before. */
	if (!deferral_has_blocked_signals)
		deferred.mask = mask;
	deferral_has_blocked_signals = true;
}

/* The kernel's mask is shorter than a sigset_t, so it cannot be assigned whole. */
static void block_after_return(ucontext_t *context)
{
	sigemptyset(&deferred.mask);
	for (int number = 1; number < NSIG; number++) {
		if (sigismember(&context->uc_sigmask, number) == 1)
			sigaddset(&deferred.mask, number);
		if (!signal_is_fault(number))
			sigaddset(&context->uc_sigmask, number);
	}
}

/* abort() does not return to release the lock. Only a handler with SA_SIGINFO is told the sender.
 */
static bool is_from_abort(int flags, int number, const siginfo_t *info)
{
	return number == SIGABRT && flags & SA_SIGINFO && info->si_code == SI_TKILL &&
	       info->si_pid == getpid();
}

void handler_run_or_defer(handler_function *handler, int flags, int number, siginfo_t *info,
			  void *context)
{
	const int error = errno;

	if (!deferral_depth || is_from_abort(flags, number, info)) {
		handler_run(handler, flags, number, info, context);
		return;
	}
	/* From here on deferred.mask is the mask with which the kernel has entered this frame. */
	deferral_block_signals();
	deferred.process = getpid();
	if (deferred.count < MOST_DEFERRED)
		deferred.signals[deferred.count++] =
			(struct deferred_signal){ handler, flags, number,
						  flags & SA_SIGINFO ? *info : (siginfo_t){ 0 },
						  deferred.mask };
	else if (flags & SA_SIGINFO)
		REAL(syscall)
	(SYS_rt_tgsigqueueinfo, (long)getpid(), (long)gettid(), (long)number, info);
	else raise(number);
	block_after_return(context);
	errno = error;
}

__attribute__((noinline)) static void run_handler(struct deferred_signal *signal,
						  const sigset_t *interrupted_mask)
{
	ucontext_t context;

	getcontext(&context);
	context.uc_sigmask = *interrupted_mask;
	pthread_sigmask(SIG_SETMASK, &signal->mask, NULL);
	handler_run(signal->handler, signal->flags, signal->number, &signal->info, &context);
}

void deferral_finish(void)
{
	const int error = errno;
	/* A copy, since the handlers may take locks too. */
	struct deferred own = deferred;

	deferred.count = 0;
	deferral_has_blocked_signals = false;
	/* A child of fork() does not get its parent's signals. */
	for (unsigned int i = 0; i < own.count && own.process == getpid(); i++)
		run_handler(&own.signals[i], &own.mask);
	pthread_sigmask(SIG_SETMASK, &own.mask, NULL);
	errno = error;
}

void rspreload_defer_handlers(void)
{
	deferral_begin();
}

void rspreload_resume_handlers(void)
{
	deferral_end();
}
