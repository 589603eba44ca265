// SPDX-License-Identifier: BSD-2-Clause
#include "sim/common/sockets.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/macros.h"
#include "common/preload_hooks.h"

union descriptor_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

struct sim_socket_name sim_socket_name(const char *fabric, const char *role)
{
	struct sim_socket_name name = { .addr.sun_family = AF_UNIX };
	char *text = name.addr.sun_path + 1;

	snprintf(text, sizeof(name.addr.sun_path) - 1, SIM_SOCKET_PREFIX "%s/%s", fabric, role);
	name.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(text));
	return name;
}

bool sim_file_name(const char *name, const char *user, struct sim_socket_name *file)
{
	const char *directory = secure_getenv("TMPDIR");

	*file = (struct sim_socket_name){ .addr.sun_family = AF_UNIX, .size = sizeof(file->addr) };
	return (size_t)snprintf(file->addr.sun_path, sizeof(file->addr.sun_path),
				"%s/rdma-sim-%s@%s",
				directory && directory[0] == '/' ? directory : "/tmp", name,
				user) < sizeof(file->addr.sun_path);
}

bool sim_peer_is_own(int fd, pid_t *pid)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return false;
	if (pid)
		*pid = peer.pid;
	return peer.uid == geteuid();
}

static int discard(int fd, int ret)
{
	fd_close(fd);
	return ret;
}

int sim_socket(int type)
{
	const int fd = fd_hide(socket(AF_UNIX, type | SOCK_CLOEXEC, 0));

	return fd < 0 ? last_error() : fd;
}

int sim_listen_on(int fd, const struct sim_socket_name *name)
{
	if (fd >= 0 &&
	    (fcntl(fd, F_SETFL, O_NONBLOCK) ||
	     bind(fd, (const struct sockaddr *)&name->addr, name->size) || listen(fd, SOMAXCONN)))
		return discard(fd, last_error());
	return fd;
}

int sim_accept(int listener, pid_t *pid)
{
	const int fd = fd_hide(accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));

	if (fd < 0)
		return last_error();
	return sim_peer_is_own(fd, pid) ? fd : discard(fd, -EACCES);
}

int sim_connect_to(int fd, const struct sim_socket_name *name)
{
	if (fd < 0)
		return fd;
	while (connect(fd, (const struct sockaddr *)&name->addr, name->size))
		if (errno != EINTR)
			return discard(fd, last_error());
	return sim_peer_is_own(fd, NULL) ? fd : discard(fd, -EACCES);
}

int sim_send(int fd, const struct sim_message *message)
{
	int32_t word = message->word;
	struct iovec parts[] = { { &word, sizeof(word) }, { message->payload, message->size } };
	struct msghdr header = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	union descriptor_space space;

	if (message->fd >= 0) {
		memset(&space, 0, sizeof(space));
		space.header.cmsg_len = CMSG_LEN(sizeof(int));
		space.header.cmsg_level = SOL_SOCKET;
		space.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&space.header), &message->fd, sizeof(int));
		header.msg_control = &space;
		header.msg_controllen = sizeof(space);
	}
	while (sendmsg(fd, &header, MSG_NOSIGNAL) < 0)
		if (errno != EINTR)
			return last_error();
	return 0;
}

/* The control buffer's padding lets a peer pass a second descriptor, which must not leak. */
static int take_descriptor(const struct msghdr *header)
{
	const struct cmsghdr *control = CMSG_FIRSTHDR(header);
	int fds[2] = { -1, -1 };

	if (control && control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS)
		memcpy(fds, (const char *)control + CMSG_LEN(0),
		       MIN(control->cmsg_len - CMSG_LEN(0), sizeof(fds)));
	if (fds[1] >= 0)
		fd_close(fds[1]);
	return fds[0];
}

int sim_receive(int fd, struct sim_message *message)
{
	struct iovec parts[] = { { &message->word, sizeof(message->word) },
				 { message->payload, message->size } };
	union descriptor_space space;
	struct msghdr header = { .msg_iov = parts,
				 .msg_iovlen = ARRAY_SIZE(parts),
				 .msg_control = &space,
				 .msg_controllen = sizeof(space) };
	ssize_t size;

	message->fd = -1;
	memset(&space, 0, sizeof(space));
	while ((size = recvmsg(fd, &header, MSG_CMSG_CLOEXEC)) < 0)
		if (errno != EINTR)
			return last_error();
	message->fd = take_descriptor(&header);
	if ((size_t)size >= sizeof(message->word) && !(header.msg_flags & MSG_TRUNC)) {
		message->size = (size_t)size - sizeof(message->word);
		return header.msg_flags & MSG_CTRUNC && message->fd < 0 ? -EMFILE : 0;
	}
	if (message->fd >= 0)
		fd_close(message->fd);
	message->fd = -1;
	return size ? -EPROTO : -ECONNRESET;
}
