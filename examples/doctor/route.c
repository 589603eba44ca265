// SPDX-License-Identifier: BSD-2-Clause
#include "checks.h"

#include "netlink.h"

static int ask(const union address *to, unsigned int flags, struct netlink_message *message)
{
	*message = netlink_request(RTM_GETROUTE, sizeof(struct rtmsg));
	message->route.rtm_family = (unsigned char)to->any.sa_family;
	message->route.rtm_flags = flags;
	if (to->any.sa_family == AF_INET) {
		netlink_append(message, RTA_DST, &to->ipv4.sin_addr, sizeof(struct in_addr));
	} else {
		netlink_append(message, RTA_DST, &to->ipv6.sin6_addr, sizeof(struct in6_addr));
		netlink_append(message, RTA_OIF, &to->ipv6.sin6_scope_id, sizeof(uint32_t));
	}
	return netlink_exchange(NETLINK_ROUTE, message);
}

int find_route(const union address *destination, struct route *route)
{
	union address *source = &route->source;
	struct netlink_message reply;
	uint32_t index = 0;
	int error = ask(destination, 0, &reply);

	*route = (struct route){ .interface = "" };
	if (error)
		return error;
	if (destination->any.sa_family == AF_INET
		    ? netlink_extract(&reply, RTA_PREFSRC, &source->ipv4.sin_addr,
				      sizeof(struct in_addr))
		    : netlink_extract(&reply, RTA_PREFSRC, &source->ipv6.sin6_addr,
				      sizeof(struct in6_addr)))
		source->any.sa_family = destination->any.sa_family;

	/* Packets for this host go through lo, but the table's entry has the real interface. */
	route->is_local = reply.route.rtm_type == RTN_LOCAL;
	if (route->is_local)
		error = ask(destination, RTM_F_FIB_MATCH, &reply);
	if (!error && netlink_extract(&reply, RTA_OIF, &index, sizeof(index)))
		if_indextoname(index, route->interface);
	if (source->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&source->ipv6.sin6_addr))
		source->ipv6.sin6_scope_id = index;
	return error;
}
