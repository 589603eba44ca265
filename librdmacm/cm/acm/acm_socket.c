// SPDX-License-Identifier: BSD-2-Clause
#include "cm/acm/acm.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/un.h>

#include "common/fd.h"
#include "common/macros.h"
#include "common/preload_hooks.h"
#include "common/settings.h"
#include "common/text.h"
#include "common/trace.h"

static int connect_to(const void *addr, socklen_t size, int family)
{
	const int fd = fd_hide(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	const bool started = fd >= 0 && (!connect(fd, addr, size) || errno == EINPROGRESS);
	const int ret = started ? fd : last_error();

	if (!started && fd >= 0)
		fd_close(fd);
	return ret;
}

/* Returns the daemon's TCP port, or 0 if it has published none. */
static uint16_t read_port(const char *dir)
{
	uint32_t port = 0;

	if (settings_read_number(dir, "ibacm.port", UINT16_MAX, &port) == -EINVAL)
		trace_error(NULL, "ibacm.port holds no port number, so ibacm.sock is tried");
	return (uint16_t)port;
}

int acm_socket_connect(void)
{
	const char *dir = settings_acm_dir();
	const struct sockaddr_in tcp = {
		.sin_family = AF_INET,
		.sin_port = htobe16(read_port(dir)),
		.sin_addr.s_addr = htobe32(INADDR_LOOPBACK),
	};
	struct sockaddr_un local = { .sun_family = AF_UNIX };

	if (tcp.sin_port)
		return connect_to(&tcp, sizeof(tcp), AF_INET);
	if (snprintf(local.sun_path, sizeof(local.sun_path), "%s/ibacm.sock", dir) >=
	    (int)sizeof(local.sun_path))
		return refuse(NULL, ENAMETOOLONG, "RDMACM_ACM_DIR is too long for a socket's name");
	return connect_to(&local, sizeof(local), AF_UNIX);
}

bool acm_socket_is_connected(int fd)
{
	struct pollfd request = { .fd = fd, .events = POLLOUT };

	return poll(&request, 1, 0) > 0;
}

static bool is_tcp(int fd)
{
	int family = AF_UNIX;

	getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ sizeof(family) });
	return family == AF_INET;
}

/* The memory that unread messages occupy. */
static int queued_size(int fd)
{
	int size = 0;

	ioctl(fd, SIOCOUTQ, &size);
	return size;
}

bool acm_socket_is_unread(int fd)
{
	return queued_size(fd) && !is_tcp(fd);
}

/* The socket stays open, whatever becomes of this process, until the daemon has read the byte. */
static void send_byte_with_socket(int fd)
{
	union {
		char bytes[CMSG_SPACE(sizeof(fd))];
		struct cmsghdr header;
	} control = { .bytes = { 0 } };
	struct iovec byte = { &(char){ 0 }, 1 };
	const struct msghdr message = { .msg_iov = &byte,
					.msg_iovlen = 1,
					.msg_control = &control,
					.msg_controllen = sizeof(control) };

	control.header.cmsg_len = CMSG_LEN(sizeof(fd));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	sendmsg(fd, &message, MSG_NOSIGNAL);
}

/*
 * The daemon dies of SIGPIPE if it answers on a Unix socket that the client has closed. It drops a
 * client without an answer when a read does not yield exactly one request. So one more byte
 * cancels a request that is still unread.
 */
static void withdraw_from_unix_socket(int fd)
{
	const int before = queued_size(fd);

	if (send(fd, "", 1, MSG_NOSIGNAL) < 0 || (before && queued_size(fd) > before))
		return;
	/*
	 * The daemon has the request, and may answer until it has dropped the client. A read ends
	 * at the first descriptor, so the second one lasts until the daemon closes its end.
	 */
	send_byte_with_socket(fd);
	send_byte_with_socket(fd);
}

void acm_socket_withdraw(int fd)
{
	/*
	 * TCP accepts one answer after a close. The client must close first, because the daemon
	 * cannot be restarted while its port is in TIME_WAIT.
	 */
	if (is_tcp(fd))
		shutdown(fd, SHUT_WR);
	else
		withdraw_from_unix_socket(fd);
}

bool acm_socket_drain(int fd)
{
	struct acm_message late;
	ssize_t size = recv(fd, &late, sizeof(late), 0);

	if (size > 0)
		size = recv(fd, &late, sizeof(late), 0);
	return !size || (size < 0 && errno != EAGAIN);
}
