// SPDX-License-Identifier: BSD-2-Clause
#include "simulator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "process.h"

#define NAME_PREFIX "rdma-sim/"

bool on_simulator(void)
{
	return getenv("RDMA_SIM_FABRIC");
}

long simulator_counter(const char *name)
{
	char text[64];
	long count = -1;
	FILE *output;

	snprintf(text, sizeof(text), "exec fabric counter %s", name);
	output = popen(text, "re"); /* NOLINT(cert-env33-c) */
	if (!output)
		return -1;
	if (fgets(text, sizeof(text), output))
		count = strtol(text, NULL, 10);
	return pclose(output) ? -1 : count;
}

static bool is_simulators(const struct sockaddr_un *name)
{
	return !name->sun_path[0] && !strncmp(name->sun_path + 1, NAME_PREFIX, strlen(NAME_PREFIX));
}

const char *simulator_descriptor_path(int fd)
{
	struct sockaddr_un own = { 0 }, peer = { 0 };
	struct stat status;

	if (!on_simulator() || fstat(fd, &status) ||
	    getsockname(fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) - 1 }) ||
	    own.sun_family != AF_UNIX)
		return NULL;
	if (S_ISCHR(status.st_mode))
		return CHANNEL_NODE;
	if (status.st_mode == (S_IFSOCK | 0666))
		return VERBS_NODES;
	getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) - 1 });
	/*
	 * A connection to the simulated ACM replaces one to ibacm, so it counts as the library's.
	 */
	if (is_simulators(&peer) && !strcmp(strrchr(peer.sun_path + 1, '/'), "/acm"))
		return NULL;
	return is_simulators(&own) || is_simulators(&peer) ? "" : NULL;
}

/* A simulated completion channel is a socket that is connected to itself. */
static bool is_completion_channel(int fd)
{
	struct sockaddr_un own = { 0 }, peer = { 0 };

	return !getsockname(fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) }) &&
	       !getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) }) &&
	       own.sun_family == AF_UNIX && own.sun_path[1] && !memcmp(&own, &peer, sizeof(own));
}

long simulator_system_call(const char *line)
{
	char *rest;
	const long number = strtol(line, &rest, 10);
	const int fd = (int)strtol(rest, &rest, 16);
	const char *path = number == SYS_recvfrom ? simulator_descriptor_path(fd) : NULL;

	if (path)
		return strcmp(path, CHANNEL_NODE) ? SYS_read : SYS_write;
	return number == SYS_recvfrom && is_completion_channel(fd) ? SYS_read : number;
}
