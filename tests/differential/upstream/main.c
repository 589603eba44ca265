// SPDX-License-Identifier: BSD-2-Clause
/* Runs each scenario in a process of its own, and prints the transcripts. */
#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"
#include "simulator.h"

#define TIME_LIMIT_S 60
#define FIRST_PORT   7000

static const struct scenario *const lists[] = {
	address_scenarios,    addrinfo_scenarios, connection_scenarios, datagram_scenarios,
	deliberate_scenarios, misuse_scenarios,	  queue_scenarios,	synchronous_scenarios,
	native_scenarios,     loopback_scenarios, acm_scenarios,
};

static void note_loaded_library(void)
{
	char path[PATH_MAX];
	Dl_info library;

	REQUIRE(dladdr(dlsym(RTLD_NEXT, "rdma_create_id"), &library));
	REQUIRE(realpath(library.dli_fname, path));
	note("@library", "%s", path);
}

static void run_variant(const struct scenario *scenario, int variant)
{
	int status;
	pid_t child;

	note("@scenario", "%s/%d", scenario->name, variant);
	child = fork();
	REQUIRE(child >= 0);
	if (!child) {
		/* A sanitizer's handler would turn a crash into an exit status. */
		signal(SIGSEGV, SIG_DFL);
		alarm(TIME_LIMIT_S);
		scenario->run(variant);
		_exit(EXIT_SUCCESS);
	}
	REQUIRE(waitpid(child, &status, 0) == child);
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		note("@end", "hung");
	else if (WIFSIGNALED(status))
		note("@end", "crashed");
	else
		note("@end", "%s", WEXITSTATUS(status) ? "broken" : "finished");
}

static enum transports current_transport(void)
{
	if (on_iwarp())
		return ON_IWARP;
	if (strcmp(setting("RDMA_TEST_FABRIC"), "ib") != 0)
		return ON_ROCE;
	return access(IBACM_PROCESS_FILE, F_OK) == 0 ? WITH_IBACM : ON_INFINIBAND;
}

int main(int argc, char **argv)
{
	const char *prefix = argc > 1 ? argv[1] : "";
	enum transports transport;

	REQUIRE(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) == 0);
	note_loaded_library();
	/*
	 * This also loads the verbs providers once for all; the library under test stays untouched.
	 */
	fixture_find_transport();
	transport = current_transport();

	service_port = FIRST_PORT;
	for (int i = 0; i < COUNT(lists); i++) {
		for (const struct scenario *scenario = lists[i]; scenario->name; scenario++) {
			bool wanted = (scenario->transports & transport) &&
				      !(scenario->transports & NOT_SIMULATED && on_simulator()) &&
				      !strncmp(scenario->name, prefix, strlen(prefix));

			for (int variant = 0; variant < scenario->variants; variant++) {
				service_port++;
				if (wanted)
					run_variant(scenario, variant);
			}
		}
	}
	note("@done", "all");
	return EXIT_SUCCESS;
}
