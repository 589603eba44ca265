/* SPDX-License-Identifier: BSD-2-Clause */
/* The part of the kernel's RDMA netlink protocol (nldev) that reads devices and resources. */
#ifndef SIM_DAEMON_NETLINK_NETLINK_H
#define SIM_DAEMON_NETLINK_NETLINK_H

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "sim/daemon/daemon.h"

/* What the headers of Linux 5.12 and older may lack. */
enum {
	NLDEV_CMD_STAT_GET = 17,
	NLDEV_CMD_RES_CTX_GET = 22,
	NLDEV_CMD_RES_SRQ_GET = 23,

	NLDEV_ATTR_STAT_HWCOUNTERS = 80,
	NLDEV_ATTR_STAT_HWCOUNTER_ENTRY = 81,
	NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME = 82,
	NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE = 83,
	NLDEV_ATTR_DEV_DIM = 84,
	NLDEV_ATTR_RES_CTX = 86,
	NLDEV_ATTR_RES_CTX_ENTRY = 87,
	NLDEV_ATTR_RES_SRQ = 88,
	NLDEV_ATTR_RES_SRQ_ENTRY = 89,
	NLDEV_ATTR_RES_SRQN = 90,
	NLDEV_SYS_ATTR_COPY_ON_FORK = 93,
};

/* message.c */

/* A request, and the messages that answer it. */
struct nl_exchange {
	const struct nlmsghdr *request; /* its length has been checked */
	uint32_t port_id;
	unsigned int host;
	char *replies;
	size_t size;
	size_t room;
	bool has_failed; /* some reply did not fit, or memory ran out */
};

static inline unsigned int nl_command(const struct nl_exchange *exchange)
{
	return RDMA_NL_GET_OP(exchange->request->nlmsg_type);
}

static inline bool nl_is_dump(const struct nl_exchange *exchange)
{
	return exchange->request->nlmsg_flags & NLM_F_DUMP;
}

/* These two are false if the request lacks a well-formed attribute of that type and value. */
bool nl_get_u32(const struct nl_exchange *exchange, uint16_t type, uint32_t *value);
bool nl_has_string(const struct nl_exchange *exchange, uint16_t type, const char *value);

/* Each of these two returns an offset, which must be given to the matching end. */
size_t nl_begin_message(struct nl_exchange *exchange);
size_t nl_begin_nest(struct nl_exchange *exchange, uint16_t type);
void nl_end_message(struct nl_exchange *exchange, size_t start);
void nl_end_nest(struct nl_exchange *exchange, size_t start);

void nl_put(struct nl_exchange *exchange, uint16_t type, const void *value, size_t size);

#define nl_put_u8(exchange, type, value) nl_put(exchange, type, &(uint8_t){ (uint8_t)(value) }, 1)
#define nl_put_u32(exchange, type, value) \
	nl_put(exchange, type, &(uint32_t){ (uint32_t)(value) }, 4)
#define nl_put_u64(exchange, type, value) nl_put(exchange, type, &(uint64_t){ value }, 8)

static inline void nl_put_string(struct nl_exchange *exchange, uint16_t type, const char *value)
{
	nl_put(exchange, type, value, strlen(value) + 1);
}

/* Begins a message about a device. */
size_t nl_begin_device(struct nl_exchange *exchange, const struct sim_device *device);

/* Adds the end of a dump, the error, or the acknowledgement that the request asks for. */
void nl_finish(struct nl_exchange *exchange, int ret);

/* devices.c */

/* Returns 0 or a negative errno. */
int nldev_answer(struct nl_exchange *exchange);

/* resources.c */

void nldev_put_summary(struct nl_exchange *exchange, const struct sim_device *device);

/* -EINVAL if the command is not one that lists resources. */
int nldev_list_resources(struct nl_exchange *exchange, const struct sim_device *device);

#endif
