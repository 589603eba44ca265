// SPDX-License-Identifier: BSD-2-Clause
#include "runner.h"

#include <dlfcn.h>
#include <limits.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric.h"

#define EXIT_USAGE	  2
#define EXIT_SKIPPED	  77
#define TEST_TIME_LIMIT_S 300

struct totals {
	int run;
	int failed;
};

bool is_instrumented(void)
{
#ifdef __SANITIZE_ADDRESS__
	return true;
#else
	const char *preload = getenv("LD_PRELOAD");

	return preload && strstr(preload, "vgpreload");
#endif
}

static bool lies_in(const char *path, const char *directory)
{
	char real[PATH_MAX];

	return directory && realpath(directory, real) && strncmp(path, real, strlen(real)) == 0 &&
	       path[strlen(real)] == '/';
}

static bool uses_expected_library(void)
{
	const char *chosen = getenv("RDMA_TEST_LIBRARY_DIR");
	const char *directory = chosen ? chosen : BUILD_ROOT;
	char path[PATH_MAX];
	Dl_info object;

	/*
	 * Looks up a string of the library's, since a function's address may be a stub in this
	 * program.
	 */
	if (!dladdr(rdma_event_str(RDMA_CM_EVENT_ESTABLISHED), &object) ||
	    !realpath(object.dli_fname, path)) {
		fprintf(stderr, "cannot tell which librdmacm is loaded\n");
		return false;
	}
	if (!lies_in(path, directory) || (!chosen && lies_in(path, getenv("RDMA_TEST_DISTRO")))) {
		fprintf(stderr, "wrong library: %s is not the one built in %s\n", path, directory);
		return false;
	}
	printf("Fabric %s, library %s\n", fabric_name(), path);
	return true;
}

static bool is_selected(const char *name, int argc, char **argv)
{
	bool any_named = false;
	bool named = false;

	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "--skip") != 0) {
			any_named = true;
			named |= strcmp(argv[i], name) == 0;
		} else if (strcmp(argv[++i], name) == 0) {
			return false;
		}
	}
	return named || !any_named;
}

static bool names_are_known(int argc, char **argv, const struct test_suite *const *suites,
			    size_t count)
{
	for (int i = 1; i < argc; i++) {
		bool known = false;

		if (strcmp(argv[i], "--skip") == 0 && i + 1 < argc)
			i++;
		for (size_t n = 0; n < count; n++)
			known |= strcmp(argv[i], suites[n]->name) == 0;
		if (!known) {
			fprintf(stderr, "no suite is called '%s'\n", argv[i]);
			fprintf(stderr, "usage: %s [--list] [--skip SUITE]... [SUITE]...\n",
				argv[0]);
			return false;
		}
	}
	return true;
}

static void run_suite(const struct test_suite *description, struct totals *totals)
{
	Suite *suite;
	TCase *tests;
	SRunner *runner;

	if (!fabric_has(description->needs)) {
		printf("Suite %s does not apply to this fabric\n", description->name);
		return;
	}
	suite = suite_create(description->name);
	tests = tcase_create(description->name);
	tcase_set_timeout(tests, TEST_TIME_LIMIT_S);
	description->add_tests(tests);
	suite_add_tcase(suite, tests);

	runner = srunner_create(suite);
	if (description->fresh_process)
		srunner_set_fork_status(runner, CK_FORK);
	srunner_run_all(runner, CK_ENV);
	totals->run += srunner_ntests_run(runner);
	totals->failed += srunner_ntests_failed(runner);
	srunner_free(runner);
}

/* Otherwise every forked test would load the providers anew, which costs more than most tests. */
static void load_verbs_providers(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	if (devices)
		ibv_free_device_list(devices);
}

int run_suites(int argc, char **argv, const struct test_suite *const *suites, size_t count)
{
	struct totals totals = { 0 };

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc == 2 && strcmp(argv[1], "--list") == 0) {
		for (size_t i = 0; i < count; i++)
			puts(suites[i]->name);
		return EXIT_SUCCESS;
	}
	if (!names_are_known(argc, argv, suites, count))
		return EXIT_USAGE;
	if (!fabric_name()) {
		puts("skipped: these tests need the guest; start them with tests/guest/run");
		return EXIT_SKIPPED;
	}
	if (!uses_expected_library())
		return EXIT_FAILURE;

	load_verbs_providers();
	for (int fresh = 1; fresh >= 0; fresh--) {
		for (size_t i = 0; i < count; i++) {
			if (suites[i]->fresh_process == fresh &&
			    is_selected(suites[i]->name, argc, argv))
				run_suite(suites[i], &totals);
		}
	}
	if (totals.run == 0) {
		puts("skipped: no selected test applies to this fabric");
		return EXIT_SKIPPED;
	}
	printf("%d tests on %s, %d failed\n", totals.run, fabric_name(), totals.failed);
	return totals.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
