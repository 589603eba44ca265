/* SPDX-License-Identifier: BSD-2-Clause */
/* A stream's verbs objects, and its work requests. link.c makes them; link_io.c uses them. */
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
	/* The longest that the library itself writes. */
	NOTE_SIZE = sizeof(struct wire_iomap),
};

/* A count of work requests and of the outbox's bytes. Both wrap. */
struct link_mark {
	uint32_t requests;
	uint32_t bytes;
};

struct link {
	/* Its own, so that no other connection's peer can use its keys. */
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct sizes sizes;
	bool iwarp;

	struct region
		inbox; /* the ring, the slots and the iomap table: all that the peer reaches */
	struct region outbox; /* opened by the first send that is too long to go inline */
	struct region words;  /* iWARP only: a word for each receive */
	struct region notes;  /* only if too little can go inline: a note for each send */

	struct link_mark posted;
	struct link_mark signalled;
	struct link_mark completed;
	uint32_t next_byte;
	bool trimmed; /* the outbox is small, until a write needs it */
	uint32_t next_note;
	uint32_t next_receive;
	uint32_t receives_owed;

	bool heard;		    /* a message has arrived */
	enum ibv_wc_status failure; /* the first, after which the QP is useless */
	bool event_lost;	    /* a cancelled thread may have taken one from the channel */
};

static inline uint32_t link_send_entries(const struct link *link)
{
	return link->sizes.send_queue + SPARE_SENDS;
}

static inline uint32_t link_receive_entries(const struct link *link)
{
	return link->sizes.receive_queue + SPARE_RECEIVES;
}

/* Gives the id a QP, as near to `sizes` as the device allows. Call link_close() even on failure. */
int link_open(struct link *link, struct rdma_cm_id *id, const struct sizes *sizes);
void link_close(struct link *link, struct rdma_cm_id *id);

struct hello link_hello(const struct link *link);
struct flow_memory link_memory(const struct link *link);

/* Posts the receives that have been used. */
void link_replenish(struct link *link);

/* Takes in completions, and gives `flow` the messages. False if there were none. */
bool link_poll(struct link *link, struct flow *flow);

/* The most that one write can take now. */
uint32_t link_write_room(const struct link *link);
bool link_has_notice_room(const struct link *link);

static inline bool link_is_idle(const struct link *link)
{
	return link->completed.requests == link->posted.requests;
}

/* Call before link_write(). It can lessen link_write_room(), but not to 0. */
int link_prepare_write(struct link *link, uint32_t size);

/*
 * Swaps the outbox for the smallest, unless the device may still read it. That one is kept so that
 * no later send fails for want of memory.
 */
void link_trim(struct link *link);

/* A request that cannot be posted sets `failure`, as one that fails later does. */
void link_write(struct link *link, struct cursor *cursor, struct wire_span to, bool announced,
		bool signalled);
void link_notify(struct link *link, const struct flow_notice *notice, bool signalled);

/* A write of nothing, which the peer never sees. It always leads to a completion. */
void link_probe(struct link *link);

/* True if all that was posted up to the mark is complete. If not, a completion is on its way. */
bool link_confirm(struct link *link, struct link_mark mark);

#endif
