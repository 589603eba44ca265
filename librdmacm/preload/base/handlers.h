/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the program's signal handlers have done on this thread. wrappers/signal.c runs each of them
 * through handler_run().
 *
 * A blocking call polls before it sleeps, and wakes now and then. The kernel cannot interrupt it
 * at those times, so the call asks here before each sleep.
 */
#ifndef PRELOAD_BASE_HANDLERS_H
#define PRELOAD_BASE_HANDLERS_H

#include <signal.h>
#include <stdatomic.h>

#include "preload/base/caller.h"

typedef void handler_function(int number, siginfo_t *info, void *context);

/* `flags` are those of the handler's struct sigaction. */
void handler_run(handler_function *handler, int flags, int number, siginfo_t *info, void *context);

/* May stay true after a jump out of a handler, if the signal mask does not show the jump. */
bool handler_is_running(void);

enum interruption {
	NOT_INTERRUPTED,
	INTERRUPTED_WITH_RESTART,
	INTERRUPTED,
};

extern THREAD_LOCAL volatile enum interruption interruption;
extern THREAD_LOCAL atomic_uint *volatile interruption_word;

/* Call at the start of a call that may block. */
static inline void interruption_clear(void)
{
	interruption = NOT_INTERRUPTED;
}

/* Whether a handler has run since then, and the call must give EINTR instead of sleeping. */
static inline bool interruption_ends_call(bool obeys_restart)
{
	return interruption > (obeys_restart ? INTERRUPTED_WITH_RESTART : NOT_INTERRUPTED);
}

/*
 * Closes the race between that question and the system call. The next handler changes `word`, which
 * is a futex or the descriptor of a struct pollfd, so that the kernel does not sleep. NULL disarms.
 */
static inline void interruption_arm(void *word)
{
	atomic_signal_fence(memory_order_seq_cst);
	interruption_word = word;
}

#endif
