// SPDX-License-Identifier: BSD-2-Clause
/* Name resolution. */
#include <netdb.h>
#include <rdma/rdma_cma.h>

#include "device.h"
#include "sockaddr.h"
#include "util/api.h"
#include "util/macros.h"
#include "util/memory.h"

/* Programs splice these lists and free their parts, so every part is a block of its own. */
static void free_list(struct rdma_addrinfo *info)
{
	while (info) {
		struct rdma_addrinfo *next = info->ai_next;

		free(info->ai_src_addr);
		free(info->ai_dst_addr);
		free(info->ai_src_canonname);
		free(info->ai_dst_canonname);
		free(info->ai_route);
		free(info->ai_connect);
		free(info);
		info = next;
	}
}

/* Leaves alone an address that is set already. */
static int fill_addr(struct sockaddr **to, socklen_t *to_size, const struct sockaddr *from,
		     socklen_t size)
{
	if (*to || !size)
		return 0;
	if (!from || size < sizeof(from->sa_family) || size > sizeof(struct sockaddr_storage) ||
	    size < sockaddr_size(from))
		return refuse(NULL, EINVAL, "a hinted address is NULL or has the wrong length");

	*to = memory_duplicate(from, size);
	if (!*to)
		return -ENOMEM;
	*to_size = size;
	return 0;
}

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

/* In RDMA_PS_IB the socket type decides. */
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
		return fill_addr(&info->ai_src_addr, &info->ai_src_len, &addr.sa, size);
	return fill_addr(&info->ai_dst_addr, &info->ai_dst_len, &addr.sa, size);
}

/* `answer` is NULL when there was nothing to look up. */
static int build_entry(const struct rdma_addrinfo *hints, const struct addrinfo *answer,
		       struct rdma_addrinfo **result)
{
	struct rdma_addrinfo *info = calloc(1, sizeof(*info));
	int ret;

	if (!info)
		return -ENOMEM;
	info->ai_flags = hints->ai_flags;
	info->ai_family = hints->ai_family;
	info->ai_qp_type = hints->ai_qp_type;
	info->ai_port_space = hints->ai_port_space;

	if (answer)
		ret = fill_from_answer(info, hints, answer);
	else
		ret = fill_addr(&info->ai_dst_addr, &info->ai_dst_len, hints->ai_dst_addr,
				hints->ai_dst_len);
	if (!ret)
		ret = fill_addr(&info->ai_src_addr, &info->ai_src_len, hints->ai_src_addr,
				hints->ai_src_len);
	if (ret)
		free_list(info);
	else
		*result = info;
	return ret;
}

API int rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
			 struct rdma_addrinfo **res)
{
	static const struct rdma_addrinfo no_hints;
	struct addrinfo *answer = NULL;
	int ret;

	if (!res || (!node && !service && !hints))
		return api_result(NULL, -EINVAL);
	ret = devices_init();
	if (ret)
		return api_result(NULL, ret);

	if (node || service) {
		const struct addrinfo request = system_hints(hints ? hints : &no_hints);
		const int code = getaddrinfo(node, service, hints ? &request : NULL, &answer);

		if (code) {
			trace_error(NULL, "%s: %s", __func__, gai_strerror(code));
			return code;
		}
	}
	ret = build_entry(hints ? hints : &no_hints, answer, res);
	if (answer)
		freeaddrinfo(answer);
	return api_result(NULL, ret);
}

API void rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
	free_list(res);
}
