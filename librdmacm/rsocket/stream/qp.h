/* SPDX-License-Identifier: BSD-2-Clause */
/* A stream's QP, with its CQ and registered memory. qp.c creates them, and qp_io.c uses them. */
#ifndef RSOCKET_STREAM_QP_H
#define RSOCKET_STREAM_QP_H

#include <rdma/rdma_cma.h>

#include "common/cursor.h"
#include "rsocket/core/config.h"
#include "rsocket/core/region.h"
#include "rsocket/proto/flow.h"

enum {
	/* Queue entries for messages that take no credit. At most six are ever due at once. */
	SPARE_SENDS = 12,
	SPARE_RECEIVES = 16,
	/* The longest payload of a control message. */
	MAX_CONTROL_SIZE = sizeof(struct wire_iomap),
};

/* A position in the sends: counts of work requests and of send ring bytes. Both wrap. */
struct qp_mark {
	uint32_t requests;
	uint32_t bytes;
};

struct stream_qp {
	/* Each connection has its own PD, so that no other connection's peer can use its keys. */
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *ibv_qp;
	struct sizes sizes;
	bool iwarp;

	/* The ring, then the slots and the iomap table: all that the peer can write to. */
	struct region receive_ring;
	struct region send_ring;     /* opened by the first send too long to go inline */
	struct region receive_words; /* iWARP only: one message word for each receive */
	struct region bounce; /* a slot for each send, if control messages cannot go inline */

	struct qp_mark posted;
	struct qp_mark signalled;
	struct qp_mark completed;
	uint32_t next_byte;
	bool shrunk; /* the send ring has its smallest size, until a write needs it */
	uint32_t next_bounce;
	uint32_t next_receive;
	uint32_t receives_owed;

	bool has_received;	    /* a message has arrived */
	enum ibv_wc_status failure; /* the first error, after which the QP is useless */
	bool event_lost;	    /* a cancelled thread may have taken a CQ event */
};

static inline uint32_t stream_qp_send_entries(const struct stream_qp *qp)
{
	return qp->sizes.send_queue + SPARE_SENDS;
}

static inline uint32_t stream_qp_receive_entries(const struct stream_qp *qp)
{
	return qp->sizes.receive_queue + SPARE_RECEIVES;
}

/* Gives the id a QP, as near to `sizes` as the device allows. Close it even after a failure. */
int stream_qp_open(struct stream_qp *qp, struct rdma_cm_id *id, const struct sizes *sizes);
void stream_qp_close(struct stream_qp *qp, struct rdma_cm_id *id);

struct hello stream_qp_hello(const struct stream_qp *qp);
struct flow_memory stream_qp_memory(const struct stream_qp *qp);

/* Posts the receives that have been used. */
void stream_qp_replenish(struct stream_qp *qp);

/* Polls the CQ, and gives `flow` the received messages. False if the CQ was empty. */
bool stream_qp_poll(struct stream_qp *qp, struct flow *flow);

/* The most bytes that one write can take now. */
uint32_t stream_qp_write_room(const struct stream_qp *qp);
bool stream_qp_has_control_room(const struct stream_qp *qp);

static inline bool stream_qp_is_idle(const struct stream_qp *qp)
{
	return qp->completed.requests == qp->posted.requests;
}

/* Call this before stream_qp_write(). It can lessen stream_qp_write_room(), but not to 0. */
int stream_qp_prepare_write(struct stream_qp *qp, uint32_t size);

/*
 * Replaces the send ring with the smallest one, unless the device may still read it. A small ring
 * is kept so that no later send fails for lack of memory.
 */
void stream_qp_shrink(struct stream_qp *qp);

/* A request that cannot be posted sets `failure`, as one that fails later does. */
void stream_qp_write(struct stream_qp *qp, struct cursor *cursor, struct remote_sge to,
		     bool announced, bool signalled);
void stream_qp_send_control(struct stream_qp *qp, const struct control_message *message,
			    bool signalled);

/* Posts a zero-length write, which the peer never sees. It always leads to a completion. */
void stream_qp_probe(struct stream_qp *qp);

/* True if all that was posted up to the mark is complete. If not, a completion is on its way. */
bool stream_qp_confirm(struct stream_qp *qp, struct qp_mark mark);

#endif
