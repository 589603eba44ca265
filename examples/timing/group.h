/* SPDX-License-Identifier: BSD-2-Clause */
/* A group of instances that a controller keeps in step. Threads take part, so a failure exits. */
#ifndef TIMING_GROUP_H
#define TIMING_GROUP_H

#include "timing.h"

/* control.c: the controller's protocol, which is that of rdma-core's cmtime. */

/* In the sender's byte order. */
struct member {
	struct sockaddr_storage address; /* a listener's */
	uint32_t is_listener;
	uint32_t tag; /* padding for rdma-core; lets an instance find its own entry */
};

enum barrier {
	BARRIER_START = 0,
	BARRIER_READY = 7,
	BARRIER_CONNECTED = 12,
	BARRIER_DISCONNECTED = 14,
};

struct connection;

struct group {
	struct member members[MAX_PEERS];
	uint32_t size, listeners, own_index;
};

/* Prints @call and the errno value @error, where they are not 0, and exits. */
_Noreturn void give_up(const char *call, int error);
/* Becomes the controller, or connects to it. Returns the local address to use. */
struct sockaddr *join_group(const struct options *options);
/* Tells all the others where this instance listens, if it does, and learns the same of them. */
const struct group *exchange_addresses(const struct sockaddr *listener);
void aim_at(struct connection *connection, const struct member *listener,
	    const struct sockaddr *own);
void await_group(enum barrier barrier);
/* Waits until @fd is readable. Exits if an instance has gone, or after the time-out. */
void await_progress(int fd);

/* steps.c: the threads that take the connections through their steps, and the times. */

enum step {
	STEP_FULL_CONNECT,
	STEP_CREATE_ID,
	STEP_CREATE_SOCKET,
	STEP_BIND,
	STEP_RESOLVE_ADDR,
	STEP_RESOLVE_ROUTE,
	STEP_CREATE_QP,
	STEP_INIT_ATTR,
	STEP_INIT,
	STEP_RTR_ATTR,
	STEP_RTR,
	STEP_RTS_ATTR,
	STEP_RTS,
	STEP_CONNECT,
	STEP_TCP_CONNECT,
	STEP_ESTABLISH,
	STEP_DISCONNECT,
	STEP_DESTROY_ID,
	STEP_DESTROY_QP,
	STEP_CLOSE,
	STEP_COUNT
};

struct connection {
	struct rdma_cm_id *id;
	struct ibv_qp *qp;
	uint32_t qp_number, retries;
	int fd;
	struct sockaddr_storage peer;
	double start[STEP_COUNT], end[STEP_COUNT];

	void (*work)(struct connection *);
	struct connection *next; /* in the workers' queue */
};

void start_workers(uint32_t count);
/* Has a worker call @work. The connection must not be queued already. */
void hand_over(struct connection *connection, void (*work)(struct connection *));

/* Replaces the connections with @count new ones. */
struct connection *start_round(uint32_t count);
void begin_step(struct connection *connection, enum step step);
void end_step(struct connection *connection, enum step step);
/* Waits until every connection has ended @step. */
void await_step(enum step step);
/* Hands every connection over, and waits for @step. */
void run_step(enum step step, void (*work)(struct connection *));
void print_times(void);

#endif
