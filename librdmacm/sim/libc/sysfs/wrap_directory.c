// SPDX-License-Identifier: BSD-2-Clause
/* Directory streams for the tree's directories, and for the host's to which the tree adds. */
#include <dirent.h>
#include <unistd.h>

#include "common/api.h"
#include "common/fd.h"
#include "common/macros.h"
#include "sim/libc/sysfs/files.h"
#include "sim/libc/wrappers.h"

/* libc's DIR starts with a descriptor or an offset, and either half of this is negative. */
#define STREAM_MARK UINT64_C(0xd1d1d1d1d1d1d1d1)

#ifdef __GLIBC__
#define LARGE_ENTRY  struct dirent64
#define REAL_READDIR NEXT(readdir64)
DECLARE_NEXT(readdir64)
#else
#define LARGE_ENTRY  struct dirent
#define REAL_READDIR NEXT(readdir)
#endif

struct stream {
	uint64_t mark;
	DIR *host; /* read first; NULL for a directory of the tree */
	int fd;
	struct sysfs_node node;
	struct sysfs_cursor cursor;
	long position;
	LARGE_ENTRY large_entry;
	struct dirent entry;
};

DECLARE_NEXT(opendir)
DECLARE_NEXT(fdopendir)
DECLARE_NEXT(closedir)
DECLARE_NEXT(dirfd)
DECLARE_NEXT(readdir)
DECLARE_NEXT(rewinddir)
DECLARE_NEXT(seekdir)
DECLARE_NEXT(telldir)

static struct stream *stream_of(DIR *directory)
{
	/* glibc's closedir() tolerates NULL. Volatile keeps the check despite its nonnull. */
	struct stream *volatile stream = (void *)directory;

	return stream && stream->mark == STREAM_MARK ? stream : NULL;
}

static DIR *new_stream(struct sysfs_node node, int fd, DIR *host)
{
	struct stream *stream = malloc(sizeof(*stream));

	if (stream)
		*stream = (struct stream){ STREAM_MARK, host, fd, node, .position = 0 };
	sysfs_watch_relative_paths();
	return (void *)stream;
}

static DIR *extend_if_needed(DIR *host)
{
	struct sysfs_node node;
	DIR *extended;

	if (!host || !sysfs_find_directory(NEXT(dirfd)(host), &node))
		return host;
	extended = new_stream(node, NEXT(dirfd)(host), host);
	return extended ? extended : host;
}

API DIR *fdopendir(int fd)
{
	struct sysfs_node node;

	if (sysfs_identify(fd, &node) && sysfs_type(node) == SYSFS_DIRECTORY)
		return new_stream(node, fd, NULL);
	return extend_if_needed(NEXT(fdopendir)(fd));
}

API DIR *opendir(const char *path)
{
	struct sysfs_lookup lookup;
	DIR *directory;
	int fd;

	if (sysfs_look_up(&lookup, AT_FDCWD, path, 0))
		return NULL;
	if (!lookup.is_simulated)
		return extend_if_needed(NEXT(opendir)(lookup.path));
	fd = sysfs_open(lookup.node, O_DIRECTORY | O_CLOEXEC);
	if (fd < 0) {
		errno = -fd;
		return NULL;
	}
	directory = new_stream(lookup.node, fd, NULL);
	if (!directory)
		fd_close(fd);
	return directory;
}

API int closedir(DIR *directory)
{
	struct stream *stream = stream_of(directory);
	int ret = 0;

	if (!stream)
		return NEXT(closedir)(directory);
	if (stream->host)
		ret = NEXT(closedir)(stream->host);
	else
		fd_close(stream->fd);
	free(stream);
	return ret;
}

API int dirfd(DIR *directory)
{
	const struct stream *stream = stream_of(directory);

	return stream ? stream->fd : NEXT(dirfd)(directory);
}

static bool is_hidden(const struct stream *stream, const char *name)
{
	struct sysfs_node child;

	return sysfs_find_child(stream->node, name, strlen(name), &child) && sysfs_is_listed(child);
}

#define SET_ENTRY(entry, name, inode, type, position)                 \
	do {                                                          \
		(entry)->d_ino = (__typeof__((entry)->d_ino))(inode); \
		(entry)->d_off = (position);                          \
		(entry)->d_reclen = sizeof(*(entry));                 \
		(entry)->d_type = (unsigned char)(type);              \
		memcpy((entry)->d_name, name, strlen(name) + 1);      \
	} while (0)

static bool yield(struct stream *stream, const char *name, uint64_t inode, unsigned int type)
{
	stream->position++;
	SET_ENTRY(&stream->large_entry, name, inode, type, stream->position);
	SET_ENTRY(&stream->entry, name, inode, type, stream->position);
	return true;
}

/* Fills in both of the stream's entries. False at the end. */
static bool advance(struct stream *stream)
{
	const LARGE_ENTRY *real;
	char name[SIM_NAME_SIZE];
	struct sysfs_node child;

	if (!stream->host && !stream->position)
		return yield(stream, ".", sysfs_inode(stream->node), DT_DIR);
	if (!stream->host && stream->position == 1)
		return yield(stream, "..", sysfs_inode(sysfs_parent(stream->node)), DT_DIR);
	while (stream->host && (real = REAL_READDIR(stream->host)))
		if (!is_hidden(stream, real->d_name))
			return yield(stream, real->d_name, real->d_ino, real->d_type);
	while (sysfs_next_child(stream->node, &stream->cursor, &child, name))
		if (sysfs_is_listed(child))
			return yield(stream, name, sysfs_inode(child), IFTODT(sysfs_mode(child)));
	return false;
}

/* readdir_r() is deprecated, but programs still call it. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type. */
#define WRAP_READDIR(name, reentrant, type, member)                                               \
	API type *name(DIR *directory)                                                            \
	{                                                                                         \
		struct stream *stream = stream_of(directory);                                     \
                                                                                                  \
		if (!stream)                                                                      \
			return NEXT(name)(directory);                                             \
		return advance(stream) ? &stream->member : NULL;                                  \
	}                                                                                         \
	DECLARE_NEXT(reentrant)                                                                   \
	API int reentrant(DIR *directory, type *entry, type **result)                             \
	{                                                                                         \
		if (!stream_of(directory))                                                        \
			return NEXT(reentrant)(directory, entry, result);                         \
		*result = name(directory);                                                        \
		if (*result)                                                                      \
			*result = memcpy(entry, *result,                                          \
					 offsetof(type, d_name) + strlen((*result)->d_name) + 1); \
		return 0;                                                                         \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP_READDIR(readdir, readdir_r, struct dirent, entry)
#ifdef __GLIBC__
WRAP_READDIR(readdir64, readdir64_r, struct dirent64, large_entry)
#endif

static void seek(struct stream *stream, long position)
{
	if (stream->host)
		NEXT(rewinddir)(stream->host);
	stream->cursor = (struct sysfs_cursor){ 0 };
	for (stream->position = 0; stream->position < position && advance(stream);)
		continue;
}

API void rewinddir(DIR *directory)
{
	if (stream_of(directory))
		seek(stream_of(directory), 0);
	else
		NEXT(rewinddir)(directory);
}

API void seekdir(DIR *directory, long position)
{
	if (stream_of(directory))
		seek(stream_of(directory), position);
	else
		NEXT(seekdir)(directory, position);
}

API long telldir(DIR *directory)
{
	const struct stream *stream = stream_of(directory);

	return stream ? stream->position : NEXT(telldir)(directory);
}
