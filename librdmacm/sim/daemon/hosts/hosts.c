// SPDX-License-Identifier: BSD-2-Clause
/* The hosts' namespaces, and starting and crashing a host. */
#include "sim/daemon/hosts/internal.h"

#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/macros.h"
#include "sim/common/capabilities.h"
#include "sim/daemon/links.h"
#include "sim/daemon/listeners.h"

/* A process in uninterruptible sleep may take longer to die, but runs none of its code meanwhile.
 */
#define KILL_TIMEOUT_NS (2 * NS_PER_S)

static struct {
	int namespace;
	int ipc_namespace;		/* negative if the system refuses one */
	struct listener_set *listeners; /* NULL unless the host is running */
} hosts[SIM_MAX_HOSTS];

static const char *fabric_name;
static int user_namespace = -1;
static int own_namespace;

static int open_namespace(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? last_error() : fd;
}

static int write_file(const char *path, const char *text)
{
	const int fd = open(path, O_WRONLY | O_CLOEXEC);
	const int ret = fd < 0 || write(fd, text, strlen(text)) < 0 ? last_error() : 0;

	if (fd >= 0)
		fd_close(fd);
	return ret;
}

static int map_to_itself(const char *path, unsigned int id)
{
	char text[32];

	snprintf(text, sizeof(text), "%u %u 1", id, id);
	return write_file(path, text);
}

static int enter_user_namespace(void)
{
	const uid_t user = geteuid();
	const gid_t group = getegid();
	int ret;

	if (unshare(CLONE_NEWUSER))
		return last_error();
	ret = map_to_itself("/proc/self/uid_map", user);
	if (ret)
		return ret;
	ret = write_file("/proc/self/setgroups", "deny");
	if (ret)
		return ret;
	return map_to_itself("/proc/self/gid_map", group);
}

/* Returns the descriptor of the new namespace, which the daemon is then in. */
static int enter_new_network(void)
{
	return unshare(CLONE_NEWNET) ? last_error() : open_namespace("/proc/self/ns/net");
}

int hosts_prepare(const char *fabric, char error[SIM_ERROR_SIZE])
{
	const bool needs_user = !is_capable(CAP_SYS_ADMIN) || !is_capable(CAP_NET_ADMIN);
	const int ret = needs_user ? enter_user_namespace() : 0;

	fabric_name = fabric;
	/* This fails only on a kernel without user namespaces, where root needs none. */
	user_namespace = open_namespace("/proc/self/ns/user");
	own_namespace = ret ? ret : enter_new_network();
	if (own_namespace >= 0)
		return 0;
	snprintf(error, SIM_ERROR_SIZE,
		 "this needs user and network namespaces, which the system refuses (%s); see "
		 "HOSTS in rdma-sim(1)",
		 own_namespace == -ENOSPC ? "their limit is reached" : strerror(-own_namespace));
	return own_namespace;
}

static void stop(unsigned int host)
{
	ip_network_detach(host);
	listeners_close(hosts[host].listeners);
	listeners_put(hosts[host].listeners);
	hosts[host].listeners = NULL;
	if (hosts[host].namespace >= 0)
		fd_close(hosts[host].namespace);
	if (hosts[host].ipc_namespace >= 0)
		fd_close(hosts[host].ipc_namespace);
}

/* A socket stays in the namespace in which it was made. Returns the one for rtnetlink. */
static int open_sockets(unsigned int host)
{
	int ret;

	hosts[host].namespace = enter_new_network();
	if (hosts[host].namespace < 0)
		return hosts[host].namespace;
	ret = listeners_complete(hosts[host].listeners, fabric_name);
	return ret ? ret : rtnl_open();
}

static int start(unsigned int host)
{
	int ret;

	hosts[host].listeners = listeners_new(SIM_FROM_HOST, host);
	if (!hosts[host].listeners)
		return -ENOMEM;
	/* UCX uses shared memory instead of RDMA between processes in one IPC namespace. */
	hosts[host].ipc_namespace =
		unshare(CLONE_NEWIPC) ? -1 : open_namespace("/proc/self/ns/ipc");
	ret = open_sockets(host);
	/* Only a lack of memory fails this, and no process could find its peers afterwards. */
	if (setns(own_namespace, CLONE_NEWNET))
		abort();
	if (ret >= 0)
		ret = ip_network_attach(host, hosts[host].namespace, ret);
	if (ret)
		stop(host);
	return ret;
}

static const char *describe(int ret)
{
	if (ret == -EOPNOTSUPP)
		return "the kernel lacks veth or bridge devices";
	if (ret == -ENOSPC)
		return "user.max_net_namespaces is too low";
	return ret == -ENOBUFS ? "the kernel's neighbour table is full" : strerror(-ret);
}

int hosts_start_all(char error[SIM_ERROR_SIZE])
{
	int ret = ip_network_init();

	for (unsigned int host = 0; !ret && host < topology_page->topology.host_count; host++)
		ret = start(host);
	if (!ret)
		ret = ip_network_await();
	if (!ret)
		ret = hosts_update_network();
	if (ret)
		snprintf(error, SIM_ERROR_SIZE, "cannot build the network: %s", describe(ret));
	return ret;
}

int hosts_check_running(uint32_t host)
{
	if (host >= topology_page->topology.host_count)
		return -ENXIO;
	return topology_page->links.has_crashed[host] ? -EHOSTDOWN : 0;
}

int hosts_answer_namespace(struct call *call)
{
	const struct sim_namespace *request = call->request;
	const int ret = hosts_check_running(request->host);
	int fd;

	if (ret)
		return ret;
	if (request->type == SIM_USER_NAMESPACE)
		fd = user_namespace;
	else if (request->type == SIM_IPC_NAMESPACE)
		fd = hosts[request->host].ipc_namespace;
	else
		fd = hosts[request->host].namespace;
	if (!hosts[request->host].listeners || fd < 0)
		return -ENOENT;
	call->reply_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return call->reply_fd < 0 ? last_error() : 0;
}

/* Returns how many processes were still in the namespace. */
static unsigned int kill_members(const struct stat *namespace)
{
	DIR *directory = opendir("/proc");
	unsigned int count = 0;

	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct stat status;
		char path[32];

		snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);
		if (pid > 0 && !stat(path, &status) && status.st_dev == namespace->st_dev &&
		    status.st_ino == namespace->st_ino)
			count += !kill(pid, SIGKILL);
	}
	if (directory)
		closedir(directory);
	return count;
}

/* The host is cut off first, so that nothing that its dying processes send arrives. */
static void crash(unsigned int host)
{
	const int64_t deadline = clock_ns_after(KILL_TIMEOUT_NS);
	struct stat namespace;

	links_set_crashed(host, true);
	hosts_update_network();
	cm_forget_host(host);
	daemon_kill_guests(host);
	while (!fstat(hosts[host].namespace, &namespace) && kill_members(&namespace) &&
	       clock_now_ns() < deadline)
		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
	stop(host);
}

/* The namespace is new, so the host knows nothing of its earlier TCP connections. */
static int restart(unsigned int host)
{
	int ret = start(host);

	if (ret)
		return ret;
	ret = ip_network_await();
	if (ret) {
		stop(host);
		return ret;
	}
	acm_set_running(host, true);
	links_set_crashed(host, false);
	return 0;
}

int hosts_command_crash(struct script *script)
{
	unsigned int host;

	if (links_take_host(script, &host))
		return -EINVAL;
	if (!host)
		return script_fail(script, "host0 runs the command itself, and cannot crash");
	if (!script->is_dry_run && hosts[host].listeners)
		crash(host);
	return 0;
}

int hosts_command_start(struct script *script)
{
	unsigned int host;
	int ret;

	if (links_take_host(script, &host))
		return -EINVAL;
	if (script->is_dry_run || !topology_page->links.has_crashed[host])
		return 0;
	ret = restart(host);
	return ret ? script_fail(script, "cannot start host%u: %s", host, describe(ret)) : 0;
}
