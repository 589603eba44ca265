// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/event.h"

#include "cm/id/parts.h"
#include "cm/qp/qp.h"
#include "common/ip_header.h"

/*
 * The new id is on the channel that the listener had when the request arrived. If the listener
 * has migrated since, this function moves the new id to the current channel.
 */
static int fetch_from_former_channel(const struct id *listener, uint32_t number)
{
	const struct former_channel *former;
	uint32_t events_read;

	list_for_each(former, &listener->former_channels, node) {
		const struct ucma_handle there = { former->fd, number, listener };
		const int ret = ucma_migrate_id(there, listener->pub.channel->fd, &events_read);

		if (!ret || is_exhaustion(ret))
			return ret;
	}
	return 0;
}

/* `gid` starts as the listener's GID. A request with an IP header may have reached another port. */
static void find_receiving_gid(const struct id *child, union ibv_gid *gid)
{
	union ibv_gid first;
	struct port port;

	if (!port_query(child->pub.verbs, child->pub.port_num, &port) &&
	    !port_has_gid(&port, gid) && !ibv_query_gid(port.verbs, port.number, 0, &first))
		*gid = first;
}

/*
 * The kernel gives an AF_IB id no peer port. For a datagram lookup it has no path either, and
 * copies the listener's address, wildcard or not. This function fills in what can be known.
 */
NOINLINE static void complete_native_addresses(struct id *child,
					       const struct rdma_conn_param *request)
{
	struct rdma_addr *addr = &child->pub.route.addr;
	union sockaddr_any local = sockaddr_load(&addr->src_addr);
	union sockaddr_any peer = sockaddr_load(&addr->dst_addr);
	union sockaddr_any ip_peer;
	union sockaddr_any ip_local;

	if (id_is_datagram(child)) {
		find_receiving_gid(child, &addr->addr.ibaddr.sgid);
		memcpy(&local.ib.sib_addr, &addr->addr.ibaddr.sgid, sizeof(union ibv_gid));
		local.ib.sib_pkey = addr->addr.ibaddr.pkey;
		local.ib.sib_scope_id = 0;
		sockaddr_store(&addr->src_storage, &local);
		trace_info(child, "the kernel withholds the GID of a datagram lookup's sender");
	}

	if (ip_header_parse(request->private_data, request->private_data_len, &ip_peer,
			    &ip_local)) {
		trace_info(child, "the request has no IP header, so the peer's port is unknown");
		return;
	}
	sockaddr_ib_set_service(&peer.ib, (uint16_t)(be64toh(local.ib.sib_sid) >> 16),
				sockaddr_port(&ip_peer.sa));
	sockaddr_store(&addr->dst_storage, &peer);
}

/* Keeps `handle` pointing at wherever the kernel has the id. */
static int set_up(struct id *child, struct ucma_handle *handle, int family,
		  const struct ucma_abi_event_resp *request)
{
	uint32_t events_read;
	int ret;

	child->handle = handle->number;
	id_set_state(child, ID_REQUESTED);
	if (!id_is_datagram(child))
		conn_param_note_request(child, &request->param.conn);
	ece_store_remote(child, request->ece);

	if (child->synchronous) {
		ret = ucma_migrate_id(*handle, child->pub.channel->fd, &events_read);
		if (ret)
			return ret;
		*handle = id_handle(child);
	}

	ret = query_requested(child, family);
	if (ret)
		return ret;
	return child->device ? 0 : refuse(child, ENODEV, "the request came in on no device");
}

/* Sets `*child` as soon as there is a new id, even if a later step fails. */
static int create_child(struct id *listener, struct ucma_handle *handle,
			const struct ucma_abi_event_resp *request,
			const struct rdma_conn_param *param, struct id **child)
{
	const struct sockaddr *local = &listener->pub.route.addr.src_addr;
	int ret = fetch_from_former_channel(listener, handle->number);

	if (id_is_destroyed(listener))
		return -ECANCELED;
	if (ret)
		return ret;
	ret = id_alloc(listener->synchronous ? NULL : listener->pub.channel, listener->pub.context,
		       listener->pub.ps, listener->pub.qp_type, child);
	if (ret)
		return ret;
	(*child)->timeout = listener->timeout;
	ret = set_up(*child, handle, local->sa_family, request);
	if (ret)
		return ret;

	if (!loopback_admits(listener, *child, param->private_data, param->private_data_len))
		return refuse(listener, EACCES,
			      "%s is no loopback client, and the listener is on %s",
			      sockaddr_format(&(*child)->pub.route.addr.dst_addr).text,
			      sockaddr_format(local).text);
	if ((*child)->pub.route.addr.src_addr.sa_family == AF_IB)
		complete_native_addresses(*child, param);
	return 0;
}

int request_take(struct id *listener, const struct ucma_abi_event_resp *request,
		 const struct rdma_conn_param *param, struct id **child)
{
	struct ucma_handle handle = { listener->pub.channel->fd, request->id, listener };
	int ret;

	*child = NULL;
	ret = create_child(listener, &handle, request, param, child);
	if (!ret)
		return 0;

	trace_error(listener, "a connection request is rejected: %s", trace_result(ret));
	listener_reject(listener, handle);
	if (*child)
		id_put(*child);
	return ret;
}
