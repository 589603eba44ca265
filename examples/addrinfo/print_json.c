// SPDX-License-Identifier: BSD-2-Clause
#include <endian.h>
#include <infiniband/ib.h>
#include <inttypes.h>

#include "addrinfo.h"

static void add_flags(struct json *json, const struct name *names, uint32_t flags)
{
	json_open_array(json, "flags");
	for (; names->word; names++) {
		if (flags & names->value)
			json_string(json, NULL, names->word);
	}
	json_close_array(json);
}

/* As a string, since many readers round numbers beyond 53 bits. */
static void add_64_bits(struct json *json, const char *key, __be64 value)
{
	char text[sizeof("0x0123456789abcdef")];

	snprintf(text, sizeof(text), "0x%016" PRIx64, (uint64_t)be64toh(value));
	json_string(json, key, text);
}

static void add_address(struct json *json, const char *key, const struct sockaddr *address)
{
	const struct sockaddr_ib *ib = (const void *)address;

	if (!address) {
		json_null(json, key);
		return;
	}
	json_open_object(json, key);
	json_string(json, "address", address_host(address).text);
	json_unsigned(json, "port", address_port(address));
	if (address->sa_family == AF_IB) {
		json_unsigned(json, "pkey", be16toh(ib->sib_pkey));
		add_64_bits(json, "service_id", ib->sib_sid);
		add_64_bits(json, "service_id_mask", ib->sib_sid_mask);
	}
	json_close_object(json);
}

static void add_ip_header(struct json *json, const struct rdma_addrinfo *entry)
{
	struct ip_ends ends;
	const struct sockaddr *source = (const struct sockaddr *)&ends.source;

	if (!decode_ip_header(entry, &ends)) {
		json_null(json, "ip_header");
		return;
	}
	json_open_object(json, "ip_header");
	json_string(json, "source", address_host(source).text);
	json_unsigned(json, "source_port", address_port(source));
	json_string(json, "destination",
		    address_host((const struct sockaddr *)&ends.destination).text);
	json_close_object(json);
}

static void add_path(struct json *json, const struct path *path)
{
	json_open_object(json, NULL);
	add_flags(json, path_flags, path->flags);
	json_string(json, "sgid", path->sgid.text);
	json_string(json, "dgid", path->dgid.text);
	json_unsigned(json, "slid", path->slid);
	json_unsigned(json, "dlid", path->dlid);
	json_bool(json, "reversible", path->reversible);
	json_unsigned(json, "flow_label", path->flow_label);
	json_unsigned(json, "pkey", path->pkey);
	json_unsigned(json, "sl", path->sl);
	json_number(json, "mtu_bytes", path->mtu_bytes);
	json_number(json, "rate_gbps", path->rate_gbps);
	json_number(json, "lifetime_us", path->lifetime_us);
	json_close_object(json);
}

static void add_entry(struct json *json, const struct rdma_addrinfo *entry)
{
	json_open_object(json, NULL);
	json_string(json, "family", name_of(families, entry->ai_family));
	json_string(json, "qp_type", name_of(qp_types, entry->ai_qp_type));
	json_string(json, "port_space", name_of(port_spaces, entry->ai_port_space));
	add_flags(json, entry_flags, entry->ai_flags);
	add_address(json, "source", entry->ai_src_addr);
	add_address(json, "destination", entry->ai_dst_addr);
	add_ip_header(json, entry);
	json_open_array(json, "paths");
	for (size_t i = 0; i < count_paths(entry); i++) {
		const struct path path = decode_path(entry, i);

		add_path(json, &path);
	}
	json_close_array(json);
	json_close_object(json);
}

void print_json(struct json *json, const struct rdma_addrinfo *list)
{
	static const char *const answerers[] = {
		[ANSWERER_RESOLVER] = "resolver",
		[ANSWERER_IBACM] = "ibacm",
		[ANSWERER_LOCAL_PORT] = "local-port",
	};

	json_string(json, "answered_by", answerers[answerer_of(list)]);
	json_open_array(json, "entries");
	for (; list; list = list->ai_next)
		add_entry(json, list);
	json_close_array(json);
}
