// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/shared.h"

#include <string.h>

#include "common/fork.h"
#include "preload/base/pool.h"
#include "preload/base/real.h"

enum {
	STATES_PER_MAPPING = 1024,
	MAPPING_SIZE = STATES_PER_MAPPING * sizeof(struct shared_state),
};

/* Only the process that created a mapping allocates states from it, and each state only once. */
struct shared_mapping {
	struct shared_state *states;
	unsigned int generation;
	unsigned int used;
	unsigned int references; /* from this process's slots, and from `current` */
};

static struct pool mappings = { .size = sizeof(struct shared_mapping) };
static struct shared_mapping *current; /* pools_lock() protects this and every mapping */
static atomic_uint forks_started;
static atomic_uint forks_finished;

static void note_fork_started(void)
{
	forks_started++;
}

static void note_fork_finished(void)
{
	forks_finished++;
}

/* Forks that other threads had under way never finish in the child. */
static void note_fork_in_child(void)
{
	forks_finished = forks_started;
}

__attribute__((constructor)) static void count_forks(void)
{
	pthread_atfork(note_fork_started, note_fork_finished, note_fork_in_child);
}

bool shared_was_forked(const struct shared_slot *slot)
{
	return slot->forks != forks_started;
}

static void put_mapping(struct shared_mapping *mapping)
{
	if (!mapping || --mapping->references)
		return;
	munmap(mapping->states, MAPPING_SIZE);
	pool_put(&mappings, mapping);
}

static bool has_room(void)
{
	return current && current->generation == fork_generation() &&
	       current->used < STATES_PER_MAPPING;
}

static bool add_mapping(void)
{
	struct shared_mapping *mapping = pool_get(&mappings);
	void *states;

	if (!mapping)
		return false;
	states =
		mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (states == MAP_FAILED) {
		pool_put(&mappings, mapping);
		return false;
	}
	*mapping = (struct shared_mapping){ states, fork_generation(), 0, 1 };
	/* Locking cannot fail here, since pool_get() has just taken the same lock. */
	pools_lock();
	put_mapping(current);
	current = mapping;
	pools_unlock();
	return true;
}

static bool take_state(struct shared_slot *slot)
{
	bool taken;

	if (!pools_lock())
		return false;
	taken = has_room();
	if (taken) {
		current->references++;
		put_mapping(slot->mapping);
		slot->mapping = current;
		slot->state = &current->states[current->used++];
	}
	pools_unlock();
	return taken;
}

bool shared_renew(struct shared_slot *slot)
{
	const unsigned int forks = forks_finished;

	if (slot->state && !shared_was_forked(slot))
		memset(slot->state, 0, sizeof(*slot->state));
	else if (!take_state(slot) && !(add_mapping() && take_state(slot)))
		return false;
	slot->forks = forks;
	return true;
}
