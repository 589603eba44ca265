// SPDX-License-Identifier: BSD-2-Clause
#include "draft.h"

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

static char root[PATH_MAX], final_path[PATH_MAX], draft_path[PATH_MAX];
static volatile sig_atomic_t exists;
static mode_t allowed_modes;
static int fd = -1;

static void remove_and_die(int number)
{
	if (exists)
		unlink(draft_path);
	raise(number);
}

int draft_set_up(const char *folder)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGTERM };
	const struct sigaction action = { .sa_handler = remove_and_die, .sa_flags = SA_RESETHAND };
	const mode_t mask = umask(0);

	umask(mask);
	allowed_modes = ACCESSPERMS & ~mask;
	for (size_t i = 0; i < sizeof(endings) / sizeof(*endings); i++) {
		/* As under nohup. */
		if (signal(endings[i], SIG_IGN) != SIG_IGN)
			sigaction(endings[i], &action, NULL);
	}
	/* A file above the size limit is the client's failure. */
	signal(SIGXFSZ, SIG_IGN);
	return chdir(folder) || !getcwd(root, sizeof(root)) ? errno : 0;
}

static bool is_under_root(const char *path)
{
	const size_t length = strlen(root);

	return length == 1 ||
	       (!strncmp(path, root, length) && (!path[length] || path[length] == '/'));
}

/* Resolves the first @length bytes of @name, so that no link and no ".." leads out of the root. */
static int find_folder(const char *name, size_t length, char folder[PATH_MAX])
{
	char given[PATH_MAX];

	if (snprintf(given, sizeof(given), "%.*s.", (int)length, name) >= PATH_MAX)
		return ENAMETOOLONG;
	folder[0] = '\0';
	if (realpath(given, folder))
		return is_under_root(folder) ? 0 : EACCES;
	/* It holds the part that was resolved. What exists outside is not the client's business. */
	return is_under_root(folder) ? errno : EACCES;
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

int draft_open(const char *name, mode_t mode)
{
	const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name;
	char folder[PATH_MAX];
	int error = find_folder(name, base - name, folder);

	if (error)
		return error;
	if (snprintf(final_path, PATH_MAX, "%s/%s", folder, base) >= PATH_MAX ||
	    snprintf(draft_path, PATH_MAX, "%s/.rcopy-XXXXXX", folder) >= PATH_MAX)
		return ENAMETOOLONG;
	error = check_final_path();
	if (error)
		return error;
	fd = mkostemp(draft_path, O_CLOEXEC);
	exists = fd >= 0;
	return fd < 0 || fchmod(fd, mode & allowed_modes) ? errno : 0;
}

int draft_write(const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t count = write(fd, (const char *)bytes + done, size - done);

		if (count < 0)
			return errno;
		done += count;
	}
	return 0;
}

int draft_publish(void)
{
	if (fsync(fd) || rename(draft_path, final_path))
		return errno;
	exists = false;
	return 0;
}

void draft_discard(void)
{
	if (exists)
		unlink(draft_path);
	exists = false;
	if (fd >= 0)
		close(fd);
	fd = -1;
}
