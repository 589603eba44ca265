// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/shared_query.h"

#include <poll.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/fork.h"
#include "common/thread.h"

enum {
	PLACES = 256,
	LOOK_MS = 2,
	/* Older queries are looked at less often: after this part of their age. */
	LOOK_DIVISOR = 8,
	/* A leader that was destroyed before its answer does not say so. */
	FORGOTTEN_MS = 5000,
};

/* While it has followers, only the thread ends it. */
struct query {
	struct id *leader; /* pinned; NULL in an empty place */
	struct path_key key;
	struct follower *followers; /* newest first */
	int64_t began_ms;
	int64_t look_ms;
	int64_t deadline_ms; /* the earliest of its followers' */
};

static struct {
	struct lock lock;
	size_t followed; /* queries that have followers */
	bool has_thread;
} shared = { .lock = LOCK_INITIALIZER };

static struct query queries[PLACES];

/* A child has no thread, and its parent's ids are no use to it. */
static void forget_in_child(void)
{
	for (size_t i = 0; i < PLACES; i++)
		if (queries[i].leader)
			queries[i] = (struct query){ .leader = NULL };
	shared.followed = 0;
	shared.has_thread = false;
}

FORK_GUARD(.lock = &shared.lock, .in_child = forget_in_child)

static struct query *place_of(const struct path_key *key)
{
	return &queries[path_key_hash(key) % PLACES];
}

static void clear(struct query *query)
{
	id_unpin(query->leader);
	*query = (struct query){ .leader = NULL };
}

static bool has_ended(struct id *leader, int64_t now_ms)
{
	struct ibv_path_data paths[UCMA_MAX_PATHS];
	int count = -ECANCELED;

	lock_acquire(&leader->lock);
	if (leader->state != ID_DESTROYED && id_awaits_path(leader))
		count = ucma_query_path(id_handle(leader), paths);
	if (count > 0)
		path_cache_keep(&leader->cached->key, &paths[0], leader->cached->unanswered_ms);
	if (count >= 0)
		leader->cached->unanswered_ms = count ? 0 : now_ms;
	lock_release(&leader->lock);
	return count != 0;
}

static void release_oldest_first(struct follower *newest)
{
	struct follower *oldest = NULL;

	for (struct follower *next; newest; newest = next) {
		next = newest->next;
		newest->next = oldest;
		oldest = newest;
	}
	for (struct follower *next; oldest; oldest = next) {
		next = oldest->next;
		oldest->release(oldest);
	}
}

/* Gives the lock up meanwhile, since ids' locks come before it. */
static void look_at(struct query *query, int64_t now_ms)
{
	struct follower *followers;
	bool is_over;

	query->look_ms = now_ms + (now_ms - query->began_ms) / LOOK_DIVISOR;
	lock_release(&shared.lock);
	is_over = has_ended(query->leader, now_ms);
	lock_acquire(&shared.lock);
	if (!is_over && now_ms < query->deadline_ms)
		return;

	followers = query->followers;
	clear(query);
	shared.followed--;
	lock_release(&shared.lock);
	release_oldest_first(followers);
	lock_acquire(&shared.lock);
}

static void *run(void *unused)
{
	pthread_setname_np(pthread_self(), "rdmacm-paths");
	for (bool is_needed = true; is_needed;) {
		poll(NULL, 0, LOOK_MS);
		const int64_t now_ms = clock_now_ms();

		lock_acquire(&shared.lock);
		for (struct query *query = queries; query < queries + PLACES; query++)
			if (query->followers && now_ms >= MIN(query->look_ms, query->deadline_ms))
				look_at(query, now_ms);
		is_needed = shared.followed;
		shared.has_thread = is_needed;
		lock_release(&shared.lock);
	}
	return unused;
}

static bool follow(struct query *query, struct follower *follower, int64_t deadline_ms)
{
	if (!shared.has_thread && thread_start(run))
		return false;
	shared.has_thread = true;
	if (!query->followers)
		shared.followed++;
	follower->next = query->followers;
	query->followers = follower;
	query->deadline_ms = MIN(query->deadline_ms, deadline_ms);
	return true;
}

bool shared_query_follow(struct id *id, struct follower *follower, int patience_ms)
{
	struct query *query = place_of(&id->cached->key);
	const int64_t now_ms = clock_now_ms();
	bool follows = false;

	lock_acquire(&shared.lock);
	if (query->leader && !query->followers && now_ms - query->began_ms > FORGOTTEN_MS)
		clear(query);
	if (!query->leader) {
		id_pin(id);
		*query = (struct query){ id, id->cached->key, NULL, now_ms, now_ms, NEVER };
	} else if (query->leader != id && path_key_equals(&query->key, &id->cached->key)) {
		follows = follow(query, follower, now_ms + patience_ms);
	}
	lock_release(&shared.lock);
	return follows;
}

void shared_query_end(struct id *id, const struct ibv_path_data *path)
{
	struct query *query = place_of(&id->cached->key);

	/* Not the present time, since the event may have lain unread for long. */
	if (path)
		path_cache_keep(&id->cached->key, path, id->cached->unanswered_ms);
	id->cached->unanswered_ms = 0;
	lock_acquire(&shared.lock);
	if (query->leader == id && !query->followers)
		clear(query);
	else if (query->leader == id)
		query->look_ms = 0;
	lock_release(&shared.lock);
}
