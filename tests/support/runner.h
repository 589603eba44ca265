/* SPDX-License-Identifier: BSD-2-Clause */
/* The main function of a Check program that runs in the guest. */
#ifndef TEST_RUNNER_H
#define TEST_RUNNER_H

#include <check.h>
#include <stdbool.h>
#include <stddef.h>

struct test_suite {
	const char *name;
	/* The fabric_capability bits without which no test of the suite applies. */
	unsigned int needs;
	/* Adds the tests that apply to this fabric, and leaves the others out. */
	void (*add_tests)(TCase *tests);
	/*
	 * Each test gets a process that has not used the library yet, even with CK_FORK=no. Such
	 * suites run before the others.
	 */
	bool fresh_process;
};

/*
 * Runs the suites named in the arguments, or all of them. "--skip NAME" leaves one out and
 * "--list" prints the names. Returns the exit status: 77 outside the guest or if no test applies.
 *
 * Fails unless the librdmacm in use lies in the build tree, or in the directory that
 * RDMA_TEST_LIBRARY_DIR names.
 */
int run_suites(int argc, char **argv, const struct test_suite *const *suites, size_t count);

/* True under Valgrind or the sanitizers, where long loops cost too much. */
bool is_instrumented(void);

#endif
