/* SPDX-License-Identifier: BSD-2-Clause */
/* The descriptors that stand for rsockets and repoll sets. Finding one takes no lock. */
#ifndef RSOCKET_CORE_TABLE_H
#define RSOCKET_CORE_TABLE_H

#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "common/fd_map.h"
#include "common/fork.h"

extern __attribute__((visibility("hidden"))) struct fd_map table_map;

struct table_entry;

struct entry_type {
	/* Runs once, when the entry has left the table. Other threads may still use the entry. */
	void (*close)(struct table_entry *entry);
	void (*free)(struct table_entry *entry);
};

struct table_entry {
	const struct entry_type *type;
	atomic_uint references;
	int fd;
	unsigned int generation;
	/* FD_CLOEXEC as the application set it. The real descriptor always has the flag. */
	atomic_bool close_on_exec;
};

/* The entry starts with one reference, which table_insert() takes over. */
void entry_init(struct table_entry *entry, const struct entry_type *type, int fd);

/*
 * True for an entry from before fork(). Its locks may be held for ever, and its resources belong to
 * the parent.
 */
static inline bool entry_is_inherited(const struct table_entry *entry)
{
	return entry->generation != fork_generation();
}

static inline void entry_get(struct table_entry *entry)
{
	atomic_fetch_add(&entry->references, 1);
}

/* Fails for an entry that is being freed. */
bool entry_try_get(struct table_entry *entry);
void entry_put(struct table_entry *entry);

/* After this, table_insert() cannot fail for the descriptor. */
int table_reserve(int fd);
int table_insert(struct table_entry *entry);

bool table_has(int fd);

/* The index of the first request whose descriptor has an entry, or `count`. */
nfds_t table_find(const struct pollfd *requests, nfds_t count);

/* Returns a new reference, or NULL. A NULL type matches any entry. */
struct table_entry *table_get(int fd, const struct entry_type *type);

/* Closes the entry and its descriptor. */
int table_close(int fd);

/* No entry has a descriptor as high as this. */
int table_end(void);

#endif
