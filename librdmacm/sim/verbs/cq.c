/* SPDX-License-Identifier: BSD-2-Clause */
/* Completion queues and their channels, as the device fills them. */
#include "sim/verbs/qp.h"

#include <stdlib.h>

#include "common/clock.h"
#include "sim/verbs/waiter.h"

enum {
	TIMESTAMPS =
		IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
	KNOWN_FLAGS = IBV_CREATE_CQ_ATTR_SINGLE_THREADED | IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN,
};

API struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct comp_channel *channel;
	int ret;

	verbs_enter();
	channel = object_new(context, OBJECT_CHANNEL, sizeof(*channel), &ret);
	if (!channel)
		return verbs_leave_with(NULL, ret);
	ret = event_queue_open(&channel->events, NULL);
	if (ret) {
		object_free(channel);
		return verbs_leave_with(NULL, ret);
	}
	poll_note_channel(channel->events.fd, channel);
	channel->ibv = (struct ibv_comp_channel){ context, channel->events.fd, 0 };
	return verbs_leave_with(channel, 0);
}

API int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	verbs_enter();
	if (channel->refcnt)
		return verbs_leave(
			verbs_refuse(EBUSY, "%d CQs still use the channel", channel->refcnt));
	poll_note_channel(channel_of(channel)->events.fd, NULL);
	waiter_forget_queue(&channel_of(channel)->events);
	event_queue_close(&channel_of(channel)->events);
	object_free(channel);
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
	object_record(cq)->size = cq->capacity;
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
		object_free(cq);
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

struct ibv_cq_ex *operation_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	const uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
	struct ibv_pd *parent =
		attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD ? attr->parent_domain : NULL;
	struct ibv_cq *created = NULL;
	struct cq *cq;

	if (attr->comp_mask & ~(uint32_t)(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD) ||
	    flags & ~(uint32_t)KNOWN_FLAGS)
		errno = -verbs_refuse(EINVAL, "the CQ has unknown attributes or flags");
	else if (attr->wc_flags & ~(uint64_t)(IBV_WC_STANDARD_FLAGS | TIMESTAMPS))
		errno = -verbs_refuse(EOPNOTSUPP,
				      "VLANs, flow tags and tag matching are not simulated");
	else
		created = ibv_create_cq(context, (int)attr->cqe, attr->cq_context, attr->channel,
					(int)attr->comp_vector);
	if (!created)
		return NULL;
	cq = cq_of(created);
	verbs_enter();
	cq->has_timestamps = attr->wc_flags & TIMESTAMPS;
	cq->ignores_overrun = flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN;
	cq->parent_domain = parent;
	if (parent)
		pd_count_user(parent, 1);
	poll_set_operations(&cq->extended);
	return verbs_leave_with(&cq->extended, 0);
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
		return verbs_leave(verbs_refuse(EBUSY, "a QP or an SRQ still uses the CQ"));
	event_queue_forget(&context_of(cq->context)->events, &own->unacked_async);
	if (cq->channel) {
		event_queue_forget(&channel_of(cq->channel)->events, &own->unacked);
		cq->channel->refcnt--;
	}
	free(own->entries);
	if (own->parent_domain)
		pd_count_user(own->parent_domain, -1);
	object_free(own);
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

	if (cq->count == cq->capacity && cq->ignores_overrun)
		cq_take(cq);
	if (cq->count == cq->capacity && !cq->has_overrun) {
		verbs_trace("a CQ of %u entries has overrun", cq->capacity);
		cq->has_overrun = true;
		event_queue_add(&context_of(cq->ibv.context)->events, event, &cq->unacked_async);
	}
	if (cq->has_overrun)
		return false;
	*entry(cq, cq->count++) = *completion;
	if (cq->has_timestamps)
		entry(cq, cq->count - 1)->time = clock_now_ns();
	if (cq->arming == ARMED_ALL ||
	    (cq->arming == ARMED_SOLICITED && (is_solicited || completion->wc.status))) {
		cq->arming = ARMED_NOT;
		if (cq->ibv.channel)
			event_queue_add(&channel_of(cq->ibv.channel)->events, event, &cq->unacked);
	}
	return true;
}

const struct completion *cq_take(struct cq *cq)
{
	const struct completion *completion = &cq->entries[cq->first];

	if (!cq->count)
		return NULL;
	if (completion->sender)
		qp_free_sends(completion->sender, completion->freed_up_to);
	cq->first = (cq->first + 1) % cq->capacity;
	cq->count--;
	return completion;
}

void cq_count_user(struct ibv_cq *cq, int change)
{
	if (!cq)
		return;
	cq_of(cq)->users += (unsigned int)change;
	object_record(cq)->users = cq_of(cq)->users;
}

void cq_forget_sender(struct cq *cq, const struct qp *sender)
{
	for (uint32_t i = 0; i < cq->count; i++)
		if (entry(cq, i)->sender == sender)
			entry(cq, i)->sender = NULL;
}

void cq_purge(struct cq *cq, uint32_t qp_number)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < cq->count; i++)
		if (entry(cq, i)->wc.qp_num != qp_number)
			*entry(cq, kept++) = *entry(cq, i);
	cq->count = kept;
}
