// SPDX-License-Identifier: BSD-2-Clause
#include "steps.h"

#include <rdma/rdma_verbs.h>

struct rdma_cm_event *next_event(struct rdma_event_channel *channel)
{
	struct rdma_cm_event *event;

	do
		await_event(channel);
	while (!attempt(rdma_get_cm_event(channel, &event)));
	return event;
}

static struct rdma_cm_event take(struct rdma_cm_id *id)
{
	struct rdma_cm_event *event = next_event(id->channel);
	const struct rdma_cm_event copy = *event;

	expect(event->id == id);
	assert_ok(rdma_ack_cm_event(event));
	return copy;
}

bool ends_in(struct rdma_cm_id *id, enum rdma_cm_event_type success,
	     enum rdma_cm_event_type failure)
{
	const struct rdma_cm_event event = take(id);

	expect(event.event == (event.status ? failure : success));
	return attempt(status_result(event.status));
}

void hear(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	const struct rdma_cm_event event = take(id);

	expect(event.event == type && !event.status);
}

void hear_refusal(struct rdma_cm_id *id)
{
	const struct rdma_cm_event event = take(id);

	expect(event.status);
	expect(event.event ==
	       (id->qp_type == IBV_QPT_UD ? RDMA_CM_EVENT_UNREACHABLE : RDMA_CM_EVENT_REJECTED));
}

struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space ps)
{
	struct rdma_cm_id *id;

	insist(rdma_create_id(channel, &id, NULL, ps));
	return id;
}

struct rdma_cm_id *new_listener(struct rdma_event_channel *channel, enum rdma_port_space ps,
				union address address)
{
	struct rdma_cm_id *id = new_id(channel, ps);

	insist(rdma_bind_addr(id, &address.sa));
	insist(rdma_listen(id, 0));
	return id;
}

struct rdma_cm_id *new_client(struct rdma_event_channel *channel, enum rdma_port_space ps,
			      union address destination)
{
	struct rdma_cm_id *id = new_id(channel, ps);

	do
		insist(rdma_resolve_addr(id, NULL, &destination.sa, RESOLVE_TIMEOUT_MS));
	while (!ends_in(id, RDMA_CM_EVENT_ADDR_RESOLVED, RDMA_CM_EVENT_ADDR_ERROR));
	do
		insist(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	while (!ends_in(id, RDMA_CM_EVENT_ROUTE_RESOLVED, RDMA_CM_EVENT_ROUTE_ERROR));
	add_qp(id);
	return id;
}

void add_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attributes = qp_attributes(id->qp_type);

	insist(rdma_create_qp(id, NULL, &attributes));
}

void end_id(struct rdma_cm_id *id)
{
	if (id->qp)
		rdma_destroy_qp(id);
	if (id->srq)
		rdma_destroy_srq(id);
	insist(rdma_destroy_id(id));
}
