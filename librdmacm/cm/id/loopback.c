// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/parts.h"

#include "common/ip_header.h"
#include "common/settings.h"

static bool is_mapped(const union sockaddr_any *addr)
{
	return sockaddr_is_loopback(addr) && settings_map_loopback();
}

/* The number of the port that a loopback address stands for, counted from 1. */
static uint64_t port_index(const union sockaddr_any *loopback)
{
	if (loopback->sa.sa_family == AF_INET)
		return (uint32_t)(be32toh(loopback->in.sin_addr.s_addr) - INADDR_LOOPBACK);
	return loopback->sa.sa_family == AF_INET6 ? loopback->in6.sin6_scope_id
						  : loopback->ib.sib_scope_id;
}

static struct loopback_alias alias_of(const union sockaddr_any *loopback)
{
	return (struct loopback_alias){ port_index(loopback), loopback->sa.sa_family };
}

static union sockaddr_any address_of(struct loopback_alias alias)
{
	union sockaddr_any addr = sockaddr_from_host(alias.family, &in6addr_loopback);

	if (alias.family == AF_INET)
		addr.in.sin_addr.s_addr = htobe32(INADDR_LOOPBACK + (uint32_t)alias.port_index);
	else if (alias.family == AF_INET6)
		addr.in6.sin6_scope_id = (uint32_t)alias.port_index;
	else
		addr.ib.sib_scope_id = alias.port_index;
	return addr;
}

/*
 * A loopback address binds the id to the wildcard: the kernel would send a loopback source to the
 * peer, which refuses it, and an iWARP listener would hear only the loopback interface.
 */
struct mapped_addr loopback_for_bind(const struct sockaddr *addr)
{
	static const uint8_t nobody[sizeof(struct in6_addr)];
	struct mapped_addr mapped = { .real = sockaddr_load(addr) };

	if (is_mapped(&mapped.real)) {
		const union sockaddr_any wildcard = sockaddr_from_host(addr->sa_family, nobody);

		mapped.shown = alias_of(&mapped.real);
		sockaddr_set_host(&mapped.real, &wildcard);
	}
	return mapped;
}

static bool can_carry(const struct port *port, const struct id *id, int family)
{
	if (family == AF_IB || id->pub.ps == RDMA_PS_IPOIB)
		return port->transport == PORT_INFINIBAND;
	return port->transport != PORT_IWARP || id->pub.ps == RDMA_PS_TCP;
}

static int own_address(const struct port *port, const struct id *id, int family,
		       union sockaddr_any *addr)
{
	if (!can_carry(port, id, family))
		return -EPROTONOSUPPORT;
	if (!port_is_active(port))
		return -ENETDOWN;
	return family == AF_IB ? port_ib_address(port, addr) : port_ip_address(port, family, addr);
}

static void explain(const struct id *id, const struct port *port, int ret)
{
	const char *cause = trace_result(ret);

	if (ret == -EPROTONOSUPPORT)
		cause = "its transport cannot carry this kind of connection";
	else if (ret == -ENETDOWN)
		cause = "it is down";
	else if (ret == -EADDRNOTAVAIL)
		cause = "it has no interface that is up and has an IP address of this family";
	trace_error(id, "no loopback on %s port %u: %s", ibv_get_device_name(port->verbs->device),
		    port->number, cause);
}

/* On failure, traces the cause for the port that came closest to being usable. */
static int first_usable(const struct port *ports, size_t count, const struct id *id, int family,
			union sockaddr_any *addr)
{
	const struct port *closest = NULL;
	int cause = -ENODEV;

	for (size_t i = 0; i < count; i++) {
		const int ret = own_address(&ports[i], id, family, addr);

		if (!ret || is_exhaustion(ret))
			return ret;
		if (!closest || (cause == -EPROTONOSUPPORT && ret != cause) ||
		    (cause == -ENETDOWN && ret == -EADDRNOTAVAIL)) {
			closest = &ports[i];
			cause = ret;
		}
	}
	if (closest)
		explain(id, closest, cause);
	return cause;
}

static int choose_port(const struct id *id, const union sockaddr_any *dst, union sockaddr_any *addr)
{
	const uint64_t index = port_index(dst);
	struct port_list list;
	int ret = port_list_get(&list);

	if (ret)
		return ret;
	if (!list.ports)
		ret = -ENODEV;
	else if (index && index <= list.count)
		ret = first_usable(&list.ports[index - 1], 1, id, dst->sa.sa_family, addr);
	else
		ret = first_usable(list.ports, list.count, id, dst->sa.sa_family, addr);
	port_list_put(&list);
	return ret;
}

NOINLINE static int map_destination(const struct id *id, struct mapped_addr *src,
				    struct mapped_addr *dst)
{
	const union sockaddr_any bound = sockaddr_load(&id->pub.route.addr.src_addr);
	const int family = dst->real.sa.sa_family;
	union sockaddr_any own = bound.sa.sa_family ? bound : src->real;

	if (own.sa.sa_family && own.sa.sa_family != family)
		return refuse(id, EINVAL, "the source and the destination differ in family");

	/* A specific source address has chosen the port already. */
	if (!sockaddr_is_specific(&own)) {
		const int ret = choose_port(id, &dst->real, &own);

		if (ret)
			return ret;
	}
	dst->shown = alias_of(&dst->real);
	sockaddr_set_host(&dst->real, &own);
	if (family == AF_IB && !dst->real.ib.sib_pkey)
		dst->real.ib.sib_pkey = own.ib.sib_pkey;

	src->real.sa.sa_family = (sa_family_t)family;
	sockaddr_set_host(&src->real, &own);
	if (family == AF_IB && !src->real.ib.sib_pkey)
		src->real.ib.sib_pkey = dst->real.ib.sib_pkey;
	return 0;
}

int loopback_for_resolve(const struct id *id, const struct sockaddr *src_addr,
			 const struct sockaddr *dst_addr, struct mapped_addr *src,
			 struct mapped_addr *dst)
{
	*src = loopback_for_bind(src_addr);
	*dst = (struct mapped_addr){ .real = sockaddr_load(dst_addr) };
	/* The kernel ignores the source of an id that is bound already. */
	if (id->pub.route.addr.src_addr.sa_family)
		*src = (struct mapped_addr){ .shown = id->loopback.src };

	if (is_mapped(&dst->real))
		return map_destination(id, src, dst);
	if (!src->shown.family)
		return 0;
	if (src->shown.family != AF_IB)
		return refuse(id, EINVAL, "a loopback source reaches only loopback destinations");
	/* The kernel has always replaced the GID ::1 by a real source. */
	src->shown.family = AF_UNSPEC;
	return 0;
}

void loopback_keep(struct id *id, const struct mapped_addr *src, const struct mapped_addr *dst)
{
	id->loopback.src = src->shown;
	if (dst)
		id->loopback.dst = dst->shown;
}

NOINLINE static void show_alias(struct sockaddr_storage *field, union sockaddr_any real,
				struct loopback_alias alias)
{
	const union sockaddr_any loopback = address_of(alias);

	sockaddr_set_host(&real, &loopback);
	sockaddr_store(field, &real);
}

void loopback_show(struct id *id, const union sockaddr_any *src, const union sockaddr_any *dst)
{
	struct rdma_addr *addr = &id->pub.route.addr;

	sockaddr_store(&addr->src_storage, src);
	sockaddr_store(&addr->dst_storage, dst);
	if (id->loopback.src.family)
		show_alias(&addr->src_storage, *src, id->loopback.src);
	if (id->loopback.dst.family)
		show_alias(&addr->dst_storage, *dst, id->loopback.dst);
}

/* On RoCE the LIDs hold scraps of a MAC address. */
static bool talks_to_itself(const struct id *id)
{
	const struct ibv_sa_path_rec *path = id->pub.route.path_rec;

	return !memcmp(path->sgid.raw, path->dgid.raw, sizeof(path->sgid.raw)) &&
	       (!id_is_infiniband(id) || path->slid == path->dlid);
}

/*
 * A loopback client is a port talking to itself. The addresses in an IP header are only the
 * sender's claim, whereas the path is where the data would go. iWARP has no path, but its
 * addresses are TCP's. A datagram lookup has neither, so there the header is all there is.
 */
bool loopback_admits(const struct id *listener, const struct id *child, const void *data,
		     size_t size)
{
	const struct rdma_route *route = &child->pub.route;
	union sockaddr_any local;
	union sockaddr_any peer;

	if (!listener->loopback.src.family)
		return true;
	if (route->num_paths && !talks_to_itself(child))
		return false;
	local = sockaddr_load(&route->addr.src_addr);
	peer = sockaddr_load(&route->addr.dst_addr);
	if (local.sa.sa_family == AF_IB && ip_header_parse(data, size, &peer, &local))
		return route->num_paths;
	return sockaddr_same_host(&local, &peer);
}
