/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Short forms of the common verbs, on the QP, SRQ, CQs and PD of an id.
 *
 * Unless stated otherwise a call returns 0, or -1 with errno set; EINVAL if the id lacks the
 * object that the call needs. A posted request's context comes back as wr_id in its completion.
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
 * The id's QP will use it. An IBV_QPT_XRC_RECV id gets an XRC SRQ, with a receive CQ.
 *
 * Return: 0, or -1 with errno set, by the verbs call if one failed.
 */
int rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr);

/**
 * rdma_create_srq_ex() - create the id's shared receive queue from extended attributes
 * @id: an id with a device and no SRQ
 * @attr: must include IBV_SRQ_INIT_ATTR_TYPE; receives the sizes granted, and the default PD,
 *	XRC domain and CQ where those were missing
 *
 * Return: 0, or -1 with errno set, by the verbs call if one failed.
 */
int rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr);

/**
 * rdma_destroy_srq() - destroy the id's shared receive queue
 * @id: an id whose QP is gone, or NULL
 *
 * The CQs and completion channels that the library made go too.
 */
void rdma_destroy_srq(struct rdma_cm_id *id);

/**
 * rdma_seterrno() - convert the result of a verbs call
 * @ret: 0, or an errno value
 *
 * Return: 0, or -1 with errno set to @ret.
 */
static inline int rdma_seterrno(int ret)
{
	if (ret == 0)
		return 0;
	errno = ret;
	return -1;
}

/* Names that start with rdma_inline_ are this header's own. */

static inline struct ibv_mr *rdma_inline_reg(struct rdma_cm_id *id, void *addr, size_t length,
					     unsigned int remote_access)
{
	if (!id || !id->pd) {
		errno = EINVAL;
		return NULL;
	}
	/* The function itself, since the macro of this name is for flags that we never pass. */
	return (ibv_reg_mr)(id->pd, addr, length, (int)(IBV_ACCESS_LOCAL_WRITE | remote_access));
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
	struct ibv_send_wr *refused;

	if (!id || !id->qp || (wr->num_sge && !wr->sg_list))
		return rdma_seterrno(EINVAL);
	return rdma_seterrno(ibv_post_send(id->qp, wr, &refused));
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

static inline int rdma_inline_wait(struct ibv_cq *cq, struct ibv_comp_channel *channel,
				   struct ibv_wc *wc)
{
	int armed = 0;

	if (!cq || !channel || !wc)
		return rdma_seterrno(EINVAL);

	/* Poll again after arming: a completion that came in between raises no event. */
	for (;; armed = !armed) {
		const int found = ibv_poll_cq(cq, 1, wc);
		struct ibv_cq *woken;
		void *woken_context;

		if (found > 0)
			return found;
		if (found < 0)
			return rdma_seterrno(found == -1 ? EIO : -found);

		if (!armed) {
			if (rdma_seterrno(ibv_req_notify_cq(cq, 0)))
				return -1;
		} else {
			if (ibv_get_cq_event(channel, &woken, &woken_context))
				return -1;
			ibv_ack_cq_events(woken, 1);
		}
	}
}

/**
 * rdma_reg_msgs() - register memory for local use
 * @id: an id with a device
 * @addr: the buffer
 * @length: its size
 *
 * Suits sends and receives, and the local side of RDMA reads and writes.
 *
 * Return: the region, or NULL with errno set.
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
 * Return: the region, or NULL with errno set.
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
 * Return: the region, or NULL with errno set.
 */
static inline struct ibv_mr *rdma_reg_write(struct rdma_cm_id *id, void *addr, size_t length)
{
	return rdma_inline_reg(id, addr, length, IBV_ACCESS_REMOTE_WRITE);
}

/**
 * rdma_dereg_mr() - release registered memory
 * @mr: the region
 *
 * Return: 0, or -1 with errno set.
 */
static inline int rdma_dereg_mr(struct ibv_mr *mr)
{
	return rdma_seterrno(mr ? ibv_dereg_mr(mr) : EINVAL);
}

/**
 * rdma_post_recvv() - post a receive into several buffers
 * @id: an id with an SRQ, which is preferred, or a QP
 * @context: the completion's wr_id
 * @sgl: the buffers
 * @nsge: their number
 *
 * Return: 0, or -1 with errno set.
 */
static inline int rdma_post_recvv(struct rdma_cm_id *id, void *context, struct ibv_sge *sgl,
				  int nsge)
{
	struct ibv_recv_wr wr = { (uintptr_t)context, NULL, sgl, nsge };
	struct ibv_recv_wr *refused;

	if (!id || (nsge && !sgl))
		return rdma_seterrno(EINVAL);
	if (id->srq)
		return rdma_seterrno(ibv_post_srq_recv(id->srq, &wr, &refused));
	return rdma_seterrno(id->qp ? ibv_post_recv(id->qp, &wr, &refused) : EINVAL);
}

/**
 * rdma_post_sendv() - send one message from several buffers
 * @id: a connected id
 * @context: the completion's wr_id
 * @sgl: the buffers
 * @nsge: their number
 * @flags: enum ibv_send_flags
 *
 * Return: 0, or -1 with errno set.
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
 * @nsge: their number
 * @flags: enum ibv_send_flags
 * @remote_addr: where to read
 * @rkey: the key of the peer's region
 *
 * Return: 0, or -1 with errno set.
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
 * @nsge: their number
 * @flags: enum ibv_send_flags
 * @remote_addr: where to write
 * @rkey: the key of the peer's region
 *
 * Return: 0, or -1 with errno set.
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
 * @length: its size
 * @mr: a region that covers it
 *
 * Return: 0, or -1 with errno set.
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
 * @length: its size
 * @mr: a region that covers it; may be NULL with IBV_SEND_INLINE
 * @flags: enum ibv_send_flags
 *
 * Return: 0, or -1 with errno set.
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
 * @length: how much to read
 * @mr: a region that covers the buffer
 * @flags: enum ibv_send_flags
 * @remote_addr: where to read
 * @rkey: the key of the peer's region
 *
 * Return: 0, or -1 with errno set.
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
 * @length: its size
 * @mr: a region that covers it; may be NULL with IBV_SEND_INLINE
 * @flags: enum ibv_send_flags
 * @remote_addr: where to write
 * @rkey: the key of the peer's region
 *
 * Return: 0, or -1 with errno set.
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
 * @flags: enum ibv_send_flags
 * @ah: the peer's address handle
 * @remote_qpn: the peer's QP number
 *
 * The qkey is RDMA_UDP_QKEY; on AF_IB it is that of id->qp, which may be the service's own.
 *
 * Return: 0, or -1 with errno set.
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
 * Return: 1, or -1 with errno set.
 */
static inline int rdma_get_send_comp(struct rdma_cm_id *id, struct ibv_wc *wc)
{
	return id ? rdma_inline_wait(id->send_cq, id->send_cq_channel, wc) : rdma_seterrno(EINVAL);
}

/**
 * rdma_get_recv_comp() - wait for a receive to complete
 * @id: an id whose receive CQ the library made
 * @wc: receives the completion; check its status
 *
 * Return: 1, or -1 with errno set.
 */
static inline int rdma_get_recv_comp(struct rdma_cm_id *id, struct ibv_wc *wc)
{
	return id ? rdma_inline_wait(id->recv_cq, id->recv_cq_channel, wc) : rdma_seterrno(EINVAL);
}

#ifdef __cplusplus
}
#endif

#endif
