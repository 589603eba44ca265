// SPDX-License-Identifier: BSD-2-Clause
/* Redirects ibacm's clients from the machine's ibacm to the daemon's ACM. */
#include "sim/libc/wrappers.h"

#include <string.h>

#include "common/api.h"
#include "sim/common/sockets.h"
#include "sim/libc/session.h"

DECLARE_NEXT(connect)

/* Whether `path` is `name`, with or without /var before it. It may fill `room` with no NUL. */
static bool is_in_run(const char *path, size_t room, const char *name)
{
	static const char var[] = "/var";
	const size_t skipped =
		room > strlen(var) && !strncmp(path, var, strlen(var)) ? strlen(var) : 0;

	return strnlen(path, room) == skipped + strlen(name) &&
	       !memcmp(path + skipped, name, strlen(name)) && session_fabric();
}

bool acm_hides(const char *path)
{
	if (!path || !is_in_run(path, sizeof("/var/run/ibacm.port"), "/run/ibacm.port"))
		return false;
	errno = ENOENT;
	return true;
}

static bool is_ibacm(const struct sockaddr *addr, socklen_t size)
{
	const size_t start = offsetof(struct sockaddr_un, sun_path);

	return addr && size > start && addr->sa_family == AF_UNIX &&
	       is_in_run((const char *)addr + start, size - start, "/run/ibacm.sock");
}

static bool acm_is_stopped(void)
{
	const struct sim_topology_page *page = session_topology_page();

	return page && page->acm_is_stopped[session_host()];
}

API int connect(int fd, ADDRESS_ARGUMENT addr, socklen_t size)
{
	struct sim_socket_name name;

	if (netlink_identify(fd))
		return 0;
	if (!is_ibacm(ADDRESS_IN(addr), size))
		return NEXT(connect)(fd, addr, size);
	if (acm_is_stopped())
		return api_errno(-ECONNREFUSED);
	name = sim_socket_name(session_fabric(), SIM_ACM_SOCKET);
	ADDRESS_IN(addr) = (const struct sockaddr *)&name.addr;
	if (NEXT(connect)(fd, addr, name.size))
		return -1;
	if (sim_peer_is_own(fd, NULL))
		return 0;
	shutdown(fd, SHUT_RDWR);
	errno = EACCES;
	return -1;
}
