/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Whether the link to a peer's port works. A probe on a stream's QP would end the connection if the
 * link is down, so a link check asks the peer's kernel instead, on an id of its own.
 */
#ifndef RSOCKET_STREAM_LINK_CHECK_H
#define RSOCKET_STREAM_LINK_CHECK_H

#include <rdma/rdma_cma.h>

enum link_state {
	LINK_UNKNOWN, /* a check is under way; ask again soon */
	LINK_ANSWERS,
	LINK_IS_SILENT,
};

/* For the CM thread alone. The connections between two ports share one check. */
enum link_state link_check(const struct rdma_cm_id *connection);

#endif
