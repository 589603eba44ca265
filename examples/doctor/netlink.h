/* SPDX-License-Identifier: BSD-2-Clause */
/* One netlink request to the kernel, and its reply. */
#ifndef DOCTOR_NETLINK_H
#define DOCTOR_NETLINK_H

#include <linux/rtnetlink.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct netlink_message {
	struct nlmsghdr header;
	union {
		struct rtmsg route;
		int error; /* in NLMSG_ERROR */
		char bytes[1024];
	};
	size_t attributes_at; /* in `bytes`: the size of the protocol's own header */
};

struct netlink_message netlink_request(uint16_t type, size_t attributes_at);
void netlink_append(struct netlink_message *message, uint16_t type, const void *value, size_t size);
/* Replaces the request by the reply. Returns 0 or an errno value. */
int netlink_exchange(int protocol, struct netlink_message *message);
/* False if the message has no such attribute of this size. */
bool netlink_extract(const struct netlink_message *message, uint16_t type, void *value,
		     size_t size);

#endif
