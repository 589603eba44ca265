// SPDX-License-Identifier: BSD-2-Clause
#include "util/thread.h"

#include <pthread.h>
#include <signal.h>

#include "util/macros.h"

int thread_start(void *(*run)(void *))
{
	sigset_t every;
	sigset_t before;
	pthread_t thread;
	int error;

	sigfillset(&every);
	pthread_sigmask(SIG_SETMASK, &every, &before);
	error = pthread_create(&thread, NULL, run, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = error;
	if (error)
		return creation_error();
	pthread_detach(thread);
	return 0;
}
