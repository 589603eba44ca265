// SPDX-License-Identifier: BSD-2-Clause
/* The rtnetlink requests that build the hosts' IP network. */
#include "sim/daemon/hosts/internal.h"

#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>

#include "common/macros.h"

/* Large enough for every request here, since names have at most IF_NAMESIZE bytes. */
union request {
	struct nlmsghdr header;
	char bytes[256];
};

static void *append(union request *request, const void *data, size_t size)
{
	void *start = request->bytes + request->header.nlmsg_len;

	request->header.nlmsg_len += NLMSG_ALIGN(size);
	return memcpy(start, data, size);
}

static void begin(union request *request, uint16_t type, uint16_t flags, const void *body,
		  size_t size)
{
	memset(request, 0, sizeof(*request));
	request->header = (struct nlmsghdr){ .nlmsg_len = sizeof(request->header),
					     .nlmsg_type = type,
					     .nlmsg_flags = NLM_F_REQUEST | flags };
	append(request, body, size);
}

/* An attribute becomes a nest if end_nest() gets the result. */
static struct rtattr *put(union request *request, uint16_t type, const void *value, size_t size)
{
	const struct rtattr header = { (uint16_t)RTA_LENGTH(size), type };
	struct rtattr *attribute = append(request, &header, sizeof(header));

	append(request, value, size);
	return attribute;
}

static struct rtattr *begin_nest(union request *request, uint16_t type)
{
	return put(request, type, "", 0);
}

static void end_nest(const union request *request, struct rtattr *nest)
{
	nest->rta_len = (uint16_t)(request->bytes + request->header.nlmsg_len - (char *)nest);
}

static void put_string(union request *request, uint16_t type, const char *text)
{
	put(request, type, text, strlen(text) + 1);
}

static void put_ip(union request *request, uint16_t type, const union sockaddr_any *ip)
{
	if (ip->sa.sa_family == AF_INET)
		put(request, type, &ip->in.sin_addr, sizeof(ip->in.sin_addr));
	else
		put(request, type, &ip->in6.sin6_addr, sizeof(ip->in6.sin6_addr));
}

/* The kernel answers within send(), if at all. The start of its answer replaces the request. */
static int transact(int fd, union request *request)
{
	const struct nlmsgerr *failure = NLMSG_DATA(&request->header);

	if (send(fd, request, request->header.nlmsg_len, 0) < 0)
		return last_error();
	if (recv(fd, request, sizeof(*request), MSG_DONTWAIT) < 0)
		return errno == EAGAIN ? 0 : last_error();
	return request->header.nlmsg_type == NLMSG_ERROR ? failure->error : 0;
}

static void begin_link(union request *request, uint16_t type, uint16_t flags, uint32_t index)
{
	const struct ifinfomsg link = { .ifi_index = (int)index };

	begin(request, type, flags, &link, sizeof(link));
}

int rtnl_open(void)
{
	const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	return fd < 0 ? last_error() : fd;
}

/* Returns the nest IFLA_LINKINFO, which is still open. */
static struct rtattr *begin_new_link(union request *request, struct rtnl_link link,
				     const char *kind)
{
	struct rtattr *info;

	begin_link(request, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, link.index);
	put_string(request, IFLA_IFNAME, link.name);
	info = begin_nest(request, IFLA_LINKINFO);
	put_string(request, IFLA_INFO_KIND, kind);
	return info;
}

int rtnl_add_bridge(int fd, struct rtnl_link bridge)
{
	union request request;

	end_nest(&request, begin_new_link(&request, bridge, "bridge"));
	return transact(fd, &request);
}

int rtnl_add_veth(int fd, struct rtnl_link own, uint32_t bridge, struct rtnl_link peer,
		  const struct ether_addr *peer_address, int peer_namespace)
{
	const struct ifinfomsg peer_link = { .ifi_index = (int)peer.index };
	union request request;
	struct rtattr *info = begin_new_link(&request, own, "veth");
	struct rtattr *data = begin_nest(&request, IFLA_INFO_DATA);
	struct rtattr *other = put(&request, VETH_INFO_PEER, &peer_link, sizeof(peer_link));

	put_string(&request, IFLA_IFNAME, peer.name);
	put(&request, IFLA_ADDRESS, peer_address, sizeof(*peer_address));
	put(&request, IFLA_NET_NS_FD, &peer_namespace, sizeof(peer_namespace));
	end_nest(&request, other);
	end_nest(&request, data);
	end_nest(&request, info);
	put(&request, IFLA_MASTER, &bridge, sizeof(bridge));
	return transact(fd, &request);
}

int rtnl_delete_link(int fd, uint32_t index)
{
	union request request;

	begin_link(&request, RTM_DELLINK, 0, index);
	return transact(fd, &request);
}

int rtnl_set_up(int fd, uint32_t index)
{
	const struct ifinfomsg link = { .ifi_index = (int)index,
					.ifi_flags = IFF_UP,
					.ifi_change = IFF_UP };
	union request request;

	begin(&request, RTM_SETLINK, 0, &link, sizeof(link));
	return transact(fd, &request);
}

int rtnl_is_running(int fd, uint32_t index)
{
	union request request;
	const struct ifinfomsg *link = NLMSG_DATA(&request.header);
	int ret;

	begin_link(&request, RTM_GETLINK, 0, index);
	ret = transact(fd, &request);
	return ret ? ret : !!(link->ifi_flags & IFF_RUNNING);
}

int rtnl_forgo_link_local(int fd, uint32_t index)
{
	const uint8_t mode = IN6_ADDR_GEN_MODE_NONE;
	struct rtattr *families;
	struct rtattr *ipv6;
	union request request;

	begin_link(&request, RTM_SETLINK, 0, index);
	families = begin_nest(&request, IFLA_AF_SPEC);
	ipv6 = begin_nest(&request, AF_INET6);
	put(&request, IFLA_INET6_ADDR_GEN_MODE, &mode, sizeof(mode));
	end_nest(&request, ipv6);
	end_nest(&request, families);
	return transact(fd, &request);
}

int rtnl_add_address(int fd, uint32_t index, const union sockaddr_any *ip, uint8_t prefix_length)
{
	const struct ifaddrmsg address = { .ifa_family = (uint8_t)ip->sa.sa_family,
					   .ifa_prefixlen = prefix_length,
					   .ifa_flags = IFA_F_NODAD,
					   .ifa_index = index };
	union request request;

	begin(&request, RTM_NEWADDR, NLM_F_CREATE, &address, sizeof(address));
	put_ip(&request, IFA_LOCAL, ip);
	return transact(fd, &request);
}

int rtnl_set_neighbour(int fd, uint32_t index, const union sockaddr_any *ip,
		       const struct ether_addr *address)
{
	const struct ndmsg neighbour = { .ndm_family = (uint8_t)ip->sa.sa_family,
					 .ndm_ifindex = (int)index,
					 .ndm_state = NUD_PERMANENT };
	union request request;

	begin(&request, RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE, &neighbour, sizeof(neighbour));
	put_ip(&request, NDA_DST, ip);
	put(&request, NDA_LLADDR, address, sizeof(*address));
	return transact(fd, &request);
}
