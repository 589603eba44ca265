// SPDX-License-Identifier: BSD-2-Clause
/* rdma_getaddrinfo. No scenario needs a name server. */
#include <infiniband/ib.h>

#include "scenario.h"

static void look_up(const char *node, const char *service, const struct rdma_addrinfo *hints)
{
	struct rdma_addrinfo *list;

	forgo_local_routes();
	note("look up", "node %s service %s", node ? node : "NULL", service ? service : "NULL");
	if (hints)
		note("hints", "flags %#x family %d type %d space %#x", hints->ai_flags,
		     hints->ai_family, hints->ai_qp_type, hints->ai_port_space);
	if (CALL(rdma_getaddrinfo(node, service, hints, &list)))
		return;
	describe_addrinfo(list);
	rdma_freeaddrinfo(list);
}

static void addrinfo_without_hints(int variant)
{
	look_up(own_host(variant), "7471", NULL);
	look_up(own_host(variant), NULL, NULL);
	look_up(NULL, NULL, NULL);
}

static void addrinfo_types(int variant)
{
	const int types[] = { 0,	  IBV_QPT_RC,	    IBV_QPT_UC,
			      IBV_QPT_UD, IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV };
	const int spaces[] = { 0, RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB, RDMA_PS_IPOIB };
	struct rdma_addrinfo hints = { .ai_flags = variant ? RAI_PASSIVE : 0 };

	for (int type = 0; type < COUNT(types); type++) {
		for (int space = 0; space < COUNT(spaces); space++) {
			hints.ai_qp_type = types[type];
			hints.ai_port_space = spaces[space];
			look_up(own_host(0), "7471", &hints);
		}
	}
}

static void addrinfo_flags(int variant)
{
	const int families[] = { AF_UNSPEC, AF_INET, AF_INET6 };
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP };

	for (int flags = 0; flags < RAI_FAMILY << 1; flags++) {
		for (int family = 0; family < COUNT(families); family++) {
			hints.ai_flags = flags;
			hints.ai_family = families[family];
			look_up(own_host(variant), "7471", &hints);
			if (flags & RAI_PASSIVE)
				look_up(NULL, "7471", &hints);
		}
	}
}

static void addrinfo_hinted_addresses(int variant)
{
	const socklen_t length = variant ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
	struct rdma_addrinfo hints = {
		.ai_family = variant ? AF_INET6 : AF_INET,
		.ai_qp_type = IBV_QPT_RC,
		.ai_port_space = RDMA_PS_TCP,
	};

	look_up(NULL, NULL, &hints);
	hints.ai_src_addr = address(own_host(variant), 1111);
	hints.ai_src_len = length;
	look_up(NULL, NULL, &hints);
	look_up(own_host(variant), "7471", &hints);
	hints.ai_dst_addr = address(own_host(variant), 2222);
	hints.ai_dst_len = length;
	look_up(NULL, NULL, &hints);
	look_up(own_host(variant), "7471", &hints);
	hints.ai_flags = RAI_PASSIVE;
	look_up(NULL, NULL, &hints);
	look_up(own_host(variant), "7471", &hints);
}

static void addrinfo_gid(int variant)
{
	struct rdma_addrinfo hints = {
		.ai_flags = RAI_FAMILY | RAI_NUMERICHOST | (variant ? RAI_PASSIVE : 0),
		.ai_family = AF_IB,
		.ai_qp_type = IBV_QPT_RC,
		.ai_port_space = RDMA_PS_IB,
	};

	look_up("fe80::2:c903:1:2", "7471", &hints);
	look_up("fe80::2:c903:1:2", NULL, &hints);
	hints.ai_port_space = RDMA_PS_TCP;
	look_up("fe80::2:c903:1:2", "7471", &hints);
}

static void addrinfo_failures(int variant UNUSED)
{
	struct rdma_addrinfo hints = { .ai_flags = RAI_NUMERICHOST };

	look_up("not-a-number", "7471", &hints);
	look_up("", "7471", &hints);
	look_up(own_host(0), "no-such-service", &hints);
	hints.ai_family = AF_UNIX;
	look_up(own_host(0), "7471", &hints);
	rdma_freeaddrinfo(NULL);
}

const struct scenario addrinfo_scenarios[] = {
	SCENARIO(addrinfo_without_hints, 2, ON_ALL),
	SCENARIO(addrinfo_types, 2, ON_IB_CM),
	SCENARIO(addrinfo_flags, 2, ON_IB_CM),
	SCENARIO(addrinfo_hinted_addresses, 2, ON_ALL),
	SCENARIO(addrinfo_gid, 2, ON_ALL),
	SCENARIO(addrinfo_failures, 1, ON_ALL),
	{ 0 },
};
