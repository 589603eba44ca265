/* SPDX-License-Identifier: BSD-2-Clause */
/* What all of the simulated libibverbs shares: limits, one lock, and a copy of the topology. */
#ifndef SIM_VERBS_PROCESS_H
#define SIM_VERBS_PROCESS_H

#include <infiniband/verbs.h>

#include "common/api.h"
#include "common/list.h"
#include "common/lock.h"
#include "common/macros.h"
#include "sim/common/protocol.h"

enum {
	MAX_OBJECTS = 1 << 20, /* of one kind, in a context */
	MAX_QPS = SIM_MAX_QP_BLOCKS * SIM_QPS_PER_BLOCK,
	MAX_WR = 32768,
	MAX_SGE = 32,
	MAX_INLINE = 1024,
	MAX_CQE = (1 << 22) - 1,
	MAX_MESSAGE = SIM_MAX_MESSAGE,
	MAX_DEVICE_MEMORY = 1 << 18, /* of one context */
	VENDOR_ID = 0xffffff,
	/* ConnectX-5's. perftest uses ibv_wr_*() only for parts that it knows, of any vendor. */
	PART_ID = 4119,
	MULTICAST_QP = 0xffffff,
	MASK_24_BITS = 0xffffff, /* QP numbers and PSNs */
};

/* Guards all state in verbs/. Only the session's lock is taken inside it. */
extern struct lock verbs_lock;

/* Traces the rule that a call has broken, and evaluates to the negative errno. */
#define verbs_refuse(error, ...) refuse(NULL, error, "rdma-sim: " __VA_ARGS__)

/* Traces an error that has no call to fail. */
#define verbs_trace(...) trace_error(NULL, "rdma-sim: " __VA_ARGS__)

static inline void verbs_enter(void)
{
	lock_acquire(&verbs_lock);
}

/* These three unlock, and turn a negative errno into a verb's result: an errno, -1 or NULL. */
static inline int verbs_leave(int ret)
{
	lock_release(&verbs_lock);
	if (ret)
		errno = -ret;
	return -ret;
}

static inline int verbs_leave_minus_one(int ret)
{
	return verbs_leave(ret) ? -1 : 0;
}

static inline void *verbs_leave_with(void *object, int ret)
{
	return verbs_leave(ret) ? NULL : object;
}

/* Needs the topology page to be mapped. Pointers into the result last until the next call. */
const struct sim_topology *current_topology(void);

/* Changes whenever the topology does. Never 0. */
unsigned int topology_version(void);

/* Zeroed if the device is gone, or has no such port. */
struct sim_port_ref current_port(uint32_t device_index, unsigned int port);

/* The topology_port_slot() of a port, or -1 if there is no such port. */
int current_port_slot(uint32_t device_index, unsigned int port);

uint32_t verbs_random(void);

static inline uint32_t mtu_bytes(enum ibv_mtu mtu)
{
	return 128U << mtu;
}

static inline enum ibv_mtu device_mtu(const struct sim_device *device)
{
	return device->is_infiniband ? SIM_INFINIBAND_MTU : SIM_ROCE_MTU;
}

static inline int device_max_rd_atomic(const struct sim_device *device)
{
	return device->is_infiniband ? 16 : 128;
}

static inline unsigned int device_pkey_count(const struct sim_device *device)
{
	return device->is_infiniband ? 2 : 1;
}

/* The verbs that programs reach through a context's function pointers, not by name. */
int operation_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
			 size_t size);
int operation_query_device(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t size);
struct ibv_qp *operation_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
int operation_poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *wc);
int operation_notify_cq(struct ibv_cq *cq, int solicited_only);
int operation_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int operation_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int operation_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int operation_query_clock(struct ibv_context *context, struct ibv_values_ex *values);
struct ibv_pd *operation_alloc_parent_domain(struct ibv_context *context,
					     struct ibv_parent_domain_init_attr *attr);
struct ibv_td *operation_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr);
int operation_dealloc_td(struct ibv_td *td);
struct ibv_cq_ex *operation_create_cq(struct ibv_context *context,
				      struct ibv_cq_init_attr_ex *attr);
struct ibv_srq *operation_create_srq(struct ibv_context *context,
				     struct ibv_srq_init_attr_ex *attr);
int operation_get_srq_number(struct ibv_srq *srq, uint32_t *number);
struct ibv_xrcd *operation_open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr);
int operation_close_xrcd(struct ibv_xrcd *xrcd);
struct ibv_qp *operation_open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr);
struct ibv_mr *operation_alloc_null_mr(struct ibv_pd *pd);
int operation_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
			struct ibv_sge *list, uint32_t count);
struct ibv_mw *operation_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int operation_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
int operation_dealloc_mw(struct ibv_mw *mw);
struct ibv_dm *operation_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr);
int operation_free_dm(struct ibv_dm *dm);
struct ibv_mr *operation_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
				   size_t length, unsigned int access);

#endif
