// SPDX-License-Identifier: BSD-2-Clause
#include "checks.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <unistd.h>

struct message {
	struct nlmsghdr header;
	union {
		struct rtmsg route;
		int error; /* in NLMSG_ERROR */
	};
	char attributes[1024];
};

#define FIXED_SIZE offsetof(struct message, attributes)

static void append(struct message *message, unsigned short type, const void *value, size_t size)
{
	const struct rtattr header = { (unsigned short)RTA_LENGTH(size), type };
	char *end = message->attributes + message->header.nlmsg_len - FIXED_SIZE;

	memcpy(end, &header, sizeof(header));
	memcpy(end + sizeof(header), value, size);
	message->header.nlmsg_len += RTA_SPACE(size);
}

static bool extract(const struct message *message, unsigned short type, void *value, size_t size)
{
	const size_t end = message->header.nlmsg_len - FIXED_SIZE;
	struct rtattr header;

	for (size_t at = 0; at + RTA_LENGTH(size) <= end; at += RTA_ALIGN(header.rta_len)) {
		memcpy(&header, message->attributes + at, sizeof(header));
		if (header.rta_len < sizeof(header))
			break;
		if (header.rta_type == type && header.rta_len == RTA_LENGTH(size)) {
			memcpy(value, message->attributes + at + sizeof(header), size);
			return true;
		}
	}
	return false;
}

/* Replaces the request by the reply. */
static int exchange(struct message *message)
{
	const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	ssize_t size = -1;
	int error;

	if (fd < 0)
		return errno;
	if (send(fd, message, message->header.nlmsg_len, 0) > 0)
		size = recv(fd, message, sizeof(*message), 0);
	error = errno;
	close(fd);
	if (size < 0)
		return error;
	if (message->header.nlmsg_len < FIXED_SIZE || message->header.nlmsg_len > (size_t)size)
		return EPROTO;
	return message->header.nlmsg_type == NLMSG_ERROR ? -message->error : 0;
}

static int ask(const union address *to, unsigned int flags, struct message *message)
{
	*message = (struct message){
		.header = { FIXED_SIZE, RTM_GETROUTE, NLM_F_REQUEST, 0, 0 },
		.route = { .rtm_family = (unsigned char)to->any.sa_family, .rtm_flags = flags },
	};
	if (to->any.sa_family == AF_INET) {
		append(message, RTA_DST, &to->ipv4.sin_addr, sizeof(struct in_addr));
	} else {
		append(message, RTA_DST, &to->ipv6.sin6_addr, sizeof(struct in6_addr));
		append(message, RTA_OIF, &to->ipv6.sin6_scope_id, sizeof(uint32_t));
	}
	return exchange(message);
}

int find_route(const union address *destination, struct route *route)
{
	union address *source = &route->source;
	struct message reply;
	uint32_t index = 0;
	int error = ask(destination, 0, &reply);

	*route = (struct route){ .interface = "" };
	if (error)
		return error;
	if (destination->any.sa_family == AF_INET
		    ? extract(&reply, RTA_PREFSRC, &source->ipv4.sin_addr, sizeof(struct in_addr))
		    : extract(&reply, RTA_PREFSRC, &source->ipv6.sin6_addr,
			      sizeof(struct in6_addr)))
		source->any.sa_family = destination->any.sa_family;

	/* Packets for this host go through lo, but the table's entry has the real interface. */
	if (reply.route.rtm_type == RTN_LOCAL)
		error = ask(destination, RTM_F_FIB_MATCH, &reply);
	if (!error && extract(&reply, RTA_OIF, &index, sizeof(index)))
		if_indextoname(index, route->interface);
	if (source->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&source->ipv6.sin6_addr))
		source->ipv6.sin6_scope_id = index;
	return error;
}
