// SPDX-License-Identifier: BSD-2-Clause
/*
 * An RDMA netlink socket is a connection to the daemon, which speaks the kernel's protocol. These
 * wrappers give it netlink's addresses and options. The host's real devices stay hidden.
 */
#include <linux/netlink.h>
#include <poll.h>
#include <sys/param.h>

#include "common/api.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/macros.h"
#include "sim/common/sockets.h"
#include "sim/libc/session.h"
#include "sim/libc/wrappers.h"

enum {
	TRACKED_DESCRIPTORS = 4096,
	/* Reached only by a message that gets no answer, or if the daemon is stopped. */
	ANSWER_TIMEOUT_MS = 2000,
};

DECLARE_NEXT(socket)
DECLARE_NEXT(bind)
DECLARE_NEXT(getsockname)
DECLARE_NEXT(setsockopt)
DECLARE_NEXT(send)
DECLARE_NEXT(sendto)
DECLARE_NEXT(sendmsg)
DECLARE_NEXT(recvfrom)
DECLARE_NEXT(recvmsg)

/* Keeps other sockets from paying for a check. The last element stands for all higher numbers. */
static atomic_bool was_netlink[TRACKED_DESCRIPTORS + 1];

bool netlink_identify(int fd)
{
	struct sim_socket_name wanted;
	struct sockaddr_un peer;
	socklen_t size = sizeof(peer);
	bool matches;
	int error;

	if (fd < 0 || !was_netlink[MIN(fd, TRACKED_DESCRIPTORS)])
		return false;
	error = errno;
	wanted = sim_socket_name(session_fabric(), SIM_NETLINK_SOCKET);
	matches = !getpeername(fd, (struct sockaddr *)&peer, &size) && size == wanted.size &&
		  !memcmp(&peer, &wanted.addr, size);
	if (!matches && fd < TRACKED_DESCRIPTORS)
		was_netlink[fd] = false;
	errno = error;
	return matches;
}

static int open_netlink(int type)
{
	const struct sim_socket_name name = sim_socket_name(session_fabric(), SIM_NETLINK_SOCKET);
	int fd = NEXT(socket)(AF_UNIX, SOCK_SEQPACKET | (type & SOCK_CLOEXEC), 0);
	int ret;

	if (fd < 0)
		return -1;
	fd = sim_connect_to(fd, &name);
	ret = MIN(fd, 0);
	if (!ret && type & SOCK_NONBLOCK)
		ret = fd_set_nonblocking(fd, true);
	if (ret) {
		if (fd >= 0)
			fd_close(fd);
		return api_errno(is_exhaustion(ret) ? ret : -EPROTONOSUPPORT);
	}
	was_netlink[MIN(fd, TRACKED_DESCRIPTORS)] = true;
	return fd;
}

API int socket(int domain, int type, int protocol)
{
	if (domain == AF_NETLINK && protocol == NETLINK_RDMA && session_fabric())
		return open_netlink(type);
	return NEXT(socket)(domain, type, protocol);
}

API int bind(int fd, ADDRESS_ARGUMENT addr, socklen_t size)
{
	return netlink_identify(fd) ? 0 : NEXT(bind)(fd, addr, size);
}

/* The daemon sends no notifications, so a multicast group cannot be joined. */
API int setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
	if (level == SOL_NETLINK && netlink_identify(fd))
		return api_errno(name == NETLINK_ADD_MEMBERSHIP ? -EINVAL : 0);
	return NEXT(setsockopt)(fd, level, name, value, size);
}

static void store_address(void *addr, socklen_t room, socklen_t *size, pid_t port_id)
{
	const struct sockaddr_nl own = { .nl_family = AF_NETLINK, .nl_pid = (uint32_t)port_id };

	memcpy(addr, &own, MIN(room, sizeof(own)));
	*size = sizeof(own);
}

API int getsockname(int fd, ADDRESS_RESULT addr, socklen_t *size)
{
	if (!netlink_identify(fd))
		return NEXT(getsockname)(fd, addr, size);
	store_address(ADDRESS_IN(addr), *size, size, getpid());
	return 0;
}

/* The kernel has answered by the time that a send returns, and programs rely on that. */
static ssize_t await_answer(int fd, ssize_t sent)
{
	if (sent > 0 && netlink_identify(fd))
		fd_await_readable(fd, clock_ns_after(ANSWER_TIMEOUT_MS * NS_PER_MS));
	return sent;
}

API ssize_t send(int fd, const void *data, size_t size, int flags)
{
	return await_answer(fd, NEXT(send)(fd, data, size, flags));
}

/* A connected Unix socket of this type ignores the destination. */
API ssize_t sendto(int fd, const void *data, size_t size, int flags, ADDRESS_ARGUMENT to,
		   socklen_t to_size)
{
	return await_answer(fd, NEXT(sendto)(fd, data, size, flags, to, to_size));
}

API ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	return await_answer(fd, NEXT(sendmsg)(fd, message, flags));
}

API ssize_t recvfrom(int fd, void *data, size_t size, int flags, ADDRESS_RESULT from,
		     socklen_t *from_size)
{
	const socklen_t room = ADDRESS_IN(from) && netlink_identify(fd) ? *from_size : 0;
	const ssize_t received = NEXT(recvfrom)(fd, data, size, flags, from, from_size);

	if (received >= 0 && room)
		store_address(ADDRESS_IN(from), room, from_size, 0);
	return received;
}

#ifdef __GLIBC__
/* NOLINTBEGIN(bugprone-reserved-identifier): what fortified programs call. */
API ssize_t __recvfrom_chk(int fd, void *data, size_t size, size_t room, int flags,
			   ADDRESS_RESULT from, socklen_t *from_size);

DECLARE_NEXT(__recvfrom_chk)

ssize_t __recvfrom_chk(int fd, void *data, size_t size, size_t room, int flags, ADDRESS_RESULT from,
		       socklen_t *from_size)
{
	if (size > room || !netlink_identify(fd))
		return NEXT(__recvfrom_chk)(fd, data, size, room, flags, from, from_size);
	return recvfrom(fd, data, size, flags, from, from_size);
}
/* NOLINTEND(bugprone-reserved-identifier) */
#endif

API ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	const socklen_t room = netlink_identify(fd) && message->msg_name ? message->msg_namelen : 0;
	const ssize_t received = NEXT(recvmsg)(fd, message, flags);

	if (received >= 0 && room)
		store_address(message->msg_name, room, &message->msg_namelen, 0);
	return received;
}
