// SPDX-License-Identifier: BSD-2-Clause
/* Binding an id to a source address, a device and a port number, and listening. */
#include "sim/daemon/cm/internal.h"

#include "common/fd.h"

enum {
	MAX_BACKLOG = 1024, /* the default of net.rdma_ucm.max_backlog */
};

void bind_attach(struct cm_id *id, struct port_address source)
{
	const bool is_infiniband = source.place.device->is_infiniband;

	id->place = source.place;
	id->interface = source.address->interface_index;
	id->pkey = is_infiniband ? source.address->pkey : 0;
	id->sgid = is_infiniband ? id->place.port->gid : sockaddr_gid(&source.address->ip);
}

static int attach_by_gid(struct cm_id *id)
{
	id->sgid = sockaddr_gid(&id->src);
	id->pkey = be16toh(id->src.ib.sib_pkey);
	id->place = topology_find_gid(&topology_page->topology, id->host, &id->sgid, true);
	if (id->place.device && id->place.device->host != id->host)
		id->place = (struct sim_port_ref){ 0 };
	if (!id->place.device)
		return deny(ENODEV, "no InfiniBand port has %s", sockaddr_format(&id->src.sa).text);
	return 0;
}

static int attach_by_ip(struct cm_id *id)
{
	struct port_address owner = network_find_owner(id->host, &id->src);

	if (owner.address && owner.place.device->host != id->host)
		return deny(EADDRNOTAVAIL, "%s is an address of host%u",
			    sockaddr_format(&id->src.sa).text, owner.place.device->host);
	/* The kernel keeps the interface of a failed bind. On RoCE a later bind can then fail. */
	if (id->tried_interface && !sockaddr_is_link_local(&id->src) &&
	    (!owner.address || owner.address->interface_index != id->tried_interface)) {
		owner = network_find_interface(id->host, id->tried_interface);
		if (!owner.address || !owner.place.device->is_infiniband)
			return deny(ENODEV, "an earlier bind has tied the id to another interface");
	}
	if (!owner.address)
		return deny(sockaddr_is_link_local(&id->src) || network_host_has(&id->src)
				    ? ENODEV
				    : EADDRNOTAVAIL,
			    "no port has the address of %s", sockaddr_format(&id->src.sa).text);
	if (id->port_space == RDMA_PS_IPOIB && !owner.place.device->is_infiniband)
		return deny(EINVAL, "RDMA_PS_IPOIB needs an InfiniBand port");
	bind_attach(id, owner);
	id->tried_interface = id->interface;
	return 0;
}

static bool defaults_to_one_family(int family)
{
	char text[8];

	if (family != AF_INET6)
		return family == AF_INET;
	return file_read_text("/proc/sys/net/ipv6/bindv6only", text, sizeof(text)) > 0 &&
	       text[0] == '1';
}

int bind_id(struct cm_id *id, const union sockaddr_any *src, const union sockaddr_any *dst,
	    bool may_bind_low_ports)
{
	int ret = 0;

	if (!sockaddr_size(&src->sa))
		return deny(EAFNOSUPPORT, "the source is not AF_INET, AF_INET6 or AF_IB");
	if (id->stage != STAGE_NEW)
		return id_deny_stage(id, "only a new id can be bound");
	if (sockaddr_is_link_local(src) && !src->in6.sin6_scope_id)
		return deny(EINVAL, "a link-local address needs a scope");

	id->src = *src;
	if (sockaddr_is_specific(src))
		ret = id_is_native(id) ? attach_by_gid(id) : attach_by_ip(id);
	if (ret)
		return ret;
	if (!id->options.has_one_family)
		id->options.one_family = defaults_to_one_family(src->sa.sa_family);
	if (dst)
		id->dst = *dst;
	id->dst.sa.sa_family = src->sa.sa_family;

	ret = port_space_take(id, may_bind_low_ports);
	if (ret) {
		id->place = (struct sim_port_ref){ 0 };
		id->interface = 0;
		return ret;
	}
	id->stage = STAGE_BOUND;
	return 0;
}

int bind_listen(struct cm_id *id, uint32_t backlog)
{
	const union sockaddr_any anywhere = { .in.sin_family = AF_INET };
	int ret = 0;

	id->backlog = backlog && backlog < MAX_BACKLOG ? backlog : MAX_BACKLOG;
	if (id->stage != STAGE_NEW && id->stage != STAGE_BOUND)
		return id_deny_stage(id, "only a new or bound id can listen");
	if (id->stage == STAGE_NEW)
		ret = bind_id(id, &anywhere, NULL, false);
	if (ret)
		return ret;
	if (id->options.reuses_address)
		ret = port_space_check_exclusive(id);
	if (ret)
		return ret;
	id->options.reuses_address = false;
	id->stage = STAGE_LISTENING;
	return 0;
}
