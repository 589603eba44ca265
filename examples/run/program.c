// SPDX-License-Identifier: BSD-2-Clause
/* Whether the loader will preload into a program, and whether the program will call the library. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "run.h"

enum {
	/* The kernel's limits for "#!". */
	MAX_INTERPRETERS = 5,
	MAX_FIRST_LINE = 256,
	MAX_NOTES_SIZE = 1024,
};

/* The ELF header of this program, from the linker. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

union file_start {
	ElfW(Ehdr) elf;
	char text[MAX_FIRST_LINE + 1];
};

static bool is_executable(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !eaccess(path, X_OK);
}

/* Searches as execvp() does. */
static bool find_command(const char *command, char path[PATH_MAX])
{
	const char *list = getenv("PATH");

	if (strchr(command, '/'))
		list = "";
	else if (!list)
		list = "/bin:/usr/bin";
	do {
		const int length = (int)strcspn(list, ":");
		const int size = snprintf(path, PATH_MAX, "%.*s%s%s", length, list,
					  length ? "/" : "", command);

		if (size < PATH_MAX && is_executable(path))
			return true;
		list += length;
	} while (*list++);
	return false;
}

static bool gains_capabilities(const char *path, bool may_gain)
{
	struct vfs_ns_cap_data file = { 0 };
	const unsigned char *flags = (const void *)&file.magic_etc; /* which is little-endian */

	if (!getuid() || getxattr(path, "security.capability", &file, sizeof(file)) <= 0)
		return false;
	return (*flags & VFS_CAP_FLAGS_EFFECTIVE) ||
	       (may_gain && (file.data[0].permitted || file.data[1].permitted));
}

/* The cases in which the kernel sets AT_SECURE, for which the loader drops LD_PRELOAD. */
static const char *privilege_obstacle(const char *path)
{
	const bool may_gain = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
	const mode_t set_group = S_ISGID | S_IXGRP;
	struct statvfs mount;
	struct stat status;

	if (geteuid() != getuid() || getegid() != getgid())
		return "is started with different real and effective IDs, so the loader ignores "
		       "LD_PRELOAD; make them the same";
	if (stat(path, &status) || statvfs(path, &mount) || (mount.f_flag & ST_NOSUID))
		return NULL;
	if (may_gain && (status.st_mode & S_ISUID) && status.st_uid != getuid())
		return "is set-user-ID, so the loader ignores LD_PRELOAD; start rdma_run as the "
		       "file's owner";
	if (may_gain && (status.st_mode & set_group) == set_group && status.st_gid != getgid())
		return "is set-group-ID, so the loader ignores LD_PRELOAD; start rdma_run in the "
		       "file's group";
	if (gains_capabilities(path, may_gain))
		return "has file capabilities, so the loader ignores LD_PRELOAD; grant them as "
		       "ambient ones instead, as systemd's AmbientCapabilities= does";
	return NULL;
}

static bool has_go_note(int fd, const ElfW(Phdr) * segment)
{
	const size_t size = segment->p_filesz < MAX_NOTES_SIZE ? segment->p_filesz : MAX_NOTES_SIZE;
	/* A note's type is followed by its owner's name. Type 4 is Go's build ID. */
	const struct {
		ElfW(Word) type;
		char owner[4];
	} build_id = { 4, "Go" };
	char notes[MAX_NOTES_SIZE];
	const ssize_t length = pread(fd, notes, size, (off_t)segment->p_offset);

	return length > 0 && memmem(notes, (size_t)length, &build_id, sizeof(build_id));
}

/* The loader has no interpreter either, but preloads into the program that it is given. */
static bool is_loader(int fd)
{
	const char *image = (const char *)&own_header;
	const ElfW(Phdr) *segments = (const void *)(image + own_header.e_phoff);
	struct stat file, loader;

	for (unsigned int i = 0; i < own_header.e_phnum; i++) {
		if (segments[i].p_type == PT_INTERP)
			return !fstat(fd, &file) && !stat(image + segments[i].p_offset, &loader) &&
			       file.st_dev == loader.st_dev && file.st_ino == loader.st_ino;
	}
	return false;
}

static const char *elf_obstacle(int fd, const ElfW(Ehdr) * header)
{
	char loader[PATH_MAX] = "";

	if (header->e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS])
		return "has another word size than the preload library; use an rdma_run that was "
		       "built for that size";
	if (header->e_ident[EI_DATA] != own_header.e_ident[EI_DATA] ||
	    header->e_machine != own_header.e_machine)
		return "is for another machine than the preload library";

	for (unsigned int i = 0; i < header->e_phnum; i++) {
		ElfW(Phdr) segment;
		const off_t offset = (off_t)(header->e_phoff + i * sizeof(segment));

		/* A damaged file is left for the kernel to refuse. */
		if (pread(fd, &segment, sizeof(segment), offset) != sizeof(segment) ||
		    (segment.p_type == PT_INTERP &&
		     pread(fd, loader, sizeof(loader) - 1, (off_t)segment.p_offset) <= 0))
			return NULL;
		if (segment.p_type == PT_NOTE && has_go_note(fd, &segment))
			return "is a Go program, and those make their socket calls without libc";
	}
	if (strstr(loader, "/ld-musl-"))
		return "uses musl, and the preload library needs glibc";
	if (!loader[0] && header->e_phnum && !is_loader(fd))
		return "is linked statically, so nothing can be preloaded into it";
	return NULL;
}

/* Replaces the @path of a script by that of its interpreter. */
static const char *find_obstacle(char path[PATH_MAX])
{
	for (int depth = 0; depth <= MAX_INTERPRETERS && is_executable(path); depth++) {
		const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		union file_start start = { .text = "" };
		const char *obstacle = NULL;

		if (fd < 0)
			return privilege_obstacle(path);
		if (read(fd, &start, MAX_FIRST_LINE) >= (ssize_t)sizeof(start.elf) &&
		    !memcmp(start.elf.e_ident, ELFMAG, SELFMAG))
			obstacle = elf_obstacle(fd, &start.elf);
		close(fd);
		if (sscanf(start.text, "#!%255s", path) != 1)
			return obstacle ? obstacle : privilege_obstacle(path);
	}
	return NULL;
}

bool check_program(const char *command)
{
	char path[PATH_MAX];
	const char *obstacle = find_command(command, path) ? find_obstacle(path) : NULL;

	if (obstacle)
		warnx("%s cannot use RDMA: it %s", path, obstacle);
	return !obstacle;
}
