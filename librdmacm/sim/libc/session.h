/* SPDX-License-Identifier: BSD-2-Clause */
/* This process's session with the fabric. It opens at first use, and anew in a forked child. */
#ifndef SIM_LIBC_SESSION_H
#define SIM_LIBC_SESSION_H

#include <linux/capability.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sim/common/protocol.h"

/* The fabric's part of its sockets' names, or NULL outside rdma-sim. */
const char *session_fabric(void);

/*
 * Makes one call and returns its result; -ENODEV without a fabric. It never waits for another
 * process, is no cancellation point and leaves errno alone. Its lock is taken last of all.
 */
int session_call(enum sim_call call, struct sim_exchange *exchange);

/* The session's number, or a negative errno. */
int64_t session_number(void);

/* For when sockets that are named after the number have been closed only here, not in a child. */
int session_renumber(void);

/* NULL without a fabric. Once there, it stays. Single fields of the topology can be read at will.
 */
const struct sim_topology_page *session_topology_page(void);

/* A copy that shows no change half made. Returns its sequence number. */
unsigned int topology_page_copy(const struct sim_topology_page *page, struct sim_topology *copy);

/* The privileges that the kernel would ask for. Those of a user namespace count too. */

static inline bool is_capable(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

#endif
