// SPDX-License-Identifier: BSD-2-Clause
/* Whether this process can get at the kernel's devices: their nodes, and their providers. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "checks.h"

/* Returns 0 or an errno value, which is ENODEV if the node is not "MAJOR:MINOR". */
static int try_node(const char *path, const char *number)
{
	struct stat status;
	char actual[32];
	int fd;

	if (stat(path, &status))
		return errno;
	snprintf(actual, sizeof(actual), "%u:%u", major(status.st_rdev), minor(status.st_rdev));
	if (!S_ISCHR(status.st_mode) || strcmp(actual, number) != 0)
		return ENODEV;
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return errno;
	close(fd);
	return 0;
}

static char *how_to_create(const char *path, struct line number)
{
	number.text[strcspn(number.text, ":")] = ' ';
	return textf("start the container with --device=%s; elsewhere run udevadm trigger, or "
		     "mknod -m 666 %s c %s",
		     path, path, number.text);
}

static void explain_node(struct report *report, const char *path, struct line number, int error)
{
	if (error == ENOENT || error == ENOTDIR)
		add_finding(report, SEVERITY_WARNING, "node-missing", path,
			    textf("the kernel has this device, but its node is missing"),
			    how_to_create(path, number));
	else if (error == ENODEV)
		add_finding(report, SEVERITY_WARNING, "node-wrong", path,
			    textf("it is not the character device %s, and has to be replaced",
				  number.text),
			    how_to_create(path, number));
	else
		add_finding(
			report, SEVERITY_WARNING, "node-unreadable", path,
			textf("user %u cannot open it: %s", geteuid(), strerror(error)),
			error == EACCES
				? textf("run chmod 666 %s, as rdma-core's udev rules do, and "
					"check that its directory is open and not mounted nodev",
					path)
				: textf("allow the device %s in the container's or the "
					"service's rules, as --device=%s does",
					number.text, path));
}

/* @directory is the device's sysfs directory, whose last component is the node's name. */
static bool check_node(struct report *report, const char *directory)
{
	const struct line number = read_line(directory, "dev");
	char *path = textf("/dev/infiniband/%s", strrchr(directory, '/') + 1);
	const int error = try_node(path, number.text);

	if (error)
		explain_node(report, path, number, error);
	free(path);
	return !error;
}

bool check_manager(struct report *report)
{
	static const char directory[] = "/sys/class/misc/rdma_cm";

	return exists(directory) && check_node(report, directory);
}

static struct ibv_device *find_device(struct ibv_device **list, const char *name)
{
	for (; list && *list; list++) {
		if (!strcmp(ibv_get_device_name(*list), name))
			return *list;
	}
	return NULL;
}

static void check_provider(struct report *report, struct ibv_device **list, const char *name)
{
	struct ibv_device *device = find_device(list, name);
	struct ibv_context *context;

	errno = EIO; /* not every provider sets it */
	context = device ? ibv_open_device(device) : NULL;
	if (context)
		ibv_close_device(context);
	else if (device)
		add_finding(report, SEVERITY_WARNING, "device-unusable", name,
			    textf("its provider library cannot open it: %s", strerror(errno)),
			    textf("see dmesg, and use a provider that suits the kernel's driver"));
	else
		add_finding(report, SEVERITY_WARNING, "no-provider", name,
			    textf("libibverbs has no provider library for this device"),
			    textf("install ibverbs-providers (libibverbs on Red Hat), and check "
				  "that a file in /etc/libibverbs.d names the driver"));
}

/* A device of another network namespace may still show its uverbs directory. */
static bool is_visible(const char *name)
{
	char *path = textf("/sys/class/infiniband/%s", name);
	const bool visible = !access(path, F_OK);

	free(path);
	return visible;
}

void check_devices(struct report *report)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	glob_t directories = { .gl_pathc = 0 };

	glob("/sys/class/infiniband_verbs/uverbs*", 0, NULL, &directories);
	for (size_t i = 0; i < directories.gl_pathc; i++) {
		const struct line name = read_line(directories.gl_pathv[i], "ibdev");

		/* libibverbs also omits a device that has no node, so check the node first. */
		if (is_visible(name.text) && check_node(report, directories.gl_pathv[i]))
			check_provider(report, list, name.text);
	}
	globfree(&directories);
	if (list)
		ibv_free_device_list(list);
}
