// SPDX-License-Identifier: BSD-2-Clause
#include "cm/acm/acm.h"

#include <limits.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/fork.h"
#include "common/macros.h"
#include "common/preload_hooks.h"
#include "common/settings.h"
#include "common/text.h"
#include "common/trace.h"

struct idle {
	int fd;
	pid_t process;
	dev_t device;
	ino_t inode;
};

/* Only one idle connection is kept: ibacm takes about a thousand for the whole machine. */
static struct idle spare = { .fd = -1 };
static struct lock lock = LOCK_INITIALIZER;

FORK_GUARD(.lock = &lock)

static int connect_to(const void *addr, socklen_t size, int family)
{
	const int fd = fd_hide(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	const int state = cancel_disable();
	const bool started = fd >= 0 && (!connect(fd, addr, size) || errno == EINPROGRESS);
	const int ret = started ? fd : last_error();

	cancel_restore(state);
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

/* Puts `replacement` aside. Returns the connection that was there if it is still ours, or -1. */
static int swap_spare(struct idle replacement)
{
	struct stat status;
	struct idle old;

	lock_acquire(&lock);
	old = spare;
	spare = replacement;
	lock_release(&lock);

	/* A program that daemonizes closes every descriptor, and the number is then another's. */
	if (old.fd < 0 || fstat(old.fd, &status) || status.st_dev != old.device ||
	    status.st_ino != old.inode)
		return -1;
	if (old.process == getpid())
		return old.fd;
	/* The parent goes on using this connection. */
	fd_close(old.fd);
	return -1;
}

int acm_socket_reuse(void)
{
	return swap_spare((struct idle){ .fd = -1 });
}

void acm_socket_keep(int fd)
{
	struct stat status;

	if (!fstat(fd, &status))
		fd = swap_spare((struct idle){ fd, getpid(), status.st_dev, status.st_ino });
	if (fd >= 0)
		fd_close(fd);
}
