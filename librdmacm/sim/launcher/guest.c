// SPDX-License-Identifier: BSD-2-Clause
/*
 * Joining a named fabric from another network namespace, where the daemon's abstract sockets do not
 * exist. The launcher makes them, and passes them to the daemon through the fabric's socket file.
 */
#include "sim/launcher/launcher.h"

#include <glob.h>
#include <stdio.h>

#include "sim/common/sockets.h"

/* The file's name has the user's number, which may differ in this user namespace. */
int guest_open_session(const char *name, struct sim_welcome *welcome)
{
	struct sim_socket_name pattern;
	int session = -ENODEV;
	glob_t found;

	if (!sim_file_name(name, "*", &pattern) || glob(pattern.addr.sun_path, 0, NULL, &found))
		return session;
	for (size_t i = 0; session == -ENODEV && i < found.gl_pathc; i++) {
		struct sim_socket_name file;
		int fd;

		if (!sim_file_name(name, strrchr(found.gl_pathv[i], '@') + 1, &file))
			continue;
		fd = sim_connect_to(sim_socket(SOCK_SEQPACKET), &file);
		if (fd >= 0)
			session = sim_greet(fd, welcome, NULL);
	}
	globfree(&found);
	return session;
}

static int add_listener(int session, const char *fabric, struct sim_new_listener request)
{
	const int fd = sim_listen_for(fabric, request.service);
	struct sim_exchange exchange = { .request = &request,
					 .request_size = sizeof(request),
					 .request_fd = &fd };
	int ret;

	if (fd < 0)
		return fd;
	ret = sim_call_on(session, SIM_CALL_ADD_LISTENER, &exchange);
	close(fd);
	return ret;
}

int guest_add_listeners(int session, const char *fabric, unsigned int host)
{
	int ret = 0;

	/* A launcher that finds the socket for calls must find the others too. */
	for (uint32_t service = SIM_SERVICES; !ret && service--;)
		ret = add_listener(session, fabric, (struct sim_new_listener){ host, service });
	if (ret == -ENXIO || ret == -EHOSTDOWN)
		host_refuse(host, ret);
	/* Another launcher in this namespace was first. */
	return ret == -EADDRINUSE ? 0 : ret;
}
