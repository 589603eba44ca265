// SPDX-License-Identifier: BSD-2-Clause
#include "common/stat.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/lock.h"
#include "common/preload_hooks.h"

enum {
	FIRST_SLOTS = 8,
	MOST_MAPPINGS = 16,
	WORD_BITS = 64,
};

static_assert(FIRST_SLOTS << (MOST_MAPPINGS - 1) == STAT_MOST_SLOTS, "each mapping doubles");

struct stat_table {
	struct lock lock;
	atomic_bool is_used; /* a child of fork() has to clear the table */
	atomic_bool is_mapped;
	atomic_bool lacks_file; /* there is something to publish, and no descriptor to it */
	bool is_frozen;
	bool has_fd;
	int fd;
	pid_t pid;
	uint64_t device;
	uint64_t inode;
	const char *reason;

	/*
	 * A child of fork() clears all from here on.
	 *
	 * Each mapping covers the whole file at the time, and is twice as long as the one before.
	 * The older ones stay, since sockets point into them.
	 */
	union stat_slot *mappings[MOST_MAPPINGS];
	unsigned int mapping_count;
	unsigned int records;
	unsigned int first_free_word;
	uint64_t last_id;
	_Atomic uint64_t totals[STAT_TOTALS];
	/* A bit for each slot after the header. Nothing that matters is read from the file. */
	uint64_t taken[STAT_MOST_SLOTS / WORD_BITS];
};

static struct stat_table own_table;

struct stat_table *stat_own_table(void)
{
	return &own_table;
}

/* librdmacm and the preload library each have a copy of this file, and share the latter's table. */
static struct stat_table *get_table(void)
{
	return rspreload_stat_table ? rspreload_stat_table() : &own_table;
}

static size_t mapping_size(unsigned int number)
{
	return sizeof(union stat_slot) * FIRST_SLOTS << number;
}

static unsigned int slot_count(const struct stat_table *table)
{
	return table->mapping_count ? FIRST_SLOTS << (table->mapping_count - 1) : 0;
}

static union stat_slot *slots_of(const struct stat_table *table)
{
	return table->mappings[table->mapping_count - 1];
}

/* A program that closes descriptors without libc may have reused the number for its own file. */
static bool still_has_fd(struct stat_table *table)
{
	struct stat64 status;

	table->has_fd = table->has_fd && !fstat64(table->fd, &status) &&
			status.st_dev == table->device && status.st_ino == table->inode;
	return table->has_fd;
}

static bool close_fd(struct stat_table *table)
{
	if (table->is_frozen || !still_has_fd(table))
		return false;
	fd_close(table->fd);
	table->has_fd = false;
	return true;
}

/* The pages are allocated now, since a failure at a page fault would raise SIGBUS. */
static bool allocate(int fd, size_t size)
{
	struct rlimit limit;

	/* Growing past this limit would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < size)
		return false;
	return !fallocate(fd, 0, 0, (off_t)size);
}

/* With `at`, the new mapping replaces the one there. */
static union stat_slot *map(const struct stat_table *table, void *at, size_t size)
{
	void *slots = mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0),
			   table->fd, 0);

	return slots == MAP_FAILED ? NULL : slots;
}

/* Moves the records, if there are any, from a file whose descriptor is gone to the new file. */
static bool move_records(const struct stat_table *table)
{
	const size_t size = slot_count(table) * sizeof(union stat_slot);

	if (size && (!allocate(table->fd, size) ||
		     pwrite(table->fd, slots_of(table), size, 0) != (ssize_t)size))
		return false;
	for (unsigned int i = 0; i < table->mapping_count; i++)
		if (!map(table, table->mappings[i], mapping_size(i)))
			return false;
	return true;
}

static bool open_file(struct stat_table *table)
{
	struct stat64 status;

	table->fd = fd_hide(memfd_create(STAT_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING));
	if (table->fd < 0)
		return false;
	/* The seal keeps a reader from raising SIGBUS here by truncating the file. */
	table->has_fd = !fcntl(table->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) &&
			!fstat64(table->fd, &status) && move_records(table);
	if (!table->has_fd) {
		fd_close(table->fd);
		return false;
	}
	table->device = status.st_dev;
	table->inode = status.st_ino;
	if (!table->mapping_count)
		table->pid = getpid();
	return true;
}

static void write_header(const struct stat_table *table)
{
	struct stat_header *header = &slots_of(table)->header;

	for (int total = 0; total < STAT_TOTALS; total++)
		header->totals[total] = table->totals[total];
	if (table->reason)
		strncpy(header->reason, table->reason, sizeof(header->reason) - 1);
	header->pid = table->pid;
	header->version = STAT_VERSION;
}

static bool grow(struct stat_table *table)
{
	const size_t size = mapping_size(table->mapping_count);
	union stat_slot *slots;

	if (table->is_frozen || table->mapping_count == MOST_MAPPINGS || !still_has_fd(table) ||
	    !allocate(table->fd, size) || !(slots = map(table, NULL, size)))
		return false;
	table->mappings[table->mapping_count++] = slots;
	table->is_mapped = true;
	write_header(table);
	return true;
}

static bool provide_file(struct stat_table *table)
{
	if (table->is_frozen)
		return table->mapping_count;
	table->lacks_file = !still_has_fd(table) && !open_file(table);
	return !table->lacks_file && (table->mapping_count || grow(table));
}

static void close_file(struct stat_table *table)
{
	close_fd(table);
	table->is_mapped = false;
	/* The count falls first, or a concurrent fork()'s child could unmap a stranger's memory. */
	while (table->mapping_count) {
		const unsigned int last = --table->mapping_count;

		munmap(table->mappings[last], mapping_size(last));
	}
}

static void close_if_unused(struct stat_table *table)
{
	if (!table->records && !(table->mapping_count && preload_is_loaded()))
		close_file(table);
}

static struct stat_record *take_record(struct stat_table *table)
{
	unsigned int word = table->first_free_word;
	unsigned int index;
	struct stat_record *record;

	/* The last bit has no slot, so the search ends. */
	while (table->taken[word] == UINT64_MAX)
		word++;
	table->first_free_word = word;
	index = word * WORD_BITS + (unsigned int)__builtin_ctzll(~table->taken[word]);
	if (index + 1 >= slot_count(table) && !grow(table))
		return NULL;
	table->taken[word] |= UINT64_C(1) << index % WORD_BITS;
	table->records++;
	record = &slots_of(table)[index + 1].record;
	record->index = index;
	return record;
}

static void clear_record(struct stat_record *record, enum stat_kind kind, uint64_t id)
{
	const size_t start = offsetof(struct stat_record, identity);

	record->sequence++;
	memset((char *)record + start, 0, sizeof(*record) - start);
	record->identity.kind = (uint8_t)kind;
	record->identity.id = id;
	record->sequence++;
}

static struct stat_table *lock_table(void)
{
	struct stat_table *table = get_table();

	table->is_used = true;
	lock_acquire(&table->lock);
	return table;
}

struct stat_record *stat_acquire(enum stat_kind kind, uint64_t id)
{
	const int error = errno;
	struct stat_table *table = lock_table();
	struct stat_record *record = provide_file(table) ? take_record(table) : NULL;

	if (record)
		clear_record(record, kind, id ? id : ++table->last_id);
	close_if_unused(table);
	lock_release(&table->lock);
	errno = error;
	return record;
}

void stat_release(struct stat_record *record)
{
	const int error = errno;
	struct stat_table *table;
	unsigned int index;

	if (!record)
		return;
	table = lock_table();
	index = record->index;
	clear_record(record, STAT_FREE, 0);
	if (index < slot_count(table)) {
		table->taken[index / WORD_BITS] &= ~(UINT64_C(1) << index % WORD_BITS);
		if (index / WORD_BITS < table->first_free_word)
			table->first_free_word = index / WORD_BITS;
	}
	table->records--;
	close_if_unused(table);
	lock_release(&table->lock);
	errno = error;
}

/* The lock keeps move_records() from copying a record in the middle of a change. */
void stat_begin(struct stat_record *record)
{
	lock_table();
	record->sequence++;
}

void stat_end(struct stat_record *record)
{
	record->sequence++;
	lock_release(&get_table()->lock);
}

void stat_count(enum stat_total total)
{
	struct stat_table *table = get_table();

	table->is_used = true;
	table->totals[total]++;
	if (!table->is_mapped)
		return;
	lock_acquire(&table->lock);
	if (table->mapping_count)
		slots_of(table)->header.totals[total] = table->totals[total];
	lock_release(&table->lock);
}

void stat_set_reason(const char *reason)
{
	const int error = errno;
	struct stat_table *table = lock_table();

	table->reason = reason;
	if (provide_file(table))
		write_header(table);
	close_if_unused(table);
	lock_release(&table->lock);
	errno = error;
}

void stat_freeze(void)
{
	struct stat_table *table = lock_table();

	table->is_frozen = true;
	table->lacks_file = false;
	lock_release(&table->lock);
}

bool stat_close_fd(void)
{
	const int error = errno;
	struct stat_table *table = lock_table();
	const bool had_fd = close_fd(table);

	table->lacks_file |= had_fd;
	lock_release(&table->lock);
	errno = error;
	return had_fd;
}

void stat_reopen(void)
{
	struct stat_table *table = get_table();
	int error;

	if (!table->lacks_file)
		return;
	error = errno;
	lock_table();
	provide_file(table);
	close_if_unused(table);
	lock_release(&table->lock);
	errno = error;
}

bool stat_vacate_fd(int fd)
{
	struct stat_table *table = lock_table();
	const bool is_own = table->fd == fd && still_has_fd(table);

	if (is_own) {
		table->fd = fd_hide(fcntl(fd, F_DUPFD_CLOEXEC, fd));
		fd_close(fd);
	}
	lock_release(&table->lock);
	return is_own;
}

/*
 * fork() does not wait for the lock, since the child keeps nothing of the table. MADV_DONTFORK
 * would crash a child that has no fork handlers run, as after _Fork().
 */
static void clear_in_child(void)
{
	const size_t used_bits = roundup(slot_count(&own_table), WORD_BITS);
	const size_t start = offsetof(struct stat_table, mappings);

	if (!own_table.is_used)
		return;
	close_file(&own_table);
	memset((char *)&own_table + start, 0,
	       offsetof(struct stat_table, taken) - start + used_bits / CHAR_BIT);
	own_table.lock = (struct lock){ 0 };
	/* A frozen table keeps the parent's descriptor, through which rdma_stat finds the reason.
	 */
	own_table.lacks_file = own_table.reason && !own_table.is_frozen;
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
	pthread_atfork(NULL, NULL, clear_in_child);
}
