// SPDX-License-Identifier: BSD-2-Clause
/* rdma_stat: lists the rsockets and the preloaded connections of running processes. */
#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../cli.h"
#include "sample.h"

static const char help[] =
	"Usage: rdma_stat [OPTION]...\n"
	"List the rsockets of your running processes, and their connections under the preload\n"
	"library: which are on RDMA, and why the rest are on TCP. Root sees every process.\n"
	"\n"
	"  -a, --all               also show listening and unconnected sockets\n"
	"  -l, --listening         show only listening sockets\n"
	"  -S, --state STATE       only sockets in this state, such as established\n"
	"  -t, --transport NAME    only sockets on rdma, tcp or udp\n"
	"  -p, --pid PID           only this process\n"
	"  -c, --command NAME      only processes with this name\n"
	"  -A, --address ADDRESS   only sockets with this IP address or GID at either end\n"
	"  -P, --port PORT         only sockets with this port at either end\n"
	"  -d, --device NAME       only sockets on this RDMA device\n"
	"  -s, --summary           show only the processes' totals\n"
	"  -i, --interval SECONDS  repeat, with rates\n"
	"  -n, --count N           stop after N reports\n"
	"  -j, --json              print one JSON object for each report\n"
	"  -m, --prometheus        print Prometheus's text format\n"
	"  -h, --help              show this text\n"
	"  --version               show the version\n";

struct options {
	struct filter filter;
	bool is_summary;
	double interval; /* in seconds, or 0 */
	uint32_t count;	 /* or 0 for no limit */
	void (*print)(const struct sample *sample, const struct view *view);
};

static double interval_argument(void)
{
	char *end;
	const double seconds = strtod(optarg, &end);

	if (*end || !(seconds >= 0.01 && seconds <= 86400))
		usage_error("the interval must be from 0.01 to 86400 seconds");
	return seconds;
}

/* An IPv4 address becomes an IPv4-mapped one. */
static struct in6_addr host_argument(void)
{
	struct in6_addr host = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

	if (inet_pton(AF_INET, optarg, &host.s6_addr32[3]) != 1 &&
	    inet_pton(AF_INET6, optarg, &host) != 1)
		usage_error("the address must be a numeric IP address or a GID");
	return host;
}

static void take_filter(struct filter *filter, int option)
{
	filter->shows_all |= option == 'a';
	filter->has_host |= option == 'A';
	if (option == 'l')
		filter->state = STAT_LISTEN;
	else if (option == 'S')
		filter->state = (uint8_t)(word_argument(state_names + 1) + 1);
	else if (option == 't')
		filter->transport = word_argument(transport_names);
	else if (option == 'p')
		filter->pid = (pid_t)number_argument(1, INT32_MAX);
	else if (option == 'c')
		filter->command = optarg;
	else if (option == 'A')
		filter->host = host_argument();
	else if (option == 'P')
		filter->port = (uint16_t)number_argument(1, UINT16_MAX);
	else if (option == 'd')
		filter->device = optarg;
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option names[] = {
		{ "all", no_argument, NULL, 'a' },
		{ "listening", no_argument, NULL, 'l' },
		{ "state", required_argument, NULL, 'S' },
		{ "transport", required_argument, NULL, 't' },
		{ "pid", required_argument, NULL, 'p' },
		{ "command", required_argument, NULL, 'c' },
		{ "address", required_argument, NULL, 'A' },
		{ "port", required_argument, NULL, 'P' },
		{ "device", required_argument, NULL, 'd' },
		{ "summary", no_argument, NULL, 's' },
		{ "interval", required_argument, NULL, 'i' },
		{ "count", required_argument, NULL, 'n' },
		{ "json", no_argument, NULL, 'j' },
		{ "prometheus", no_argument, NULL, 'm' },
		{ "help", no_argument, NULL, 'h' },
		VERSION_OPTION,
		{ 0 },
	};
	struct options options = { .filter.transport = TRANSPORTS };
	bool json = false, prometheus = false;
	int option;

	while ((option = next_long_option(argc, argv, "alS:t:p:c:A:P:d:si:n:jmh", names)) != -1) {
		if (option == 'h') {
			fputs(help, stdout);
			exit(EXIT_SUCCESS);
		}
		take_filter(&options.filter, option);
		options.is_summary |= option == 's';
		json |= option == 'j';
		prometheus |= option == 'm';
		if (option == 'i')
			options.interval = interval_argument();
		if (option == 'n')
			options.count = number_argument(1, UINT32_MAX);
	}
	if (optind < argc)
		usage_error("it takes only options");
	if (prometheus && (json || options.interval > 0 || options.count))
		usage_error("--prometheus prints one report, and no JSON");
	if (options.count && options.interval <= 0)
		options.interval = 1;
	options.print = json ? print_json : print_text;
	if (prometheus)
		options.print = print_prometheus;
	return options;
}

static int explain_missing_process(pid_t pid)
{
	if (kill(pid, 0) && errno == ESRCH)
		return fail("there is no process %d", pid);
	return fail("process %d has no rsocket and no preload library, or only root may inspect it",
		    pid);
}

static int report(const struct options *options, struct sample *sample)
{
	struct view view = { .is_summary = options->is_summary,
			     .has_rates = options->interval > 0 };

	if (sample->unreadable)
		fail("%u processes use a newer release, whose rdma_stat can show them",
		     sample->unreadable);
	else if (options->filter.pid && !sample->process_count)
		return explain_missing_process(options->filter.pid);
	filter_apply(&options->filter, sample, &view);
	options->print(sample, &view);
	free(view.connections);
	return fflush(stdout) || ferror(stdout) ? fail_call("write", errno) : 0;
}

static void pause_for(double seconds)
{
	const time_t whole = (time_t)seconds;

	nanosleep(&(struct timespec){ whole, (long)((seconds - (double)whole) * 1e9) }, NULL);
}

int main(int argc, char **argv)
{
	const struct options options = parse_options(argc, argv);
	struct sample sample = sample_take(options.filter.pid);
	int ret = report(&options, &sample);

	for (uint32_t done = 1; !ret && options.interval > 0 && done != options.count; done++) {
		struct sample earlier = sample;

		pause_for(options.interval);
		sample = sample_take(options.filter.pid);
		sample_add_rates(&sample, &earlier);
		sample_free(&earlier);
		ret = report(&options, &sample);
	}
	sample_free(&sample);
	return ret ? EXIT_FAILURE : EXIT_SUCCESS;
}
