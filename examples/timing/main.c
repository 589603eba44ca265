// SPDX-License-Identifier: BSD-2-Clause
/* cmtime: times each step in the life of a connection, with many taking each step together. */
#include <err.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <string.h>

#include "../address.h"
#include "timing.h"

#define DEFAULT_PORT	7471
#define MAX_CONNECTIONS 1000000
#define MAX_TIMEOUT_MS	3600000
#define MAX_THREADS	1024
#define MAX_DELAY_US	100000
#define MAX_QPN		0xffffff

static const char help[] =
	"Usage: cmtime [OPTION]...                     (server)\n"
	"       cmtime -s SERVER [OPTION]...           (client)\n"
	"       cmtime -C CONTROLLER [-L] [OPTION]...  (each instance of a group)\n"
	"Time the steps of making and ending connections. The server runs until it is stopped.\n"
	"In a group, each client connects to each listener, and all print their times and exit.\n"
	"\n"
	"  -s SERVER   be the client of this server\n"
	"  -C ADDRESS  join the group that the first instance on this address controls\n"
	"  -b ADDRESS  local address to bind to\n"
	"  -B NAME     bind to the address of this interface\n" FORMAT_HELP
	"  -p PORT     the server's port, or the controller's TCP port (default 7471)\n"
	"  -c COUNT    a client's connections to each server (default 100)\n"
	"  -r COUNT    retries when resolving an address or a route (default 2)\n"
	"  -t MS       time-out for each of those attempts (default 2000)\n"
	"  -L          in a group, be a listener\n"
	"  -P COUNT    the number of instances in the group (default 2)\n"
	"  -n COUNT    in a group, the threads that make the calls (default 1)\n"
	"  -m US       in a group, sleep this long in place of each call on a QP\n"
	"  -q NUMBER   in a group, the first QP number of connections without QPs\n"
	"  -S          in a group of 2, time TCP sockets instead\n";

/* An IPv4 address is best, and a link-local one is worst. */
static int rank_of(const struct sockaddr *address)
{
	if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
		return 0;
	if (address->sa_family == AF_INET)
		return 3;
	return IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)address)->sin6_addr) ? 1 : 2;
}

static const char *interface_address(const char *name)
{
	static struct host_text host;
	struct ifaddrs *list;
	int best = 0;

	if (getifaddrs(&list))
		err(EXIT_FAILURE, "getifaddrs");
	for (const struct ifaddrs *each = list; each; each = each->ifa_next) {
		if (!strcmp(each->ifa_name, name) && rank_of(each->ifa_addr) > best) {
			best = rank_of(each->ifa_addr);
			host = address_host(each->ifa_addr);
		}
	}
	freeifaddrs(list);
	if (!best)
		errx(EXIT_FAILURE, "no interface named '%s' has an IP address", name);
	return host.text;
}

/* Returns false for an option that is not only for groups. */
static bool take_group_option(struct options *options, int option)
{
	if (option == 'L')
		options->is_listener = true;
	else if (option == 'P')
		options->peers = number_argument(2, MAX_PEERS);
	else if (option == 'n')
		options->threads = number_argument(1, MAX_THREADS);
	else if (option == 'm')
		options->mimic_delay_us = number_argument(0, MAX_DELAY_US);
	else if (option == 'q')
		options->first_qpn = number_argument(2, MAX_QPN);
	else if (option == 'S')
		options->uses_sockets = true;
	else
		return false;
	options->mimics_qps |= option == 'm';
	return true;
}

static void parse_options(int argc, char **argv, struct options *options)
{
	const char *interface = NULL;
	int option, group_option = 0;

	while ((option = next_option(argc, argv, "s:C:b:B:f:p:c:r:t:LP:n:m:q:S", help)) != -1) {
		if (take_group_option(options, option))
			group_option = option;
		else if (option == 's')
			options->spec.remote = optarg;
		else if (option == 'C')
			options->controller = optarg;
		else if (option == 'b')
			options->spec.local = optarg;
		else if (option == 'B')
			interface = optarg;
		else if (option == 'f')
			options->spec.format = format_argument();
		else if (option == 'p')
			options->spec.port = port_argument();
		else if (option == 'c')
			options->count = number_argument(1, MAX_CONNECTIONS);
		else if (option == 'r')
			options->retries = number_argument(0, INT32_MAX);
		else
			options->timeout_ms = number_argument(1, MAX_TIMEOUT_MS);
	}
	if (group_option && !options->controller)
		usage_error("-%c needs -C", group_option);
	if (options->controller && options->spec.remote)
		usage_error("give either -s or -C");
	if (interface && options->spec.local)
		usage_error("give either -b or -B");
	if (options->uses_sockets && options->peers != 2)
		usage_error("-S needs a group of 2");
	if (options->spec.format == FORMAT_GID &&
	    (interface || options->uses_sockets || (options->controller && !options->spec.local)))
		usage_error("-f gid goes with neither -B nor -S, and in a group it needs -b");
	if (interface)
		options->spec.local = interface_address(interface);
}

int main(int argc, char **argv)
{
	static struct options options = {
		.spec = { .port = DEFAULT_PORT, .port_space = RDMA_PS_TCP, .qp_type = IBV_QPT_RC },
		.count = 100,
		.retries = 2,
		.timeout_ms = 2000,
		.peers = 2,
		.threads = 1,
	};

	parse_options(argc, argv, &options);
	if (!options.controller)
		return run_pair(&options) ? EXIT_FAILURE : EXIT_SUCCESS;
	if (options.uses_sockets)
		run_socket_baseline(&options);
	else
		run_group(&options);
	return EXIT_SUCCESS;
}
