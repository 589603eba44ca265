// SPDX-License-Identifier: BSD-2-Clause
/* The calls for access rights, links, extended attributes and the working directory. */
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/api.h"
#include "sim/libc/sysfs/files.h"
#include "sim/libc/wrappers.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the parameter lists bring their own parentheses. */
/* `answer` is the result for `lookup.node`. */
#define WRAP(type, name, parameters, directory, flags, answer, arguments)   \
	DECLARE_NEXT(name)                                                  \
	API type name parameters                                            \
	{                                                                   \
		struct sysfs_lookup lookup;                                 \
                                                                            \
		if (sysfs_look_up(&lookup, directory, path, flags))         \
			return -1;                                          \
		path = lookup.path;                                         \
		return lookup.is_simulated ? answer : NEXT(name) arguments; \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

/* Every user has only the rights of others. */
static int check_access(struct sysfs_node node, int wanted)
{
	return api_errno((mode_t)wanted & ~sysfs_mode(node) & S_IRWXO ? -EACCES : 0);
}

#define WRAP_ACCESS(name)                                            \
	WRAP(int, name, (const char *path, int wanted), AT_FDCWD, 0, \
	     check_access(lookup.node, wanted), (path, wanted))

WRAP_ACCESS(access)
WRAP_ACCESS(eaccess)
WRAP_ACCESS(euidaccess)
WRAP(int, faccessat, (int directory, const char *path, int wanted, int flags), directory, flags,
     check_access(lookup.node, wanted), (directory, path, wanted, flags))

static ssize_t read_link(struct sysfs_node node, char *text, size_t room)
{
	char whole[SYSFS_PATH_SIZE];
	const int length = sysfs_type(node) == SYSFS_LINK ? sysfs_link_text(node, whole) : -EINVAL;

	if (length < 0)
		return api_errno(length);
	room = MIN(room, (size_t)length);
	memcpy(text, whole, room);
	return (ssize_t)room;
}

DECLARE_NEXT(readlink)

API ssize_t readlink(const char *path, char *text, size_t room)
{
	struct sysfs_lookup lookup;

	if (sysfs_look_up(&lookup, AT_FDCWD, path, AT_SYMLINK_NOFOLLOW))
		return -1;
	if (lookup.is_simulated)
		return read_link(lookup.node, text, room);
	/* jemalloc calls this while it starts, and before glibc 2.34 dlsym() would enter it again.
	 */
	if (!next_readlink)
		return syscall(SYS_readlinkat, AT_FDCWD, lookup.path, text, room);
	return NEXT(readlink)(lookup.path, text, room);
}

WRAP(ssize_t, readlinkat, (int directory, const char *path, char *text, size_t room), directory,
     AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, read_link(lookup.node, text, room),
     (directory, path, text, room))

#define WRAP_ATTRIBUTES(get, list, flags)                                                     \
	WRAP(ssize_t, get, (const char *path, const char *name, void *value, size_t room),    \
	     AT_FDCWD, flags, api_errno(-ENODATA), (path, name, value, room))                 \
	WRAP(ssize_t, list, (const char *path, char *names, size_t room), AT_FDCWD, flags, 0, \
	     (path, names, room))

WRAP_ATTRIBUTES(getxattr, listxattr, 0)
WRAP_ATTRIBUTES(lgetxattr, llistxattr, AT_SYMLINK_NOFOLLOW)

/* As getcwd(): a NULL `text` is allocated, with `room` bytes if that is not 0. */
static char *copy_path(struct sysfs_node node, char *text, size_t room)
{
	char path[SYSFS_PATH_SIZE];
	const int length = sysfs_path(node, path);

	if (length < 0 || ((text || room) && (size_t)length >= room)) {
		errno = length < 0 ? -length : ERANGE;
		return NULL;
	}
	if (!text)
		text = malloc(MAX(room, (size_t)length + 1));
	return text ? memcpy(text, path, (size_t)length + 1) : NULL;
}

DECLARE_NEXT(realpath)

API char *realpath(const char *path, char *resolved)
{
	struct sysfs_lookup lookup;

	if (sysfs_look_up(&lookup, AT_FDCWD, path, 0))
		return NULL;
	return lookup.is_simulated ? copy_path(lookup.node, resolved, resolved ? PATH_MAX : 0)
				   : NEXT(realpath)(lookup.path, resolved);
}

static bool works_in_tree(struct sysfs_node *node)
{
	return sysfs_may_contain(AT_FDCWD, ".") && sysfs_identify(AT_FDCWD, node);
}

DECLARE_NEXT(getcwd)

API char *getcwd(char *text, size_t room)
{
	struct sysfs_node node;

	return works_in_tree(&node) ? copy_path(node, text, room) : NEXT(getcwd)(text, room);
}

static int note_new_directory(int ret)
{
	struct sysfs_node node;

	if (!ret && sysfs_find_directory(AT_FDCWD, &node))
		sysfs_watch_relative_paths();
	return ret;
}

DECLARE_NEXT(chdir)
DECLARE_NEXT(fchdir)

API int chdir(const char *path)
{
	struct sysfs_lookup lookup;

	if (sysfs_look_up(&lookup, AT_FDCWD, path, 0))
		return -1;
	return lookup.is_simulated ? api_errno(sysfs_enter(lookup.node))
				   : note_new_directory(NEXT(chdir)(lookup.path));
}

API int fchdir(int fd)
{
	struct sysfs_node node;

	return fd != AT_FDCWD && sysfs_identify(fd, &node) ? api_errno(sysfs_enter(node))
							   : note_new_directory(NEXT(fchdir)(fd));
}

#ifdef __GLIBC__
DECLARE_NEXT(get_current_dir_name)

API char *get_current_dir_name(void)
{
	struct sysfs_node node;

	return works_in_tree(&node) ? copy_path(node, NULL, 0) : NEXT(get_current_dir_name)();
}

API char *canonicalize_file_name(const char *path)
{
	return realpath(path, NULL);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): what fortified programs call. */
_Noreturn void __chk_fail(void);
ssize_t __readlink_chk(const char *path, char *text, size_t room, size_t real_room);
ssize_t __readlinkat_chk(int directory, const char *path, char *text, size_t room,
			 size_t real_room);
char *__realpath_chk(const char *path, char *resolved, size_t real_room);
char *__getcwd_chk(char *text, size_t room, size_t real_room);

static size_t checked(size_t room, size_t real_room)
{
	if (room > real_room)
		__chk_fail();
	return room;
}

API ssize_t __readlink_chk(const char *path, char *text, size_t room, size_t real_room)
{
	return readlink(path, text, checked(room, real_room));
}

API ssize_t __readlinkat_chk(int directory, const char *path, char *text, size_t room,
			     size_t real_room)
{
	return readlinkat(directory, path, text, checked(room, real_room));
}

API char *__realpath_chk(const char *path, char *resolved, size_t real_room)
{
	checked(PATH_MAX, real_room);
	return realpath(path, resolved);
}

API char *__getcwd_chk(char *text, size_t room, size_t real_room)
{
	return getcwd(text, checked(room, real_room));
}
/* NOLINTEND(bugprone-reserved-identifier) */
#endif
