// SPDX-License-Identifier: BSD-2-Clause
#include "copy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char root[PATH_MAX], final_path[PATH_MAX], temp_path[PATH_MAX];
static volatile sig_atomic_t exists;
static mode_t allowed_modes;
static int fd = -1;

static void remove_and_die(int number)
{
	if (exists)
		unlink(temp_path);
	raise(number);
}

int temp_file_set_up(const char *directory)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGTERM };
	const struct sigaction action = { .sa_handler = remove_and_die, .sa_flags = SA_RESETHAND };
	const mode_t mask = umask(0);

	umask(mask);
	allowed_modes = (S_IRWXU | S_IRWXG | S_IRWXO) & ~mask;
	for (size_t i = 0; i < sizeof(endings) / sizeof(*endings); i++) {
		/* A signal that is ignored, as under nohup, stays ignored. */
		if (signal(endings[i], SIG_IGN) != SIG_IGN)
			sigaction(endings[i], &action, NULL);
	}
	/* A file above the size limit should fail that client, not kill the server. */
	signal(SIGXFSZ, SIG_IGN);
	return chdir(directory) || !getcwd(root, sizeof(root)) ? errno : 0;
}

static bool is_under_root(const char *path)
{
	const size_t length = strlen(root);

	return length == 1 ||
	       (!strncmp(path, root, length) && (!path[length] || path[length] == '/'));
}

/*
 * Resolves the first @length bytes of @name, so that no symlink and no ".." leads out of the root.
 */
static int find_directory(const char *name, size_t length, char directory[PATH_MAX])
{
	char given[PATH_MAX];

	if (snprintf(given, sizeof(given), "%.*s.", (int)length, name) >= PATH_MAX)
		return ENAMETOOLONG;
	directory[0] = '\0';
	if (realpath(given, directory))
		return is_under_root(directory) ? 0 : EACCES;
	/* @directory holds the resolved part. Do not reveal what exists outside the root. */
	return is_under_root(directory) ? errno : EACCES;
}

/* Only a plain file that we could write to may be replaced. */
static int check_final_path(void)
{
	struct stat old;

	if (lstat(final_path, &old))
		return errno == ENOENT ? 0 : errno;
	if (!S_ISREG(old.st_mode))
		return S_ISDIR(old.st_mode) ? EISDIR : EACCES;
	return access(final_path, W_OK) ? errno : 0;
}

int temp_file_open(const char *name, mode_t mode)
{
	const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name;
	char directory[PATH_MAX];
	int error = find_directory(name, base - name, directory);

	if (error)
		return error;
	if (snprintf(final_path, PATH_MAX, "%s/%s", directory, base) >= PATH_MAX ||
	    snprintf(temp_path, PATH_MAX, "%s/.rcopy-XXXXXX", directory) >= PATH_MAX)
		return ENAMETOOLONG;
	error = check_final_path();
	if (error)
		return error;
	fd = mkostemp(temp_path, O_CLOEXEC);
	exists = fd >= 0;
	return fd < 0 || fchmod(fd, mode & allowed_modes) ? errno : 0;
}

int temp_file_write(const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t count = write(fd, (const char *)bytes + done, size - done);

		if (count < 0)
			return errno;
		done += count;
	}
	return 0;
}

int temp_file_publish(void)
{
	if (fsync(fd) || rename(temp_path, final_path))
		return errno;
	exists = false;
	return 0;
}

void temp_file_discard(void)
{
	if (exists)
		unlink(temp_path);
	exists = false;
	if (fd >= 0)
		close(fd);
	fd = -1;
}
