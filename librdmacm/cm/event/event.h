/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading, handling and awaiting events. A function that takes an id needs the id's lock. */
#ifndef CM_EVENT_EVENT_H
#define CM_EVENT_EVENT_H

#include "cm/id/parts.h"

/* event.c: reads events from a channel. Call both functions with no lock of the event's id. */

/* The deadline may be NEVER. */
int event_read(int fd, int64_t deadline, struct event **result);

/* Frees an acknowledged event that the program will never see, and rejects its request. */
void event_discard(struct event *event);

/* handlers.c: the library's share of an event's work, done before the program sees the event. */

enum {
	EVENT_HIDDEN = 1
};

/*
 * May change the event, whose owner is `id`. Returns 0 to deliver the event, EVENT_HIDDEN to drop
 * it, or a negative errno for the reader to fail with.
 */
int handle_event(struct id *id, struct event *event, const struct ucma_abi_event_resp *raw);

/*
 * expiry.c: gives an asynchronous operation exactly one outcome: the kernel's event or its
 * deadline's, whichever is read first. The kernel goes on with an operation that is overdue.
 */

/* As handle_event(), which it calls unless the event is a deadline's or comes too late. */
int expiry_handle_event(struct id *id, struct event *event, const struct ucma_abi_event_resp *raw);

/* Whether the kernel is still busy with an overdue resolution of this kind. */
bool expiry_is_resumable(const struct id *id, enum operation_kind kind);

/* Lets the event of such a resolution through again, because the program has repeated its call. */
void expiry_resume(struct id *id, enum operation_kind kind);

/*
 * request.c: turns a connection request into a new id. Reads only the private data of `param`,
 * which a UD event has in the same place. On failure the peer has been rejected.
 */
int request_take(struct id *listener, const struct ucma_abi_event_resp *request,
		 const struct rdma_conn_param *param, struct id **child);

/*
 * lookup.c: the state of an id's lookup. A lookup can run beside the id's other operations, so it
 * keeps its own record of being overdue.
 */

void lookup_set_running(struct id *id, bool is_running);

/* Stores `result`, which may be NULL, and returns the previous result. */
struct rdma_addrinfo *lookup_swap_result(struct id *id, struct rdma_addrinfo *result);

/* Frees the id for another lookup, and sees to it that this one's answer is hidden. */
void lookup_time_out(struct id *id);

/* service.c: lookups at the subnet administrator (RAI_SA). */

int service_check_kernel(const struct id *id);

/* Whether the id has a query for this service, and the query is in that state. */
bool service_query_is(const struct id *id, const char *service, enum service_query state);

/* Asks for the service's records, or goes back to awaiting an overdue query for them. */
int service_start(struct id *id, const char *service);

/* Handles the kernel's ADDRINFO_RESOLVED or ADDRINFO_ERROR. Returns as handle_event() does. */
int service_handle_event(struct id *id, struct event *event);

/* Makes the records of a SERVICE_ANSWERED query the lookup's result, and posts the event. */
int service_repeat_answer(struct id *id);

/*
 * wait.c: an id's pending operation, which is its latest call that changed the kernel's state. A
 * synchronous id waits for the operation's event. If a signal or a deadline cuts the wait short,
 * the same call made again resumes the wait instead of repeating the command.
 */

struct operation {
	enum operation_kind kind;
	union sockaddr_any addr;   /* tells two operations of one kind apart */
	int64_t began_at;	   /* a deadline counts from this time; 0 if none was prepared */
	struct deadline *deadline; /* set by operation_prepare() */
};

/* `addr` may be NULL. */
static inline struct operation operation_of(enum operation_kind kind, const struct sockaddr *addr)
{
	return (struct operation){ .kind = kind, .addr = sockaddr_load(addr) };
}

bool operation_is_latest(const struct id *id, const struct operation *op);

/* Whether the id has started this operation already, and has stopped waiting for its event. */
bool operation_is_pending(const struct id *id, const struct operation *op);

static inline bool operation_is_resumable(const struct id *id, const struct operation *op)
{
	return (id->wait.is_pending || id->overdue) && operation_is_pending(id, op);
}

/* Whether the kernel has done this operation already, but the library's share of it failed. */
static inline bool operation_is_unfinished(const struct id *id, const struct operation *op)
{
	return id->wait.is_unfinished && operation_is_latest(id, op);
}

/* Records an operation that has begun. A synchronous id awaits the event, in pub.event. */
int operation_await(struct id *id, const struct operation *op);

/* Records an operation that has no event. `ret` is the result of the library's share of it. */
static inline int operation_record(struct id *id, const struct operation *op, int ret)
{
	id->wait.kind = op->kind;
	id->wait.addr = op->addr;
	id->wait.is_unfinished = ret != 0;
	return ret;
}

/* What the next two do if the id is synchronous, or has or had a deadline. */
int operation_start_clock(struct id *id, struct operation *op);
int operation_follow(struct id *id, const struct operation *op, int ret);

/* Starts an asynchronous id's deadline. Call it before the command, which cannot be undone. */
static inline int operation_prepare(struct id *id, struct operation *op)
{
	return id->synchronous || id_timeout(id) ? operation_start_clock(id, op) : 0;
}

/* As operation_await(), after operation_prepare() and a command whose result is `ret`. */
static inline int operation_finish(struct id *id, const struct operation *op, int ret)
{
	if (ret || id->synchronous || op->deadline || id->overdue)
		return operation_follow(id, op, ret);
	id->wait.was_interrupted = id->wait.is_pending = false;
	return operation_record(id, op, 0);
}

/* Starts the deadline of a synchronous id's pending operation, before the id migrates. */
int operation_prepare_migration(struct id *id, struct deadline **deadline);

/* Notes that the operation's event will never come, so the same call has to start afresh. */
void operation_abandon(struct id *id, const struct operation *op);

/* Notes that an event of the id goes to the program, which ends the pending operation. */
static inline void operation_note_event(struct id *id)
{
	id->wait.is_pending = false;
}

/* Notes whether the handler of the pending operation's event has failed. */
static inline void operation_set_unfinished(struct id *id, bool is_unfinished)
{
	id->wait.is_unfinished = is_unfinished;
}

/* Gives the lock up while it waits for the id's next event. A time-out of 0 means no limit. */
int wait_for_event(struct id *id, int64_t began_at, int64_t timeout, struct event **result);

/* The negative errno that a synchronous call gives for this event, or 0. */
int wait_error(const struct rdma_cm_event *event);

#endif
