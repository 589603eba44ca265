// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/route.h"

#include <sys/param.h>

#include "common/event_loop.h"
#include "common/fork.h"

enum {
	SLOTS = 256,
	/* The interval between checks is the query's age divided by this, or the minimum. */
	CHECK_DIVISOR = 8,
};

#define MIN_CHECK_INTERVAL (2 * NS_PER_MS)
/* A leader that is destroyed before its answer never ends its query, so queries expire. */
#define QUERY_LIFETIME (5 * NS_PER_S)

/* A query with followers holds a reference to the event loop, and only its timer ends it. */
struct query {
	struct id *leader; /* a reference; NULL in an empty slot */
	struct path_key key;
	struct list followers;
	int64_t began_at;
	int64_t deadline; /* the earliest of the followers' deadlines */
	struct timer timer;
};

static struct lock lock;
static struct query queries[SLOTS];

/* A child has no use for its parent's ids. */
static void forget_in_child(void)
{
	for (size_t i = 0; i < SLOTS; i++)
		if (queries[i].leader)
			queries[i] = (struct query){ .leader = NULL };
}

FORK_GUARD(.lock = &lock, .in_child = forget_in_child)

static struct query *slot_of(const struct path_key *key)
{
	return &queries[path_key_hash(key) % SLOTS];
}

static void clear(struct query *query)
{
	id_put(query->leader);
	*query = (struct query){ .leader = NULL };
}

static bool has_ended(struct id *leader, int64_t now)
{
	struct ucma_paths found;
	int ret = -ECANCELED;

	lock_acquire(&leader->lock);
	if (!id_is_destroyed(leader) && route_query_is_pending(leader))
		ret = ucma_query_path(id_handle(leader), &found);
	if (!ret && found.count)
		path_cache_keep(&leader->route.cached->key, &found.paths[0],
				leader->route.cached->pending_at);
	if (!ret)
		leader->route.cached->pending_at = found.count ? 0 : now;
	lock_release(&leader->lock);
	return ret || found.count;
}

static void schedule_check(struct query *query, int64_t now)
{
	const int64_t interval = MAX((now - query->began_at) / CHECK_DIVISOR, MIN_CHECK_INTERVAL);

	event_loop_set_timer(&query->timer, MIN(now + interval, query->deadline));
}

static void check_leader(struct timer *timer)
{
	struct query *query = container_of(timer, struct query, timer);
	const int64_t now = clock_now_ns();
	struct list followers;
	bool is_over;

	/* Scheduled before the check, so that shared_query_end() can bring the timer forward. */
	lock_acquire(&lock);
	schedule_check(query, now);
	is_over = now >= query->deadline;
	lock_release(&lock);
	if (!has_ended(query->leader, now) && !is_over)
		return;

	lock_acquire(&lock);
	event_loop_set_timer(timer, NEVER);
	followers = query->followers;
	clear(query);
	lock_release(&lock);
	for (struct list_node *node; (node = list_pop(&followers));) {
		struct follower *follower = container_of(node, struct follower, node);

		follower->release(follower);
	}
	event_loop_put();
}

/* Needs the lock. Sets `has_spare_reference` if the caller has to drop one, without the lock. */
static bool follow(struct query *query, struct follower *follower, int64_t now, int64_t limit,
		   bool *has_spare_reference)
{
	const bool is_first = list_is_empty(&query->followers);

	if (is_first && event_loop_get())
		return false;
	*has_spare_reference = is_first && event_loop_start("rdmacm-paths");
	if (*has_spare_reference)
		return false;
	list_append(&query->followers, &follower->node);
	query->deadline = MIN(query->deadline, now + limit);
	if (is_first || query->deadline == now + limit)
		schedule_check(query, now);
	return true;
}

bool shared_query_follow(struct id *id, struct follower *follower, int64_t limit)
{
	struct query *query = slot_of(&id->route.cached->key);
	const int64_t now = clock_now_ns();
	bool has_spare_reference = false;
	bool follows = false;

	lock_acquire(&lock);
	if (query->leader && !query->followers.first && now - query->began_at > QUERY_LIFETIME)
		clear(query);
	if (!query->leader) {
		id_get(id);
		*query = (struct query){ .leader = id,
					 .key = id->route.cached->key,
					 .began_at = now,
					 .deadline = NEVER,
					 .timer.expired = check_leader };
	} else if (query->leader != id && path_key_equals(&query->key, &id->route.cached->key)) {
		follows = follow(query, follower, now, limit, &has_spare_reference);
	}
	lock_release(&lock);
	if (has_spare_reference)
		event_loop_put();
	return follows;
}

void shared_query_end(struct id *id, const struct ibv_path_data *path)
{
	struct query *query = slot_of(&id->route.cached->key);

	/* The path's TTL starts when the query was last seen pending: the event may be old. */
	if (path)
		path_cache_keep(&id->route.cached->key, path, id->route.cached->pending_at);
	id->route.cached->pending_at = 0;
	lock_acquire(&lock);
	if (query->leader == id && !query->followers.first)
		clear(query);
	else if (query->leader == id)
		event_loop_set_timer(&query->timer, 0);
	lock_release(&lock);
}
