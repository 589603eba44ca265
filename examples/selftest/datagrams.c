// SPDX-License-Identifier: BSD-2-Clause
/* The checks of UD. A datagram may be lost, so it is repeated until the receiver has told of it. */
#include <endian.h>
#include <sys/param.h>

#include "side.h"

#define GRH_SIZE sizeof(struct ibv_grh)
/* Every multicast group carries this much. */
#define SMALLEST_MTU 256
#define LARGEST_MTU  4096
/* The size of the datagrams that carry a wrong qkey. */
#define DECOY_SIZE 7
/* A qkey with its top bit set is privileged. */
#define QKEY_MASK 0x7fffffff
/* 239.192.0.0/16 and ff15::/16 are for use within one site. */
#define IPV4_GROUPS 0xefc00000
#define IPV6_GROUPS 0xff15

static struct ibv_send_wr addressed(struct ibv_ah *ah, uint32_t qp_number, uint32_t qkey)
{
	attempt_check(!ah);
	return (struct ibv_send_wr){ .opcode = IBV_WR_SEND, .wr.ud = { ah, qp_number, qkey } };
}

/* To the service or the group that the latest event described. */
static struct ibv_send_wr addressed_by_event(struct side *side)
{
	attempt_step("create an address handle");
	return addressed(ibv_create_ah(side->id->pd, &side->ud.ah_attr), side->ud.qp_num,
			 side->ud.qkey);
}

static void send_datagrams(struct side *side, struct ibv_send_wr request, uint32_t size,
			   bool with_decoy)
{
	struct ibv_send_wr decoy = request;

	attempt_step("deliver a datagram");
	decoy.wr.ud.remote_qkey ^= 1;
	fill_message(side, side->out, size);
	await_other_side(side);
	do {
		if (with_decoy)
			perform(side, decoy, side->out, DECOY_SIZE);
		perform(side, request, side->out, size);
	} while (!has_spoken(side));
	hear(side, 0);
}

/* A member of a group also gets its own datagrams, and any stranger's. */
static struct ibv_wc receive_datagram(struct side *side, uint32_t size, bool is_multicast)
{
	struct ibv_wc completion;

	attempt_step("receive a datagram");
	post_receive(side);
	await_other_side(side);
	while ((completion = await_receive(side)).byte_len != GRH_SIZE + size) {
		if (completion.byte_len == GRH_SIZE + DECOY_SIZE && side->qkey)
			fail_with("one with a wrong qkey was delivered");
		if (!is_multicast)
			fail_with("%u bytes came instead of %zu, with the GRH", completion.byte_len,
				  GRH_SIZE + size);
		post_receive(side);
	}
	verify_message(side, side->in + GRH_SIZE, size);
	tell(side, 0);
	return completion;
}

static uint32_t agree_on_size(struct side *side)
{
	const struct rdma_route *route = &side->id->route;
	uint32_t own = side->path->port.mtu, other;

	if (route->num_paths)
		own = MIN(own, mtu_bytes(route->path_rec->mtu));
	other = (uint32_t)exchange(side, own, LARGEST_MTU);
	return MIN(own, MAX(other, SMALLEST_MTU));
}

static void exchange_datagrams(struct side *side)
{
	const uint32_t size = agree_on_size(side);
	struct ibv_send_wr request;

	if (side->is_listener) {
		struct ibv_wc completion = receive_datagram(side, size, false);

		attempt_step("create an address handle for the answer");
		request = addressed(ibv_create_ah_from_wc(side->id->pd, &completion,
							  (void *)side->in, side->id->port_num),
				    completion.src_qp, side->qkey ? side->qkey : RDMA_UDP_QKEY);
		send_datagrams(side, request, size, side->qkey);
	} else {
		request = addressed_by_event(side);
		send_datagrams(side, request, size, side->qkey);
		receive_datagram(side, size, false);
	}
	set_fact(side->remark, "%u bytes", size);
	ibv_destroy_ah(request.wr.ud.ah);
	close_side(side);
}

static void use_datagrams(struct side *side)
{
	side->space = RDMA_PS_UDP;
	side->qp_type = IBV_QPT_UD;
}

void check_datagrams(struct side *side)
{
	use_datagrams(side);
	connect_sides(side);
	exchange_datagrams(side);
}

void check_qkey(struct side *side)
{
	/* The bit makes it differ from 0 and from the default. */
	const uint32_t qkey = (side->seed & QKEY_MASK) | 1U << 30;
	struct ibv_qp_init_attr ignored;
	struct ibv_qp_attr attr;

	use_datagrams(side);
	/* The connecting side names none, and has to adopt the service's. */
	side->qkey = side->is_listener ? qkey : 0;
	connect_sides(side);
	side->qkey = qkey;

	attempt_step("set the qkey");
	attempt_check(rdma_seterrno(ibv_query_qp(side->id->qp, &attr, IBV_QP_QKEY, &ignored)));
	if (attr.qkey != qkey)
		fail_with("the QP has %#x instead of %#x", attr.qkey, qkey);
	if (!side->is_listener && side->ud.qkey != qkey)
		fail_with("the event has %#x instead of %#x", side->ud.qkey, qkey);
	exchange_datagrams(side);
}

static union address group_address(const struct side *side)
{
	union address group = { .ipv6.sin6_family = side->own.any.sa_family };
	const uint16_t number = (uint16_t)side->seed;

	if (group.any.sa_family == AF_INET) {
		group.ipv4.sin_addr.s_addr = htobe32(IPV4_GROUPS | number);
	} else {
		group.ipv6.sin6_addr.s6_addr16[0] = htobe16(IPV6_GROUPS);
		group.ipv6.sin6_addr.s6_addr16[7] = htobe16(number);
	}
	return group;
}

void check_multicast(struct side *side)
{
	union address group = group_address(side);
	struct ibv_send_wr request;

	use_datagrams(side);
	bind_id(side);
	create_qp(side);
	attempt_step("join the group");
	attempt_check(rdma_join_multicast(side->id, &group.any, NULL));
	await_event(side, RDMA_CM_EVENT_MULTICAST_JOIN);
	request = addressed_by_event(side);

	/* The size tells the two senders apart. */
	if (side->is_listener) {
		receive_datagram(side, SMALLEST_MTU, true);
		send_datagrams(side, request, SMALLEST_MTU - 1, false);
	} else {
		send_datagrams(side, request, SMALLEST_MTU, false);
		receive_datagram(side, SMALLEST_MTU - 1, true);
	}
	attempt_step("leave the group");
	attempt_check(rdma_leave_multicast(side->id, &group.any));
	ibv_destroy_ah(request.wr.ud.ah);
	close_side(side);
}
