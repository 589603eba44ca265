// SPDX-License-Identifier: BSD-2-Clause
/*
 * Two threads make connections, each on its own ids and channels. This program stands in for libc's
 * locking calls and for syscall(), to count how often librdmacm finds a lock taken.
 */
#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "measure.h"
#include "pair.h"

enum {
	THREADS = 2,
	CONNECTIONS = 100,
	QUICK_DIVISOR = 10,
	PER = 1000
};

static atomic_uint waits;
static uintptr_t code_start, code_size;
static struct service services[THREADS];

static int connections_each(void)
{
	return quick ? CONNECTIONS / QUICK_DIVISOR : CONNECTIONS;
}

/* Beforehand, since dladdr() would make the threads queue for the loader's lock. */
static int find_code(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	for (int i = 0; strstr(object->dlpi_name, "/librdmacm") && i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
			code_start = object->dlpi_addr + segment->p_vaddr;
			code_size = segment->p_memsz;
			return 1;
		}
	}
	return 0;
}

static bool is_librdmacm(void *address)
{
	return (uintptr_t)address - code_start < code_size;
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	const bool counts = is_librdmacm(__builtin_return_address(0));

	if (pthread_mutex_trylock(mutex) == 0)
		return 0;
	waits += counts;
	return ((__typeof__(pthread_mutex_lock) *)dlsym(RTLD_NEXT, __func__))(mutex);
}

/* This library's own mutex waits on a futex. */
long syscall(long sysno, ...)
{
	va_list arguments;
	long words[6];

	va_start(arguments, sysno);
	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	waits += sysno == SYS_futex && words[1] == FUTEX_WAIT_PRIVATE &&
		 is_librdmacm(__builtin_return_address(0));
	return ((__typeof__(syscall) *)dlsym(RTLD_NEXT, __func__))(
		sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int sem_wait(sem_t *semaphore)
{
	if (sem_trywait(semaphore) == 0)
		return 0;
	waits += is_librdmacm(__builtin_return_address(0));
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

	MUST(dl_iterate_phdr(find_code, NULL) == 1);
	for (int i = 0; i < THREADS; i++)
		service_open(&services[i], KIND_RC);
	waits = 0;
	for (int i = 0; i < THREADS; i++)
		MUST(pthread_create(&threads[i], NULL, make_connections, &services[i]) == 0);
	for (int i = 0; i < THREADS; i++)
		MUST(pthread_join(threads[i], NULL) == 0);
	/* No waits would mean nothing if the library's calls had passed this program by. */
	MUST(dlsym(RTLD_DEFAULT, "syscall") == (void *)syscall &&
	     dlsym(RTLD_DEFAULT, "pthread_mutex_lock") == (void *)pthread_mutex_lock);
	report("waits", (double)waits * PER / (THREADS * connections_each()), "waits");
}

int main(int argc, char **argv)
{
	static const struct measure measures[] = { { "contention", contention }, { 0 } };

	return measure_main(argc, argv, measures);
}
