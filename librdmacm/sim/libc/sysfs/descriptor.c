// SPDX-License-Identifier: BSD-2-Clause
/* The real descriptors and working directories that stand for nodes. */
#include "sim/libc/sysfs/files.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common/fd.h"
#include "common/lock.h"
#include "common/macros.h"
#include "sim/libc/session.h"
#include "sim/libc/wrappers.h"

enum {
	/* The top byte of the nanoseconds, which stay below a second. */
	NANOSECONDS_MARK = 0x35,
};

static atomic_bool has_opened_file;

mode_t sysfs_mode(struct sysfs_node node)
{
	switch (sysfs_type(node)) {
	case SYSFS_FILE:
		return S_IFREG | 0444;
	case SYSFS_LINK:
		return S_IFLNK | 0777;
	case SYSFS_CHARACTER_DEVICE:
		return S_IFCHR | SIM_NODE_MODE;
	default:
		return S_IFDIR | 0755;
	}
}

static int mark(int fd, struct sysfs_node node)
{
	const struct timespec name = {
		.tv_sec = (time_t)node.device_index,
		.tv_nsec = NANOSECONDS_MARK << 24 | node.entry << 16 | node.port << 8 | node.item,
	};

	if (fchmod(fd, SYSFS_MARK) || futimens(fd, (const struct timespec[]){ name, name }))
		return last_error();
	return 0;
}

bool sysfs_decode(const struct real_status *status, struct sysfs_node *node)
{
	const long bits = status->nanoseconds;

	*node = (struct sysfs_node){ (uint32_t)status->seconds, (uint8_t)(bits >> 16),
				     (uint8_t)(bits >> 8), (uint8_t)bits };
	return sysfs_is_marked(status->mode) && bits >> 24 == NANOSECONDS_MARK &&
	       sysfs_is_valid(*node);
}

bool sysfs_identify(int fd, struct sysfs_node *node)
{
	struct real_status status;

	return real_status_of(fd, "", &status) && sysfs_decode(&status, node);
}

static int store_value(int fd, const char *text, int length)
{
	const int state = cancel_disable();
	int ret = 0;

	if (pwrite(fd, text, (size_t)length, 0) < 0 || ftruncate(fd, length))
		ret = last_error();
	cancel_restore(state);
	return ret;
}

void sysfs_refresh(int fd)
{
	const int error = errno;
	char text[SYSFS_VALUE_SIZE];
	struct sysfs_node node;
	int length;

	if (!has_opened_file || !sysfs_identify(fd, &node) || sysfs_type(node) != SYSFS_FILE)
		return;
	length = sysfs_value(node, text);
	if (length >= 0 && !store_value(fd, text, length))
		mark(fd, node);
	errno = error;
}

static int check_flags(enum sysfs_type type, int flags)
{
	const bool writes = !(flags & O_PATH) && (flags & O_ACCMODE) != O_RDONLY;

	if ((flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
		return -EEXIST;
	if (flags & O_DIRECTORY && type != SYSFS_DIRECTORY)
		return -ENOTDIR;
	if (type == SYSFS_LINK && !(flags & O_PATH))
		return -ELOOP;
	if (writes && type != SYSFS_CHARACTER_DEVICE)
		return type == SYSFS_DIRECTORY ? -EISDIR : -EACCES;
	return 0;
}

int sysfs_open(struct sysfs_node node, int flags)
{
	const enum sysfs_type type = sysfs_type(node);
	char text[SYSFS_VALUE_SIZE];
	int ret = check_flags(type, flags);
	int length;
	int fd;

	if (ret)
		return ret;
	if (sysfs_is_cm_device(node) && !(flags & O_PATH))
		return cm_device_open(flags);
	length = type == SYSFS_FILE ? sysfs_value(node, text) : -EINVAL;
	if (length < 0 && length != -EINVAL)
		return length;
	/* Reading an unconnected socket fails with EINVAL, as reading such a file does. */
	fd = length < 0 ? socket(AF_UNIX, SOCK_STREAM | (flags & O_CLOEXEC ? SOCK_CLOEXEC : 0), 0)
			: memfd_create("rdma-sim-sysfs", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
	if (fd < 0)
		return last_error();
	ret = length < 0 ? 0 : store_value(fd, text, length);
	if (!ret)
		ret = mark(fd, node);
	if (ret) {
		fd_close(fd);
		return ret;
	}
	if (type == SYSFS_DIRECTORY)
		sysfs_watch_relative_paths();
	else
		has_opened_file = true;
	return fd;
}

/* Signals are blocked while the directory has a name, so that only SIGKILL could leave it. */
static int open_removed_directory(const char *parent)
{
	char path[SYSFS_PATH_SIZE];
	int fd = -1;
	int ret;

	if (snprintf(path, sizeof(path), "%s/rdma-sim.XXXXXX", parent) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	signals_block();
	if (mkdtemp(path))
		fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	ret = fd < 0 ? last_error() : fd;
	rmdir(path);
	signals_unblock();
	return ret;
}

static int enter_below(const char *parent, struct sysfs_node directory)
{
	const int fd = parent ? open_removed_directory(parent) : -ENOENT;
	struct sysfs_node found;
	int ret = fd < 0 ? fd : mark(fd, directory);

	/* Not every file system keeps nanoseconds. */
	if (!ret && !sysfs_identify(fd, &found))
		ret = -EOPNOTSUPP;
	if (!ret && syscall(SYS_fchdir, fd))
		ret = last_error();
	if (fd >= 0)
		fd_close(fd);
	return ret;
}

int sysfs_enter(struct sysfs_node directory)
{
	if (sysfs_type(directory) != SYSFS_DIRECTORY)
		return -ENOTDIR;
	sysfs_watch_relative_paths();
	if (!enter_below("/dev/shm", directory) || !enter_below(secure_getenv("TMPDIR"), directory))
		return 0;
	return enter_below("/tmp", directory);
}
