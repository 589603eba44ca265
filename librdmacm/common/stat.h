/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Publishes the process's sockets and totals in a memfd, which rdma_stat opens through /proc. So
 * the kernel decides who may read it, and it ends with the process. The file exists while a socket
 * has a record, and under the preload library from the first record on.
 *
 * A child of fork() starts with no file, and must not touch a record that it has inherited. No
 * function here changes errno, or may be called under a lock that has a fork guard.
 */
#ifndef COMMON_STAT_H
#define COMMON_STAT_H

#include "common/stat_file.h"

/*
 * Returns a zeroed record with this kind, or NULL if there is no descriptor or memory for it. An
 * `id` of 0 asks for a new one. One thread at a time may write to the record.
 */
struct stat_record *stat_acquire(enum stat_kind kind, uint64_t id);
void stat_release(struct stat_record *record);

/* These enclose a change of the record's identity, and hold the table's lock meanwhile. */
void stat_begin(struct stat_record *record);
void stat_end(struct stat_record *record);

/* Adds one to a total. */
void stat_count(enum stat_total total);

/* Sets the header's reason. The text must be static. */
void stat_set_reason(const char *reason);

/* From now on the file is neither opened, enlarged nor closed, in a child of fork() too. */
void stat_freeze(void);

/* Gives the file's descriptor up. Returns false if there is none. */
bool stat_close_fd(void);

/*
 * Tries to open the file if it has lost its descriptor, or if a child of fork() has inherited a
 * reason. Otherwise it costs one load. stat_acquire() does the same.
 */
void stat_reopen(void);

/* If `fd` is the file's descriptor, moves the file to a higher one and returns true. */
bool stat_vacate_fd(int fd);

/* For rspreload_stat_table(). */
struct stat_table *stat_own_table(void);

#endif
