/* SPDX-License-Identifier: BSD-2-Clause */
/* One call, as the module that answers it sees it. Its result is what the handler returns. */
#ifndef SIM_DAEMON_CALL_H
#define SIM_DAEMON_CALL_H

#include <sys/types.h>

#include "sim/common/protocol.h"

struct call {
	uint32_t session;
	pid_t pid;
	/* Anything at all, but aligned, and followed by zeros up to SIM_MAX_PAYLOAD + 1 bytes. */
	const void *request;
	size_t request_size;
	int request_fd; /* or -1. A handler that keeps it sets this to -1 */
	void *reply;	/* SIM_MAX_PAYLOAD bytes, aligned and zeroed */
	size_t reply_size;
	int reply_fd; /* or -1. It is closed once it is sent */
};

#endif
