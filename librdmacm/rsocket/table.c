// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/table.h"

#include <sched.h>
#include <stdlib.h>

#include "util/fd.h"
#include "util/fork.h"
#include "util/macros.h"
#include "util/trace.h"

enum {
	PAGE_SLOTS = 1024,
	MAX_FDS = 1 << 24,
};

struct slot {
	struct table_entry *_Atomic entry;
	/* Threads that may have read the pointer, and do not hold a reference yet. */
	atomic_uint readers;
};

static struct slot *_Atomic pages[MAX_FDS / PAGE_SLOTS];
static atomic_int end;
static struct lock growth = LOCK_INITIALIZER;

static struct slot *find_slot(int fd)
{
	struct slot *page = fd >= 0 && fd < MAX_FDS ? atomic_load(&pages[fd / PAGE_SLOTS]) : NULL;

	return page ? &page[fd % PAGE_SLOTS] : NULL;
}

static void forget_readers(void)
{
	for (int fd = 0; fd < end; fd++) {
		struct slot *slot = find_slot(fd);

		if (slot && slot->readers)
			slot->readers = 0;
	}
}

FORK_GUARD(.lock = &growth, .in_child = forget_readers)

void entry_init(struct table_entry *entry, const struct entry_type *type, int fd)
{
	entry->type = type;
	entry->fd = fd;
	entry->generation = fork_generation();
	atomic_init(&entry->references, 1);
	atomic_init(&entry->close_on_exec, false);
}

bool entry_is_inherited(const struct table_entry *entry)
{
	return entry->generation != fork_generation();
}

bool entry_try_hold(struct table_entry *entry)
{
	unsigned int count = atomic_load(&entry->references);

	while (count && !atomic_compare_exchange_weak(&entry->references, &count, count + 1))
		;
	return count;
}

void entry_put(struct table_entry *entry)
{
	int state;

	if (atomic_fetch_sub(&entry->references, 1) > 1 || entry_is_inherited(entry))
		return;
	state = cancel_disable();
	entry->type->free(entry);
	cancel_restore(state);
}

/* Returns false if the slot was empty. */
static bool replace(struct slot *slot, struct table_entry *entry)
{
	struct table_entry *old = atomic_exchange(&slot->entry, entry);
	int state;

	if (!old)
		return false;
	while (atomic_load(&slot->readers))
		sched_yield();
	state = cancel_disable();
	if (!entry_is_inherited(old))
		old->type->close(old);
	entry_put(old);
	cancel_restore(state);
	return true;
}

static struct slot *make_slot(int fd)
{
	lock_acquire(&growth);
	if (!find_slot(fd))
		pages[fd / PAGE_SLOTS] = calloc(PAGE_SLOTS, sizeof(struct slot));
	if (fd >= end)
		end = fd + 1;
	lock_release(&growth);
	return find_slot(fd);
}

int table_insert(struct table_entry *entry)
{
	const int fd = entry->fd;
	struct slot *slot;

	if (fd >= MAX_FDS)
		return refuse(NULL, EMFILE, "an rsocket's descriptor must be below %d", MAX_FDS);
	slot = make_slot(fd);
	if (!slot)
		return -ENOMEM;
	if (replace(slot, entry))
		trace_error(NULL, "the last rsocket with fd %d was given to close, not rclose", fd);
	return 0;
}

bool table_has(int fd)
{
	struct slot *slot = find_slot(fd);

	return slot && atomic_load_explicit(&slot->entry, memory_order_relaxed);
}

struct table_entry *table_get(int fd, const struct entry_type *type)
{
	struct slot *slot = find_slot(fd);
	struct table_entry *entry;

	if (!slot || !atomic_load_explicit(&slot->entry, memory_order_relaxed))
		return NULL;
	atomic_fetch_add(&slot->readers, 1);
	entry = atomic_load(&slot->entry);
	if (entry && type && entry->type != type)
		entry = NULL;
	if (entry)
		entry_hold(entry);
	atomic_fetch_sub(&slot->readers, 1);
	return entry;
}

int table_close(int fd)
{
	struct slot *slot = find_slot(fd);

	if (!slot || !replace(slot, NULL))
		return -EBADF;
	fd_close(fd);
	return 0;
}

int table_end(void)
{
	return end;
}
