/* SPDX-License-Identifier: BSD-2-Clause */
/* Giving an id its route. A function that takes an id needs the id's lock. */
#ifndef CM_EVENT_ROUTE_H
#define CM_EVENT_ROUTE_H

#include "cm/acm/acm.h"
#include "cm/id/id.h"

/*
 * shared_query.c: lets ids that want one path at the same time share an SA query. The first id
 * leads: it asks the kernel, and its answer goes into the path cache. The other ids follow.
 *
 * The program may never read the leader's event, or only after a follower's. So while there are
 * followers, a timer of the event loop asks the kernel for the leader's route, ever more rarely.
 */

struct follower {
	struct list_node node;
	/* Runs on the event loop, with no lock held, once the query has ended or timed out. */
	void (*release)(struct follower *follower);
};

/* Follows the query for the id's path key, for `limit` at most. If false, the id must ask. */
bool shared_query_follow(struct id *id, struct follower *follower, int64_t limit);

/* Notes that the id's own query has ended, or could not start. `path` is the answer, or NULL. */
void shared_query_end(struct id *id, const struct ibv_path_data *path);

static inline bool route_query_is_pending(const struct id *id)
{
	return id->route.cached && id->route.cached->pending_at;
}

/*
 * route.c: hands a route to the kernel, at once or from the event loop, with as few SA queries as
 * possible. `ttl` is the greatest age of a cached path, or 0 to bypass the cache. `timeout_ms` is
 * the program's argument, which goes to the kernel.
 */

/* Notes that the id's address is resolved, and that its route is not. */
void route_set_wanted(struct id *id);

/* Notes an option that the kernel has accepted, if it bears on the route. */
void route_note_option(struct id *id, int level, int name, const void *value, size_t size);

/* The handlers of RDMA_CM_EVENT_ROUTE_RESOLVED and RDMA_CM_EVENT_ROUTE_ERROR. */
int route_on_resolved(struct id *id);
void route_on_error(struct id *id);

int route_set_paths(struct id *id, const void *paths, size_t size);
int route_ask_kernel(struct id *id, int timeout_ms);

/* Installs a cached path. Returns false if there is none, or if the kernel refuses it. */
bool route_from_cache(struct id *id, int64_t ttl);

/* Installs a cached path, or follows another id's query, or has the kernel ask the SA. */
int route_ask_administrator(struct id *id, int timeout_ms, int64_t ttl);

/* A route resolution that continues on the event loop. */
struct route_job {
	union {
		struct acm_job acm;
		struct follower follower;
	};
	struct id *id; /* a reference */
	int error;     /* the status of a ROUTE_ERROR that is yet to be queued */
	struct timer retry;
	int timeout_ms;
	int64_t ttl; /* read beforehand, since the program may be changing its environment */
	int64_t began_at;
};

/*
 * Takes the reference for a job that has just been submitted, and returns 0. The event loop may
 * have the job already, but cannot finish it without the id's lock.
 */
int route_leave_to_job(struct id *id);

/* Locks the job's id. Returns false if the job is no longer wanted. */
bool route_job_resume(const struct route_job *job);

/* Unlocks the job's id. Frees the job, after queuing a ROUTE_ERROR if `ret` is not 0. */
void route_job_end(struct route_job *job, int ret);

#endif
