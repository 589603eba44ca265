// SPDX-License-Identifier: BSD-2-Clause
#include "request.h"

#include "ece.h"
#include "query.h"
#include "util/trace.h"

/*
 * The new id is on the channel that the listener had when the request arrived. If that was an
 * earlier one, see migrate.c, this moves it to the current one.
 */
static void fetch_from_former_channel(const struct id *listener, uint32_t number)
{
	uint32_t events_read;

	for (const struct former_channel *former = listener->former_channels; former;
	     former = former->next) {
		const struct ucma_handle there = { .fd = former->fd, .number = number };

		if (!ucma_migrate_id(there, listener->pub.channel->fd, &events_read))
			return;
	}
}

/* Keeps `handle` pointing at wherever the kernel has the id. */
static int set_up(struct id *child, struct ucma_handle *handle,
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

	ret = query_addresses(child);
	if (!ret && !child->device)
		ret = refuse(child, ENODEV, "the request came in on no device");
	if (!ret)
		ret = query_gids(child);
	if (!ret && !child->device->is_iwarp && !id_is_datagram(child))
		ret = query_paths(child);
	return ret;
}

int request_take(struct id *listener, const struct ucma_abi_event_resp *request, struct id **child)
{
	struct ucma_handle handle = { .fd = listener->pub.channel->fd, .number = request->id };
	struct id *id = NULL;
	uint32_t events_read;
	int ret = -ECANCELED;

	fetch_from_former_channel(listener, handle.number);
	if (listener->state != ID_DESTROYED)
		ret = id_alloc(listener->synchronous ? NULL : listener->pub.channel,
			       listener->pub.context, listener->pub.ps, listener->pub.qp_type, &id);
	if (!ret)
		ret = set_up(id, &handle, request);
	if (!ret) {
		*child = id;
		return 0;
	}

	trace_error(listener, "a connection request is rejected: %s", trace_result(ret));
	ucma_destroy_id(handle, &events_read);
	if (id)
		id_free(id);
	return ret;
}
