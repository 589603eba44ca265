// SPDX-License-Identifier: BSD-2-Clause
#include "cm/api/operations.h"

#include <netdb.h>

#include "cm/wire/wire.h"

static bool wants_gid(const struct rdma_addrinfo *hints)
{
	const int flags = RAI_FAMILY | RAI_NUMERICHOST;

	return hints->ai_family == AF_IB && (hints->ai_flags & flags) == flags;
}

static int socket_type_for(int qp_type)
{
	switch (qp_type) {
	case IBV_QPT_RC:
	case IBV_QPT_UC:
	case IBV_QPT_XRC_SEND:
	case IBV_QPT_XRC_RECV:
		return SOCK_STREAM;
	case IBV_QPT_UD:
		return SOCK_DGRAM;
	default:
		return 0;
	}
}

/* Returns 0 for RDMA_PS_IB, where the socket type decides the protocol. */
static int protocol_for(int port_space)
{
	switch (port_space) {
	case RDMA_PS_TCP:
		return IPPROTO_TCP;
	case RDMA_PS_UDP:
	case RDMA_PS_IPOIB:
		return IPPROTO_UDP;
	default:
		return 0;
	}
}

static struct addrinfo system_hints(const struct rdma_addrinfo *hints)
{
	struct addrinfo result = {
		.ai_flags = (hints->ai_flags & RAI_PASSIVE ? AI_PASSIVE : 0) |
			    (hints->ai_flags & RAI_NUMERICHOST ? AI_NUMERICHOST : 0),
		.ai_family = hints->ai_family,
		.ai_socktype = socket_type_for(hints->ai_qp_type),
		.ai_protocol = protocol_for(hints->ai_port_space),
	};

	/* A GID is written like an IPv6 address. */
	if (hints->ai_family == AF_IB)
		result.ai_family = wants_gid(hints) ? AF_INET6 : AF_UNSPEC;
	return result;
}

static union sockaddr_any gid_from_ipv6(const struct sockaddr_in6 *in6, int port_space)
{
	union sockaddr_any gid = { .ib = {
					   .sib_family = AF_IB,
					   .sib_pkey = htobe16(0xffff),
					   .sib_flowinfo = in6->sin6_flowinfo,
					   .sib_scope_id = in6->sin6_scope_id,
				   } };

	memcpy(&gid.ib.sib_addr, &in6->sin6_addr, sizeof(gid.ib.sib_addr));
	sockaddr_ib_set_service(&gid.ib, (uint16_t)port_space, in6->sin6_port);
	return gid;
}

static int fill_from_answer(struct rdma_addrinfo *info, const struct rdma_addrinfo *hints,
			    const struct addrinfo *answer)
{
	const bool datagram = answer->ai_socktype == SOCK_DGRAM;
	union sockaddr_any addr = sockaddr_load(answer->ai_addr);
	socklen_t size;

	if (!info->ai_qp_type)
		info->ai_qp_type = datagram ? IBV_QPT_UD : IBV_QPT_RC;
	if (!info->ai_port_space)
		info->ai_port_space = datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
	if (wants_gid(hints))
		addr = gid_from_ipv6(&addr.in6, info->ai_port_space);
	size = sockaddr_size(&addr.sa);

	info->ai_flags = hints->ai_flags & RAI_PASSIVE;
	info->ai_family = addr.sa.sa_family;
	if (info->ai_flags & RAI_PASSIVE)
		return addrinfo_fill_addr(&info->ai_src_addr, &info->ai_src_len, &addr.sa, size);
	return addrinfo_fill_addr(&info->ai_dst_addr, &info->ai_dst_len, &addr.sa, size);
}

/* `answer` is NULL when there was nothing to look up. */
static int build_entry(const struct rdma_addrinfo *hints, const struct addrinfo *answer,
		       struct rdma_addrinfo **result)
{
	struct rdma_addrinfo *info = addrinfo_like(hints);
	int ret;

	if (!info)
		return -ENOMEM;
	info->ai_flags &= ~RAI_LOCAL_ROUTE;

	if (answer)
		ret = fill_from_answer(info, hints, answer);
	else
		ret = addrinfo_fill_addr(&info->ai_dst_addr, &info->ai_dst_len, hints->ai_dst_addr,
					 hints->ai_dst_len);
	if (!ret)
		ret = addrinfo_fill_addr(&info->ai_src_addr, &info->ai_src_len, hints->ai_src_addr,
					 hints->ai_src_len);
	if (ret)
		addrinfo_free(info);
	else
		*result = info;
	return ret;
}

static void free_on_cancel(void *list)
{
	addrinfo_free(*(struct rdma_addrinfo **)list);
}

/* Frees the list on failure. */
static int add_route(struct rdma_addrinfo **list, const struct rdma_addrinfo *hints)
{
	int ret;

	pthread_cleanup_push(free_on_cancel, list);
	ret = addrinfo_add_route(list, hints);
	pthread_cleanup_pop(ret);
	return ret;
}

/* The nearest errno, for an event's status and for perror(). */
static int error_for(int code)
{
	switch (code) {
	case EAI_SYSTEM:
		return last_error();
	case EAI_MEMORY:
		return -ENOMEM;
	case EAI_AGAIN:
		return -EAGAIN;
	case EAI_NONAME:
	case EAI_NODATA:
	case EAI_ADDRFAMILY:
	case EAI_SERVICE:
	case EAI_FAIL:
		return -ENOENT;
	default:
		return -EINVAL;
	}
}

int addrinfo_resolve(const char *node, const char *service, const struct rdma_addrinfo *hints,
		     struct rdma_addrinfo **result, int *code)
{
	static const struct rdma_addrinfo no_hints;
	const struct rdma_addrinfo *given = hints ? hints : &no_hints;
	const struct addrinfo request = system_hints(given);
	struct rdma_addrinfo *list = NULL;
	struct addrinfo *answer = NULL;
	int ret;

	*code = node || service ? getaddrinfo(node, service, hints ? &request : NULL, &answer) : 0;
	if (*code) {
		ret = error_for(*code);
		trace_error(
			NULL,
			"cannot resolve host '%.255s', service '%.64s': %s; check their spelling",
			node ? node : "", service ? service : "", gai_strerror(*code));
		return ret;
	}
	ret = build_entry(given, answer, &list);
	if (answer)
		freeaddrinfo(answer);
	if (ret)
		return ret;
	ret = given->ai_flags & RAI_PASSIVE ? 0 : add_route(&list, given);
	if (!ret)
		*result = list;
	return ret;
}
