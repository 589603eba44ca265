/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Lets ids that want one path at the same time share a query. The first id leads: it asks the
 * kernel, and its answer goes into the path cache. The others follow.
 *
 * The program may never read the leader's event, or only after a follower's. So a thread, which
 * exists while there are followers, looks at the leader's route in the kernel.
 */
#ifndef CM_EVENT_SHARED_QUERY_H
#define CM_EVENT_SHARED_QUERY_H

#include "cm/id/id.h"

struct follower {
	struct follower *next;
	/* Runs in the thread, with no lock, once there is an answer or it is no use waiting. */
	void (*release)(struct follower *follower);
};

/* Both need the id's lock. */

/* Follows the query for id->cached->key, for `patience_ms` at most. If false, the id must ask. */
bool shared_query_follow(struct id *id, struct follower *follower, int patience_ms);

/* The id's own query has ended, or could not start. `path` is the answer, or NULL. */
void shared_query_end(struct id *id, const struct ibv_path_data *path);

#endif
