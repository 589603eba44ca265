// SPDX-License-Identifier: BSD-2-Clause
/* Parsing and building netlink messages. */
#include "sim/daemon/netlink/netlink.h"

#include <stdlib.h>

enum {
	MOST_REPLY_BYTES = 256 << 20,
};

static const void *find_attribute(const struct nl_exchange *exchange, uint16_t type, size_t *size)
{
	const char *bytes = (const char *)exchange->request;
	const size_t end = exchange->request->nlmsg_len;
	struct nlattr header;

	for (size_t at = NLMSG_HDRLEN; at + sizeof(header) <= end;
	     at += NLA_ALIGN(header.nla_len)) {
		memcpy(&header, bytes + at, sizeof(header));
		if (header.nla_len < sizeof(header) || header.nla_len > end - at)
			break;
		*size = header.nla_len - sizeof(header);
		if ((header.nla_type & NLA_TYPE_MASK) == type)
			return bytes + at + sizeof(header);
	}
	return NULL;
}

bool nl_get_u32(const struct nl_exchange *exchange, uint16_t type, uint32_t *value)
{
	size_t size = 0;
	const void *found = find_attribute(exchange, type, &size);

	return found && size == sizeof(*value) && memcpy(value, found, size);
}

bool nl_has_string(const struct nl_exchange *exchange, uint16_t type, const char *value)
{
	size_t size = 0;
	const char *found = find_attribute(exchange, type, &size);

	return found && strnlen(found, size) == strlen(value) &&
	       !memcmp(found, value, strlen(value));
}

/* Appends the bytes and their padding, and returns their offset. */
static size_t append(struct nl_exchange *exchange, const void *data, size_t size)
{
	const size_t start = exchange->size;
	const size_t end = start + NLMSG_ALIGN(size);

	if (end > exchange->room && !exchange->has_failed) {
		char *grown = end <= MOST_REPLY_BYTES ? realloc(exchange->replies, 2 * end) : NULL;

		exchange->has_failed = !grown;
		if (grown) {
			exchange->replies = grown;
			exchange->room = 2 * end;
		}
	}
	if (exchange->has_failed)
		return start;
	memset(mempcpy(exchange->replies + start, data, size), 0, end - start - size);
	exchange->size = end;
	return start;
}

static size_t begin(struct nl_exchange *exchange, uint16_t type, uint16_t flags)
{
	const struct nlmsghdr header = { 0, type, flags, exchange->request->nlmsg_seq,
					 exchange->port_id };

	return append(exchange, &header, sizeof(header));
}

size_t nl_begin_message(struct nl_exchange *exchange)
{
	return begin(exchange, exchange->request->nlmsg_type,
		     nl_is_dump(exchange) ? NLM_F_MULTI : 0);
}

size_t nl_begin_nest(struct nl_exchange *exchange, uint16_t type)
{
	return append(exchange, &(struct nlattr){ 0, type }, sizeof(struct nlattr));
}

void nl_end_message(struct nl_exchange *exchange, size_t start)
{
	const uint32_t length = (uint32_t)(exchange->size - start);

	if (!exchange->has_failed)
		memcpy(exchange->replies + start, &length, sizeof(length));
}

void nl_end_nest(struct nl_exchange *exchange, size_t start)
{
	const uint16_t length = (uint16_t)(exchange->size - start);

	if (!exchange->has_failed)
		memcpy(exchange->replies + start, &length, sizeof(length));
}

void nl_put(struct nl_exchange *exchange, uint16_t type, const void *value, size_t size)
{
	const struct nlattr header = { (uint16_t)(sizeof(header) + size), type };

	append(exchange, &header, sizeof(header));
	append(exchange, value, size);
}

size_t nl_begin_device(struct nl_exchange *exchange, const struct sim_device *device)
{
	const size_t start = nl_begin_message(exchange);

	nl_put_u32(exchange, RDMA_NLDEV_ATTR_DEV_INDEX, device->index);
	nl_put_string(exchange, RDMA_NLDEV_ATTR_DEV_NAME, device->name);
	return start;
}

void nl_finish(struct nl_exchange *exchange, int ret)
{
	const struct nlmsgerr outcome = { exchange->has_failed ? -ENOMEM : ret,
					  *exchange->request };
	size_t start;

	if (exchange->has_failed)
		exchange->size = 0;
	exchange->has_failed = false;
	if (!outcome.error && nl_is_dump(exchange)) {
		start = begin(exchange, NLMSG_DONE, NLM_F_MULTI);
		append(exchange, &outcome.error, sizeof(outcome.error));
	} else if (outcome.error || exchange->request->nlmsg_flags & NLM_F_ACK) {
		start = begin(exchange, NLMSG_ERROR, NLM_F_CAPPED);
		append(exchange, &outcome, sizeof(outcome));
	} else {
		return;
	}
	nl_end_message(exchange, start);
}
