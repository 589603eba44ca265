// SPDX-License-Identifier: BSD-2-Clause
/* Copies a file over a stream rsocket. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "copy.h"

#define DEFAULT_PORT  7427
#define MAX_TIMEOUT_S 86400

static const char help[] =
	"Usage: rcopy [OPTION]...                              (server)\n"
	"       rcopy SOURCE SERVER[:DESTINATION] [OPTION]...  (client)\n"
	"Copy a file to a server. DESTINATION is SOURCE unless given. Put an IPv6 address or a\n"
	"GID in brackets. The server runs until it is stopped, and lets anyone write to its "
	"directory.\n"
	"\n"
	"  -p PORT     the server's port (default 7427)\n"
	"  -b ADDRESS  local address to bind to\n" FORMAT_HELP
	"  -d DIR      the server stores files only under this directory (default: .)\n"
	"  -w SECONDS  the server drops a client that is silent so long (default 60; 0: never)\n"
	"  -h, --help  show this text\n"
	"  --version   show the version\n";

/* Cuts SERVER[:DESTINATION] in two. Returns the destination, or NULL. */
static const char *split_target(char *target, const char **server)
{
	char *end = strchrnul(target, ':');

	*server = target;
	if (target[0] == '[') {
		end = strchr(target, ']');
		if (!end || (end[1] && end[1] != ':'))
			usage_error("'%s' should look like [ADDRESS]:DESTINATION", target);
		*end++ = '\0';
		++*server;
	}
	if (*end)
		*end++ = '\0';
	if (!**server)
		usage_error("the server's name is empty");
	return *end ? end : NULL;
}

int main(int argc, char **argv)
{
	static const struct option names[] = {
		{ "help", no_argument, NULL, 'h' },
		VERSION_OPTION,
		{ 0 },
	};
	struct address_spec spec = { .port = DEFAULT_PORT,
				     .port_space = RDMA_PS_TCP,
				     .qp_type = IBV_QPT_RC };
	struct sock sock = { .fd = -1, .blocking = true };
	unsigned int timeout_s = 60;
	const char *directory = ".";
	int option, result;

	while ((option = next_long_option(argc, argv, "p:b:f:d:w:h", names)) != -1) {
		if (option == 'p')
			spec.port = port_argument();
		else if (option == 'b')
			spec.local = optarg;
		else if (option == 'f')
			spec.format = format_argument();
		else if (option == 'd')
			directory = optarg;
		else if (option == 'w')
			timeout_s = number_argument(0, MAX_TIMEOUT_S);
		else
			return fputs(help, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
	}
	setlinebuf(stdout);

	if (optind == argc) {
		result = receive_files(&sock, &spec, directory, timeout_s);
	} else if (optind + 2 == argc) {
		const char *source = argv[optind];
		const char *name = split_target(argv[optind + 1], &spec.remote);

		result = send_file(&sock, &spec, source, name ? name : source);
	} else {
		usage_error("give a source and a server, or neither");
	}
	sock_close(&sock);
	return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
