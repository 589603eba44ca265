// SPDX-License-Identifier: BSD-2-Clause
#include "cm/kernel/ucma.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/netlink.h>
#include <poll.h>
#include <rdma/rdma_cma_abi.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/fork.h"
#include "common/macros.h"
#include "common/preload_hooks.h"
#include "common/trace.h"

/* Exported by libibverbs, but declared only in a header that it does not install. */
const char *ibv_get_sysfs_path(void);

#define NODE_TYPE "rdma_cm"

/* How long udev may take to create the node of a module that was just loaded. */
#define UDEV_TIMEOUT	   (5 * NS_PER_S)
#define UDEV_POLL_INTERVAL (20 * NS_PER_MS)

struct node {
	char name[64];
	uint32_t abi;
	dev_t number; /* 0 if unknown */
};

static struct lock lock;
static struct node found; /* the name is empty until the node is found */

FORK_GUARD(.lock = &lock)

static void read_attribute(struct node *node, uint16_t type, const char *value, size_t size)
{
	uint64_t number = 0;

	if (size == sizeof(number))
		memcpy(&number, value, size);

	if (type == RDMA_NLDEV_ATTR_CHARDEV_NAME && strnlen(value, size) < sizeof(node->name))
		snprintf(node->name, sizeof(node->name), "%.*s", (int)size, value);
	else if (type == RDMA_NLDEV_ATTR_CHARDEV_ABI)
		node->abi = (uint32_t)number;
	else if (type == RDMA_NLDEV_ATTR_CHARDEV)
		node->number =
			makedev(number >> 8 & 0xfff, (number & 0xff) | (number >> 12 & 0xfff00));
}

static void read_attributes(struct node *node, const char *message, size_t size)
{
	struct nlattr header;

	for (size_t at = NLMSG_HDRLEN; at + sizeof(header) <= size;
	     at += NLA_ALIGN(header.nla_len)) {
		memcpy(&header, message + at, sizeof(header));
		if (header.nla_len < sizeof(header) || header.nla_len > size - at)
			return;
		read_attribute(node, header.nla_type & NLA_TYPE_MASK, message + at + sizeof(header),
			       header.nla_len - sizeof(header));
	}
}

static bool ask_netlink(struct node *node)
{
	const struct {
		struct nlmsghdr header;
		struct nlattr attribute;
		char type[sizeof(NODE_TYPE)];
	} request = {
		.header.nlmsg_len = sizeof(request),
		.header.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET_CHARDEV),
		.header.nlmsg_flags = NLM_F_REQUEST,
		.attribute.nla_len = sizeof(request.attribute) + sizeof(request.type),
		.attribute.nla_type = RDMA_NLDEV_ATTR_CHARDEV_TYPE,
		.type = NODE_TYPE,
	};
	union {
		struct nlmsghdr header;
		char bytes[512];
	} reply;
	const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);
	ssize_t size = -1;

	if (fd < 0)
		return false;
	/* The kernel has answered by the time that send() returns. */
	if (send(fd, &request, sizeof(request), MSG_NOSIGNAL) > 0)
		size = recv(fd, &reply, sizeof(reply), MSG_DONTWAIT);
	fd_close(fd);

	if (size < NLMSG_HDRLEN || reply.header.nlmsg_type != request.header.nlmsg_type ||
	    reply.header.nlmsg_len > (size_t)size)
		return false;
	read_attributes(node, reply.bytes, reply.header.nlmsg_len);
	return true;
}

static void ask_sysfs(struct node *node)
{
	static const char *const directories[] = { "misc/rdma_cm", "infiniband_ucma" };
	char path[PATH_MAX];
	char text[16];

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		snprintf(path, sizeof(path), "%s/class/%s/abi_version", ibv_get_sysfs_path(),
			 directories[i]);
		if (file_read_text(path, text, sizeof(text)) > 0) {
			node->abi = (uint32_t)strtoul(text, NULL, 10);
			return;
		}
	}
}

static int locate(struct node *node, bool afresh)
{
	int ret = 0;

	lock_acquire(&lock);
	if (afresh || !found.name[0]) {
		*node = (struct node){ .name = NODE_TYPE, .abi = RDMA_USER_CM_MAX_ABI_VERSION };
		if (!ask_netlink(node))
			ask_sysfs(node);

		if (node->abi < RDMA_USER_CM_MIN_ABI_VERSION ||
		    node->abi > RDMA_USER_CM_MAX_ABI_VERSION)
			ret = refuse(NULL, EPERM, "the kernel's rdma_cm has the unknown ABI %u",
				     node->abi);
		else
			found = *node;
	}
	*node = found;
	lock_release(&lock);
	return ret;
}

int ucma_node_find(void)
{
	struct node node;

	return locate(&node, false);
}

static int open_checked(const char *path, dev_t number)
{
	const int fd = fd_hide(open(path, O_RDWR | O_CLOEXEC));
	struct stat status;

	if (fd < 0)
		return last_error();
	if (!fstat(fd, &status) && S_ISCHR(status.st_mode) && (!number || status.st_rdev == number))
		return fd;
	fd_close(fd);
	return -ENODEV;
}

static int open_by_name(const struct node *node)
{
	char path[sizeof("/dev/infiniband/") + sizeof(node->name)];

	snprintf(path, sizeof(path), "/dev/infiniband/%s", node->name);
	return open_checked(path, node->number);
}

static int open_by_number(const struct node *node)
{
	char path[64];

	snprintf(path, sizeof(path), "/dev/char/%u:%u", major(node->number), minor(node->number));
	return open_checked(path, node->number);
}

static bool is_absent(int ret)
{
	return ret == -ENOENT || ret == -ENODEV;
}

static int open_after_udev(const struct node *node)
{
	/* Only udev makes /dev/char, so without it there is nothing to wait for. */
	const bool has_udev = node->number && !access("/dev/char", F_OK);
	const int64_t deadline = clock_ns_after(UDEV_TIMEOUT);
	int ret = open_by_name(node);

	while (has_udev && is_absent(ret) && clock_ns_until(deadline)) {
		ret = open_by_number(node);
		if (is_absent(ret)) {
			poll(NULL, 0, UDEV_POLL_INTERVAL / NS_PER_MS);
			ret = open_by_name(node);
		}
	}
	return ret;
}

int ucma_node_open(void)
{
	const int state = cancel_disable();
	struct node node;
	int ret = locate(&node, false);

	if (!ret)
		ret = open_by_name(&node);
	/* A module that was unloaded needs loading again, and may then have another number. */
	if (is_absent(ret)) {
		ret = locate(&node, true);
		if (!ret)
			ret = open_after_udev(&node);
	}
	if (ret < 0)
		trace_error(NULL, "cannot open /dev/infiniband/%s: %s", node.name,
			    trace_result(ret));
	cancel_restore(state);
	return ret;
}
