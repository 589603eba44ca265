// SPDX-License-Identifier: BSD-2-Clause
#include "kernel_objects.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <rdma/rdma_cma_abi.h>
#include <rdma/rdma_netlink.h>
#include <unistd.h>

#include "assertions.h"
#include "process.h"

#define PROBED_HANDLES 32

int count_kernel_ids(void)
{
	ssize_t (*const next_write)(int, const void *, size_t) = dlsym(RTLD_NEXT, "write");
	const int fd = open(CHANNEL_NODE, O_RDWR | O_CLOEXEC);
	struct ucma_abi_disconnect probe = {
		.cmd = UCMA_CMD_DISCONNECT,
		.in = sizeof(probe) - sizeof(struct ucma_abi_cmd_hdr),
	};
	int count = 0;

	require(fd >= 0, "cannot open %s: %s", CHANNEL_NODE, strerror(errno));
	/*
	 * The probe fails with EINVAL if another channel owns the handle. It bypasses any
	 * interposer, which must not count it.
	 */
	for (; probe.id < PROBED_HANDLES; probe.id++)
		count += next_write(fd, &probe, sizeof(probe)) < 0 && errno == EINVAL;
	close(fd);
	return count;
}

/* The counts are nested in the summary and its entries, so those are entered, not passed over. */
static long sum_counts(const struct nlmsghdr *message)
{
	const char *bytes = (const char *)message;
	long sum = 0;

	for (size_t at = NLMSG_HDRLEN; at < message->nlmsg_len;) {
		const struct nlattr *attribute = (const void *)(bytes + at);
		const int type = attribute->nla_type & NLA_TYPE_MASK;
		uint64_t count = 0;

		if (type == RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR)
			memcpy(&count, attribute + 1, sizeof(count));
		sum += (long)count;
		if (type == RDMA_NLDEV_ATTR_RES_SUMMARY ||
		    type == RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY)
			at += NLA_HDRLEN;
		else
			at += NLA_ALIGN(attribute->nla_len);
	}
	return sum;
}

long count_kernel_resources(void)
{
	const struct nlmsghdr request = {
		.nlmsg_len = sizeof(request),
		.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_GET),
		.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP,
	};
	const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);
	struct nlmsghdr reply[512];
	bool done = false;
	long sum = 0;

	require(fd >= 0 && send(fd, &request, sizeof(request), 0) > 0, "netlink: %s",
		strerror(errno));
	while (!done) {
		ssize_t size = recv(fd, reply, sizeof(reply), 0);

		require(size > 0 && reply->nlmsg_type != NLMSG_ERROR, "no summary of resources");
		for (struct nlmsghdr *each = reply; NLMSG_OK(each, size);
		     each = NLMSG_NEXT(each, size)) {
			done = each->nlmsg_type == NLMSG_DONE;
			sum += done ? 0 : sum_counts(each);
		}
	}
	close(fd);
	return sum;
}
