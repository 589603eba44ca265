// SPDX-License-Identifier: BSD-2-Clause
/* rdma_run: replaces itself with a command that runs under the preload library. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "run.h"

static const char help[] =
	"Usage: rdma_run [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"Run COMMAND under the preload library, which moves busy TCP connections to RDMA.\n"
	"Both ends of a connection need it. rdma_stat shows which connections have moved.\n"
	"\n"
	"  -s, --strict  do not run a COMMAND on which the library would have no effect\n"
	"  -h, --help    show this text\n"
	"  --version     show the version\n"
	"\n"
	"Exit status: 125 if rdma_run fails, 126 if COMMAND cannot be run, 127 if it is not "
	"found,\n"
	"and otherwise that of COMMAND.\n";

static _Noreturn void print_and_exit(const char *text)
{
	if (printf("%s", text) < 0 || fflush(stdout))
		err(EXIT_CANCELED, "cannot write the output");
	exit(EXIT_SUCCESS);
}

static _Noreturn void suggest_help(void)
{
	fputs("Try 'rdma_run --help'.\n", stderr);
	exit(EXIT_CANCELED);
}

int main(int argc, char **argv)
{
	static const struct option names[] = {
		{ "strict", no_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	bool is_strict = false;
	int option;

	while ((option = getopt_long(argc, argv, "+sh", names, NULL)) != -1) {
		if (option == 'h')
			print_and_exit(help);
		if (option == 'V')
			print_and_exit("rdma_run " RDMA_CM_VERSION "\n");
		if (option != 's')
			suggest_help();
		is_strict = true;
	}
	if (optind >= argc) {
		warnx("the COMMAND is missing");
		suggest_help();
	}

	prepare_environment();
	if (!check_program(argv[optind]) && is_strict)
		return EXIT_CANCELED;
	execvp(argv[optind], &argv[optind]);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_INVOKE, "cannot run %s", argv[optind]);
}
