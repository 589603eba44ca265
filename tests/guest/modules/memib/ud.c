// SPDX-License-Identifier: GPL-2.0
/* Delivery of datagrams: to a QP, to a group, or to the subnet administrator. */
#include <rdma/ib_hdrs.h>
#include <rdma/ib_pack.h>

#include "multicast.h"
#include "sa.h"

/* In a send's qkey, this bit stands for the qkey of the sending QP. */
#define USE_OWN_QKEY BIT(31)

/* The one datagram in flight; the lock lets only one QP send at a time. */
static struct {
	struct ib_wc wc; /* as a receiver will see it */
	u16 pkey;
	u32 qkey;
	u32 length;
	bool solicited;
	struct ib_grh grh;
	union {
		struct sa_mad mad;
		u8 bytes[SZ_4K];
	};
} datagram;

static bool put_bytes(const struct memib_buffer *target, u32 offset, void *bytes, u32 length)
{
	const struct memib_buffer source = { .direct = bytes };

	return memib_copy(target, offset, &source, length) == MEMIB_COPIED;
}

/* A receive always leaves room for the GRH. */
static enum ib_wc_status fill_receive(struct memib_qp *qp)
{
	const struct memib_buffer target = memib_receive_buffer(qp);

	if (datagram.wc.byte_len > memib_next_receive(qp)->length)
		return IB_WC_LOC_LEN_ERR;
	if ((datagram.wc.wc_flags & IB_WC_GRH) &&
	    !put_bytes(&target, 0, &datagram.grh, sizeof(datagram.grh)))
		return IB_WC_LOC_PROT_ERR;
	if (!put_bytes(&target, sizeof(datagram.grh), datagram.bytes, datagram.length))
		return IB_WC_LOC_PROT_ERR;
	return IB_WC_SUCCESS;
}

/* The GSI QP belongs to every partition of its port. */
static int match_pkey(const struct memib_qp *qp)
{
	if (qp->ib.qp_type != IB_QPT_UD)
		return memib_port_match_pkey(memib_qp_port(qp), datagram.pkey);
	return memib_pkeys_match(memib_qp_pkey(qp), datagram.pkey) ? qp->attr.pkey_index : -ENOENT;
}

static void deliver(struct memib_qp *qp)
{
	struct ib_wc wc = datagram.wc;
	int pkey_index;

	if (!qp || qp->ib.qp_type == IB_QPT_RC || !memib_can_receive(qp))
		return;
	pkey_index = match_pkey(qp);
	if (pkey_index < 0)
		return;
	wc.pkey_index = pkey_index;
	if (datagram.qkey != qp->attr.qkey) {
		memib_counters[MEMIB_QKEY_DROPS]++;
		return;
	}
	if (!memib_next_receive(qp))
		return;
	wc.status = fill_receive(qp);
	memib_complete_receive(qp, &wc, datagram.solicited);
}

static void ask_administrator(struct memib_qp *qp)
{
	if (datagram.length != sizeof(datagram.mad) ||
	    !memib_sa_answer(&datagram.mad, memib_qp_port(qp)))
		return;
	datagram.wc.slid = MEMIB_SM_LID;
	datagram.wc.src_qp = be32_to_cpu(IB_QP1);
	datagram.pkey |= MEMIB_FULL_MEMBER;
	datagram.wc.wc_flags &= IB_WC_GRH;
	swap(datagram.grh.sgid, datagram.grh.dgid);
	do
		deliver(qp);
	while (memib_sa_next_segment(&datagram.mad, memib_qp_port(qp)));
}

static void send_to_qp(struct memib_qp *qp, const struct rdma_ah_attr *address)
{
	if (qp && memib_port_accepts(memib_qp_port(qp), address))
		deliver(qp);
}

static void send_to_group(struct memib_qp *qp)
{
	memib_counters[MEMIB_MULTICAST_SENDS]++;
	if (qp->ib.uobject)
		memib_counters[MEMIB_USER_MULTICAST_SENDS]++;
	if (datagram.wc.wc_flags & IB_WC_GRH)
		memib_multicast(memib_qp_port(qp), &datagram.grh.dgid, deliver);
}

static void write_grh(const struct memib_port *port, const struct ib_global_route *route)
{
	datagram.wc.wc_flags |= IB_WC_GRH;
	datagram.grh = (struct ib_grh){
		.version_tclass_flow = cpu_to_be32(IB_GRH_VERSION << IB_GRH_VERSION_SHIFT |
						   route->traffic_class << IB_GRH_TCLASS_SHIFT |
						   (route->flow_label & IB_GRH_FLOW_MASK)),
		.paylen = cpu_to_be16(IB_BTH_BYTES + IB_DETH_BYTES + ALIGN(datagram.length, 4) +
				      IB_ICRC_BYTES),
		.next_hdr = IB_GRH_NEXT_HDR,
		.hop_limit = route->hop_limit,
		.sgid = port->gid,
		.dgid = route->dgid,
	};
}

static void write_headers(const struct memib_qp *qp, const struct memib_request *send,
			  const struct ib_ud_wr *wr)
{
	const struct rdma_ah_attr *address = &to_memib(ah, wr->ah)->attr;
	const struct memib_port *port = memib_qp_port(qp);

	datagram.pkey = qp->ib.qp_type == IB_QPT_GSI ? memib_port_pkey(port, wr->pkey_index)
						     : memib_qp_pkey(qp);
	datagram.qkey = wr->remote_qkey & USE_OWN_QKEY ? qp->attr.qkey : wr->remote_qkey;
	datagram.length = send->length;
	datagram.solicited = send->flags & IB_SEND_SOLICITED;
	datagram.wc = (struct ib_wc){
		.opcode = IB_WC_RECV,
		.byte_len = sizeof(datagram.grh) + send->length,
		.src_qp = qp->ib.qp_num,
		.slid = port->lid,
		.sl = rdma_ah_get_sl(address),
		.wc_flags = send->opcode == IB_WR_SEND_WITH_IMM ? IB_WC_WITH_IMM : 0,
		.ex.imm_data = send->immediate,
	};
	if (rdma_ah_get_ah_flags(address) & IB_AH_GRH)
		write_grh(port, rdma_ah_read_grh(address));
}

/* As on a wire, a datagram that nobody receives still counts as sent. */
enum ib_wc_status memib_ud_send(struct memib_qp *qp, const struct memib_request *send,
				const struct ib_ud_wr *wr)
{
	const struct memib_buffer source = memib_request_buffer(qp->ib.pd, send, 0);
	const struct memib_buffer payload = { .direct = datagram.bytes };
	const struct rdma_ah_attr *address = &to_memib(ah, wr->ah)->attr;
	u16 dlid = rdma_ah_get_dlid(address);

	if (send->length > ib_mtu_enum_to_int(memib_port_mtu()))
		return IB_WC_LOC_LEN_ERR;
	if (memib_copy(&payload, 0, &source, send->length) != MEMIB_COPIED)
		return IB_WC_LOC_PROT_ERR;
	if (qp->ib.qp_type == IB_QPT_SMI || !memib_port_works(memib_qp_port(qp)))
		return IB_WC_SUCCESS;
	write_headers(qp, send, wr);
	if (dlid >= be16_to_cpu(IB_MULTICAST_LID_BASE))
		send_to_group(qp);
	else if (dlid == MEMIB_SM_LID)
		ask_administrator(qp);
	else
		send_to_qp(memib_find_qp(dlid, wr->remote_qpn), address);
	return IB_WC_SUCCESS;
}
