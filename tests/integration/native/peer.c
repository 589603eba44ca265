// SPDX-License-Identifier: BSD-2-Clause
#include "peer.h"

union address peer_address(struct kind kind)
{
	const char *ip = kind.family == AF_INET ? "PEER_ADDR" : "PEER_ADDR6";

	return kind_address(kind, test_variable("%s", kind.family == AF_IB ? "PEER_GID" : ip));
}

struct rdma_cm_id *open_peer_client(struct rdma_cm_id *listener, struct kind kind)
{
	struct rdma_cm_id *client = open_on_peer(kind.ps);
	union address source = peer_address(kind);

	resolve_from(client, &source, towards(listener, port_address(kind, 1)));
	create_qp(client);
	return client;
}
