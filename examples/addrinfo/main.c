// SPDX-License-Identifier: BSD-2-Clause
/* rdma_addrinfo: shows what rdma_getaddrinfo() returns. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <infiniband/ib.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "../cli.h"
#include "addrinfo.h"

static const char help[] =
	"Usage: rdma_addrinfo [OPTION]... NODE [SERVICE]\n"
	"Show what a host name, IP address or GID resolves to, and who answered.\n"
	"SERVICE is a port's number or name. With a SERVICE, NODE may be '' for none.\n"
	"\n"
	"  -j, --json              print one JSON object, for errors too\n"
	"  -p, --passive           find an address to listen on\n"
	"  -n, --numeric           look up no host name; ibacm answers only from its cache\n"
	"  -N, --no-route          take a route only from ibacm's cache\n"
	"  -f, --family FAMILY     read addresses as any (default), ipv4, ipv6 or gid\n"
	"  -t, --qp-type TYPE      rc, uc, ud, xrc-send or xrc-recv (default: suits the space)\n"
	"  -P, --port-space SPACE  tcp, udp, ib or ipoib (default: tcp, or udp for ud)\n"
	"  -s, --source ADDRESS    the local address to start from\n"
	"  -h, --help              show this text\n"
	"  --version               show the version\n";

struct query {
	const char *node, *service, *source;
	struct rdma_addrinfo hints;
	bool json;
};

enum failure_kind {
	FAILURE_NONE,
	FAILURE_USAGE,
	FAILURE_LOOKUP,
	FAILURE_SYSTEM
};

/* The first failure. It is shown only at the end, since --json may follow a bad option. */
static struct {
	enum failure_kind kind;
	char *message; /* NULL if memory ran out */
} failure;

__attribute__((format(printf, 2, 3))) static void note_failure(enum failure_kind kind,
							       const char *format, ...)
{
	va_list arguments;

	if (failure.kind)
		return;
	failure.kind = kind;
	va_start(arguments, format);
	if (vasprintf(&failure.message, format, arguments) < 0)
		failure.message = NULL;
	va_end(arguments);
}

static int named_argument(const char *what, const struct name *names)
{
	for (; names->word; names++) {
		if (!strcasecmp(optarg, names->word))
			return names->value;
	}
	note_failure(FAILURE_USAGE, "'%s' is no %s", optarg, what);
	return 0;
}

static void take_option(struct query *query, int option, const char *word)
{
	static const struct name formats[] = {
		{ "any", AF_UNSPEC },
		{ "ipv4", AF_INET },
		{ "ipv6", AF_INET6 },
		{ "gid", AF_IB },
		{ 0 },
	};

	switch (option) {
	case 'h':
		fputs(help, stdout);
		exit(EXIT_SUCCESS);
	case OPTION_VERSION:
		show_version();
	case 'j':
		query->json = true;
		break;
	case 'p':
		query->hints.ai_flags |= RAI_PASSIVE;
		break;
	case 'n':
		query->hints.ai_flags |= RAI_NUMERICHOST;
		break;
	case 'N':
		query->hints.ai_flags |= RAI_NOROUTE;
		break;
	case 'f':
		query->hints.ai_family = named_argument("family", formats);
		break;
	case 't':
		query->hints.ai_qp_type = named_argument("QP type", qp_types);
		break;
	case 'P':
		query->hints.ai_port_space = named_argument("port space", port_spaces);
		break;
	case 's':
		query->source = optarg;
		break;
	case ':':
		note_failure(FAILURE_USAGE, "'%s' requires an argument", word);
		break;
	default:
		/* For a long option optopt is 0, or its letter if it was given a needless value. */
		if (optopt && !strchr("jpnNh", optopt))
			note_failure(FAILURE_USAGE, "invalid option '-%c'", optopt);
		else
			note_failure(FAILURE_USAGE, "invalid option '%s'", word);
	}
}

/* The C library would keep a number's low 16 bits and say nothing. */
static bool is_beyond_ports(const char *service)
{
	char *end;

	return strtoull(service, &end, 10) > UINT16_MAX && !*end;
}

static void parse_query(int argc, char **argv, struct query *query)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "passive", no_argument, NULL, 'p' },
		{ "numeric", no_argument, NULL, 'n' },
		{ "no-route", no_argument, NULL, 'N' },
		{ "family", required_argument, NULL, 'f' },
		{ "qp-type", required_argument, NULL, 't' },
		{ "port-space", required_argument, NULL, 'P' },
		{ "source", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		VERSION_OPTION,
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, ":jpnNf:t:P:s:h", options, NULL)) != -1)
		take_option(query, option, argv[optind - 1]);
	if (optind < argc && argv[optind][0])
		query->node = argv[optind];
	if (optind + 1 < argc && argv[optind + 1][0])
		query->service = argv[optind + 1];

	if (optind + 2 < argc)
		note_failure(FAILURE_USAGE, "unexpected argument '%s'", argv[optind + 2]);
	if (!query->node && !query->service)
		note_failure(FAILURE_USAGE, "name a NODE to resolve");
	if (query->service && is_beyond_ports(query->service))
		note_failure(FAILURE_USAGE, "a port is from 0 to 65535, not '%s'", query->service);
	if (query->source && (query->hints.ai_flags & RAI_PASSIVE))
		note_failure(FAILURE_USAGE,
			     "with --passive NODE is the source; leave --source out");

	if (query->hints.ai_family)
		query->hints.ai_flags |= RAI_FAMILY;
	if (query->hints.ai_family == AF_IB)
		query->hints.ai_flags |= RAI_NUMERICHOST;
}

static struct rdma_addrinfo *resolve(const char *node, const char *service,
				     const struct rdma_addrinfo *hints)
{
	struct rdma_addrinfo *list;
	const int result = rdma_getaddrinfo(node, service, hints, &list);

	if (!result)
		return list;
	if (result == -1 || result == EAI_SYSTEM)
		note_failure(FAILURE_SYSTEM, "rdma_getaddrinfo: %s", error_text(errno));
	else if (result == EAI_SERVICE && service)
		note_failure(FAILURE_LOOKUP, "cannot resolve the service '%s': %s", service,
			     gai_strerror(result));
	else
		note_failure(FAILURE_LOOKUP, "cannot resolve '%s': %s", node ? node : "",
			     lookup_error_text(result, hints));
	return NULL;
}

static struct rdma_addrinfo *answer(const struct query *query)
{
	struct rdma_addrinfo hints = query->hints;
	struct rdma_addrinfo *source, *list;

	if (!query->source)
		return resolve(query->node, query->service, &hints);

	hints.ai_flags |= RAI_PASSIVE;
	source = resolve(query->source, NULL, &hints);
	if (!source)
		return NULL;
	start_from(source, &hints);
	list = resolve(query->node, query->service, &hints);
	rdma_freeaddrinfo(source);
	return list;
}

static const char *failure_message(void)
{
	return failure.message ? failure.message : strerror(ENOMEM);
}

static void show_as_json(const struct query *query, const struct rdma_addrinfo *list)
{
	static const char *const kinds[] = {
		[FAILURE_USAGE] = "usage",
		[FAILURE_LOOKUP] = "lookup",
		[FAILURE_SYSTEM] = "system",
	};
	struct json json = { .out = stdout };

	json_open_object(&json, NULL);
	json_string(&json, "node", query->node);
	json_string(&json, "service", query->service);
	if (list) {
		print_json(&json, list);
	} else {
		json_open_object(&json, "error");
		json_string(&json, "kind", kinds[failure.kind]);
		json_string(&json, "message", failure_message());
		json_close_object(&json);
	}
	json_close_object(&json);
}

static void show_failure(void)
{
	/* The message quotes arguments, which must not control the terminal. */
	for (char *next = failure.message; next && *next; next++) {
		if (!isprint((unsigned char)*next))
			*next = '?';
	}
	fail("%s", failure_message());
	if (failure.kind == FAILURE_USAGE)
		suggest_help();
}

int main(int argc, char **argv)
{
	struct query query = { 0 };
	struct rdma_addrinfo *list;

	parse_query(argc, argv, &query);
	list = failure.kind ? NULL : answer(&query);
	if (query.json)
		show_as_json(&query, list);
	else if (list)
		print_text(list);
	else
		show_failure();
	rdma_freeaddrinfo(list);
	free(failure.message);

	if (fflush(stdout) || ferror(stdout)) {
		fail_call("cannot write the output", errno);
		return EXIT_FAILURE;
	}
	if (failure.kind == FAILURE_USAGE)
		return EXIT_USAGE;
	return failure.kind ? EXIT_FAILURE : EXIT_SUCCESS;
}
