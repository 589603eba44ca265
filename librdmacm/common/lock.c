// SPDX-License-Identifier: BSD-2-Clause
#include "common/lock.h"

atomic_bool locks_block_signals;

_Thread_local unsigned int signal_block_depth;
static _Thread_local sigset_t before;

/* A blocked fault would kill the program instead of reaching its handler. */
static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP };

bool signal_is_fault(int number)
{
	for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
		if (faults[i] == number)
			return true;
	return false;
}

void signals_block_all_but_faults(sigset_t *previous)
{
	sigset_t blocked;

	sigfillset(&blocked);
	for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, previous);
}

void signals_block(void)
{
	if (!signal_block_depth)
		signals_block_all_but_faults(&before);
	signal_block_depth++;
}

void signals_unblock(void)
{
	/* The depth is 0 if the lock was taken before locks_block_signals was set. */
	if (signal_block_depth && !--signal_block_depth)
		pthread_sigmask(SIG_SETMASK, &before, NULL);
}
