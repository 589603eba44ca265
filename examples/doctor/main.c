// SPDX-License-Identifier: BSD-2-Clause
/* rdma_doctor: finds out why RDMA does not work here, and says what to do. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "../cli.h"
#include "checks.h"

#define EXIT_WARNINGS	3
#define REAP_TIMEOUT_MS 1000

static const char help[] =
	"Usage: rdma_doctor [OPTION]... [ADDRESS]\n"
	"Check the kernel, the devices, this process's access to them and its settings, connect\n"
	"each port to itself, and say how to fix what is wrong. Run it as the user, and in the\n"
	"container, that has the trouble. With a host name or ADDRESS, also resolve the route\n"
	"there, and see whether that host's RDMA answers.\n"
	"\n"
	"  -j, --json        print one JSON object\n"
	"  -g, --gid         ADDRESS is an InfiniBand GID\n"
	"  -t, --timeout MS  the time for each port, and for ADDRESS (default 10000)\n"
	"  -h, --help        show this text\n"
	"  --version         show the version\n"
	"\n"
	"Exit status: 0 if all is well, 1 for errors, 2 for wrong usage, 3 for warnings only.\n";

struct options {
	const char *address;
	bool json, is_gid;
	int timeout_ms;
};

static struct options parse_options(int argc, char **argv)
{
	static const struct option names[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "gid", no_argument, NULL, 'g' },
		{ "timeout", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		VERSION_OPTION,
		{ 0 },
	};
	struct options options = { .timeout_ms = 10000 };
	int option;

	while ((option = next_long_option(argc, argv, "jgt:h", names)) != -1) {
		if (option == 'h') {
			fputs(help, stdout);
			exit(EXIT_SUCCESS);
		}
		options.json |= option == 'j';
		options.is_gid |= option == 'g';
		if (option == 't')
			options.timeout_ms = (int)number_argument(1, 3600 * 1000);
	}
	options.address = argv[optind];
	if (optind + 1 < argc)
		usage_error("name one ADDRESS at most");
	if (options.address ? !options.address[0] : options.is_gid)
		usage_error("the ADDRESS is missing");
	return options;
}

static void examine(struct report *report, const struct options *options)
{
	const bool is_simulated = check_simulator(report);
	const bool has_devices = !is_simulated && check_kernel(report);
	bool has_manager;
	size_t first;

	check_settings(report, options->timeout_ms);
	if (has_devices)
		check_memlock(report);
	first = report->finding_count;
	has_manager = is_simulated || check_manager(report);
	if (has_devices)
		check_devices(report);
	if (has_devices || is_simulated)
		check_ports(report, has_manager, options->timeout_ms);
	escalate_warnings(report, first);
	check_capacity(report, options->timeout_ms);

	report->destination.name = options->address;
	/* With no connection manager or port, the destination would be blamed for this host. */
	if (options->address && has_manager && report->port_count)
		check_destination(report, options->is_gid, options->timeout_ms);
	check_ibacm(report);
}

int main(int argc, char **argv)
{
	static const int statuses[] = {
		[SEVERITY_NOTE] = EXIT_SUCCESS,
		[SEVERITY_WARNING] = EXIT_WARNINGS,
		[SEVERITY_ERROR] = EXIT_FAILURE,
	};
	const struct options options = parse_options(argc, argv);
	struct report report = { 0 };
	int status;

	examine(&report, &options);
	attempt_reap(REAP_TIMEOUT_MS);
	if (options.json)
		print_json(&report);
	else
		print_text(&report);
	status = statuses[worst_severity(&report)];
	free_report(&report);

	if (fflush(stdout) || ferror(stdout)) {
		fail_call("cannot write the output", errno);
		return EXIT_FAILURE;
	}
	return status;
}
