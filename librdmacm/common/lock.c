// SPDX-License-Identifier: BSD-2-Clause
#include "common/lock.h"

#include <signal.h>

atomic_bool locks_block_signals;

static _Thread_local unsigned int depth;
static _Thread_local sigset_t before;

void signals_block(void)
{
	/* A fault that is held back would kill the program instead of reaching its handler. */
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP };
	sigset_t held;

	if (!depth) {
		sigfillset(&held);
		for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
			sigdelset(&held, faults[i]);
		pthread_sigmask(SIG_BLOCK, &held, &before);
	}
	depth++;
}

void signals_unblock(void)
{
	/* The lock may be from before they were first held. */
	if (depth && !--depth)
		pthread_sigmask(SIG_SETMASK, &before, NULL);
}
