// SPDX-License-Identifier: BSD-2-Clause
#include "common/acm_wire.h"

#include <assert.h>
#include <errno.h>

static_assert(sizeof(struct acm_header) == 16, "the wire format");
static_assert(offsetof(struct acm_header, length) == 6, "the wire format");
static_assert(sizeof(struct acm_entry) == 72, "the wire format");
static_assert(sizeof(struct acm_message) == 592, "the wire format");

enum {
	VERSION = 1,
	OPCODE_RESOLVE = 1,
	/* The top bit should mark a reply, but the daemon's default provider leaves it clear. */
	OPCODE_MASK = 0x0f,
};

enum {
	FLAG_SOURCE = 1,
	FLAG_DESTINATION = 2,
	FLAG_NO_DELAY = 0x40000000,
};

enum {
	TYPE_IPV4 = 2,
	TYPE_IPV6 = 3,
	TYPE_PATH = 0x10,
};

static struct acm_entry *append(struct acm_message *message, uint16_t type, uint32_t flags)
{
	const size_t used =
		(message->header.length - sizeof(message->header)) / sizeof(struct acm_entry);
	struct acm_entry *entry = &message->entries[used];

	message->header.length += sizeof(*entry);
	entry->type = type;
	entry->flags = flags;
	return entry;
}

static bool append_ip(struct acm_message *message, const union sockaddr_any *addr, uint32_t flags)
{
	if (sockaddr_is_wildcard(addr))
		return false;
	if (addr->sa.sa_family == AF_INET)
		memcpy(append(message, TYPE_IPV4, flags)->host, &addr->in.sin_addr,
		       sizeof(struct in_addr));
	else if (addr->sa.sa_family == AF_INET6)
		memcpy(append(message, TYPE_IPV6, flags)->host, &addr->in6.sin6_addr,
		       sizeof(struct in6_addr));
	else
		return false;
	return true;
}

static void append_path(struct acm_message *message, const struct acm_question *question,
			uint32_t flags)
{
	struct ibv_path_record *path = &append(message, TYPE_PATH, flags)->path;

	if (question->has_path)
		*path = question->path;
	if (question->src.sa.sa_family == AF_IB && sockaddr_is_specific(&question->src))
		path->sgid = sockaddr_gid(&question->src);
	if (question->dst.sa.sa_family == AF_IB) {
		path->dgid = sockaddr_gid(&question->dst);
		if (!path->pkey)
			path->pkey = question->dst.ib.sib_pkey;
	}
}

int acm_encode(const struct acm_question *question, uint64_t transaction,
	       struct acm_message *request)
{
	const uint32_t haste = question->cached_only ? FLAG_NO_DELAY : 0;
	bool has_destination;

	memset(request, 0, sizeof(*request));
	request->header.version = VERSION;
	request->header.opcode = OPCODE_RESOLVE;
	request->header.length = sizeof(request->header);
	request->header.transaction = transaction;

	append_ip(request, &question->src, FLAG_SOURCE);
	has_destination = append_ip(request, &question->dst, FLAG_DESTINATION | haste);
	if (question->has_path || question->dst.sa.sa_family == AF_IB) {
		append_path(request, question, haste);
		has_destination = true;
	}
	return has_destination ? 0 : -EDESTADDRREQ;
}

int acm_missing(const struct acm_message *reply, size_t size)
{
	const size_t header = sizeof(reply->header);
	size_t length;

	if (size < header)
		return (int)(header - size);
	length = reply->header.length;
	if (reply->header.version != VERSION || length < size || length > sizeof(*reply) ||
	    (length - header) % sizeof(struct acm_entry))
		return -EPROTO;
	return (int)(length - size);
}

static void decode_entry(const struct acm_entry *entry, struct acm_answer *answer)
{
	const bool wanted_source = (entry->flags & FLAG_SOURCE) && !answer->src.sa.sa_family;

	if (entry->type == TYPE_PATH)
		answer->paths[answer->path_count++] =
			(struct ibv_path_data){ .flags = entry->flags, .path = entry->path };
	else if (entry->type == TYPE_IPV4 && wanted_source)
		answer->src = sockaddr_from_host(AF_INET, entry->host);
	else if (entry->type == TYPE_IPV6 && wanted_source)
		answer->src = sockaddr_from_host(AF_INET6, entry->host);
}

int acm_decode(const struct acm_message *reply, size_t size, uint64_t transaction,
	       struct acm_answer *answer)
{
	if (acm_missing(reply, size) || (reply->header.opcode & OPCODE_MASK) != OPCODE_RESOLVE ||
	    reply->header.transaction != transaction)
		return -EPROTO;
	if (reply->header.status)
		return -EHOSTUNREACH;

	memset(answer, 0, sizeof(*answer));
	for (size_t i = 0; i < (size - sizeof(reply->header)) / sizeof(struct acm_entry); i++)
		decode_entry(&reply->entries[i], answer);
	return answer->path_count ? 0 : -EHOSTUNREACH;
}
