// SPDX-License-Identifier: BSD-2-Clause
#include "ibacm.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/un.h>

#include "files.h"

enum {
	DEFAULT_TIMEOUT_MS = 5000,
	LONGEST_TIMEOUT_MS = 3600 * 1000,
	PROTOCOL_VERSION = 1,
	/* Asks for the daemon's counters, which starts no lookup. */
	OPCODE_COUNTERS = 2,
	OPCODE_REPLY = 0x80,
};

struct header {
	uint8_t version, opcode, status, selectors[3];
	__be16 length;
	uint64_t transaction;
};

static unsigned long number_or(const char *text, unsigned long max, unsigned long fallback)
{
	char *end;
	const unsigned long value = text ? strtoul(text, &end, 10) : 0;

	return text && end != text && !end[strspn(end, " \t\r\n")] && value <= max ? value
										   : fallback;
}

static int connect_to_daemon(const char *directory)
{
	const uint16_t port = number_or(read_line(directory, "ibacm.port").text, UINT16_MAX, 0);
	const struct sockaddr_in tcp = {
		.sin_family = AF_INET,
		.sin_port = htobe16(port),
		.sin_addr.s_addr = htobe32(INADDR_LOOPBACK),
	};
	struct sockaddr_un local = { .sun_family = AF_UNIX };
	const int fd = socket(port ? AF_INET : AF_UNIX, SOCK_STREAM, 0);

	attempt_check(fd < 0);
	if (port)
		attempt_check(connect(fd, (const struct sockaddr *)&tcp, sizeof(tcp)));
	else if (snprintf(local.sun_path, sizeof(local.sun_path), "%s/ibacm.sock", directory) <
		 (int)sizeof(local.sun_path))
		attempt_check(connect(fd, (const struct sockaddr *)&local, sizeof(local)));
	else
		attempt_fail(ENAMETOOLONG, "RDMACM_ACM_DIR is too long for a socket's name");
	return fd;
}

/*
 * The daemon dies of SIGPIPE if it answers on a Unix socket that the client has closed. So a daemon
 * that may be stopped gets no request until it has hung up on an empty connection.
 */
static int connect_once_reading(const char *directory)
{
	const int fd = connect_to_daemon(directory);
	struct sockaddr own = { 0 };

	attempt_check(getsockname(fd, &own, &(socklen_t){ sizeof(own) }));
	if (own.sa_family != AF_UNIX)
		return fd;
	attempt_check(shutdown(fd, SHUT_WR));
	attempt_check(recv(fd, &(char){ 0 }, 1, 0) < 0);
	return connect_to_daemon(directory);
}

static void ask_daemon(void *directory)
{
	struct header message = {
		.version = PROTOCOL_VERSION,
		.opcode = OPCODE_COUNTERS,
		.length = htobe16(sizeof(message)),
	};
	ssize_t size;
	int fd;

	attempt_step("connect to it");
	fd = connect_once_reading(*(const char **)directory);
	attempt_step("get an answer");
	attempt_check(send(fd, &message, sizeof(message), MSG_NOSIGNAL) < 0);
	size = recv(fd, &message, sizeof(message), MSG_WAITALL);
	attempt_check(size < 0);
	if (size != sizeof(message) || message.version != PROTOCOL_VERSION ||
	    message.opcode != (OPCODE_COUNTERS | OPCODE_REPLY))
		attempt_fail(EPROTO, size ? "what came is not ibacm's protocol" : "it hung up");
}

struct ibacm ibacm_probe_in(const char *directory, int timeout_ms, int limit_ms)
{
	struct ibacm ibacm = { .state = IBACM_DISABLED,
			       .directory = directory,
			       .timeout_ms = timeout_ms };

	if (!ibacm.timeout_ms)
		return ibacm;
	ibacm.attempt = attempt_run(ask_daemon, &ibacm.directory, sizeof(ibacm.directory),
				    MIN(ibacm.timeout_ms, limit_ms));
	if (!ibacm.attempt.error)
		ibacm.state = IBACM_ANSWERING;
	else if (ibacm.attempt.error == ENOENT || ibacm.attempt.error == ECONNREFUSED)
		ibacm.state = IBACM_ABSENT;
	else
		ibacm.state = ibacm.attempt.error == ETIME ? IBACM_SILENT : IBACM_UNUSABLE;
	return ibacm;
}

struct ibacm ibacm_probe(int limit_ms)
{
	const char *directory = getenv("RDMACM_ACM_DIR");
	const unsigned long timeout_ms =
		number_or(getenv("RDMACM_ACM_TIMEOUT_MS"), LONGEST_TIMEOUT_MS, DEFAULT_TIMEOUT_MS);

	return ibacm_probe_in(directory && directory[0] ? directory : "/run", (int)timeout_ms,
			      limit_ms);
}

const char *ibacm_state_name(enum ibacm_state state)
{
	static const char *const names[] = {
		[IBACM_ANSWERING] = "answering", [IBACM_ABSENT] = "absent",
		[IBACM_SILENT] = "silent",	 [IBACM_UNUSABLE] = "unusable",
		[IBACM_DISABLED] = "disabled",
	};

	return names[state];
}
