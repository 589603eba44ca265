/* SPDX-License-Identifier: BSD-2-Clause */
/* Completion queues and their channels, as the device fills them. */
#include "sim/verbs/objects.h"

#include <stdlib.h>

#include "sim/verbs/engine.h"

API struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct comp_channel *channel = calloc(1, sizeof(*channel));
	int ret;

	verbs_enter();
	ret = channel ? context_check(context) : -ENOMEM;
	if (!ret)
		ret = event_queue_open(&channel->events, NULL);
	if (ret) {
		free(channel);
		return verbs_leave_with(NULL, ret);
	}
	channel->ibv = (struct ibv_comp_channel){ context, channel->events.fd, 0 };
	return verbs_leave_with(channel, 0);
}

API int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	verbs_enter();
	if (channel->refcnt)
		return verbs_leave(
			verbs_refuse(EBUSY, "%d CQs still use the channel", channel->refcnt));
	engine_forget_queue(&channel_of(channel)->events);
	event_queue_close(&channel_of(channel)->events);
	free(channel);
	return verbs_leave(0);
}

static struct completion *entry(const struct cq *cq, uint32_t position)
{
	return &cq->entries[(cq->first + position) % cq->capacity];
}

static int set_capacity(struct cq *cq, int capacity)
{
	struct completion *entries;

	if (capacity < 1 || capacity > MAX_CQE)
		return verbs_refuse(EINVAL, "a CQ has 1 to %d entries, not %d", MAX_CQE, capacity);
	if ((uint32_t)capacity < cq->count)
		return verbs_refuse(EINVAL, "the CQ holds %u completions already", cq->count);
	entries = calloc((size_t)capacity, sizeof(*entries));
	if (!entries)
		return -ENOMEM;
	for (uint32_t i = 0; i < cq->count; i++)
		entries[i] = *entry(cq, i);
	free(cq->entries);
	cq->entries = entries;
	cq->capacity = (uint32_t)capacity;
	cq->first = 0;
	cq->ibv.cqe = capacity;
	return 0;
}

API struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
				 struct ibv_comp_channel *channel, int comp_vector)
{
	struct cq *cq;
	int ret;

	verbs_enter();
	cq = object_new(context, OBJECT_CQ, sizeof(*cq), &ret);
	if (!cq)
		return verbs_leave_with(NULL, ret);
	if (comp_vector < 0 || comp_vector >= context->num_comp_vectors)
		ret = verbs_refuse(EINVAL, "there is no completion vector %d", comp_vector);
	else if (channel)
		ret = event_queue_adopt(&channel_of(channel)->events);
	if (!ret)
		ret = set_capacity(cq, cqe);
	if (ret) {
		object_free(context, OBJECT_CQ, cq);
		return verbs_leave_with(NULL, ret);
	}
	cq->ibv.context = context;
	cq->ibv.channel = channel;
	cq->ibv.cq_context = cq_context;
	cq->ibv.handle = object_handle(context);
	if (channel)
		channel->refcnt++;
	return verbs_leave_with(cq, 0);
}

API int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	int ret;

	verbs_enter();
	ret = context_check(cq->context);
	return verbs_leave(ret ? ret : set_capacity(cq_of(cq), cqe));
}

API int ibv_destroy_cq(struct ibv_cq *cq)
{
	struct cq *own = cq_of(cq);

	verbs_enter();
	if (own->users)
		return verbs_leave(verbs_refuse(EBUSY, "a QP still uses the CQ"));
	event_queue_forget(&context_of(cq->context)->events, &own->unacked_async);
	if (cq->channel) {
		event_queue_forget(&channel_of(cq->channel)->events, &own->unacked);
		cq->channel->refcnt--;
	}
	free(own->entries);
	object_free(cq->context, OBJECT_CQ, own);
	return verbs_leave(0);
}

API void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	verbs_enter();
	cq->comp_events_completed += nevents;
	event_acknowledge(&cq_of(cq)->unacked, nevents);
	verbs_leave(0);
}

bool cq_add(struct cq *cq, const struct completion *completion, bool is_solicited)
{
	const struct ibv_async_event event = { .element.cq = &cq->ibv,
					       .event_type = IBV_EVENT_CQ_ERR };

	if (cq->count == cq->capacity && !cq->has_overrun) {
		verbs_trace("a CQ of %u entries has overrun", cq->capacity);
		cq->has_overrun = true;
		event_queue_add(&context_of(cq->ibv.context)->events, event, &cq->unacked_async);
	}
	if (cq->has_overrun)
		return false;
	*entry(cq, cq->count++) = *completion;
	if (cq->arming == ARMED_ALL ||
	    (cq->arming == ARMED_SOLICITED && (is_solicited || completion->wc.status))) {
		cq->arming = ARMED_NOT;
		if (cq->ibv.channel)
			event_queue_add(&channel_of(cq->ibv.channel)->events, event, &cq->unacked);
	}
	return true;
}

int cq_take(struct cq *cq, int most, struct ibv_wc *wc)
{
	int taken = 0;

	for (; taken < most && cq->count; taken++) {
		const struct completion *completion = &cq->entries[cq->first];

		wc[taken] = completion->wc;
		if (completion->freed)
			*completion->freed = completion->freed_up_to;
		cq->first = (cq->first + 1) % cq->capacity;
		cq->count--;
	}
	return taken;
}

void cq_forget_sender(struct cq *cq, const uint64_t *freed)
{
	for (uint32_t i = 0; i < cq->count; i++)
		if (entry(cq, i)->freed == freed)
			entry(cq, i)->freed = NULL;
}
