// SPDX-License-Identifier: BSD-2-Clause
/* A preload that answers every lookup with paths unlike any that the test fabric has. */
#include <endian.h>
#include <rdma/rdma_cma.h>

int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **res)
{
	static struct ibv_path_data paths[3];
	static struct rdma_addrinfo entry = { .ai_route = paths, .ai_route_len = sizeof(paths) };

	(void)node;
	(void)service;
	(void)hints;
	/* Each field's neighbours in its word are set, so that a missing mask shows. */
	paths[0].flags = IBV_PATH_FLAG_ALTERNATE | IBV_PATH_FLAG_INBOUND;
	paths[0].path = (struct ibv_path_record){
		.sgid.raw = { 0xfe, 0x80, [15] = 1 },
		.dgid.raw = { 0xfe, 0x80, [15] = 2 },
		.slid = htobe16(0x102),
		.dlid = htobe16(0x304),
		.flowlabel_hoplimit = htobe32(0xf12345ff),
		.reversible_numpath = 0x7f,
		.pkey = htobe16(0x8002),
		.qosclass_sl = htobe16(0xfff5),
		.mtu = 0xc0 | IBV_MTU_4096,
		.rate = 0xc0 | IBV_RATE_2_5_GBPS,
		.packetlifetime = 0xc0 | 3,
	};
	paths[1].path.rate = IBV_RATE_100_GBPS;
	paths[2].path.mtu = paths[2].path.rate = paths[2].path.packetlifetime = 0xff;
	*res = &entry;
	return 0;
}

void rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
	(void)res;
}
