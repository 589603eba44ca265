/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Short forms of the common verbs, on the QP, SRQ, CQs and PD of an id.
 *
 * The comments of the calls are also the source of their manual pages.
 */
#ifndef RDMA_VERBS_H
#define RDMA_VERBS_H

#include <assert.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * rdma_create_srq() - create the id's shared receive queue
 * @id: an id with a device and no SRQ
 * @pd: a PD of id->verbs, or NULL for id->pd
 * @attr: the attributes; receives the sizes granted
 *
 * The id's QP will use the SRQ. An IBV_QPT_XRC_RECV id gets an XRC SRQ, with a receive CQ.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; exhaustion.
 * EINVAL: The id has no device or has an SRQ, the PD is another device's, or the device cannot meet
 *   the sizes.
 * EOPNOTSUPP: The device lacks that kind of SRQ.
 * See: rdma_create_qp(), rdma_create_srq_ex(), rdma_destroy_srq(), rdma_post_recv(),
 * ibv_create_srq(3)
 */
int rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr);

/**
 * rdma_create_srq_ex() - create the id's shared receive queue from extended attributes
 * @id: an id with a device and no SRQ
 * @attr: must include IBV_SRQ_INIT_ATTR_TYPE; receives the sizes granted, and the default PD,
 *   XRC domain and CQ where those were missing
 *
 * This call works as rdma_create_srq() does. If it fails, the attributes are left unchanged.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for any id; exhaustion.
 * EINVAL: IBV_SRQ_INIT_ATTR_TYPE is missing, or as for rdma_create_srq().
 * EOPNOTSUPP: The device lacks that kind of SRQ.
 * See: rdma_destroy_srq(), ibv_create_srq_ex(3)
 */
int rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr);

/**
 * rdma_destroy_srq() - destroy the id's shared receive queue
 * @id: an id whose QP is gone, or NULL
 *
 * The CQs and completion channels that the library made are destroyed too.
 *
 * See: rdma_create_srq(), rdma_destroy_ep(), rdma_destroy_qp()
 */
void rdma_destroy_srq(struct rdma_cm_id *id);

/**
 * rdma_seterrno() - convert the result of a verbs call
 * @ret: 0, an errno value of either sign, or -1
 *
 * Most verbs return an errno value, where this library's calls return -1 and set errno. Some
 * providers return a negative errno value instead, or return -1 and set errno themselves. For -1,
 * errno is kept, or becomes EIO if it is 0.
 *
 * Return: 0, or -1 with errno set to the cause.
 * See: rdma_post_send()
 */
static inline int rdma_seterrno(int ret)
{
	if (ret == 0)
		return 0;
	if (ret == -1)
		ret = errno == 0 || errno == -1 ? EIO : errno;
	errno = ret < 0 ? -ret : ret;
	return -1;
}

/* Names that start with rdma_inline_ are this header's own. */

/* A provider may fail without setting errno, and an old value must not pass for the cause. */
static inline int rdma_inline_begin(void)
{
	const int old_errno = errno;

	errno = 0;
	return old_errno;
}

static inline int rdma_inline_end(int ret, int old_errno)
{
	if (ret == 0)
		errno = old_errno;
	return rdma_seterrno(ret);
}

static inline struct ibv_mr *rdma_inline_reg(struct rdma_cm_id *id, void *addr, size_t length,
					     unsigned int remote_access)
{
	const int old_errno = rdma_inline_begin();
	struct ibv_mr *mr;

	if (!id || !id->pd) {
		errno = EINVAL;
		return NULL;
	}
	/* Bypasses the macro of this name, which is for flags that are never passed here. */
	mr = (ibv_reg_mr)(id->pd, addr, length, (int)(IBV_ACCESS_LOCAL_WRITE | remote_access));
	rdma_inline_end(mr ? 0 : -1, old_errno);
	return mr;
}

static inline int rdma_inline_sge(struct ibv_sge *sge, void *addr, size_t length,
				  const struct ibv_mr *mr)
{
	sge->addr = (uintptr_t)addr;
	sge->length = (uint32_t)length;
	sge->lkey = mr ? mr->lkey : 0;
	return rdma_seterrno(sge->length == length ? 0 : EINVAL);
}

static inline void rdma_inline_wr(struct ibv_send_wr *wr, enum ibv_wr_opcode opcode, void *context,
				  struct ibv_sge *sgl, int nsge, int flags)
{
	memset(wr, 0, sizeof(*wr));
	wr->wr_id = (uintptr_t)context;
	wr->sg_list = sgl;
	wr->num_sge = nsge;
	wr->opcode = opcode;
	wr->send_flags = (unsigned int)flags;
}

static inline int rdma_inline_post(struct rdma_cm_id *id, struct ibv_send_wr *wr)
{
	const int old_errno = rdma_inline_begin();
	struct ibv_send_wr *refused;

	if (!id || !id->qp || (wr->num_sge && !wr->sg_list))
		return rdma_seterrno(EINVAL);
	return rdma_inline_end(ibv_post_send(id->qp, wr, &refused), old_errno);
}

static inline int rdma_inline_post_rdma(struct rdma_cm_id *id, enum ibv_wr_opcode opcode,
					void *context, struct ibv_sge *sgl, int nsge, int flags,
					uint64_t remote_addr, uint32_t rkey)
{
	struct ibv_send_wr wr;

	rdma_inline_wr(&wr, opcode, context, sgl, nsge, flags);
	wr.wr.rdma.remote_addr = remote_addr;
	wr.wr.rdma.rkey = rkey;
	return rdma_inline_post(id, &wr);
}

/* Upstream's library refuses the option, and the wait works without it. */
static inline void rdma_inline_auto_flush(struct rdma_cm_id *id, int is_on)
{
	const int old_errno = errno;

	rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AUTO_FLUSH, &is_on, sizeof(is_on));
	errno = old_errno;
}

static inline int rdma_inline_wait(struct rdma_cm_id *id, struct ibv_cq *cq,
				   struct ibv_comp_channel *channel, struct ibv_wc *wc)
{
	int armed = 0;

	if (!cq || !channel || !wc) {
		errno = EINVAL;
		return -1;
	}

	/* Poll again after arming: a completion that came in between raises no event. */
	for (;; armed = !armed) {
		const int old_errno = rdma_inline_begin();
		int ret = ibv_poll_cq(cq, 1, wc);
		struct ibv_cq *woken;
		void *woken_context;

		/* Several providers give -2 for any failure, and do not mean ENOENT. */
		if (ret < 0) {
			rdma_seterrno(ret == -2 ? -1 : ret);
			return -1;
		}
		if (ret > 0) {
			errno = old_errno;
			return ret;
		}

		if (!armed) {
			ret = ibv_req_notify_cq(cq, 0);
		} else {
			rdma_inline_auto_flush(id, 1);
			ret = ibv_get_cq_event(channel, &woken, &woken_context);
			rdma_inline_auto_flush(id, 0);
			if (ret == 0)
				ibv_ack_cq_events(woken, 1);
		}
		if (rdma_inline_end(ret, old_errno))
			return -1;
	}
}

/**
 * DOC: errors of registering
 * EINVAL: @id is NULL or has no device.
 * ENOMEM: The limit on locked memory, RLIMIT_MEMLOCK, has been reached.
 * EFAULT: The buffer is not mapped, or not writable.
 */

/**
 * DOC: errors of posting
 * EINVAL: The id lacks the queue, a pointer that is needed is NULL, a size is too large, or the QP
 *   is not in a state for this request.
 * ENOMEM: The queue is full.
 */

/**
 * DOC: errors of completions
 * EINVAL: An argument is NULL, or the library did not make that CQ.
 * EINTR: A signal interrupted the wait.
 * EAGAIN: The completion channel is non-blocking, and nothing has completed.
 * EIO: The device could not poll the CQ.
 */

/**
 * rdma_reg_msgs() - register memory for local use
 * @id: an id with a device
 * @addr: the buffer
 * @length: its size
 *
 * The region suits sends and receives, and the local side of RDMA reads and writes.
 *
 * The region belongs to id->pd, and its pages are locked until rdma_dereg_mr().
 *
 * Return: the region, or NULL with errno set.
 * Errors: as for registering.
 * See: rdma_post_recv(), rdma_post_send(), rdma_reg_read(), rdma_reg_write(), ibv_reg_mr(3)
 */
static inline struct ibv_mr *rdma_reg_msgs(struct rdma_cm_id *id, void *addr, size_t length)
{
	return rdma_inline_reg(id, addr, length, 0);
}

/**
 * rdma_reg_read() - register memory that the peer may read
 * @id: an id with a device
 * @addr: the buffer
 * @length: its size
 *
 * As rdma_reg_msgs(), but the peer can use rdma_post_read() on the buffer, once it has been told
 * the address and the region's rkey.
 *
 * Return: the region, or NULL with errno set.
 * Errors: as for registering.
 * See: rdma_dereg_mr(), rdma_reg_write(), ibv_reg_mr(3)
 */
static inline struct ibv_mr *rdma_reg_read(struct rdma_cm_id *id, void *addr, size_t length)
{
	return rdma_inline_reg(id, addr, length, IBV_ACCESS_REMOTE_READ);
}

/**
 * rdma_reg_write() - register memory that the peer may write
 * @id: an id with a device
 * @addr: the buffer
 * @length: its size
 *
 * As rdma_reg_msgs(), but the peer can use rdma_post_write() on the buffer, once it has been told
 * the address and the region's rkey.
 *
 * Return: the region, or NULL with errno set.
 * Errors: as for registering.
 * See: rdma_dereg_mr(), rdma_reg_read(), ibv_reg_mr(3)
 */
static inline struct ibv_mr *rdma_reg_write(struct rdma_cm_id *id, void *addr, size_t length)
{
	return rdma_inline_reg(id, addr, length, IBV_ACCESS_REMOTE_WRITE);
}

/**
 * rdma_dereg_mr() - release registered memory
 * @mr: the region
 *
 * The region's keys stop working, so first let the requests that use them complete. The buffer is
 * not freed.
 *
 * Return: 0, or -1 with errno set.
 * Errors:
 * EINVAL: @mr is NULL.
 * EBUSY: A memory window is still bound to the region.
 * See: rdma_reg_msgs(), rdma_reg_read(), rdma_reg_write(), ibv_dereg_mr(3)
 */
static inline int rdma_dereg_mr(struct ibv_mr *mr)
{
	const int old_errno = rdma_inline_begin();

	return rdma_inline_end(mr ? ibv_dereg_mr(mr) : EINVAL, old_errno);
}

/**
 * rdma_post_recvv() - post a receive into several buffers
 * @id: an id with an SRQ, which is preferred, or a QP
 * @context: the completion's wr_id
 * @sgl: the buffers
 * @nsge: their number, at most the queue's max_recv_sge or max_sge
 *
 * As rdma_post_recv(), but one message fills the buffers in order.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for posting.
 * See: rdma_get_recv_comp(), rdma_post_sendv(), ibv_post_recv(3)
 */
static inline int rdma_post_recvv(struct rdma_cm_id *id, void *context, struct ibv_sge *sgl,
				  int nsge)
{
	const int old_errno = rdma_inline_begin();
	struct ibv_recv_wr wr = { (uintptr_t)context, NULL, sgl, nsge };
	struct ibv_recv_wr *refused;

	if (!id || (nsge && !sgl))
		return rdma_seterrno(EINVAL);
	if (id->srq)
		return rdma_inline_end(ibv_post_srq_recv(id->srq, &wr, &refused), old_errno);
	return rdma_inline_end(id->qp ? ibv_post_recv(id->qp, &wr, &refused) : EINVAL, old_errno);
}

/**
 * rdma_post_sendv() - send one message from several buffers
 * @id: a connected id
 * @context: the completion's wr_id
 * @sgl: the buffers
 * @nsge: their number, at most the QP's max_send_sge
 * @flags: IBV_SEND_SIGNALED and the others of ibv_post_send(3)
 *
 * As rdma_post_send(), but the buffers are joined in order.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for posting.
 * See: rdma_get_send_comp(), rdma_post_recvv()
 */
static inline int rdma_post_sendv(struct rdma_cm_id *id, void *context, struct ibv_sge *sgl,
				  int nsge, int flags)
{
	struct ibv_send_wr wr;

	rdma_inline_wr(&wr, IBV_WR_SEND, context, sgl, nsge, flags);
	return rdma_inline_post(id, &wr);
}

/**
 * rdma_post_readv() - read the peer's memory into several buffers
 * @id: a connected id
 * @context: the completion's wr_id
 * @sgl: the buffers
 * @nsge: their number, at most the QP's max_send_sge
 * @flags: IBV_SEND_SIGNALED and the others of ibv_post_send(3)
 * @remote_addr: where to read
 * @rkey: the key of the peer's region
 *
 * As rdma_post_read(), but one range of the peer's memory fills the buffers in order.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for posting.
 * See: rdma_get_send_comp(), rdma_post_writev()
 */
static inline int rdma_post_readv(struct rdma_cm_id *id, void *context, struct ibv_sge *sgl,
				  int nsge, int flags, uint64_t remote_addr, uint32_t rkey)
{
	return rdma_inline_post_rdma(id, IBV_WR_RDMA_READ, context, sgl, nsge, flags, remote_addr,
				     rkey);
}

/**
 * rdma_post_writev() - write several buffers to the peer's memory
 * @id: a connected id
 * @context: the completion's wr_id
 * @sgl: the buffers
 * @nsge: their number, at most the QP's max_send_sge
 * @flags: IBV_SEND_SIGNALED and the others of ibv_post_send(3)
 * @remote_addr: where to write
 * @rkey: the key of the peer's region
 *
 * As rdma_post_write(), but the buffers are joined in order.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for posting.
 * See: rdma_get_send_comp(), rdma_post_readv()
 */
static inline int rdma_post_writev(struct rdma_cm_id *id, void *context, struct ibv_sge *sgl,
				   int nsge, int flags, uint64_t remote_addr, uint32_t rkey)
{
	return rdma_inline_post_rdma(id, IBV_WR_RDMA_WRITE, context, sgl, nsge, flags, remote_addr,
				     rkey);
}

/**
 * rdma_post_recv() - post a receive
 * @id: an id with an SRQ, which is preferred, or a QP
 * @context: the completion's wr_id
 * @addr: the buffer; on a UD QP the message starts 40 bytes in
 * @length: its size, below 4 GiB
 * @mr: a region that covers it
 *
 * Each message takes one receive, which must be large enough for it. Post it before the peer sends:
 * a message that comes too early waits for the receiver-not-ready timer (see rdma_connect()), is
 * dropped on a UD QP, and ends an iWARP connection. The buffer is the device's until
 * rdma_get_recv_comp() returns the completion.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for posting.
 * EINVAL: @mr does not cover the buffer.
 * See: rdma_post_recvv(), rdma_post_send(), rdma_reg_msgs(), ibv_post_recv(3)
 */
static inline int rdma_post_recv(struct rdma_cm_id *id, void *context, void *addr, size_t length,
				 struct ibv_mr *mr)
{
	const uintptr_t offset = mr ? (uintptr_t)addr - (uintptr_t)mr->addr : 0;
	struct ibv_sge sge;

	if (!mr || offset > mr->length || length > mr->length - offset)
		return rdma_seterrno(EINVAL);
	return rdma_inline_sge(&sge, addr, length, mr) ? -1 : rdma_post_recvv(id, context, &sge, 1);
}

/**
 * rdma_post_send() - send a message
 * @id: a connected id
 * @context: the completion's wr_id
 * @addr: the message
 * @length: its size, below 4 GiB
 * @mr: a region that covers it; may be NULL with IBV_SEND_INLINE
 * @flags: IBV_SEND_SIGNALED and the others of ibv_post_send(3)
 *
 * The peer needs a receive from rdma_post_recv(). Leave the buffer alone until rdma_get_send_comp()
 * returns the completion; with IBV_SEND_INLINE it is copied at once. A request that succeeds has a
 * completion only with IBV_SEND_SIGNALED, or if the QP has sq_sig_all.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for posting.
 * See: rdma_post_sendv(), rdma_post_ud_send(), rdma_reg_msgs()
 */
static inline int rdma_post_send(struct rdma_cm_id *id, void *context, void *addr, size_t length,
				 struct ibv_mr *mr, int flags)
{
	struct ibv_sge sge;

	if (rdma_inline_sge(&sge, addr, length, mr))
		return -1;
	return rdma_post_sendv(id, context, &sge, 1, flags);
}

/**
 * rdma_post_read() - read the peer's memory
 * @id: a connected id
 * @context: the completion's wr_id
 * @addr: the local buffer
 * @length: how much to read, below 4 GiB
 * @mr: a region that covers the buffer
 * @flags: IBV_SEND_SIGNALED and the others of ibv_post_send(3)
 * @remote_addr: where to read
 * @rkey: the key of the peer's region
 *
 * The peer's region must be from rdma_reg_read(), and the connection's initiator_depth must not be
 * 0. The peer's program takes no part. The data is there once rdma_get_send_comp() returns the
 * completion, whose status also reports a wrong address or key.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for posting.
 * See: rdma_connect(), rdma_post_readv(), rdma_post_write()
 */
static inline int rdma_post_read(struct rdma_cm_id *id, void *context, void *addr, size_t length,
				 struct ibv_mr *mr, int flags, uint64_t remote_addr, uint32_t rkey)
{
	struct ibv_sge sge;

	if (!mr || rdma_inline_sge(&sge, addr, length, mr))
		return rdma_seterrno(EINVAL);
	return rdma_post_readv(id, context, &sge, 1, flags, remote_addr, rkey);
}

/**
 * rdma_post_write() - write to the peer's memory
 * @id: a connected id
 * @context: the completion's wr_id
 * @addr: the data
 * @length: its size, below 4 GiB
 * @mr: a region that covers it; may be NULL with IBV_SEND_INLINE
 * @flags: IBV_SEND_SIGNALED and the others of ibv_post_send(3)
 * @remote_addr: where to write
 * @rkey: the key of the peer's region
 *
 * The peer's region must be from rdma_reg_write(). The peer's program is not told, and no receive
 * is used. Leave the buffer alone until rdma_get_send_comp() returns the completion.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for posting.
 * See: rdma_post_read(), rdma_post_writev()
 */
static inline int rdma_post_write(struct rdma_cm_id *id, void *context, void *addr, size_t length,
				  struct ibv_mr *mr, int flags, uint64_t remote_addr, uint32_t rkey)
{
	struct ibv_sge sge;

	if (rdma_inline_sge(&sge, addr, length, mr))
		return -1;
	return rdma_post_writev(id, context, &sge, 1, flags, remote_addr, rkey);
}

/**
 * rdma_post_ud_send() - send a datagram
 * @id: an id with a UD QP
 * @context: the completion's wr_id
 * @addr: the message
 * @length: its size, at most the path's MTU
 * @mr: a region that covers it; may be NULL with IBV_SEND_INLINE
 * @flags: IBV_SEND_SIGNALED and the others of ibv_post_send(3)
 * @ah: the peer's address handle
 * @remote_qpn: the peer's QP number
 *
 * The qkey is RDMA_UDP_QKEY; on AF_IB it is that of id->qp, which may be the service's own.
 *
 * The event that follows rdma_connect() or rdma_join_multicast() has the QP number, and the
 * attributes for ibv_create_ah(3), in param.ud.
 *
 * Return: 0, or -1 with errno set.
 * Errors: as for posting.
 * See: rdma_get_send_comp(), rdma_post_recv(), rdma_post_send()
 */
static inline int rdma_post_ud_send(struct rdma_cm_id *id, void *context, void *addr, size_t length,
				    struct ibv_mr *mr, int flags, struct ibv_ah *ah,
				    uint32_t remote_qpn)
{
	struct ibv_send_wr wr;
	struct ibv_sge sge;

	if (!id || !ah || rdma_inline_sge(&sge, addr, length, mr))
		return rdma_seterrno(EINVAL);
	rdma_inline_wr(&wr, IBV_WR_SEND, context, &sge, 1, flags);
	wr.wr.ud.ah = ah;
	wr.wr.ud.remote_qpn = remote_qpn;
	wr.wr.ud.remote_qkey = RDMA_UDP_QKEY;
	/* The top bit tells the device to use the sending QP's qkey. */
	if (id->route.addr.src_addr.sa_family == RDMA_INLINE_AF_IB)
		wr.wr.ud.remote_qkey |= 0x80000000U;
	return rdma_inline_post(id, &wr);
}

/**
 * rdma_get_send_comp() - wait for a send, read or write to complete
 * @id: an id whose send CQ the library made
 * @wc: receives the completion; check its status
 *
 * Polls id->send_cq, and sleeps on its channel while it is empty. The wr_id in @wc is the request's
 * context. No time-out applies, but rdma_disconnect() completes all requests, with
 * IBV_WC_WR_FLUSH_ERR. So does the peer's disconnect or death, if the id is synchronous.
 *
 * Return: 1, or -1 with errno set.
 * Errors: as for completions.
 * See: rdma_create_qp(), rdma_get_recv_comp(), rdma_post_send(), ibv_poll_cq(3)
 */
static inline int rdma_get_send_comp(struct rdma_cm_id *id, struct ibv_wc *wc)
{
	if (!id) {
		errno = EINVAL;
		return -1;
	}
	return rdma_inline_wait(id, id->send_cq, id->send_cq_channel, wc);
}

/**
 * rdma_get_recv_comp() - wait for a receive to complete
 * @id: an id whose receive CQ the library made
 * @wc: receives the completion; check its status
 *
 * Polls id->recv_cq, and sleeps on its channel while it is empty. The wr_id in @wc is the request's
 * context, and byte_len the message's length. No time-out applies, but rdma_disconnect() completes
 * all of a QP's requests, with IBV_WC_WR_FLUSH_ERR. So does the peer's disconnect or death, if the
 * id is synchronous.
 *
 * Return: 1, or -1 with errno set.
 * Errors: as for completions.
 * See: rdma_create_qp(), rdma_get_send_comp(), rdma_post_recv(), ibv_poll_cq(3)
 */
static inline int rdma_get_recv_comp(struct rdma_cm_id *id, struct ibv_wc *wc)
{
	if (!id) {
		errno = EINVAL;
		return -1;
	}
	return rdma_inline_wait(id, id->recv_cq, id->recv_cq_channel, wc);
}

#ifdef __cplusplus
}
#endif

#endif
