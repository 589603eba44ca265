/* SPDX-License-Identifier: BSD-2-Clause */
/* Traffic between a UD client and the service that it looked up. */
#ifndef NATIVE_DATAGRAMS_H
#define NATIVE_DATAGRAMS_H

#include "support.h"

/* One datagram each way with ibv_post_send(), under the service's qkey. */
void assert_qps_exchange(struct ibv_qp *client, struct ibv_qp *server,
			 struct rdma_ud_param service);
/* The same for id->qp, and then again with rdma_post_ud_send(). */
void assert_datagrams_flow(const struct pair *pair, struct rdma_ud_param service);
/* On InfiniBand: both QPs drop a datagram under this qkey, and still take the service's. */
void assert_qkey_is_dropped(const struct pair *pair, struct rdma_ud_param service, uint32_t qkey);

#endif
