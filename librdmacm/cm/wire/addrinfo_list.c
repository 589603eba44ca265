// SPDX-License-Identifier: BSD-2-Clause
#include "cm/wire/wire.h"

#include "common/macros.h"
#include "common/sockaddr.h"
#include "common/trace.h"

struct rdma_addrinfo *addrinfo_like(const struct rdma_addrinfo *model)
{
	const struct rdma_addrinfo info = {
		.ai_flags = model->ai_flags,
		.ai_family = model->ai_family,
		.ai_qp_type = model->ai_qp_type,
		.ai_port_space = model->ai_port_space,
	};

	return memory_duplicate(&info, sizeof(info));
}

void addrinfo_free(struct rdma_addrinfo *info)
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

int addrinfo_fill_addr(struct sockaddr **to, socklen_t *to_size, const struct sockaddr *from,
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

int addrinfo_copy_hints(const struct rdma_addrinfo *hints, struct rdma_addrinfo **copy)
{
	struct rdma_addrinfo *to = addrinfo_like(hints);
	int ret;

	*copy = to;
	if (!to)
		return -ENOMEM;
	ret = addrinfo_fill_addr(&to->ai_src_addr, &to->ai_src_len, hints->ai_src_addr,
				 hints->ai_src_len);
	if (ret)
		return ret;
	ret = addrinfo_fill_addr(&to->ai_dst_addr, &to->ai_dst_len, hints->ai_dst_addr,
				 hints->ai_dst_len);
	/* Lookups ignore a hinted route that is longer than one path. */
	if (ret || !hints->ai_route || !hints->ai_route_len ||
	    hints->ai_route_len > sizeof(struct ibv_path_data))
		return ret;
	to->ai_route = memory_duplicate(hints->ai_route, hints->ai_route_len);
	to->ai_route_len = hints->ai_route_len;
	return to->ai_route ? 0 : -ENOMEM;
}
