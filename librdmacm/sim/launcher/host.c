// SPDX-License-Identifier: BSD-2-Clause
/*
 * Moving this process to a host. The daemon holds the host's network namespace. The host name, the
 * names of the other hosts and the interfaces in sysfs come from namespaces that are made here.
 */
#include "sim/launcher/launcher.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "common/macros.h"
#include "sim/common/capabilities.h"

/* A directory that surely exists. A mount covers it only for a moment, and only for this process.
 */
#define SCRATCH "/proc"

_Noreturn void host_refuse(unsigned int host, int ret)
{
	if (ret == -ENXIO)
		fail("the fabric has no host%u; --hosts makes hosts", host);
	if (ret == -EHOSTDOWN)
		fail("host%u has crashed; --control start host%u starts it again", host, host);
	fail("cannot enter host%u: %s", host, strerror(-ret));
}

/* Returns -1 for a user or IPC namespace that the kernel does not provide. */
static int open_namespace(int session, unsigned int host, enum sim_namespace_type type)
{
	const struct sim_namespace request = { host, type };
	int fd = -1;
	struct sim_exchange exchange = { .request = &request,
					 .request_size = sizeof(request),
					 .reply_fd = &fd };
	const int ret = sim_call_on(session, SIM_CALL_OPEN_NAMESPACE, &exchange);

	if (ret && (type == SIM_NETWORK_NAMESPACE || ret != -ENOENT))
		host_refuse(host, ret);
	return fd;
}

/*
 * A command needs CAP_SYS_ADMIN there to start another on a host. With any more than its command,
 * the launcher would be closed to it in /proc, through which LD_PRELOAD may lead.
 */
static int keep_one_capability(void)
{
	const uint32_t mask = CAP_TO_MASK(CAP_SYS_ADMIN);
	struct capabilities own = { .header.version = _LINUX_CAPABILITY_VERSION_3 };

	own.sets[CAP_TO_INDEX(CAP_SYS_ADMIN)] = (struct __user_cap_data_struct){ mask, mask, mask };
	if (syscall(SYS_capset, &own.header, own.sets) ||
	    prctl(PR_CAP_AMBIENT, (unsigned long)PR_CAP_AMBIENT_RAISE, (unsigned long)CAP_SYS_ADMIN,
		  0UL, 0UL))
		return last_error();
	return 0;
}

static void join_user_namespace(int session, unsigned int host)
{
	const int fd = open_namespace(session, host, SIM_USER_NAMESPACE);
	int ret;

	if (fd < 0)
		return;
	ret = setns(fd, CLONE_NEWUSER) ? last_error() : keep_one_capability();
	/* EINVAL means that this process is in the namespace already. */
	if (ret && ret != -EINVAL)
		host_refuse(host, ret);
	close(fd);
}

static int enter_namespaces(struct host_entry entry)
{
	char name[16];

	snprintf(name, sizeof(name), "host%u", entry.host);
	if (setns(entry.network, CLONE_NEWNET) ||
	    (entry.ipc >= 0 && setns(entry.ipc, CLONE_NEWIPC)) ||
	    unshare(CLONE_NEWUTS | CLONE_NEWNS) || sethostname(name, strlen(name)) ||
	    mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL))
		return last_error();
	return 0;
}

static void print_names(FILE *file, const struct sim_topology *topology)
{
	unsigned int number = 0;

	for (uint32_t i = 0; i < topology->device_count; i++) {
		const struct sim_device *device = &topology->devices[i];

		if (i && device[-1].host != device->host)
			number = 0;
		for (unsigned int port = 1; port <= device->port_count; port++) {
			const union sockaddr_any ip =
				topology_host_ip(device->host, ++number, AF_INET);

			fprintf(file, "%s", inet_ntoa(ip.in.sin_addr));
			if (number == 1)
				fprintf(file, " host%u", device->host);
			fprintf(file, " host%u-%s%s\n", device->host, device->name,
				port > 1 ? "p2" : "");
		}
	}
}

static int write_hosts_file(const char *path, const struct sim_topology *topology)
{
	FILE *file = fopen(path, "we");
	FILE *machines = fopen("/etc/hosts", "re");

	if (file)
		print_names(file, topology);
	for (int byte; file && machines && (byte = getc(machines)) != EOF;)
		putc(byte, file);
	if (machines)
		fclose(machines);
	return !file || fclose(file) ? last_error() : 0;
}

static int replace_hosts_file(int page_fd)
{
	const struct sim_topology_page *page =
		mmap(NULL, sizeof(*page), PROT_READ, MAP_SHARED, page_fd, 0);
	int ret;

	if (page == MAP_FAILED || mount("rdma-sim", SCRATCH, "tmpfs", 0, NULL))
		return last_error();
	ret = write_hosts_file(SCRATCH "/hosts", &page->topology);
	if (ret)
		return ret;
	if (mount(SCRATCH "/hosts", "/etc/hosts", NULL, MS_BIND, NULL) ||
	    umount2(SCRATCH, MNT_DETACH))
		return last_error();
	/* If nscd runs, it would answer from the machine's file. */
	mount("rdma-sim", "/var/run/nscd", "tmpfs", MS_RDONLY, NULL);
	return 0;
}

/* Where part of /sys is masked, as in containers, the kernel refuses a new sysfs. */
static int show_interfaces(void)
{
	const unsigned long flags = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;

	if (mount("sysfs", SCRATCH, "sysfs", flags, NULL))
		return 0;
	mount(SCRATCH "/class/net", "/sys/class/net", NULL, MS_BIND, NULL);
	mount(SCRATCH "/devices/virtual/net", "/sys/devices/virtual/net", NULL, MS_BIND, NULL);
	return umount2(SCRATCH, MNT_DETACH) ? last_error() : 0;
}

struct host_entry host_prepare(const char *fabric, const struct options *options)
{
	struct host_entry entry = NO_HOST_ENTRY;
	struct sim_welcome welcome = { 0 };
	const int session = sim_open_session(fabric, &welcome, &entry.page);

	if (session < 0)
		fail_to_reach(session);
	entry.host = options->has_host ? options->host : welcome.host;
	if (entry.host != welcome.host && welcome.origin == SIM_FROM_GUEST)
		fail("this network namespace has joined the fabric as host%u", welcome.host);
	if (entry.host != welcome.host || welcome.origin == SIM_FROM_OUTSIDE) {
		entry.network = open_namespace(session, entry.host, SIM_NETWORK_NAMESPACE);
		entry.ipc = open_namespace(session, entry.host, SIM_IPC_NAMESPACE);
		join_user_namespace(session, entry.host);
	}
	if (welcome.origin != SIM_FROM_OUTSIDE) {
		close(entry.page);
		entry.page = -1;
	}
	close(session);
	return entry;
}

void host_enter(struct host_entry entry)
{
	int ret;

	if (entry.network < 0)
		return;
	ret = enter_namespaces(entry);
	if (!ret)
		ret = show_interfaces();
	if (ret)
		host_refuse(entry.host, ret);
	ret = entry.page < 0 ? 0 : replace_hosts_file(entry.page);
	if (ret)
		fail("cannot show the hosts' names in /etc/hosts: %s", strerror(-ret));
}
