// SPDX-License-Identifier: BSD-2-Clause
/* The simulated ibacm's reply to a request. No I/O. */
#include "sim/daemon/daemon.h"

#include <string.h>

#include "common/trace.h"
#include "sim/daemon/links.h"

enum {
	VERSION = 1,
	OPCODE_RESOLVE = 1,
	OPCODE_COUNTERS = 2,
	OPCODE_REPLY = 0x80,
	FLAG_SOURCE = 1,
	FLAG_DESTINATION = 2,
	TYPE_IPV4 = 2,
	TYPE_IPV6 = 3,
	TYPE_PATH = 0x10,
	SELECTOR_EXACTLY = 2 << 6,
	PKEY_FULL_MEMBER = 0x8000,
};

enum status {
	STATUS_OK = 0,
	STATUS_MALFORMED = 2,
	STATUS_NO_DATA = 3,
	STATUS_BAD_SOURCE = 7,
	STATUS_BAD_SOURCE_TYPE = 8,
	STATUS_BAD_DESTINATION = 9,
	STATUS_BAD_DESTINATION_TYPE = 10,
};

static bool is_usable(struct sim_port_ref place)
{
	return place.port && place.device->is_infiniband && place.port->active && place.port->lid;
}

static bool is_source(struct sim_port_ref place, unsigned int host)
{
	return is_usable(place) && place.device->host == host;
}

/* The ACM's queries do not cross a partition. */
static bool has_path(struct sim_port_ref from, struct sim_port_ref to)
{
	return is_usable(from) && is_usable(to) && !links_obstacle(from, to);
}

static struct acm_entry *append(struct acm_message *reply)
{
	const size_t used =
		(reply->header.length - sizeof(reply->header)) / sizeof(struct acm_entry);

	reply->header.length += sizeof(struct acm_entry);
	return &reply->entries[used];
}

static void append_path(struct acm_message *reply, struct sim_port_ref from, struct sim_port_ref to,
			uint16_t pkey)
{
	/* ibacm sets no selectors in a port's path to itself. */
	const uint8_t selector = from.port == to.port ? 0 : SELECTOR_EXACTLY;
	struct acm_entry *entry = append(reply);

	entry->flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL;
	entry->type = TYPE_PATH;
	entry->path = (struct ibv_path_record){
		.dgid = to.port->gid,
		.sgid = from.port->gid,
		.dlid = htobe16(to.port->lid),
		.slid = htobe16(from.port->lid),
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
		.pkey = htobe16(pkey),
		.mtu = selector | SIM_INFINIBAND_MTU,
		.rate = selector | SIM_RATE,
		.packetlifetime = selector ? selector | SIM_PACKET_LIFE : 0,
	};
}

static bool is_given(const union ibv_gid *gid)
{
	return gid->global.subnet_prefix || gid->global.interface_id;
}

static struct sim_port_ref find_end(const struct sim_topology *topology, unsigned int host,
				    const union ibv_gid *gid, __be16 lid)
{
	return is_given(gid) ? topology_find_gid(topology, host, gid, true)
			     : topology_find_lid(topology, be16toh(lid));
}

static enum status complete_path(const struct sim_topology *topology, unsigned int host,
				 const struct ibv_path_record *path, struct acm_message *reply)
{
	const uint16_t pkey =
		path->pkey ? be16toh(path->pkey) | PKEY_FULL_MEMBER : SIM_DEFAULT_PKEY;
	const struct sim_port_ref to = find_end(topology, host, &path->dgid, path->dlid);
	struct sim_port_ref from = { 0 };

	if (!is_given(&path->dgid) && !path->dlid)
		return STATUS_BAD_DESTINATION;
	if (is_given(&path->sgid) || path->slid)
		from = find_end(topology, host, &path->sgid, path->slid);
	else
		while (topology_next(topology, host, &from) && !is_usable(from))
			continue;
	if (!is_source(from, host) || (pkey != SIM_DEFAULT_PKEY && pkey != SIM_SECOND_PKEY))
		return STATUS_BAD_SOURCE;
	if (!has_path(from, to))
		return STATUS_NO_DATA;
	append_path(reply, from, to, pkey);
	return STATUS_OK;
}

static bool is_ip(const struct acm_entry *entry)
{
	return entry->type == TYPE_IPV4 || entry->type == TYPE_IPV6;
}

/* An ACM request has no scope, so ::1 is ambiguous and matches no port. */
static struct sim_port_ref find_ip(const struct sim_topology *topology, unsigned int host,
				   const struct acm_entry *entry, bool wants_source,
				   const struct sim_address **found)
{
	const union sockaddr_any ip =
		sockaddr_from_host(entry->type == TYPE_IPV4 ? AF_INET : AF_INET6, entry->host);

	if (entry->type == TYPE_IPV6 && sockaddr_is_loopback(&ip))
		return (struct sim_port_ref){ 0 };
	return (wants_source ? topology_find_source : topology_find_ip)(topology, host, &ip, found);
}

static enum status resolve_ips(const struct sim_topology *topology, unsigned int host,
			       const struct acm_entry *src, const struct acm_entry *dst,
			       struct acm_message *reply)
{
	const struct sim_address *from_address = NULL;
	const struct sim_address *to_address = NULL;
	const struct sim_port_ref from =
		find_ip(topology, host, src ? src : dst, !src, &from_address);
	const struct sim_port_ref to = find_ip(topology, host, dst, false, &to_address);

	if (src && !is_source(from, host))
		return STATUS_BAD_SOURCE;
	if (!has_path(from, to) || from_address->pkey != to_address->pkey)
		return STATUS_NO_DATA;
	append_path(reply, from, to, to_address->pkey);
	if (!src) {
		struct acm_entry *chosen = append(reply);

		*chosen = *dst;
		chosen->flags = FLAG_SOURCE;
		if (dst->type == TYPE_IPV4)
			memcpy(chosen->host, &from_address->ip.in.sin_addr, sizeof(struct in_addr));
		else
			memcpy(chosen->host, &from_address->ip.in6.sin6_addr,
			       sizeof(struct in6_addr));
	}
	return STATUS_OK;
}

static enum status resolve(const struct sim_topology *topology, unsigned int host,
			   const struct acm_entry *entries, size_t count, struct acm_message *reply)
{
	const struct acm_entry *src = NULL;
	const struct acm_entry *dst = NULL;

	if (count && entries[0].type == TYPE_PATH)
		return complete_path(topology, host, &entries[0].path, reply);
	for (const struct acm_entry *each = entries; each < entries + count; each++) {
		if (each->flags & FLAG_SOURCE) {
			if (src || !is_ip(each))
				return src ? STATUS_BAD_SOURCE : STATUS_BAD_SOURCE_TYPE;
			src = each;
		}
		if (each->flags & FLAG_DESTINATION) {
			if (dst)
				return STATUS_BAD_DESTINATION;
			dst = each;
		}
	}
	if (!dst || !is_ip(dst))
		return STATUS_BAD_DESTINATION_TYPE;
	return resolve_ips(topology, host, src, dst, reply);
}

uint16_t acm_length(const struct acm_header *header)
{
	const uint8_t *bytes = (const uint8_t *)&header->length;

	if ((header->opcode & ~OPCODE_REPLY) == OPCODE_RESOLVE)
		return header->length;
	return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

bool acm_answer(const struct sim_topology *topology, unsigned int host,
		const struct acm_message *request, size_t size, struct acm_message *reply)
{
	const size_t body = size - sizeof(request->header);
	enum status status = STATUS_MALFORMED;

	if (size < sizeof(request->header) || size > sizeof(*request) ||
	    request->header.version != VERSION || acm_length(&request->header) != size)
		return false;
	memset(reply, 0, sizeof(*reply));
	reply->header = (struct acm_header){ .version = VERSION,
					     .opcode = request->header.opcode | OPCODE_REPLY,
					     .length = sizeof(reply->header),
					     .transaction = request->header.transaction };
	if (request->header.opcode == OPCODE_RESOLVE && !(body % sizeof(struct acm_entry)))
		status = resolve(topology, host, request->entries, body / sizeof(struct acm_entry),
				 reply);
	/* Convert the length to wire order: acm_length() is its own inverse. */
	reply->header.length = acm_length(&reply->header);
	if (request->header.opcode == OPCODE_COUNTERS)
		status = STATUS_OK;
	if (status)
		trace_info(NULL, "rdma-sim: the ACM has no path, and answers status %d", status);
	reply->header.status = (uint8_t)status;
	return true;
}
