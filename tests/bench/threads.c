// SPDX-License-Identifier: BSD-2-Clause
/*
 * Two threads make connections, each on its own ids and channels. This program stands in for libc's
 * locking calls, to count how often librdmacm finds a lock taken.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

#include "measure.h"
#include "pair.h"

enum { THREADS = 2, CONNECTIONS = 250, QUICK_DIVISOR = 25, PER = 1000 };

static atomic_uint waits;
static struct service services[THREADS];

static int connections_each(void)
{
	return quick ? CONNECTIONS / QUICK_DIVISOR : CONNECTIONS;
}

static void note_wait(const void *caller)
{
	Dl_info info;

	if (dladdr(caller, &info) && strstr(info.dli_fname, "librdmacm"))
		waits++;
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	if (pthread_mutex_trylock(mutex) == 0)
		return 0;
	note_wait(__builtin_return_address(0));
	return ((__typeof__(pthread_mutex_lock) *)dlsym(RTLD_NEXT, __func__))(mutex);
}

int sem_wait(sem_t *semaphore)
{
	if (sem_trywait(semaphore) == 0)
		return 0;
	note_wait(__builtin_return_address(0));
	return ((__typeof__(sem_wait) *)dlsym(RTLD_NEXT, __func__))(semaphore);
}

static void *make_connections(void *service)
{
	service_cycle(service, connections_each());
	return NULL;
}

static void contention(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		service_open(&services[i], KIND_RC);
	waits = 0;
	for (int i = 0; i < THREADS; i++)
		MUST(pthread_create(&threads[i], NULL, make_connections, &services[i]) == 0);
	for (int i = 0; i < THREADS; i++)
		MUST(pthread_join(threads[i], NULL) == 0);
	report("waits", (double)waits * PER / (THREADS * connections_each()), "waits");
}

int main(int argc, char **argv)
{
	static const struct measure measures[] = { { "contention", contention }, { 0 } };

	return measure_main(argc, argv, measures);
}
