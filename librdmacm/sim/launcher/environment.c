// SPDX-License-Identifier: BSD-2-Clause
/* The environment variables that put a command on the fabric. */
#include "sim/launcher/launcher.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/macros.h"
#include "common/text.h"
#include "sim/common/protocol.h"

/* Where the libraries are, relative to this program's directory unless the path is absolute. */
static const struct layout {
	const char *simulator;
	const char *rdmacm;
} layouts[] = {
	{ ".", ".." }, /* the build tree */
	{ INSTALLED_LIBDIR "/rdma-sim", INSTALLED_LIBDIR },
};

/* If `file` is in `directory`, stores the directory's real path in `found`. */
static bool locate(const char *directory, const char *file, char found[PATH_MAX])
{
	char path[3 * PATH_MAX];
	char own[PATH_MAX];

	if (!realpath("/proc/self/exe", own))
		fail("cannot find my own file, through /proc: %s", strerror(errno));
	*strrchr(own, '/') = '\0';
	snprintf(path, sizeof(path), "%s/%s/%s", directory[0] == '/' ? "" : own, directory, file);
	if (access(path, F_OK))
		return false;
	*strrchr(path, '/') = '\0';
	return realpath(path, found);
}

/*
 * The loader splits its lists at `separators`, and has no quoting. So a path that contains one is
 * replaced by that of a descriptor in this process, which outlives the command.
 */
static void make_listable(char path[PATH_MAX], const char *separators)
{
	if (!strpbrk(path, separators))
		return;
	const int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0)
		fail("cannot open %s: %s", path, strerror(errno));
	snprintf(path, PATH_MAX, "/proc/%d/fd/%d", getpid(), fd);
}

static void set(const char *name, const char *value)
{
	if (setenv(name, value, 1))
		fail("cannot set %s: %s", name, strerror(errno));
}

/* Appends to a list variable, so that the user's own entries stay in front. */
static void append(const char *name, const char *entry)
{
	const char *old = getenv(name);
	char *value;

	if (asprintf(&value, "%s%s%s", old ? old : "", old && *old ? ":" : "", entry) < 0)
		fail("out of memory");
	set(name, value);
	free(value);
}

/* Preloads the simulator. It replaces that of an enclosing run, whose version may differ. */
static void preload(char directory[PATH_MAX])
{
	const char *old = getenv("LD_PRELOAD");
	char *const entries = strdup(old ? old : "");
	char path[PATH_MAX + sizeof(SIMULATOR_LIBRARY)];
	char *rest = entries;

	if (!entries)
		fail("out of memory");
	set("LD_PRELOAD", "");
	for (const char *entry; (entry = strsep(&rest, ": "));)
		if (*entry && strcmp(basename(entry), SIMULATOR_LIBRARY) != 0)
			append("LD_PRELOAD", entry);
	free(entries);
	make_listable(directory, ": $");
	snprintf(path, sizeof(path), "%s/%s", directory, SIMULATOR_LIBRARY);
	append("LD_PRELOAD", path);
}

/* Skips system directories, whose libraries would otherwise all come before a program's own. */
static void prefer_own_rdmacm(const struct layout *layout)
{
	char directory[PATH_MAX];

	if (!locate(layout->rdmacm, "librdmacm.so.1", directory) ||
	    !strncmp(directory, "/usr/lib", strlen("/usr/lib")))
		return;
	make_listable(directory, ":;$");
	append("LD_LIBRARY_PATH", directory);
}

void environment_set_fabric(const char *fabric)
{
	set(SIM_FABRIC_VARIABLE, fabric);
}

void environment_prepare(const struct options *options)
{
	const char *level = getenv("RDMACM_LOG");
	char directory[PATH_MAX];
	size_t i = 0;

	while (!locate(layouts[i].simulator, SIMULATOR_LIBRARY, directory))
		if (++i == ARRAY_SIZE(layouts))
			fail("cannot find %s beside this program, or in %s", SIMULATOR_LIBRARY,
			     layouts[i - 1].simulator);
	preload(directory);
	prefer_own_rdmacm(&layouts[i]);
	/* ASan insists on being loaded first in case a library replaces malloc(). Ours does not. */
	append("ASAN_OPTIONS", "verify_asan_link_order=0");
	if (options->memlock)
		set("RDMA_SIM_MEMLOCK", options->memlock);
	if (options->trace &&
	    !(level && (text_is_word(level, "info") || text_is_word(level, "debug"))))
		set("RDMACM_LOG", "error");
}
