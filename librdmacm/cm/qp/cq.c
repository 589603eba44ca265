// SPDX-License-Identifier: BSD-2-Clause
#include "cm/qp/qp.h"

#include <limits.h>

#include "common/verbs.h"

static int create_one(struct id *id, uint32_t size, struct cq *made)
{
	int ret;

	if (!size)
		return 0;
	if (size > INT_MAX)
		return refuse(id, EINVAL, "no CQ holds %u entries", size);

	made->channel = verbs_new(ibv_create_comp_channel(id->pub.verbs));
	if (made->channel)
		made->cq = verbs_create_cq(id->pub.verbs, (int)size, &id->pub, made->channel);
	if (made->cq)
		return 0;
	ret = creation_error();
	trace_error(id, "cannot create a CQ of %u entries: %s", size, trace_result(ret));
	return ret;
}

int cqs_create(struct id *id, uint32_t send_size, uint32_t recv_size, struct cq_pair *pair)
{
	int ret;

	memset(pair, 0, sizeof(*pair));
	ret = create_one(id, recv_size, &pair->recv);
	if (!ret)
		ret = create_one(id, send_size, &pair->send);
	if (ret)
		cqs_destroy(pair);
	return ret;
}

void cqs_give(struct id *id, const struct cq_pair *pair)
{
	if (pair->send.cq) {
		id->pub.send_cq_channel = pair->send.channel;
		id->pub.send_cq = pair->send.cq;
	}
	if (pair->recv.cq) {
		id->pub.recv_cq_channel = pair->recv.channel;
		id->pub.recv_cq = pair->recv.cq;
	}
}

struct cq_pair cqs_take(struct id *id)
{
	const struct cq_pair pair = {
		.send = { id->pub.send_cq_channel, id->pub.send_cq },
		.recv = { id->pub.recv_cq_channel, id->pub.recv_cq },
	};

	id->pub.send_cq_channel = NULL;
	id->pub.send_cq = NULL;
	id->pub.recv_cq_channel = NULL;
	id->pub.recv_cq = NULL;
	return pair;
}

/* Programs put CQs of their own into the id, and may use one for both directions. */
void cqs_destroy(const struct cq_pair *pair)
{
	if (pair->recv.cq)
		ibv_destroy_cq(pair->recv.cq);
	if (pair->send.cq && pair->send.cq != pair->recv.cq)
		ibv_destroy_cq(pair->send.cq);
	if (pair->recv.channel)
		ibv_destroy_comp_channel(pair->recv.channel);
	if (pair->send.channel && pair->send.channel != pair->recv.channel)
		ibv_destroy_comp_channel(pair->send.channel);
}

int queues_destroy(struct id *id, struct ibv_qp *qp, struct ibv_srq *srq, const struct cq_pair *cqs)
{
	int state;
	int ret = 0;

	lock_release(&id->lock);
	state = cancel_disable();
	if (qp || srq)
		ret = verbs_error(qp ? ibv_destroy_qp(qp) : ibv_destroy_srq(srq));
	cqs_destroy(cqs);
	cancel_restore(state);
	lock_acquire(&id->lock);
	return ret;
}
