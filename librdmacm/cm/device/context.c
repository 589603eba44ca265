// SPDX-License-Identifier: BSD-2-Clause
#include "cm/device/context.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/macros.h"

/* A process can lose sight of sysfs, by chroot() for one. */
static bool sees_sysfs(const struct ibv_context *verbs)
{
	char path[sizeof(verbs->device->dev_path)];

	memcpy(path, verbs->device->dev_path, sizeof(path));
	return !access(dirname(path), F_OK);
}

void context_examine(struct context *context, const struct ibv_context *verbs)
{
	struct stat status;

	*context = (struct context){ .driver = context->driver };
	if (!context->driver)
		context->driver = uverbs_find_driver(verbs);
	if (!fstat(verbs->cmd_fd, &status) && S_ISCHR(status.st_mode)) {
		context->node_device = status.st_dev;
		context->node_inode = status.st_ino;
	}
	if (context->node_inode && !lstat(verbs->device->dev_path, &status))
		context->sysfs_inode = status.st_ino;
	context->has_sysfs = context->sysfs_inode || (context->node_inode && sees_sysfs(verbs));
}

/* The drivers named here take their contexts away from programs instead. */
bool context_delays_removal(const struct context *context)
{
	return context->driver != DRIVER_UNKNOWN && context->driver != DRIVER_MLX5 &&
	       context->driver != DRIVER_MLX4 && context->driver != DRIVER_IRDMA &&
	       context->driver != DRIVER_HNS;
}

bool context_is_removed(const struct context *context, const struct ibv_context *verbs)
{
	struct stat status;

	if (!context->has_sysfs)
		return false;
	if (!lstat(verbs->device->dev_path, &status))
		return status.st_ino != context->sysfs_inode;
	return errno == ENOENT && sees_sysfs(verbs);
}

static bool is_node(const struct context *context, dev_t device, ino_t inode)
{
	return device == context->node_device && inode == context->node_inode;
}

/* An empty `name` stands for the descriptor itself. */
static bool refers_to_node(const struct context *context, int fd, const char *name)
{
	struct stat status;

	return !fstatat(fd, name, &status, AT_EMPTY_PATH) &&
	       is_node(context, status.st_dev, status.st_ino);
}

void context_close_descriptors(const struct context *context, struct ibv_context *verbs)
{
	const int fds[] = { verbs->cmd_fd, verbs->async_fd };

	verbs->cmd_fd = -1;
	verbs->async_fd = -1;
	/* A daemon may have closed all descriptors, and used their numbers again. */
	if (context->node_inode && !refers_to_node(context, fds[0], ""))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (fds[i] >= 0)
			fd_close(fds[i]);
}

/* Exhaustion counts as yes, so that the caller tries again. */
static bool node_may_be_open(const struct context *context)
{
	DIR *fds = opendir("/proc/thread-self/fd");
	const struct dirent *entry;

	if (!fds)
		return is_exhaustion(last_error());
	while ((entry = readdir(fds)))
		if (refers_to_node(context, dirfd(fds), entry->d_name))
			break;
	closedir(fds);
	return entry;
}

/* The provider still points to the pages, so they stay mapped, as the kernel's would on mlx5. */
static void replace_if_nodes(const struct context *context, const char *mapping)
{
	unsigned int major_number, minor_number;
	uintptr_t start, end;
	uintmax_t inode;

	/* NOLINTNEXTLINE(cert-err34-c): the kernel's numbers fit */
	if (sscanf(mapping, "%" SCNxPTR "-%" SCNxPTR " %*s %*s %x:%x %ju", &start, &end,
		   &major_number, &minor_number, &inode) != 5 ||
	    !is_node(context, makedev(major_number, minor_number), (ino_t)inode))
		return;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	(void)mmap((void *)start, end - start, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

bool context_unmap(const struct context *context)
{
	char *line = NULL;
	size_t room = 0;
	bool is_done;
	FILE *maps;

	if (!context->node_inode)
		return true;
	if (node_may_be_open(context))
		return false;
	maps = fopen("/proc/thread-self/maps", "re");
	if (!maps)
		return !is_exhaustion(last_error());
	while (getline(&line, &room, maps) > 0)
		replace_if_nodes(context, line);
	is_done = feof(maps);
	free(line);
	fclose(maps);
	return is_done;
}
