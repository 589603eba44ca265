/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The CM event channel and the completion channels that all moves share, so that a moved connection
 * costs no descriptor. Only the background thread uses them.
 */
#ifndef PRELOAD_TCP_CHANNELS_H
#define PRELOAD_TCP_CHANNELS_H

#include <rdma/rdma_cma.h>

#include "preload/tcp/move.h"

/* A CM event, copied so that its handler may destroy the id. */
struct cm_event {
	struct rdma_cm_id *id;
	enum rdma_cm_event_type type;
	int status;
	struct move_ring ring; /* the private data, or zeros */
};

typedef void cm_event_handler(struct move *move, const struct cm_event *event);

/* Both functions open their channel on first use, and return 0 or a negative errno. */
int channels_create_id(struct move *move, cm_event_handler *handler, struct rdma_cm_id **id);
int channels_for_device(struct ibv_context *verbs, struct ibv_comp_channel **channel);

/* Destroys the completion channels that have no CQ, since each keeps its device open. */
void channels_close_unused(void);

/* Destroys all channels. Call it only when no move is left. */
void channels_close(void);

/*
 * A child that kept the channels would keep its parent's RDMA connections open after the parent's
 * death.
 */
void channels_close_in_child(void);

#endif
