// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/parts.h"

#include <stdlib.h>

struct returned_event {
	struct list_node node;
	struct ucma_abi_event_resp raw;
};

static bool is_internal(const struct ucma_abi_event_resp *raw, uint64_t arg)
{
	return raw->event == RDMA_CM_EVENT_INTERNAL && !memcmp(raw->param.arg32, &arg, sizeof(arg));
}

static bool is_placeholder(const struct ucma_abi_event_resp *raw)
{
	return is_internal(raw, RDMA_CM_EVENT_INTERNAL);
}

/* A returned event counts as unread, so destroying, migrating and leaving do not wait for it. */
static void count_as_unread(struct id *id, const struct ucma_abi_event_resp *raw, bool is_synthetic)
{
	struct event event = { .membership = membership_named_by(raw) };

	id_add_event(id, &event, is_synthetic);
	id_count_ack(id, &event);
}

int returned_event_add(struct id *id, const struct ucma_abi_event_resp *raw, bool is_synthetic)
{
	struct returned_event *returned = malloc(sizeof(*returned));
	const int ret = returned ? post_event(id, RDMA_CM_EVENT_INTERNAL, 0) : -ENOMEM;

	if (!ret)
		count_as_unread(id, raw, is_synthetic);
	if (ret || is_placeholder(raw)) {
		free(returned);
		return ret;
	}
	returned->raw = *raw;
	list_append(&id->returned_events, &returned->node);
	return 0;
}

bool returned_event_exchange(struct id *id, struct ucma_abi_event_resp *raw, bool is_synthetic)
{
	struct returned_event *oldest =
		list_entry(list_pop(&id->returned_events), struct returned_event, node);
	struct ucma_abi_event_resp newer;

	if (!oldest)
		return false;
	count_as_unread(id, raw, is_synthetic);
	newer = *raw;
	*raw = oldest->raw;
	if (membership_named_by(raw))
		membership_named_by(raw)->events_acked--;

	oldest->raw = newer;
	if (is_placeholder(&newer))
		free(oldest);
	else
		list_append(&id->returned_events, &oldest->node);
	return true;
}

void returned_events_drop(struct id *id, const void *subject)
{
	struct returned_event *returned, *next;

	list_for_each_safe(returned, next, &id->returned_events, node) {
		const struct ucma_abi_event_resp *raw = &returned->raw;

		if (subject && membership_named_by(raw) != subject &&
		    !is_internal(raw, (uintptr_t)subject))
			continue;
		if (raw->event == RDMA_CM_EVENT_CONNECT_REQUEST)
			listener_reject(id,
					(struct ucma_handle){ id->pub.channel->fd, raw->id, id });
		list_remove(&id->returned_events, &returned->node);
		free(returned);
	}
}
