// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/request.h"

#include "cm/device/port.h"
#include "cm/id/loopback.h"
#include "cm/id/query.h"
#include "cm/qp/ece.h"
#include "common/ip_header.h"
#include "common/trace.h"

/*
 * The new id is on the channel that the listener had when the request arrived. If that was an
 * earlier one, see migrate.c, this moves it to the current one.
 */
static int fetch_from_former_channel(const struct id *listener, uint32_t number)
{
	uint32_t events_read;

	for (const struct former_channel *former = listener->former_channels; former;
	     former = former->next) {
		const struct ucma_handle there = { former->fd, number, listener, NULL };
		const int ret = ucma_migrate_id(there, listener->pub.channel->fd, &events_read);

		if (!ret || is_exhaustion(ret))
			return ret;
	}
	return 0;
}

/* Destroying the new id rejects the peer. The id may still be on a former channel. */
static void turn_away(const struct id *listener, struct ucma_handle handle)
{
	const struct former_channel *former = listener->former_channels;
	uint32_t events_read;

	for (; ucma_destroy_id(handle, &events_read) && former; former = former->next)
		handle.fd = former->fd;
}

/* `gid` starts as the listener's. A request with an IP header may have reached another port. */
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
 * copies the listener's address, wildcard or not. This fills in what can be known.
 */
static void complete_native_addresses(struct id *child, const struct rdma_conn_param *request)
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
	child->state = ID_REQUESTED;
	if (!id_is_datagram(child)) {
		child->requested_responder_resources = request->param.conn.responder_resources;
		child->requested_initiator_depth = request->param.conn.initiator_depth;
	}
	ece_store_remote(child, request->ece);

	if (child->synchronous) {
		ret = ucma_migrate_id(*handle, child->pub.channel->fd, &events_read);
		if (ret)
			return ret;
		*handle = id_handle(child);
	}

	ret = query_requested(child, family);
	if (!ret && !child->device)
		ret = refuse(child, ENODEV, "the request came in on no device");
	return ret;
}

int request_take(struct id *listener, const struct ucma_abi_event_resp *request,
		 const struct rdma_conn_param *param, struct id **child)
{
	struct ucma_handle handle = { listener->pub.channel->fd, request->id, listener, NULL };
	struct id *id = NULL;
	int ret = fetch_from_former_channel(listener, handle.number);

	if (listener->state == ID_DESTROYED)
		ret = -ECANCELED;
	if (!ret)
		ret = id_alloc(listener->synchronous ? NULL : listener->pub.channel,
			       listener->pub.context, listener->pub.ps, listener->pub.qp_type, &id);
	if (!ret) {
		id->timeout = listener->timeout;
		ret = set_up(id, &handle, listener->pub.route.addr.src_addr.sa_family, request);
	}
	if (!ret && !loopback_admits(listener, id, param->private_data, param->private_data_len))
		ret = refuse(listener, EACCES,
			     "%s is no loopback client, and the listener is on %s",
			     sockaddr_format(&id->pub.route.addr.dst_addr).text,
			     sockaddr_format(&listener->pub.route.addr.src_addr).text);
	if (!ret) {
		if (id->pub.route.addr.src_addr.sa_family == AF_IB)
			complete_native_addresses(id, param);
		*child = id;
		return 0;
	}

	trace_error(listener, "a connection request is rejected: %s", trace_result(ret));
	turn_away(listener, handle);
	if (id)
		id_free(id);
	return ret;
}
