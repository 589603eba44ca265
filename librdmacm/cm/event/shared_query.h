/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Lets ids that want one path at the same time share an SA query. The first id leads: it asks the
 * kernel, and its answer goes into the path cache. The others follow.
 *
 * The program may never read the leader's event, or only after a follower's. So while there are
 * followers, a timer of the event loop asks the kernel for the leader's route, ever more rarely.
 */
#ifndef CM_EVENT_SHARED_QUERY_H
#define CM_EVENT_SHARED_QUERY_H

#include "cm/id/id.h"
#include "common/list.h"

struct follower {
	struct list_node node;
	/* Runs on the event loop, with no lock, once there is an answer or it is no use waiting. */
	void (*release)(struct follower *follower);
};

/* Both need the id's lock. */

/* Follows the query for id->cached->key, for `limit` at most. If false, the id must ask. */
bool shared_query_follow(struct id *id, struct follower *follower, int64_t limit);

/* The id's own query has ended, or could not start. `path` is the answer, or NULL. */
void shared_query_end(struct id *id, const struct ibv_path_data *path);

#endif
