// SPDX-License-Identifier: BSD-2-Clause
#include "cli.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <infiniband/ib.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Event statuses above zero, from the InfiniBand connection protocol. */
enum {
	REJECT_TIMEOUT = 4,
	REJECT_NO_LISTENER = 8,
	REJECT_CONSUMER = 28
};
enum {
	DATAGRAM_NO_LISTENER = 1,
	DATAGRAM_REFUSED = 2
};

/* The kernel lets this private code out, as for an IPv6 group on RoCE. libc has no text for it. */
#define KERNEL_ENOTSUPP 524

static int current_option;

void show_version(void)
{
	if (printf("%s " RDMA_CM_VERSION "\n", program_invocation_short_name) < 0 || fflush(stdout))
		err(EXIT_FAILURE, "cannot write the output");
	exit(EXIT_SUCCESS);
}

void suggest_help(void)
{
	fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
	exit(EXIT_USAGE);
}

void usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vwarnx(format, arguments);
	va_end(arguments);
	suggest_help();
}

int next_long_option(int argc, char **argv, const char *letters, const struct option *names)
{
	current_option = getopt_long(argc, argv, letters, names, NULL);
	if (current_option == '?')
		suggest_help();
	if (current_option == OPTION_VERSION)
		show_version();
	return current_option;
}

int next_option(int argc, char **argv, const char *letters, const char *help)
{
	static const struct option long_options[] = {
		{ "help", no_argument, NULL, 'h' },
		VERSION_OPTION,
		{ 0 },
	};
	char with_help[64];

	snprintf(with_help, sizeof(with_help), "%sh", letters);
	if (next_long_option(argc, argv, with_help, long_options) == 'h') {
		printf("%s  -h, --help  show this text\n  --version   show the version\n", help);
		exit(EXIT_SUCCESS);
	}
	if (current_option == -1) {
		if (optind < argc)
			usage_error("unexpected argument '%s'", argv[optind]);
		/* Show progress as it happens, through a pipe too. */
		setlinebuf(stdout);
	}
	return current_option;
}

uint32_t number_argument(uint32_t min, uint32_t max)
{
	char *end;
	unsigned long long value = strtoull(optarg, &end, strncasecmp(optarg, "0x", 2) ? 10 : 16);

	/* strtoull() alone would let blanks and signs through. */
	if (!isdigit((unsigned char)optarg[0]) || *end || value < min || value > max)
		usage_error("-%c needs a number from %u to %u, not '%s'", current_option, min, max,
			    optarg);
	return value;
}

uint16_t port_argument(void)
{
	const struct addrinfo hints = { .ai_family = AF_INET };
	struct addrinfo *service;
	uint16_t port;

	/* A service's name will do as well as its number. */
	if (!isalpha((unsigned char)optarg[0]) || getaddrinfo(NULL, optarg, &hints, &service))
		return number_argument(1, UINT16_MAX);
	port = ntohs(((const struct sockaddr_in *)service->ai_addr)->sin_port);
	freeaddrinfo(service);
	return port;
}

unsigned int word_argument(const char *const *words)
{
	for (unsigned int i = 0; words[i]; i++) {
		if (!strcasecmp(optarg, words[i]))
			return i;
	}
	usage_error("-%c does not take '%s'", current_option, optarg);
}

enum address_format format_argument(void)
{
	static const char *const formats[] = { "name", "ip", "ipv6", "gid", NULL };

	return word_argument(formats);
}

static struct rdma_addrinfo *get_addrinfo(const char *host, uint16_t port,
					  const struct rdma_addrinfo *hints)
{
	struct rdma_addrinfo *list;
	char service[sizeof("65535")];
	int result;

	snprintf(service, sizeof(service), "%u", port);
	result = rdma_getaddrinfo(host, service, hints, &list);
	if (!result)
		return list;
	if (result == -1 || result == EAI_SYSTEM)
		fail_call("rdma_getaddrinfo", errno);
	else
		fail("cannot resolve '%s': %s", host ? host : "*",
		     lookup_error_text(result, hints));
	return NULL;
}

void start_from(const struct rdma_addrinfo *source, struct rdma_addrinfo *hints)
{
	hints->ai_flags &= ~RAI_PASSIVE;
	hints->ai_family = source->ai_family;
	hints->ai_src_addr = source->ai_src_addr;
	hints->ai_src_len = source->ai_src_len;
}

struct rdma_addrinfo *look_up(const struct address_spec *spec)
{
	struct rdma_addrinfo hints = {
		.ai_flags = RAI_PASSIVE,
		.ai_port_space = spec->port_space,
		.ai_qp_type = spec->qp_type,
	};
	struct rdma_addrinfo *source = NULL, *list;

	if (spec->format != FORMAT_NAME)
		hints.ai_flags |= RAI_NUMERICHOST;
	if (spec->format == FORMAT_IPV6 || spec->format == FORMAT_GID) {
		hints.ai_flags |= RAI_FAMILY;
		hints.ai_family = spec->format == FORMAT_GID ? AF_IB : AF_INET6;
	}
	if (!spec->remote)
		return get_addrinfo(spec->local, spec->port, &hints);

	if (spec->local) {
		source = get_addrinfo(spec->local, 0, &hints);
		if (!source)
			return NULL;
		start_from(source, &hints);
	} else {
		hints.ai_flags &= ~RAI_PASSIVE;
	}
	list = get_addrinfo(spec->remote, spec->port, &hints);
	if (source)
		rdma_freeaddrinfo(source);
	return list;
}

const struct rdma_addrinfo *plain_entry(const struct rdma_addrinfo *list)
{
	/*
	 * With ibacm, an IP address yields an AF_IB entry first. That one reaches the listener only
	 * if its ai_connect is sent along, as rdma_create_ep() arranges. The IP entry follows it.
	 */
	while (list->ai_connect_len && list->ai_next)
		list = list->ai_next;
	return list;
}

const char *error_text(int error)
{
	if (error == ENODEV)
		return "no usable RDMA device";
	return strerror(error == KERNEL_ENOTSUPP ? EOPNOTSUPP : error);
}

const char *lookup_error_text(int code, const struct rdma_addrinfo *hints)
{
	if (hints->ai_family == AF_IB && (code == EAI_NONAME || code == EAI_ADDRFAMILY))
		return "not a GID, which is written like an IPv6 address";
	return gai_strerror(code);
}

int fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	flockfile(stderr);
	vwarnx(format, arguments);
	funlockfile(stderr);
	va_end(arguments);
	return -1;
}

int fail_call(const char *call, int error)
{
	/* A provider may also return -1 and set errno, negate the code, or give no code at all. */
	if (error == -1)
		error = errno;
	return fail("%s: %s", call, error_text(error ? abs(error) : EIO));
}

static const char *event_cause(const struct rdma_cm_event *event)
{
	if (event->status < 0)
		return strerror(-event->status);

	switch (event->event) {
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return "the RDMA device was removed";
	case RDMA_CM_EVENT_DISCONNECTED:
		return "the peer disconnected";
	case RDMA_CM_EVENT_REJECTED:
		if (event->status == REJECT_NO_LISTENER)
			return "nothing listens on that port";
		if (event->status == REJECT_TIMEOUT)
			return "the peer gave up";
		if (event->status == REJECT_CONSUMER)
			return "the peer refused";
		return "InfiniBand reject reason";
	case RDMA_CM_EVENT_UNREACHABLE:
		if (event->status == DATAGRAM_NO_LISTENER)
			return "nothing listens on that port";
		if (event->status == DATAGRAM_REFUSED)
			return "the peer refused";
		return "InfiniBand service lookup status";
	default:
		return "unexpected event";
	}
}

int fail_event(const struct rdma_cm_event *event)
{
	return fail("%s (%s, status %d)", event_cause(event), rdma_event_str(event->event),
		    event->status);
}
