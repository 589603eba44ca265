/* SPDX-License-Identifier: BSD-2-Clause */
/* The steps of scenarios. Each gets past one failure, as a careful program would. */
#ifndef EXHAUSTION_STEPS_H
#define EXHAUSTION_STEPS_H

#include "trial.h"

/* Waits for the channel's next event. The caller acknowledges it. */
struct rdma_cm_event *next_event(struct rdma_event_channel *channel);
/* Takes the id's next event. False if its type is `failure` and its status is the fault's errno. */
bool ends_in(struct rdma_cm_id *id, enum rdma_cm_event_type success,
	     enum rdma_cm_event_type failure);
/* The id's next event has this type. */
void hear(struct rdma_cm_id *id, enum rdma_cm_event_type type);
/* The id's next event says that its peer has given the connection up. */
void hear_refusal(struct rdma_cm_id *id);

struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space ps);
struct rdma_cm_id *new_listener(struct rdma_event_channel *channel, enum rdma_port_space ps,
				union address address);
/* The client has a route and a QP. */
struct rdma_cm_id *new_client(struct rdma_event_channel *channel, enum rdma_port_space ps,
			      union address destination);
void add_qp(struct rdma_cm_id *id);
void end_id(struct rdma_cm_id *id);

#endif
