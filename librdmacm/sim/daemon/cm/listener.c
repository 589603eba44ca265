// SPDX-License-Identifier: BSD-2-Clause
/* The receiving end of a request: finding its listener, and making the new id. */
#include "sim/daemon/cm/internal.h"

#include <string.h>

#include "common/ip_header.h"

struct arrival {
	struct cm_id *sender;
	struct sim_port_ref place;
	/* These three are set only if the request has an IP header. */
	const struct sim_address *address;
	union sockaddr_any from;
	union sockaddr_any to;
};

static bool is_on_device(const struct cm_id *id, const struct sim_device *device)
{
	if (id->place.device)
		return id->place.device == device;
	return id->stage == STAGE_LISTENING && id->host == device->host;
}

static bool has_listener(const struct list *owners, const struct sim_device *device)
{
	const struct cm_id *id;

	list_for_each(id, owners, among_owners)
		if (id->stage == STAGE_LISTENING && is_on_device(id, device))
			return true;
	return false;
}

/* Returns why an IP request cannot be for this port, or NULL. */
static const char *find_interface(struct arrival *arrival)
{
	const struct cm_id *sender = arrival->sender;
	const bool is_loopback = !sockaddr_is_specific(&arrival->to);

	if (id_is_native(sender) &&
	    (sockaddr_is_wildcard(&arrival->from) || sockaddr_is_wildcard(&arrival->to)))
		return "the request's IP header names no real addresses";
	/*
	 * The kernel refuses all loopback requests. A port with a loopback address accepts them
	 * here.
	 */
	arrival->address = is_loopback
				   ? network_loopback_on(arrival->place, arrival->to.sa.sa_family)
				   : network_address_on(arrival->place, &arrival->to);
	if (!arrival->address)
		return "the port that the request reached does not have its IP address";
	if (arrival->place.device->is_infiniband &&
	    !network_same_partition(arrival->address->pkey, be16toh(sender->path.pkey)))
		return "the request's IP address is in another partition";
	return NULL;
}

static bool wants(const struct cm_id *id, const struct arrival *arrival)
{
	if (!is_on_device(id, arrival->place.device))
		return false;
	if (!arrival->address)
		return id_is_native(id) &&
		       (!id->place.port || id->place.port == arrival->place.port);
	if (sockaddr_is_link_local(&arrival->to) && id->interface &&
	    id->interface != arrival->address->interface_index)
		return false;
	if (id_is_native(id))
		return true;
	if (sockaddr_is_specific(&id->src))
		return sockaddr_same_host(&id->src, &arrival->to);
	return !id->options.one_family || id->src.sa.sa_family == arrival->to.sa.sa_family;
}

static struct cm_id *find_listener(const struct list *owners, const struct arrival *arrival)
{
	struct cm_id *id;

	list_for_each(id, owners, among_owners)
		if (wants(id, arrival))
			return id->stage == STAGE_LISTENING ? id : NULL;
	return NULL;
}

static uint8_t answering_type(const struct cm_id *sender)
{
	return sender->qp_type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : sender->qp_type;
}

/* Returns why the listener cannot have the request, or NULL. */
static const char *find_mismatch(const struct cm_id *listener, const struct arrival *arrival)
{
	if (!listener && !arrival->address && id_is_native(arrival->sender))
		return "an AF_IB request without an IP header needs an AF_IB listener; if the "
		       "address is ibacm's, send ai_connect or set RDMACM_ACM_TIMEOUT_MS=0";
	if (!listener)
		return "the listeners on that port are for other addresses or families";
	if (listener->qp_type && listener->qp_type != answering_type(arrival->sender))
		return "the listener is for another QP type";
	if (!arrival->place.device->is_infiniband &&
	    (id_is_native(listener) || listener->port_space == RDMA_PS_IPOIB))
		return "the listener needs an InfiniBand port";
	if (!arrival->address && id_is_datagram(arrival->sender) &&
	    !sockaddr_is_specific(&listener->src))
		return "an AF_IB listener for UD must be bound to a GID";
	return NULL;
}

static void set_ip_addresses(struct cm_id *child, const struct arrival *arrival)
{
	child->src = arrival->to;
	child->dst = arrival->from;
	sockaddr_set_port(&child->src, htobe16((uint16_t)child->service));
	if (sockaddr_is_link_local(&child->src))
		child->src.in6.sin6_scope_id = child->interface;
	if (sockaddr_is_link_local(&child->dst))
		child->dst.in6.sin6_scope_id = child->interface;
}

static union sockaddr_any end_of_path(const struct ibv_path_record *path, const union ibv_gid *gid)
{
	union sockaddr_any end = sockaddr_from_host(AF_IB, gid);

	end.ib.sib_pkey = path->pkey;
	end.ib.sib_flowinfo = path_for_user(path).flow_label;
	return end;
}

/* A SIDR request carries no path, so its new id does not learn the sender's address. */
static void set_native_addresses(struct cm_id *child, const struct cm_id *listener)
{
	if (!child->has_path) {
		child->src = listener->src;
		child->dst.sa.sa_family = AF_IB;
		return;
	}
	child->src = end_of_path(&child->path, &child->path.sgid);
	child->src.ib.sib_sid = htobe64(child->service);
	child->src.ib.sib_sid_mask = htobe64(UINT64_MAX);
	child->dst = end_of_path(&child->path, &child->path.dgid);
}

static void set_up(struct cm_id *child, const struct cm_id *listener, const struct arrival *arrival)
{
	struct cm_id *sender = arrival->sender;

	child->stage = STAGE_CONNECTING;
	child->phase = PHASE_REQUEST_RECEIVED;
	child->is_passive = true;
	child->service = sender->service;
	child->remote = sender->place;
	child->peer = sender;
	sender->peer = child;
	if (arrival->address) {
		bind_attach(child, (struct port_address){ arrival->place, arrival->address });
	} else {
		child->place = arrival->place;
		child->sgid = arrival->place.port->gid;
		child->pkey = id_is_datagram(child) ? listener->pkey : be16toh(sender->path.pkey);
	}
	if (!id_is_datagram(child) || !child->place.device->is_infiniband)
		child->dgid = sender->path.sgid;
	if (!id_is_datagram(child)) {
		child->path = path_back_to(sender);
		child->has_path = true;
		child->ack_timeout = path_ack_timeout(sender);
		child->theirs = exchange_sent_params(sender);
		exchange_claim_remote_qp(child);
	}
	if (id_is_native(listener))
		set_native_addresses(child, listener);
	else
		set_ip_addresses(child, arrival);
}

static enum admission raise_event(struct cm_id *listener, const struct arrival *arrival)
{
	const struct cm_id *sender = arrival->sender;
	const size_t size = id_is_datagram(sender) ? SIDR_REQUEST_DATA_SIZE : REQUEST_DATA_SIZE;
	const size_t hidden = id_is_native(listener) ? 0 : sizeof(struct ip_header);
	struct cm_event *event;
	struct cm_id *child;

	if (listener->unread_requests >= listener->backlog)
		return NO_ROOM;
	child = id_new(listener->channel, listener->port_space, answering_type(sender));
	if (!child)
		return NO_ROOM;
	event = event_raise(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0, NULL);
	if (!event) {
		id_free(child);
		return NO_ROOM;
	}
	set_up(child, listener, arrival);
	child->request_event = event;
	event->child = child;
	event->content.id = child->handle;
	event_set_data(event, sender->data + hidden, size - hidden);
	if (!id_is_datagram(child))
		event_set_params(event, &child->theirs);
	return ADMITTED;
}

enum admission listener_admit(struct cm_id *sender, const char **cause)
{
	const struct list *owners = port_space_owners(sender->service);
	struct arrival arrival = { .sender = sender, .place = sender->remote };
	struct cm_id *listener;

	*cause = NULL;
	if (!owners || !has_listener(owners, arrival.place.device)) {
		*cause = "nobody listens on that port, in that port space, on that device";
		return NO_SERVICE;
	}
	if (!ip_header_parse(sender->data, sizeof(sender->data), &arrival.from, &arrival.to))
		*cause = find_interface(&arrival);
	if (*cause)
		return REFUSED;
	listener = find_listener(owners, &arrival);
	*cause = find_mismatch(listener, &arrival);
	return *cause ? REFUSED : raise_event(listener, &arrival);
}
