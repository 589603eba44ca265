// SPDX-License-Identifier: BSD-2-Clause
/* The command line. */
#include "sim/launcher/launcher.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim/common/topology.h"

enum {
	LONGEST_FABRIC_NAME = 40,
};

static const char help[] =
	"Usage: rdma-sim [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"       rdma-sim [--name NAME] --rsh HOST WORD...\n"
	"       rdma-sim [--name NAME] --control CONTROL\n"
	"\n"
	"Runs COMMAND and its children on a simulated RDMA fabric, and returns its status.\n"
	"\n"
	"  --name NAME        share the fabric with your other runs of that name\n"
	"  --hosts N          add host1 to hostN, up to 64, to host0, on which COMMAND runs\n"
	"  --host HOST        run COMMAND on this host, of the named fabric or the one around you\n"
	"  --rsh HOST         likewise, but pass the words to a shell as ssh does; for mpirun\n"
	"  --seed N           repeat the random choices of an earlier run\n"
	"  --trace            say which rule each failed call or completion has broken\n"
	"  --require-traffic[=BYTES]\n"
	"                     fail unless RDMA has carried a message, or that many bytes\n"
	"  --capture FILE     write the traffic to FILE as pcapng, for Wireshark\n"
	"  --memlock KIB      what a process may register; or 'unlimited', or 'ulimit'\n"
	"  --device DEVICE    have this device, not the default two; may be repeated\n"
	"  --fault CONTROL    do this before COMMAND starts; may be repeated\n"
	"  --control CONTROL  do this now, to the named fabric or to the one around you\n"
	"  --help             print this\n"
	"  --version          print the version\n"
	"\n"
	"CONTROL  status\n"
	"         reject|drop request [WHICH]\n"
	"         fail address|route [WHICH]\n"
	"         fail work STATUS [WHICH]\n"
	"         delay request|address|route MILLISECONDS [WHICH]\n"
	"         clear\n"
	"         cm timeout TIME\n"
	"         disconnect [SERVICE]\n"
	"         crash|start HOST\n"
	"         partition HOST [HOST]\n"
	"         heal [HOST [HOST]]\n"
	"         link [HOST [HOST]] [latency TIME] [jitter TIME] [bandwidth RATE] [loss P%]\n"
	"         link [HOST [HOST]] reset\n"
	"         port down|up PORT\n"
	"         lid PORT LID\n"
	"         device remove|add NAME\n"
	"         address add PORT ADDRESS\n"
	"         address remove PORT IP\n"
	"         address change PORT IP ADDRESS\n"
	"         acm stop|start [HOST]\n"
	"WHICH    N for the Nth from now (1), all, or a share such as 10%\n"
	"PORT     its number in the status, or NAME, or NAME:N\n"
	"NAME     a device of your own host, or HOST/NAME\n"
	"DEVICE   ib|roce [name NAME] [address ADDRESS]... [port [address ADDRESS]...]\n"
	"ADDRESS  IP[/LENGTH] [interface NAME] [pkey PKEY] [remote], or host, or loopback\n"
	"\n"
	"Example: rdma-sim --fault 'reject request 2' -- ./my-test\n";

static _Noreturn void print_and_exit(const char *text)
{
	if (fputs(text, stdout) < 0 || fflush(stdout))
		fail("cannot write: %s", strerror(errno));
	exit(EXIT_SUCCESS);
}

static void append(char text[SIM_MAX_PAYLOAD], const char *separator, const char *part,
		   const char *option)
{
	const size_t used = strlen(text);
	const size_t room = SIM_MAX_PAYLOAD - used;

	/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): optarg is set. */
	if (!used && !part[strspn(part, " \t\r\n,=;")])
		fail("%s is empty; try --help", option);
	if ((size_t)snprintf(text + used, room, "%s%s", used ? separator : "", part) >= room)
		fail("%s takes at most %d bytes in all", option, SIM_MAX_PAYLOAD - 1);
}

static uint64_t parse_number(const char *option, const char *text)
{
	char *end;
	uint64_t number;

	errno = 0;
	number = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)text[0]) || *end || errno)
		fail("%s takes a decimal number below 2^64, not '%s'", option, text);
	return number;
}

static void take_host(const char *option, struct options *options)
{
	char name[16];

	for (options->host = 0; options->host < SIM_MAX_HOSTS; options->host++) {
		snprintf(name, sizeof(name), "host%u", options->host);
		options->has_host = !strcmp(name, optarg);
		if (options->has_host)
			return;
	}
	fail("%s takes a name from host0 to host%d, not '%s'", option, SIM_MAX_HOSTS - 1, optarg);
}

static unsigned int parse_host_count(const char *text)
{
	const uint64_t count = parse_number("--hosts", text);

	if (!count || count >= SIM_MAX_HOSTS)
		fail("--hosts takes a number from 1 to %d, not %s", SIM_MAX_HOSTS - 1, text);
	return (unsigned int)count;
}

/* Whether an option has been given that only a run of its own can obey. */
static bool needs_own_run(const struct options *options)
{
	return options->has_seed || options->trace || options->devices[0] || options->commands[0] ||
	       options->requires_traffic || options->memlock || options->hosts || options->capture;
}

static char *const *shell_command(char *const *words)
{
	static char shell[] = "/bin/sh";
	static char option[] = "-c";
	static char *argv[] = { shell, option, NULL, NULL };
	size_t size;
	FILE *line = open_memstream(&argv[2], &size);

	for (; line && *words; words++)
		fprintf(line, words[1] ? "%s " : "%s", *words);
	if (!line || fclose(line))
		fail("out of memory");
	return argv;
}

static void take_option(int letter, const char *given, struct options *options)
{
	switch (letter) {
	case 'n':
		if (!sim_name_is_valid(optarg, LONGEST_FABRIC_NAME))
			fail("--name takes 1 to %d %s", LONGEST_FABRIC_NAME, SIM_NAME_RULE);
		options->name = optarg;
		break;
	case 'N':
		options->hosts = parse_host_count(optarg);
		break;
	case 'H':
		take_host("--host", options);
		break;
	case 'R':
		take_host("--rsh", options);
		options->uses_shell = true;
		break;
	case 's':
		options->seed = parse_number("--seed", optarg);
		options->has_seed = true;
		break;
	case 't':
		options->trace = true;
		break;
	case 'r':
		options->requires_traffic = true;
		options->required_bytes = optarg ? parse_number("--require-traffic", optarg) : 0;
		break;
	case 'm':
		if (strcmp(optarg, "unlimited") != 0 && strcmp(optarg, "ulimit") != 0)
			parse_number("--memlock", optarg);
		options->memlock = optarg;
		break;
	case 'p':
		options->capture = optarg;
		break;
	case 'd':
		append(options->devices, ";", optarg, "--device");
		break;
	case 'f':
		append(options->commands, ";", optarg, "--fault");
		break;
	case 'c':
		if (needs_own_run(options) || options->has_host)
			fail("--control goes with no other option than --name");
		append(options->commands, "", optarg, "--control");
		options->is_control = true;
		break;
	case 'h':
		print_and_exit(help);
	case 'v':
		print_and_exit("rdma-sim " SIMULATOR_VERSION "\n");
	case ':':
		fail("%s needs a value; try --help", given);
	default:
		fail("unknown option %s; try --help", given);
	}
}

void options_parse(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "name", required_argument, NULL, 'n' },
		{ "hosts", required_argument, NULL, 'N' },
		{ "host", required_argument, NULL, 'H' },
		{ "rsh", required_argument, NULL, 'R' },
		{ "seed", required_argument, NULL, 's' },
		{ "trace", no_argument, NULL, 't' },
		{ "require-traffic", optional_argument, NULL, 'r' },
		{ "capture", required_argument, NULL, 'p' },
		{ "memlock", required_argument, NULL, 'm' },
		{ "device", required_argument, NULL, 'd' },
		{ "fault", required_argument, NULL, 'f' },
		{ "control", required_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ 0 },
	};

	while (!options->is_control && !options->uses_shell && optind < argc) {
		const char *given = argv[optind];
		const int letter = getopt_long(argc, argv, "+:h", known, NULL);

		if (letter < 0)
			break;
		take_option(letter, given, options);
	}
	while (options->is_control && optind < argc) {
		if (!strncmp(argv[optind], "--", 2))
			fail("%s must come before --control", argv[optind]);
		append(options->commands, " ", argv[optind++], "--control");
	}
	if (!options->is_control && optind >= argc)
		fail("no command given; try --help");
	if (options->hosts && options->host > options->hosts)
		fail("--hosts %u makes no host%u", options->hosts, options->host);
	if (options->has_host && !options->hosts && !options->name && needs_own_run(options))
		fail("without --name or --hosts, --host goes with no other option");
	options->argv = options->uses_shell ? shell_command(argv + optind) : argv + optind;
}
