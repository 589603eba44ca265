// SPDX-License-Identifier: BSD-2-Clause
#include "sim/daemon/listeners.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/fd.h"
#include "common/macros.h"
#include "common/trace.h"
#include "sim/common/sockets.h"

enum {
	OVERFLOW_UID = 65534,
};

static struct sim_socket_name file_name;

/* In the hosts' user namespace, all other users look like the user "nobody". */
static bool is_other_user(const struct listener_set *set, pid_t pid)
{
	return set->origin == SIM_FROM_OUTSIDE && geteuid() == OVERFLOW_UID &&
	       (!pid || kill(pid, 0));
}

static void listener_ready(struct source *source, bool hung_up)
{
	static int (*const add_client[])(int fd, struct listener_set *set, pid_t pid) = {
		[SIM_SERVICE_CALLS] = daemon_add_client,
		[SIM_SERVICE_ACM] = acm_add_client,
		[SIM_SERVICE_NETLINK] = netlink_add_client,
	};
	const struct listener *listener = container_of(source, struct listener, source);
	struct listener_set *set = listener->set;
	pid_t pid = 0;
	int fd;

	/* A guest can shut down its copy of a listener. */
	if (hung_up) {
		loop_remove(source);
		return;
	}
	fd = loop_accept(source->fd, &pid);
	if (fd >= 0 &&
	    (is_other_user(set, pid) || add_client[listener - set->listeners](fd, set, pid)))
		fd_close(fd);
}

struct listener_set *listeners_new(enum sim_origin origin, unsigned int host)
{
	struct listener_set *set = malloc(sizeof(*set));

	if (!set)
		return NULL;
	*set = (struct listener_set){ .origin = origin, .host = host, .references = 1 };
	for (size_t i = 0; i < SIM_SERVICES; i++)
		set->listeners[i] = (struct listener){ { -1, listener_ready }, set };
	return set;
}

/* The socket for calls goes last: the next daemon of this name needs all three names. */
void listeners_close(struct listener_set *set)
{
	for (size_t i = SIM_SERVICES; i--;)
		if (set->listeners[i].source.fd >= 0)
			loop_remove(&set->listeners[i].source);
}

void listeners_put(struct listener_set *set)
{
	if (!set || --set->references)
		return;
	listeners_close(set);
	free(set);
}

int listeners_add(struct listener_set *set, enum sim_service service, int fd)
{
	struct source *source = &set->listeners[service].source;
	int ret;

	if (source->fd >= 0)
		return -EEXIST;
	source->fd = fd;
	ret = loop_add(source);
	if (ret)
		source->fd = -1;
	return ret;
}

int listeners_complete(struct listener_set *set, const char *fabric)
{
	for (enum sim_service service = 0; service < SIM_SERVICES; service++) {
		int ret;
		int fd;

		if (set->listeners[service].source.fd >= 0)
			continue;
		fd = sim_listen_for(fabric, service);
		if (fd < 0)
			return fd;
		ret = listeners_add(set, service, fd);
		if (ret) {
			fd_close(fd);
			return ret;
		}
	}
	return 0;
}

int listeners_answer_add(struct listener_set **added, struct call *call)
{
	const struct sim_new_listener *request = call->request;
	int listens = 0;
	int ret = hosts_check_running(request->host);

	if (ret)
		return ret;
	if (request->service >= SIM_SERVICES ||
	    getsockopt(call->request_fd, SOL_SOCKET, SO_ACCEPTCONN, &listens,
		       &(socklen_t){ sizeof(listens) }) ||
	    !listens || fd_set_nonblocking(call->request_fd, true))
		return -EINVAL;
	if (!*added)
		*added = listeners_new(SIM_FROM_GUEST, request->host);
	ret = *added ? listeners_add(*added, request->service, call->request_fd) : -ENOMEM;
	if (!ret)
		call->request_fd = -1;
	return ret;
}

/* A daemon that was killed has left its file behind. */
static int listen_on_file(const struct sim_socket_name *name)
{
	int fd = sim_listen_on(sim_socket(SOCK_SEQPACKET), name);

	if (fd != -EADDRINUSE)
		return fd;
	fd = sim_connect_to(sim_socket(SOCK_SEQPACKET), name);
	if (fd >= 0) {
		fd_close(fd);
		return -EADDRINUSE;
	}
	if (unlink(name->addr.sun_path))
		return last_error();
	return sim_listen_on(sim_socket(SOCK_SEQPACKET), name);
}

/* Without the file, the fabric still serves its own namespace and its hosts. */
int listeners_open_file(const char *name)
{
	static struct listener_set *set;
	const mode_t mask = umask(S_IRWXG | S_IRWXO);
	struct sim_socket_name wanted;
	char user[16];
	int fd;

	snprintf(user, sizeof(user), "%u", geteuid());
	fd = sim_file_name(name, user, &wanted) ? listen_on_file(&wanted) : -ENAMETOOLONG;
	umask(mask);
	if (fd < 0) {
		trace_error(NULL, "rdma-sim: no socket file for other namespaces: %s",
			    trace_result(fd));
		return fd == -EADDRINUSE ? fd : 0;
	}
	file_name = wanted;
	set = listeners_new(SIM_FROM_FILE, 0);
	return set ? listeners_add(set, SIM_SERVICE_CALLS, fd) : -ENOMEM;
}

void listeners_remove_file(void)
{
	if (file_name.size)
		unlink(file_name.addr.sun_path);
}
