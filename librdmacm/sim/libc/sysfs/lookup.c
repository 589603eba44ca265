// SPDX-License-Identifier: BSD-2-Clause
/* Resolving paths, which may enter the tree from the host's directories and leave it again. */
#include "sim/libc/sysfs/files.h"

#include <limits.h>

#include "common/api.h"
#include "sim/libc/session.h"

enum {
	MOST_HOST_DIRECTORIES = 8,
};

/* Set for good once any name, relative to some directory of this process, may be the tree's. */
static atomic_bool watches_relative_paths;

void sysfs_watch_relative_paths(void)
{
	watches_relative_paths = true;
}

/* Each real directory is examined once. Threads that race store the same numbers. */
static bool is_host_directory(struct sysfs_node node, const struct real_status *status)
{
	static struct {
		atomic_bool is_known;
		_Atomic uint32_t device;
		_Atomic uint32_t inode;
	} known[MOST_HOST_DIRECTORIES];

	if (!known[node.entry].is_known) {
		char path[SYSFS_PATH_SIZE];
		struct real_status own;

		if (sysfs_path(node, path) > 0 && real_status_of(AT_FDCWD, path, &own)) {
			known[node.entry].device = (uint32_t)own.device;
			known[node.entry].inode = (uint32_t)own.inode;
		}
		known[node.entry].is_known = true;
	}
	return known[node.entry].device == (uint32_t)status->device &&
	       known[node.entry].inode == (uint32_t)status->inode;
}

static bool find_directory(int directory, const char *path, struct sysfs_node *node)
{
	struct real_status status;

	if (!session_fabric() || !real_status_of(directory, path, &status))
		return false;
	if (sysfs_decode(&status, node))
		return true;
	for (unsigned int i = 0; sysfs_host_directory(i, node); i++)
		if (is_host_directory(*node, &status))
			return true;
	return false;
}

/* The root and /sys have only real entries, and processes often work in the root. */
bool sysfs_find_directory(int directory, struct sysfs_node *node)
{
	struct sysfs_cursor cursor = { 0 };
	char name[SIM_NAME_SIZE];
	struct sysfs_node child;

	if (!find_directory(directory, "", node))
		return false;
	if (sysfs_type(*node) != SYSFS_HOST_DIRECTORY)
		return sysfs_type(*node) == SYSFS_DIRECTORY;
	while (sysfs_next_child(*node, &cursor, &child, name))
		if (sysfs_type(child) != SYSFS_HOST_DIRECTORY)
			return true;
	return false;
}

static void examine_first_directory(void)
{
	static atomic_bool is_examined;
	struct sysfs_node node;

	if (!is_examined && sysfs_find_directory(AT_FDCWD, &node))
		sysfs_watch_relative_paths();
	is_examined = true;
}

bool sysfs_may_contain(int directory, const char *path)
{
	/* The kernel tolerates a NULL path. Volatile keeps the check despite libc's nonnull. */
	const char *volatile given = path;

	if (!given)
		return false;
	if (path[0] == '/') {
		path += strspn(path, "/.");
		return (!strncmp(path, "sys/", 4) || !strncmp(path, "dev/", 4)) && session_fabric();
	}
	if (directory == AT_FDCWD)
		examine_first_directory();
	return (watches_relative_paths || strstr(path, "infiniband") || strstr(path, "rdma") ||
		strstr(path, "class/net/")) &&
	       session_fabric();
}

static bool is_dots(const char *name, size_t length)
{
	return length && length <= 2 && strspn(name, ".") == length;
}

/* Finds the node at which a relative path starts, after any steps up from a real directory. */
static bool find_start(struct sysfs_lookup *lookup, int directory, const char **path)
{
	const char *rest = *path;
	size_t length;

	if (find_directory(directory, "", &lookup->node))
		return true;
	while (is_dots(rest, length = strcspn(rest, "/")))
		rest += length + strspn(rest + length, "/");
	length = (size_t)(rest - *path);
	if (!length || length >= sizeof(lookup->buffer))
		return false;
	*(char *)mempcpy(lookup->buffer, *path, length) = '\0';
	*path = rest;
	return find_directory(directory, lookup->buffer, &lookup->node);
}

/* For a path that has led out of the tree again, which the kernel could not follow. */
static int continue_on_host(struct sysfs_lookup *lookup, const char *rest)
{
	const int length = sysfs_path(lookup->node, lookup->buffer);

	if (length < 0)
		return length;
	if ((size_t)length + 1 + strlen(rest) >= sizeof(lookup->buffer))
		return -ENAMETOOLONG;
	lookup->buffer[length] = '/';
	memcpy(lookup->buffer + length + 1, rest, strlen(rest) + 1);
	lookup->path = lookup->buffer;
	return 0;
}

static bool is_on_host(struct sysfs_node node)
{
	return sysfs_type(node) == SYSFS_HOST_DIRECTORY;
}

static int walk(struct sysfs_lookup *lookup, const char *rest, bool follows_last)
{
	struct sysfs_node *node = &lookup->node;
	bool has_entered = !is_on_host(*node);

	while (*rest) {
		struct sysfs_node next = *node;
		size_t length;

		if (sysfs_type(*node) != SYSFS_DIRECTORY && !is_on_host(*node))
			return -ENOTDIR;
		rest += strspn(rest, "/");
		length = strcspn(rest, "/");
		if (is_dots(rest, length)) {
			next = length == 2 ? sysfs_parent(*node) : *node;
		} else if (length && !sysfs_find_child(*node, rest, length, &next)) {
			if (is_on_host(*node))
				break;
			return -ENOENT;
		}
		rest += length;
		has_entered |= !is_on_host(next);
		if (sysfs_type(next) == SYSFS_LINK && (*rest || follows_last))
			next = sysfs_link_target(next);
		*node = next;
	}
	if (is_on_host(*node))
		return has_entered ? continue_on_host(lookup, rest) : 0;
	lookup->is_simulated = true;
	lookup->path = "/";
	return 0;
}

int sysfs_look_up(struct sysfs_lookup *lookup, int directory, const char *path, int flags)
{
	lookup->is_simulated = false;
	lookup->node = (struct sysfs_node){ 0 };
	lookup->path = path;
	if (!sysfs_may_contain(directory, path) || (!*path && !(flags & AT_EMPTY_PATH)) ||
	    (*path != '/' && !find_start(lookup, directory, &path)))
		return 0;
	return api_errno(walk(lookup, path, !(flags & AT_SYMLINK_NOFOLLOW)));
}
