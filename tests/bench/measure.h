/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the measuring programs share. scripts/bench runs `PROGRAM MEASURE [--quick]` in the test
 * guest, once for each library and round, and reads the lines `NAME VALUE UNIT` that it prints.
 */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <err.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>

#define MUST(condition) \
	((condition) ? (void)0 : err(EXIT_FAILURE, "%s:%d: %s", __FILE__, __LINE__, #condition))

struct measure {
	const char *name;
	void (*run)(void);
};

/* Set by --quick: do only enough to show that the measure works. */
extern bool quick;

/* Says which libraries are loaded, and runs the named measure. A NULL name ends @measures. */
int measure_main(int argc, char **argv, const struct measure *measures);

/* Prints one figure. Neither @name nor @unit may hold a space. */
void report(const char *name, double value, const char *unit);

/* Ends the program because this library or fabric lacks a feature. */
_Noreturn void unsupported(const char *what);

/*
 * Until the second call, a hang ends the program as unsupported() would. Debian 12's library hangs
 * in raccept() once it has five connections.
 */
void begin_many_connections(void);
void end_many_connections(void);

/* A function that older libraries lack; unsupported() if this one does. */
void *newer_function(const char *name);

/* Nanoseconds, which are instructions under `tests/guest/run --count-instructions`. */
uint64_t now(void);

/* Waits out the kernel's deferred work from earlier runs. Quick only if instructions are counted.
 */
void settle(void);

/* Runs `repeat(count)`, and says so to callgrind.py, which counts what happens in this function. */
void counted(void (*repeat)(int count), int count);

/* Sorts @values. */
double median(double *values, size_t count);

/* The value of a variable that the guest sets; unsupported() if this fabric has none. */
const char *guest_variable(const char *name);

/* The IPv4 address in such a variable, with @port in host order. */
struct sockaddr_storage guest_address(const char *name, uint16_t port);

#endif
