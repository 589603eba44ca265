/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Paths and descriptors that lead into the tree.
 *
 * An open node is a real descriptor: a memfd with the file's value, or else an unconnected socket,
 * which cannot be read. A working directory in the tree is a real directory that has been removed.
 * The mode of each marks it, and its modification time names the node. So a process keeps no
 * table, and both survive dup(), fork() and exec().
 */
#ifndef SIM_LIBC_SYSFS_FILES_H
#define SIM_LIBC_SYSFS_FILES_H

#include <fcntl.h>
#include <sys/stat.h>

#include "sim/libc/sysfs/tree.h"

/* lookup.c */

struct sysfs_lookup {
	bool is_simulated;
	struct sysfs_node node; /* if it is simulated */
	/* To pass on to libc. It is "/" for a simulated node, whose status starts as the root's. */
	const char *path;
	char buffer[SYSFS_PATH_SIZE];
};

/*
 * Resolves a path as fstatat() would with these arguments. Returns 0, or -1 with errno set if the
 * path fails inside the tree. Most of the host's paths cost no system call.
 */
int sysfs_look_up(struct sysfs_lookup *lookup, int directory, const char *path, int flags);

/* False if no path that starts like this one or this pattern can lead into the tree. */
bool sysfs_may_contain(int directory, const char *path);

/* Whether the descriptor or AT_FDCWD is a directory of the tree, or one to which the tree adds. */
bool sysfs_find_directory(int directory, struct sysfs_node *node);

/* Call when the process gets a descriptor of such a directory, or moves into one. */
void sysfs_watch_relative_paths(void);

/* descriptor.c */

/* The part of a status by which a descriptor is recognised. */
struct real_status {
	uint64_t device;
	uint64_t inode;
	mode_t mode;
	int64_t seconds;
	long nanoseconds;
};

#define SYSFS_MARK (S_ISVTX | 0511)

static inline bool sysfs_is_marked(mode_t mode)
{
	return (mode & (mode_t)~S_IFMT) == SYSFS_MARK;
}

bool sysfs_decode(const struct real_status *status, struct sysfs_node *node);

/* Whether the descriptor or AT_FDCWD stands for a node. Leaves errno alone. */
bool sysfs_identify(int fd, struct sysfs_node *node);

/* These two return a negative errno on failure. `flags` are open()'s. */
int sysfs_open(struct sysfs_node node, int flags);
int sysfs_enter(struct sysfs_node directory);

/* If `fd` is a file of the tree, gives it the current value. Leaves errno alone. */
void sysfs_refresh(int fd);

mode_t sysfs_mode(struct sysfs_node node);

/* wrap_stat.c */

/* Asks libc, and leaves errno alone. An empty path stands for `directory` itself. */
bool real_status_of(int directory, const char *path, struct real_status *status);

#endif
