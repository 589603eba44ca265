// SPDX-License-Identifier: BSD-2-Clause
#include "common/thread.h"

#include <signal.h>

#include "common/macros.h"

int thread_start_joinable(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t every;
	sigset_t before;
	int error;

	sigfillset(&every);
	pthread_sigmask(SIG_SETMASK, &every, &before);
	error = pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = error;
	return error ? creation_error() : 0;
}

int thread_start(void *(*run)(void *), void *argument)
{
	pthread_t thread;
	const int ret = thread_start_joinable(&thread, run, argument);

	if (!ret)
		pthread_detach(thread);
	return ret;
}
