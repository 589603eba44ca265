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
	/* Queue entries for messages that take no credit. See flow_spare_credits(). */
	SPARE_SENDS = 12,
	SPARE_RECEIVES = 16,
	RECEIVES_PER_POST = SPARE_RECEIVES / 2,
	POLL_BATCH = 16,
	/* The longest payload of a control message. */
	MAX_CONTROL_SIZE = sizeof(struct wire_iomap),
	/* Each connection keeps these two rings. With its tables they take three pages. */
	SMALL_RECEIVE_RING = 8192 - 256,
	SMALL_SEND_RING = MIN_BUFFER,
	/* A large ring doubles up to this size, which fills 100 Gbit/s for 160 us. */
	LARGEST_GROWN_RING = 2 * 1024 * 1024,
};

#define WAKER_WR_ID UINT64_MAX

enum post_flag {
	POST_SIGNALLED = 1 << 0,
	POST_SOLICITED = 1 << 1,
	POST_SILENT = 1 << 2, /* a write with no message */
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
	struct ibv_qp *waker; /* of stream_qp_force_completion(), or NULL */
	struct sizes sizes;
	bool iwarp;

	/*
	 * All that a connection needs is one region, which the next five fields divide. It is
	 * registered before the connection is granted, so no later exhaustion stops a send.
	 */
	struct region memory;
	struct region small_receive_ring;
	struct region tables; /* the peer's summary, the slots and the iomap table */
	struct region small_send_ring;
	struct region receive_words; /* iWARP only: one message word for each receive */
	struct region bounce; /* a slot for each send, if control messages cannot go inline */

	/* These two are open while the stream is busy, if there is memory to spare. */
	struct region large_receive_ring;
	struct region large_send_ring;
	/* After a large ring has doubled, these keep the old one while the device uses it. */
	struct region former_receive_ring;
	struct region former_send_ring;
	struct qp_mark last_in_former_send_ring;
	/* These two hold until the next idle check. */
	bool growth_was_denied;
	bool doubling_was_denied;
	uint32_t sent_at_check; /* posted.bytes */

	struct qp_mark posted;
	struct qp_mark signalled;
	struct qp_mark completed;
	/*
	 * On iWARP a write completes before it has arrived, and is lost if the peer's next message
	 * finds the TCP socket closed. Only an RDMA read that follows it shows that it has arrived.
	 */
	bool confirms_by_read;
	struct remote_sge peer_table;
	struct qp_mark read_posted;
	struct qp_mark read_completed;
	uint32_t writes; /* counts those of data, and wraps */
	uint32_t next_byte;
	uint32_t next_bounce;
	uint32_t next_receive;
	uint32_t receives_owed;

	bool has_received;	    /* a message has arrived */
	enum ibv_wc_status failure; /* the first error, after which the QP is useless */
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
struct flow_ring stream_qp_receive_ring(const struct stream_qp *qp, bool is_large);

/* Returns true if the large receive ring is open. */
bool stream_qp_grow_receive_ring(struct stream_qp *qp);

/* Both return false if the large ring cannot double now. */
bool stream_qp_double_receive_ring(struct stream_qp *qp);
bool stream_qp_double_send_ring(struct stream_qp *qp);

/* Causes a completion that needs no link, and that polling ignores. False if resources lack. */
bool stream_qp_force_completion(struct stream_qp *qp, uint8_t port);

/* Posts the receives that have been used. */
void stream_qp_replenish(struct stream_qp *qp);

/* Polls the CQ, and gives `flow` the received messages. False if the CQ was empty. */
bool stream_qp_poll(struct stream_qp *qp, struct flow *flow);

/* The same, for a caller that has made the first poll, of POLL_BATCH, and got this result. */
bool stream_qp_take_completions(struct stream_qp *qp, struct flow *flow, struct ibv_wc *completions,
				int count);

static inline void stream_qp_fail(struct stream_qp *qp, enum ibv_wc_status status)
{
	if (!qp->failure)
		qp->failure = status;
}

/* The most bytes that one write can take now. */
uint32_t stream_qp_write_room(const struct stream_qp *qp);
bool stream_qp_has_control_room(const struct stream_qp *qp);

/* True if a completion may have come that would let writes return to the send ring's start. */
bool stream_qp_should_poll(const struct stream_qp *qp);

/* These two tell what fits without growth, and leaves room for another write. */
int stream_qp_spare_messages(const struct stream_qp *qp);
bool stream_qp_has_spare_bytes(const struct stream_qp *qp, uint32_t size);

uint32_t stream_qp_requests_before_signal(const struct stream_qp *qp);

/*
 * Call this before writing `size` bytes. Returns true if it has tried to open the large send ring,
 * in which case an idle check must follow.
 */
bool stream_qp_grow_send_ring(struct stream_qp *qp, uint32_t size);

/*
 * The idle check. Closes the large send ring if little was sent since the last check, and the
 * device has finished with it. Returns true if it is still open.
 */
bool stream_qp_shrink_send_ring(struct stream_qp *qp);

/*
 * `flags` are enum post_flag bits. A request that cannot be posted sets `failure`, as one that
 * fails later does.
 */
void stream_qp_write(struct stream_qp *qp, struct cursor *cursor, struct remote_sge to,
		     unsigned int flags);

void stream_qp_send_control(struct stream_qp *qp, const struct control_message *message,
			    unsigned int flags);

/* Posts a zero-length write, which the peer never sees. It always leads to a completion. */
void stream_qp_probe(struct stream_qp *qp);

/* True if all that was posted up to the mark has arrived. */
bool stream_qp_is_confirmed(const struct stream_qp *qp, struct qp_mark mark);

/* The same, and if it is false, a completion is on its way. */
bool stream_qp_confirm(struct stream_qp *qp, struct qp_mark mark);

#endif
