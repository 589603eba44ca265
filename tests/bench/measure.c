// SPDX-License-Identifier: BSD-2-Clause
#include "measure.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	STATUS_USAGE = 2,
	STATUS_UNSUPPORTED = 77,
	HANG_SECONDS = 30
};

/* Longer than a closed connection stays in its time-wait. */
enum {
	SETTLING_SECONDS = 20
};

bool quick;

static volatile int repeats;

/* Asks the loader who provides @function, so that the driver need not trust its search path. */
static void report_provider(const char *function)
{
	void *address = dlsym(RTLD_DEFAULT, function);
	Dl_info info;

	if (!address)
		return;
	MUST(dladdr(address, &info));
	printf("# %s %s\n", function, info.dli_fname);
	MUST(fflush(stdout) == 0);
}

int measure_main(int argc, char **argv, const struct measure *measures)
{
	quick = argc == 3 && strcmp(argv[2], "--quick") == 0;
	for (const struct measure *measure = measures; measure->name; measure++) {
		if ((argc == 2 || quick) && strcmp(argv[1], measure->name) == 0) {
			report_provider("rdma_create_id");
			report_provider("ibv_get_device_list");
			report_provider("connect");
			measure->run();
			if (repeats)
				report("repeats", repeats, "times");
			return EXIT_SUCCESS;
		}
	}
	fprintf(stderr, "usage: %s MEASURE [--quick]\nmeasures:", argv[0]);
	for (const struct measure *measure = measures; measure->name; measure++)
		fprintf(stderr, " %s", measure->name);
	fputc('\n', stderr);
	return STATUS_USAGE;
}

void report(const char *name, double value, const char *unit)
{
	printf("%s %.10g %s\n", name, value, unit);
	/* At once, or a child of fork() would print it again. */
	MUST(fflush(stdout) == 0);
}

void unsupported(const char *what)
{
	printf("# unsupported %s\n", what);
	exit(STATUS_UNSUPPORTED);
}

static void on_hang(int signal_number)
{
	static const char line[] = "# unsupported many connections without hanging\n";

	(void)signal_number;
	_exit(write(STDOUT_FILENO, line, sizeof(line) - 1) < 0 ? EXIT_FAILURE : STATUS_UNSUPPORTED);
}

void begin_many_connections(void)
{
	MUST(signal(SIGALRM, on_hang) != SIG_ERR);
	alarm(HANG_SECONDS);
}

void end_many_connections(void)
{
	alarm(0);
}

void *newer_function(const char *name)
{
	void *function = dlsym(RTLD_DEFAULT, name);

	if (!function)
		unsupported(name);
	return function;
}

uint64_t now(void)
{
	struct timespec time;

	MUST(clock_gettime(CLOCK_MONOTONIC, &time) == 0);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

void settle(void)
{
	MUST(sleep(SETTLING_SECONDS) == 0);
}

/* Storing the count last also prevents a tail call, which would hide this function. */
__attribute__((noinline)) void counted(void (*repeat)(int count), int count)
{
	repeat(count);
	repeats = count;
}

static int compare_values(const void *first, const void *second)
{
	const double a = *(const double *)first, b = *(const double *)second;

	return (a > b) - (a < b);
}

double median(double *values, size_t count)
{
	MUST(count > 0);
	qsort(values, count, sizeof(*values), compare_values);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

const char *guest_variable(const char *name)
{
	const char *value = getenv(name);

	if (!value)
		unsupported(name);
	return value;
}

struct sockaddr_storage guest_address(const char *name, uint16_t port)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(port) };
	struct sockaddr_storage storage = { 0 };

	MUST(inet_pton(AF_INET, guest_variable(name), &address.sin_addr) == 1);
	memcpy(&storage, &address, sizeof(address));
	return storage;
}
