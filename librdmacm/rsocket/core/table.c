// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/core/table.h"

#include "common/fd.h"
#include "common/fd_map.h"
#include "common/fork.h"
#include "common/macros.h"
#include "common/trace.h"

struct fd_map table_map;

static void forget_readers(void)
{
	fd_map_forget_readers(&table_map);
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
	pthread_atfork(NULL, NULL, forget_readers);
}

static struct table_entry *entry_of(atomic_uint *references)
{
	return references ? container_of((uintptr_t)references, struct table_entry, references)
			  : NULL;
}

void entry_init(struct table_entry *entry, const struct entry_type *type, int fd)
{
	entry->type = type;
	entry->fd = fd;
	entry->generation = fork_generation();
	atomic_init(&entry->references, 1);
	atomic_init(&entry->close_on_exec, false);
}

bool entry_try_get(struct table_entry *entry)
{
	return references_try_get(&entry->references);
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

/* Returns false if the descriptor had no entry. */
static bool replace(int fd, struct table_entry *entry)
{
	struct table_entry *old =
		entry_of(fd_map_swap(&table_map, fd, entry ? &entry->references : NULL));
	int state;

	if (!old)
		return false;
	state = cancel_disable();
	if (!entry_is_inherited(old))
		old->type->close(old);
	entry_put(old);
	cancel_restore(state);
	return true;
}

int table_reserve(int fd)
{
	const int ret = fd_map_reserve(&table_map, fd);

	if (ret == -EMFILE)
		trace_error(NULL, "an rsocket's descriptor must be below %d", FD_MAP_LIMIT);
	return ret;
}

int table_insert(struct table_entry *entry)
{
	const int fd = entry->fd;
	const int ret = table_reserve(fd);

	if (!ret && replace(fd, entry))
		trace_error(NULL, "the last rsocket with fd %d was given to close, not rclose", fd);
	return ret;
}

bool table_has(int fd)
{
	return fd_map_has(&table_map, fd);
}

nfds_t table_find(const struct pollfd *requests, nfds_t count)
{
	return fd_map_find(&table_map, requests, count);
}

struct table_entry *table_get(int fd, const struct entry_type *type)
{
	/* A handler that closed the socket, or never returned, would cut the look-up short. */
	const bool holds_signals = signals_hold_for_lock();
	struct table_entry *entry = entry_of(fd_map_get(&table_map, fd));

	signals_release_if(holds_signals);
	if (!entry || !type || entry->type == type)
		return entry;
	entry_put(entry);
	return NULL;
}

int table_close(int fd)
{
	if (!replace(fd, NULL))
		return -EBADF;
	fd_close(fd);
	return 0;
}

int table_end(void)
{
	return table_map.end;
}
