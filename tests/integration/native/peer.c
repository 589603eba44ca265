// SPDX-License-Identifier: BSD-2-Clause
#include "peer.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

void connect_peer(void)
{
	run_program("fabric", "peer", "true");
}

union address peer_address(struct kind kind)
{
	const char *ip = kind.family == AF_INET ? "PEER_ADDR" : "PEER_ADDR6";

	return kind_address(kind, test_variable(kind.family == AF_IB ? "PEER_GID" : ip));
}

static int open_namespace(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	require(fd >= 0, "%s: %s", path, strerror(errno));
	return fd;
}

/* An id stays in the network namespace in which it was created. */
struct rdma_cm_id *open_on_peer(enum rdma_port_space ps)
{
	struct rdma_event_channel *channel = open_channel();
	int home = open_namespace("/proc/self/ns/net");
	int peer = open_namespace(test_variable("PEER_NETNS"));
	struct rdma_cm_id *id;

	assert_ok(setns(peer, CLONE_NEWNET));
	id = create_id(channel, ps);
	assert_ok(setns(home, CLONE_NEWNET));
	close(peer);
	close(home);
	return id;
}

struct rdma_cm_id *open_peer_client(struct rdma_cm_id *listener, struct kind kind)
{
	struct rdma_cm_id *client = open_on_peer(kind.ps);
	union address source = peer_address(kind);

	resolve_from(client, &source, towards(listener, port_address(kind, 1)));
	create_qp(client);
	return client;
}
