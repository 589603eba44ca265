// SPDX-License-Identifier: BSD-2-Clause
#include <endian.h>
#include <infiniband/ib.h>
#include <inttypes.h>
#include <math.h>

#include "addrinfo.h"

static void print_flags(const struct name *names, uint32_t flags)
{
	bool any = false;

	fputs("flags", stdout);
	for (; names->word; names++) {
		if (flags & names->value) {
			printf(" %s", names->word);
			any = true;
		}
	}
	puts(any ? "" : " none");
}

static void print_address(const char *label, const struct sockaddr *address)
{
	const struct sockaddr_ib *ib = (const void *)address;

	if (!address)
		return;
	printf("  %-12s %s port %u", label, address_host(address).text, address_port(address));
	if (address->sa_family == AF_IB)
		printf(", pkey 0x%04x, service ID 0x%" PRIx64 ", mask 0x%" PRIx64,
		       be16toh(ib->sib_pkey), (uint64_t)be64toh(ib->sib_sid),
		       (uint64_t)be64toh(ib->sib_sid_mask));
	putchar('\n');
}

static void print_ip_header(const struct rdma_addrinfo *entry)
{
	struct ip_ends ends;
	const struct sockaddr *source = (const struct sockaddr *)&ends.source;

	if (decode_ip_header(entry, &ends))
		printf("  IP header    %s port %u -> %s\n", address_host(source).text,
		       address_port(source),
		       address_host((const struct sockaddr *)&ends.destination).text);
}

static void print_quantity(const char *label, double value, const char *unit)
{
	if (isnan(value))
		printf(", %s unknown", label);
	else
		printf(", %s %.15g %s", label, value, unit);
}

static void print_path(const struct path *path, size_t number)
{
	printf("  path %-7zu %s LID %u -> %s LID %u, %s, flow label 0x%" PRIx32 "\n", number,
	       path->sgid.text, path->slid, path->dgid.text, path->dlid,
	       path->reversible ? "reversible" : "one way", path->flow_label);
	printf("%15spkey 0x%04x, SL %u", "", path->pkey, path->sl);
	print_quantity("MTU", path->mtu_bytes, "bytes");
	print_quantity("rate", path->rate_gbps, "Gb/s");
	print_quantity("lifetime", path->lifetime_us, "us");
	printf("\n%15s", "");
	print_flags(path_flags, path->flags);
}

void print_text(const struct rdma_addrinfo *list)
{
	static const char *const answerers[] = {
		[ANSWERER_RESOLVER] = "the system resolver alone",
		[ANSWERER_IBACM] = "ibacm",
		[ANSWERER_LOCAL_PORT] = "the local port",
	};
	unsigned int number = 0;

	printf("answered by %s\n", answerers[answerer_of(list)]);
	for (const struct rdma_addrinfo *entry = list; entry; entry = entry->ai_next) {
		printf("entry %u: %s, QP type %s, port space %s, ", ++number,
		       name_of(families, entry->ai_family), name_of(qp_types, entry->ai_qp_type),
		       name_of(port_spaces, entry->ai_port_space));
		print_flags(entry_flags, entry->ai_flags);
		print_address("source", entry->ai_src_addr);
		print_address("destination", entry->ai_dst_addr);
		print_ip_header(entry);
		for (size_t i = 0; i < count_paths(entry); i++) {
			const struct path path = decode_path(entry, i);

			print_path(&path, i + 1);
		}
	}
}
