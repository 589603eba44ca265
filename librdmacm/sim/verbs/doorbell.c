/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The doorbell: a datagram socket through which any peer wakes the thread that waits in
 * ibv_get_cq_event(). Unlike epoll_wait(), recv() obeys SA_RESTART. The bytes carry no meaning.
 */
#include "sim/verbs/poller.h"

#include <stdio.h>

#include "common/macros.h"
#include "sim/libc/session.h"
#include "sim/verbs/syscalls.h"

static struct sim_socket_name own_name;
static int doorbell = -1;

struct sim_socket_name doorbell_name(uint32_t session)
{
	char role[16];

	snprintf(role, sizeof(role), "b%u", session);
	return sim_socket_name(session_fabric(), role);
}

int doorbell_open(uint32_t session)
{
	int ret;

	if (doorbell >= 0)
		return 0;
	own_name = doorbell_name(session);
	ret = session_socket(SOCK_DGRAM);
	if (ret < 0)
		return ret;
	doorbell = ret;
	ret = bind(doorbell, (const struct sockaddr *)&own_name.addr, own_name.size) ? last_error()
										     : 0;
	if (ret)
		doorbell_close();
	return ret;
}

void doorbell_close(void)
{
	const int fd = doorbell;

	doorbell = -1;
	raw_close(fd);
}

bool doorbell_wake(const struct sim_socket_name *name)
{
	return raw_send(doorbell, "", 1, &name->addr, name->size) > 0;
}

void doorbell_wake_self(int from)
{
	/* On a host, `from` is in another network namespace than the doorbell's name. */
	if (raw_send(from, "", 1, &own_name.addr, own_name.size) != -ECONNREFUSED ||
	    doorbell_wake(&own_name))
		return;
	from = session_socket(SOCK_DGRAM);
	if (from < 0)
		return;
	raw_send(from, "", 1, &own_name.addr, own_name.size);
	raw_close(from);
}

int doorbell_wait(void)
{
	char byte;

	return recv(doorbell, &byte, 1, 0) < 0 ? last_error() : 0;
}

int doorbell_descriptor(void)
{
	return doorbell;
}

void doorbell_clear(void)
{
	char byte;

	raw_receive(doorbell, &byte, 1);
}
