/* SPDX-License-Identifier: BSD-2-Clause */
/* What all the examples share: options, addresses and error messages. */
#ifndef EXAMPLES_CLI_H
#define EXAMPLES_CLI_H

#include <getopt.h>
#include <rdma/rdma_cma.h>
#include <stdint.h>

#define EXIT_USAGE 2

/* For a table of long options. next_long_option() answers this one itself. */
#define OPTION_VERSION 0x100
#define VERSION_OPTION                                       \
	{                                                    \
		"version", no_argument, NULL, OPTION_VERSION \
	}

/* getopt() plus --version, and -h and --help, which print @help. The rest is a usage error. */
int next_option(int argc, char **argv, const char *letters, const char *help);
/* getopt_long(), for programs that take operands. An unknown option is a usage error. */
int next_long_option(int argc, char **argv, const char *letters, const struct option *names);
/* Prints the program's name and release, and exits. */
_Noreturn void show_version(void);
/* Both exit with EXIT_USAGE. */
_Noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void suggest_help(void);

/* Each of these reads the argument of the current option, or exits with a usage error. */
uint32_t number_argument(uint32_t min, uint32_t max);
uint16_t port_argument(void);
/* Returns the argument's index in the NULL-terminated @words. */
unsigned int word_argument(const char *const *words);

enum address_format {
	FORMAT_NAME,
	FORMAT_IP,
	FORMAT_IPV6,
	FORMAT_GID
};

#define FORMAT_HELP "  -f FORMAT   read addresses as name (default), ip, ipv6 or gid\n"
enum address_format format_argument(void);

/* Where to connect or, without @remote, where to listen. */
struct address_spec {
	const char *remote;
	const char *local; /* NULL: any address */
	uint16_t port;
	enum address_format format;
	enum rdma_port_space port_space;
	enum ibv_qp_type qp_type;
};

/* Returns a list for rdma_create_ep() and rdma_freeaddrinfo(), or NULL after saying why. */
struct rdma_addrinfo *look_up(const struct address_spec *spec);
/* Turns the @hints that found the passive entry @source into those for connecting from it. */
void start_from(const struct rdma_addrinfo *source, struct rdma_addrinfo *hints);
/* The entry of @list for programs that call rdma_resolve_addr() or rdma_bind_addr() themselves. */
const struct rdma_addrinfo *plain_entry(const struct rdma_addrinfo *list);

/* strerror() and gai_strerror(), with plainer words for a few codes. */
const char *error_text(int error);
const char *lookup_error_text(int code, const struct rdma_addrinfo *hints);

/* Each of these prints one line on standard error and returns -1. */
int fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* @error is an errno value: errno itself after a CM call, the result of most verbs. */
int fail_call(const char *call, int error);
int fail_event(const struct rdma_cm_event *event);

#endif
