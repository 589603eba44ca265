/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The socket by which any peer wakes a thread of the program. Unlike epoll_wait(), reading it is
 * restarted after a signal if the program wants that. What arrives on it means nothing.
 */
#include "sim/verbs/poller.h"

#include <stdio.h>

#include "common/macros.h"
#include "common/preload_hooks.h"
#include "sim/libc/session.h"
#include "sim/verbs/syscalls.h"

static struct sim_socket_name own_name;
static int bell = -1;

struct sim_socket_name bell_name(uint32_t session)
{
	char role[16];

	snprintf(role, sizeof(role), "b%u", session);
	return sim_socket_name(session_fabric(), role);
}

int bell_open(uint32_t session)
{
	if (bell >= 0)
		return 0;
	own_name = bell_name(session);
	bell = fd_hide(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	if (bell >= 0 && bind(bell, (const struct sockaddr *)&own_name.addr, own_name.size))
		bell_close();
	return bell < 0 ? last_error() : 0;
}

void bell_close(void)
{
	const int fd = bell;

	bell = -1;
	kernel_close(fd);
}

bool bell_ring(const struct sim_socket_name *name)
{
	return kernel_send(bell, "", 1, &name->addr, name->size) > 0;
}

void bell_ring_own(int from)
{
	kernel_send(from, "", 1, &own_name.addr, own_name.size);
}

int bell_wait(void)
{
	char byte;

	return recv(bell, &byte, 1, 0) < 0 ? last_error() : 0;
}
