// SPDX-License-Identifier: BSD-2-Clause
/* rdma_selftest: exercises this library on the real devices, and reports with the versions. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../cli.h"
#include "../measure.h"
#include "selftest.h"

#define EXIT_UNTESTED	3
#define MAX_PEERS	16
#define REAP_TIMEOUT_MS 1000

static const char help[] =
	"Usage: rdma_selftest [OPTION]...                     (one host)\n"
	"       rdma_selftest [OPTION]... --listen [ADDRESS]  (the first of two hosts)\n"
	"       rdma_selftest [OPTION]... PEER...             (the second)\n"
	"Exercise this library on each active RDMA port, and print the results with the versions\n"
	"that a bug report needs. PEER is the address of an RDMA interface of the first host.\n"
	"\n"
	"  -d, --device NAME[:PORT]  test only this device, or this port of it\n"
	"  -c, --check NAME          run only this check; may be repeated\n"
	"  -j, --json                print one JSON object\n"
	"  -l, --listen              wait for the second host, serve it, and exit\n"
	"  -p, --port PORT           the first host's TCP port (default 7475)\n"
	"  -g, --gid GID             test the peer's InfiniBand port that has this GID, and use\n"
	"                            PEER only for TCP\n"
	"  -t, --time-limit SECONDS  end within this time, whatever hangs (default 55)\n"
	"  -h, --help                show this text\n"
	"  --version                 show the version\n"
	"\n"
	"Exit status: 0 if checks passed and none failed, 1 for a failure, 2 for wrong usage,\n"
	"3 if nothing could be tested.\n"
	"\n"
	"Checks:";

struct options {
	bool json, listen, has_checks;
};

static _Noreturn void show_help(void)
{
	fputs(help, stdout);
	for (unsigned int i = 0; i < CHECK_COUNT; i++)
		printf("%s %s", i == CHECK_COUNT / 2 ? "\n       " : "", check_name(i));
	putchar('\n');
	exit(EXIT_SUCCESS);
}

static void take_device(struct run *run)
{
	char *colon = strrchr(optarg, ':');

	run->device = optarg;
	run->port_number = 0;
	if (colon) {
		*colon = '\0';
		optarg = colon + 1;
		run->port_number = (uint8_t)number_argument(1, UINT8_MAX);
	}
	if (!run->device[0])
		usage_error("the device's name is missing");
}

static void take_option(struct run *run, struct options *options, int option)
{
	int check;

	switch (option) {
	case 'd':
		take_device(run);
		break;
	case 'c':
		check = find_check(optarg);
		if (check < 0)
			usage_error("there is no check '%s'", optarg);
		run->wanted[check] = options->has_checks = true;
		break;
	case 'j':
		options->json = true;
		break;
	case 'l':
		options->listen = true;
		break;
	case 'p':
		run->tcp_port = port_argument();
		break;
	case 'g':
		if (inet_pton(AF_INET6, optarg, &run->peer_gid) != 1 ||
		    IN6_IS_ADDR_UNSPECIFIED(&run->peer_gid))
			usage_error("'%s' is not a GID, which is written like an IPv6 address",
				    optarg);
		break;
	case 't':
		run->time_limit = number_argument(1, 3600);
		break;
	default:
		show_help();
	}
}

static struct options parse_options(int argc, char **argv, struct run *run)
{
	static const struct option names[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "check", required_argument, NULL, 'c' },
		{ "json", no_argument, NULL, 'j' },
		{ "listen", no_argument, NULL, 'l' },
		{ "port", required_argument, NULL, 'p' },
		{ "gid", required_argument, NULL, 'g' },
		{ "time-limit", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		VERSION_OPTION,
		{ 0 },
	};
	struct options options = { 0 };
	bool has_gid;
	int option;

	while ((option = next_long_option(argc, argv, "d:c:jlp:g:t:h", names)) != -1)
		take_option(run, &options, option);
	has_gid = !IN6_IS_ADDR_UNSPECIFIED(&run->peer_gid);
	if (options.listen && (run->device || options.has_checks || has_gid))
		usage_error("the second host chooses the ports and the checks, not --listen");
	if (options.listen && argc - optind > 1)
		usage_error("--listen takes one ADDRESS at most");
	if (has_gid && argc - optind != 1)
		usage_error("--gid needs exactly one PEER");
	if (argc - optind > MAX_PEERS)
		usage_error("name %d peers at most", MAX_PEERS);
	for (int i = optind; i < argc; i++) {
		if (!argv[i][0] || strlen(argv[i]) >= FACT_SIZE)
			usage_error("an address is empty or too long");
	}
	for (size_t i = 0; i < CHECK_COUNT; i++)
		run->wanted[i] |= !options.has_checks;
	return options;
}

static void test(struct run *run, bool listen, char **operands, size_t count)
{
	describe_host(&run->host);
	list_ports(run);
	run->ibacm = ibacm_probe(ms_until(run, IBACM_PROBED));
	set_fact(run->host.text[HOST_IBACM], "%s", ibacm_state_name(run->ibacm.state));
	if (run->setup.outcome)
		return;

	if (listen) {
		/* The client's addresses choose the ports. */
		run->path_count = 0;
		serve(run, operands[0]);
		return;
	}
	if (count)
		greet_peers(run, operands, count);
	else
		prepare_paths(run, 0, find_own_addresses, ms_until(run, PATHS_FOUND));
	run_checks(run);
	leave_peers(run);
}

int main(int argc, char **argv)
{
	static const int statuses[] = {
		[OUTCOME_PASSED] = EXIT_SUCCESS,
		[OUTCOME_SKIPPED] = EXIT_UNTESTED,
		[OUTCOME_FAILED] = EXIT_FAILURE,
	};
	static struct run run = { .tcp_port = 7475, .time_limit = 55 };
	const struct options options = parse_options(argc, argv, &run);

	/* With the value "kernel", the loopback addresses would not lead to the ports. */
	unsetenv("RDMACM_LOOPBACK_ADDR");
	run.start = now();
	test(&run, options.listen, argv + optind, (size_t)(argc - optind));
	if (options.json)
		print_json(&run);
	else
		print_text(&run);
	if (fflush(stdout) || ferror(stdout)) {
		fail_call("cannot write the output", errno);
		return EXIT_FAILURE;
	}
	attempt_reap(MIN(ms_until(&run, 1), REAP_TIMEOUT_MS));
	return statuses[overall_outcome(&run)];
}
