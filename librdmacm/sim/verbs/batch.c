/* SPDX-License-Identifier: BSD-2-Clause */
/* Posting through ibv_wr_start() and its kin. A batch is posted whole, or not at all. */
#include "sim/verbs/qp.h"

enum {
	UD_OPERATIONS = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	UC_OPERATIONS = UD_OPERATIONS | IBV_QP_EX_WITH_RDMA_WRITE |
			IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_LOCAL_INV |
			IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_SEND_WITH_INV,
	RC_OPERATIONS = UC_OPERATIONS | IBV_QP_EX_WITH_RDMA_READ |
			IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD |
			QP_EX_WITH_ATOMIC_WRITE,
};

static struct qp *owner_of(struct ibv_qp_ex *qp)
{
	return container_of(qp, struct qp, extended);
}

/* Only ibv_wr_complete() can report an error, so the batch keeps its first. */
static void keep_error(struct qp *qp, int ret)
{
	if (!ret || qp->batch.error)
		return;
	qp->batch.error = ret;
	qp->batch.current = NULL;
}

static void end_request(struct qp *qp)
{
	const struct send *send = qp->batch.current;

	if (send && qp->ibv.qp_type == IBV_QPT_UD && !send->datagram.vector.attr.port_num)
		keep_error(qp, qp_refuse(qp, EINVAL, "a datagram needs ibv_wr_set_ud_addr()"));
}

/* Returns the new request, or NULL after any error in the batch. */
static struct send *begin(struct ibv_qp_ex *extended, unsigned int opcode)
{
	const uint64_t operation =
		opcode == WR_ATOMIC_WRITE ? QP_EX_WITH_ATOMIC_WRITE : UINT64_C(1) << opcode;
	struct qp *qp = owner_of(extended);

	end_request(qp);
	if (qp->batch.error)
		return NULL;
	if (!(qp->send_operations & operation)) {
		keep_error(qp,
			   qp_refuse(qp, EINVAL, "was not created with opcode %u in send_ops_flags",
				     opcode));
		return NULL;
	}
	verbs_enter();
	keep_error(qp, post_begin(qp, qp->batch.count++, extended->wr_id, opcode,
				  extended->wr_flags, &qp->batch.current));
	verbs_leave(0);
	return qp->batch.current;
}

static struct send *begin_remote(struct ibv_qp_ex *qp, unsigned int opcode, uint32_t rkey,
				 uint64_t address)
{
	struct send *send = begin(qp, opcode);

	if (send) {
		send->key = rkey;
		send->remote.address = address;
	}
	return send;
}

/* The request that a setter applies to, or NULL. */
static struct send *current(struct qp *qp)
{
	if (!qp->batch.current && !qp->batch.error)
		keep_error(qp,
			   qp_refuse(qp, EINVAL, "an ibv_wr_set_*() call must follow a request"));
	return qp->batch.current;
}

static void send_plain(struct ibv_qp_ex *qp)
{
	begin(qp, IBV_WR_SEND);
}

static void send_with_immediate(struct ibv_qp_ex *qp, __be32 immediate)
{
	struct send *send = begin(qp, IBV_WR_SEND_WITH_IMM);

	if (send)
		send->immediate = immediate;
}

static void send_with_invalidate(struct ibv_qp_ex *qp, uint32_t key)
{
	struct send *send = begin(qp, IBV_WR_SEND_WITH_INV);

	if (send)
		send->key_to_invalidate = key;
}

static void invalidate(struct ibv_qp_ex *qp, uint32_t key)
{
	struct send *send = begin(qp, IBV_WR_LOCAL_INV);

	if (send)
		send->key_to_invalidate = key;
}

static void bind_window(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t key,
			const struct ibv_mw_bind_info *info)
{
	struct send *send = begin(qp, IBV_WR_BIND_MW);

	if (send)
		keep_error(owner_of(qp), post_set_bind(owner_of(qp), send, mw, key, info));
}

static void read_remote(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
	begin_remote(qp, IBV_WR_RDMA_READ, rkey, address);
}

static void write_remote(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
	begin_remote(qp, IBV_WR_RDMA_WRITE, rkey, address);
}

static void write_with_immediate(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
				 __be32 immediate)
{
	struct send *send = begin_remote(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address);

	if (send)
		send->immediate = immediate;
}

static void write_atomically(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
			     const void *value)
{
	struct send *send = begin_remote(qp, WR_ATOMIC_WRITE, rkey, address);

	if (send)
		keep_error(owner_of(qp),
			   post_add_inline(owner_of(qp), send, value, sizeof(uint64_t)));
}

static void compare_and_swap(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
			     uint64_t compare, uint64_t swap)
{
	struct send *send = begin_remote(qp, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address);

	if (send) {
		send->remote.operands[0] = compare;
		send->remote.operands[1] = swap;
	}
}

static void fetch_and_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t add)
{
	struct send *send = begin_remote(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address);

	if (send)
		send->remote.operands[0] = add;
}

static void set_destination(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qp_number,
			    uint32_t qkey)
{
	struct qp *own = owner_of(qp);

	if (current(own))
		keep_error(own, post_set_destination(own, own->batch.current, ah, qp_number, qkey));
}

static void set_srq_number(struct ibv_qp_ex *qp, uint32_t number)
{
	struct send *send = current(owner_of(qp));

	if (send)
		send->srq_number = number & MASK_24_BITS;
}

static void set_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *list)
{
	struct qp *own = owner_of(qp);

	if (current(own))
		keep_error(own, post_set_list(own, own->batch.current, list, count));
}

static void set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length)
{
	set_list(qp, 1, &(struct ibv_sge){ address, length, lkey });
}

static void set_inline_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_data_buf *list)
{
	struct qp *own = owner_of(qp);

	for (size_t i = 0; i < count && current(own); i++)
		keep_error(own,
			   post_add_inline(own, own->batch.current, list[i].addr, list[i].length));
}

static void set_inline(struct ibv_qp_ex *qp, void *data, size_t length)
{
	set_inline_list(qp, 1, &(struct ibv_data_buf){ data, length });
}

static void start(struct ibv_qp_ex *qp)
{
	struct qp *own = owner_of(qp);

	if (pthread_mutex_lock(&own->ibv.mutex))
		keep_error(own, qp_refuse(own, EINVAL, "already has a batch from ibv_wr_start()"));
}

static void abort_batch(struct ibv_qp_ex *qp)
{
	owner_of(qp)->batch = (struct batch){ 0 };
	pthread_mutex_unlock(&qp->qp_base.mutex);
}

static int complete(struct ibv_qp_ex *extended)
{
	struct qp *qp = owner_of(extended);
	int ret;

	end_request(qp);
	verbs_enter();
	ret = qp->batch.error;
	for (uint32_t i = 0; !ret && i < qp->batch.count; i++)
		post_commit(qp);
	post_run(qp);
	abort_batch(extended);
	return verbs_leave(ret);
}

static void set_operations(struct qp *qp)
{
	struct ibv_qp_ex *extended = &qp->extended;

	extended->wr_start = start;
	extended->wr_complete = complete;
	extended->wr_abort = abort_batch;
	extended->wr_send = send_plain;
	extended->wr_send_imm = send_with_immediate;
	extended->wr_send_inv = send_with_invalidate;
	extended->wr_local_inv = invalidate;
	extended->wr_bind_mw = bind_window;
	extended->wr_rdma_read = read_remote;
	extended->wr_rdma_write = write_remote;
	extended->wr_rdma_write_imm = write_with_immediate;
	extended->wr_atomic_cmp_swp = compare_and_swap;
	extended->wr_atomic_fetch_add = fetch_and_add;
	extended->wr_set_ud_addr = set_destination;
	extended->wr_set_xrc_srqn = set_srq_number;
	extended->wr_set_sge = set_sge;
	extended->wr_set_sge_list = set_list;
	extended->wr_set_inline_data = set_inline;
	extended->wr_set_inline_data_list = set_inline_list;
	qp->newer.wr_atomic_write = write_atomically;
}

static uint64_t operations_of(const struct qp *qp)
{
	if (qp->ibv.qp_type == IBV_QPT_UD)
		return UD_OPERATIONS;
	if (qp->ibv.qp_type == IBV_QPT_UC)
		return UC_OPERATIONS;
	return qp_is_reliable(qp) ? RC_OPERATIONS : 0;
}

int batch_enable(struct qp *qp, uint64_t send_operations)
{
	const uint64_t lacking = send_operations & ~operations_of(qp);
	pthread_mutexattr_t attr;

	if (lacking)
		return verbs_refuse(EOPNOTSUPP, "this type of QP lacks the send_ops_flags %#llx",
				    (unsigned long long)lacking);
	/* A thread that locks it twice gets an error, where a provider would hang. */
	pthread_mutexattr_init(&attr);
	pthread_mutexattr_settype(&attr, PTHREAD_MUTEX_ERRORCHECK);
	pthread_mutex_init(&qp->ibv.mutex, &attr);
	pthread_mutexattr_destroy(&attr);
	qp->is_extended = true;
	qp->send_operations = send_operations;
	set_operations(qp);
	return 0;
}

API struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	return qp_of(qp)->is_extended ? &qp_of(qp)->extended : NULL;
}
