// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/handlers.h"

#include <stdint.h>
#include <sys/param.h>

#include "common/preload_hooks.h"
#include "preload/base/heap.h"

/* Added to a descriptor, this makes it invalid, so that poll() returns at once. */
#define WORD_CHANGE (1U << 30)

THREAD_LOCAL volatile enum interruption interruption;
THREAD_LOCAL atomic_uint *volatile interruption_word;

/* The innermost handler that has not returned. */
static THREAD_LOCAL volatile struct running_handler {
	uintptr_t frame;    /* or 0 */
	int blocked_signal; /* 0 with SA_NODEFER */
} running;

void handler_run(handler_function *handler, int flags, int number, siginfo_t *info, void *context)
{
	const enum interruption own = flags & SA_RESTART ? INTERRUPTED_WITH_RESTART : INTERRUPTED;
	const enum interruption earlier = interruption;
	const struct running_handler outer = running;
	const unsigned int scopes = heap_scopes;
	atomic_uint *const word = interruption_word;

	interruption_word = NULL;
	if (word)
		*word += WORD_CHANGE;
	running = (struct running_handler){ (uintptr_t)__builtin_frame_address(0),
					    flags & SA_NODEFER ? 0 : number };
	/* The handler is the program's code, even if it has interrupted an rsocket call. */
	heap_scopes = 0;
	handler(number, info, context);
	heap_scopes = scopes;
	running = outer;
	interruption = MAX(earlier, own);
}

/* After a jump out of the handler, the stack is shallower or the signal is unblocked. */
bool handler_is_running(void)
{
	sigset_t blocked;

	if ((uintptr_t)__builtin_frame_address(0) > running.frame)
		running.frame = 0;
	if (running.frame && running.blocked_signal &&
	    !pthread_sigmask(SIG_BLOCK, NULL, &blocked) &&
	    !sigismember(&blocked, running.blocked_signal))
		running.frame = 0;
	return running.frame;
}

/* Outside a scope the rsocket call is the program's own, whose start is unknown. */
bool rspreload_take_interruption(bool obeys_restart)
{
	if (!heap_scopes || !interruption_ends_call(obeys_restart))
		return false;
	interruption_clear();
	return true;
}
