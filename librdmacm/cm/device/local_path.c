// SPDX-License-Identifier: BSD-2-Clause
#include "cm/device/device.h"

#include "cm/wire/wire.h"
#include "common/macros.h"
#include "common/trace.h"

int local_path_build(const struct port *port, const union ibv_gid *gid, __be16 pkey,
		     struct ibv_path_data *path)
{
	int ret;

	if (!port_is_active(port) || !port->attr.lid)
		return refuse(NULL, ENETDOWN,
			      "%s port %u is down, or no subnet manager gave it a LID",
			      ibv_get_device_name(port->verbs->device), port->number);
	ret = port_check_membership(port, pkey);
	if (ret == -EHOSTUNREACH)
		return refuse(NULL, EHOSTUNREACH,
			      "%s port %u is only a limited member of partition %#06x",
			      ibv_get_device_name(port->verbs->device), port->number,
			      be16toh(pkey));
	if (is_exhaustion(ret))
		return ret;
	if (ret)
		return refuse(NULL, EINVAL, "%s port %u is not in partition %#06x",
			      ibv_get_device_name(port->verbs->device), port->number,
			      be16toh(pkey));
	*path = path_to_self(&port->attr, gid, pkey);
	return 0;
}

static int as_gid(const union sockaddr_any *addr, union sockaddr_any *gid)
{
	if (addr->sa.sa_family != AF_IB)
		return port_ipoib_address(addr, gid);
	*gid = *addr;
	return 0;
}

static int build_on_owner(const union sockaddr_any *own, struct ibv_path_data *path)
{
	const union ibv_gid gid = sockaddr_gid(own);
	struct port_list list;
	int ret = port_list_get(&list);

	if (ret)
		return ret;
	ret = -EADDRNOTAVAIL;
	for (size_t i = 0; i < list.count && ret == -EADDRNOTAVAIL; i++) {
		const struct port *port = &list.ports[i];

		if (port->transport == PORT_INFINIBAND && port_has_gid(port, &gid))
			ret = local_path_build(port, &gid, own->ib.sib_pkey, path);
	}
	port_list_put(&list);
	return ret;
}

static int check_source(const union sockaddr_any *src, const union sockaddr_any *own)
{
	union sockaddr_any from;
	const int ret = as_gid(src, &from);

	if (ret)
		return ret;
	if (from.ib.sib_pkey && from.ib.sib_pkey != own->ib.sib_pkey)
		return -EADDRNOTAVAIL;
	return sockaddr_same_host(&from, own) ? 0 : -EADDRNOTAVAIL;
}

int local_path_find(const union sockaddr_any *src, const union sockaddr_any *dst,
		    struct ibv_path_data *path)
{
	union sockaddr_any to;
	int ret = as_gid(dst, &to);

	if (!ret && sockaddr_is_specific(src))
		ret = check_source(src, &to);
	return ret ? ret : build_on_owner(&to, path);
}
