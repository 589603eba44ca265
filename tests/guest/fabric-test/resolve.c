// SPDX-License-Identifier: BSD-2-Clause
/* Prints the destination GID of the first entry for an address, or "ip" if it is not AF_IB. */
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>

#include <infiniband/ib.h>

int main(int argc, char **argv)
{
	const struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP };
	char text[INET6_ADDRSTRLEN] = "ip";
	struct rdma_addrinfo *entry;

	if (argc != 2 || rdma_getaddrinfo(argv[1], "7471", &hints, &entry))
		return 1;
	if (entry->ai_family == AF_IB) {
		const struct sockaddr_ib *target = (void *)entry->ai_dst_addr;

		inet_ntop(AF_INET6, &target->sib_addr, text, sizeof(text));
	}
	puts(text);
	rdma_freeaddrinfo(entry);
	return 0;
}
