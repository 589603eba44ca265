// SPDX-License-Identifier: BSD-2-Clause
/* Unreliable datagrams and multicast. */
#include <string.h>

#include "scenario.h"

#define DATAGRAMS	 SHAPE(.datagrams = true)
#define MULTICAST_LID	 0xc123
#define MULTICAST_QPN	 0xffffff
#define IPV4_HEADER_SIZE 20

/* RoCE has no other kind of address. */
static void connect_globally(void)
{
	connect_pair(DATAGRAMS, DATAGRAMS);
	struct ibv_ah_attr address = address_of(&sender);

	address.is_global = 1;
	REQUIRE(sender.ah = ibv_create_ah(sender.pd, &address));
}

/* The room for the header stays, and counts. */
static void without_grh(int variant UNUSED)
{
	connect_pair(DATAGRAMS, DATAGRAMS);
	post_receive(&receiver, 11, 0, 64);
	post_send(&sender, 1, 5);
	expect_completions(&sender, "1 SEND");
	expect_completions(&receiver, "11 RECV len=45");
	expect_bytes(&receiver, GRH_SIZE, "abcde..");
	EXPECT_TRUE(receiver.last.slid == port_of(&sender).lid);
	EXPECT_TRUE(receiver.last.src_qp == sender.qp->qp_num);
}

/* Over IPv4, the last 20 bytes of the room hold the IP header. */
static void expect_header(void)
{
	const struct ibv_grh *grh = (const void *)receiver.bytes;
	const uint8_t *ip = (const uint8_t *)receiver.bytes + GRH_SIZE - IPV4_HEADER_SIZE;
	const union ibv_gid gid = address_of(&sender).grh.dgid;

	if (running_on(ROCE)) {
		expect("version, length and protocol", "45 17", "%x %d", ip[0], ip[9]);
		EXPECT_TRUE(memcmp(ip + 12, gid.raw + 12, 4) == 0);
		EXPECT_TRUE(memcmp(ip + 16, gid.raw + 12, 4) == 0);
	} else {
		expect("version and next header", "6 1b", "%x %x",
		       be32toh(grh->version_tclass_flow) >> 28, grh->next_hdr);
		EXPECT_TRUE(memcmp(&grh->sgid, &gid, sizeof(gid)) == 0);
		EXPECT_TRUE(memcmp(&grh->dgid, &gid, sizeof(gid)) == 0);
	}
}

static void with_grh_and_reply(int variant UNUSED)
{
	connect_globally();
	post_receive(&receiver, 11, 0, 64);
	post(&sender, request(&sender, 1, IBV_WR_SEND_WITH_IMM, 5));
	expect_completions(&sender, "1 SEND");
	expect_completions(&receiver, "11 RECV len=45 imm=1020304 grh");
	expect_bytes(&receiver, GRH_SIZE, "abcde..");
	expect_header();

	receiver.peer.qp_num = receiver.last.src_qp;
	REQUIRE(receiver.ah = ibv_create_ah_from_wc(receiver.pd, &receiver.last,
						    (void *)receiver.bytes, PORT));
	post_receive(&sender, 2, 0, 64);
	post_send(&receiver, 12, 0);
	expect_completions(&receiver, "12 SEND");
	expect_completions(&sender, "2 RECV len=40 grh");
}

/* With its top bit set, a request's qkey stands for the QP's own. */
static void qkeys(int variant UNUSED)
{
	connect_globally();
	struct request wrong = request(&sender, 1, IBV_WR_SEND, 1);
	struct request own = request(&sender, 2, IBV_WR_SEND, 2);

	post_receive(&receiver, 11, 0, 64);
	wrong.wr.wr.ud.remote_qkey = QKEY + 1;
	post(&sender, wrong);
	expect_completions(&sender, "1 SEND");
	expect_completions(&receiver, "none");
	expect_trace("qkey");
	own.wr.wr.ud.remote_qkey = 0x80000000;
	post(&sender, own);
	expect_completions(&sender, "2 SEND");
	expect_completions(&receiver, "11 RECV len=42 grh");
}

static void up_to_the_mtu(int variant UNUSED)
{
	connect_globally();
	const uint32_t mtu = 128U << port_of(&sender).active_mtu;

	post_receive(&receiver, 11, 0, MEMORY_SIZE);
	post_receive(&receiver, 12, 0, MEMORY_SIZE);
	post_send(&sender, 1, mtu);
	expect_completions(&sender, "1 SEND");
	expect_completions(&receiver,
			   running_on(ROCE) ? "11 RECV len=1064 grh" : "11 RECV len=2088 grh");
	EXPECT_TRUE(memcmp(receiver.bytes + GRH_SIZE, sender.bytes, mtu) == 0);
	EXPECT_CALL(try_post(&sender, request(&sender, 2, IBV_WR_SEND, mtu + 1)), "0");
	expect_completions(&sender, "2 LOC_LEN_ERR");
	expect_completions(&receiver, "none");
	expect_trace("MTU");
}

/* The sender never learns of a dropped datagram, and nothing is kept for later. */
static void dropped(int no_such_qp)
{
	connect_globally();
	struct request lost = request(&sender, 1, IBV_WR_SEND, 1);

	if (no_such_qp)
		lost.wr.wr.ud.remote_qpn ^= 0x4000;
	post(&sender, lost);
	expect_completions(&sender, "1 SEND");
	/*
	 * Datagrams keep their order here, so once this one has arrived the first has been dropped.
	 */
	post_receive(&sender, 3, 100, 64);
	lost.wr.wr.ud.remote_qpn = sender.qp->qp_num;
	lost.wr.send_flags = 0;
	post(&sender, lost);
	expect_completions(&sender, "3 RECV len=41 grh");
	expect_trace(no_such_qp ? "QP" : "no receive");

	post_receive(&receiver, 11, 0, 64);
	post_send(&sender, 2, 2);
	expect_completions(&sender, "2 SEND");
	expect_completions(&receiver, "11 RECV len=42 grh");
}

static void no_room_for_grh(int variant UNUSED)
{
	connect_globally();
	post_receive(&receiver, 11, 0, GRH_SIZE + 7);
	post_send(&sender, 1, 8);
	expect_completions(&sender, "1 SEND");
	expect_completions(&receiver, "11 LOC_LEN_ERR");
	expect_bytes(&receiver, GRH_SIZE + 7, "..");
	expect_state(&sender, "RTS");
	expect_trace("receive");
}

/* Only the send queue stops, and it can be started again. */
static void send_queue_error(int variant UNUSED)
{
	const struct transition resume = { { .qp_state = IBV_QPS_RTS }, IBV_QP_STATE };

	connect_globally();
	struct request wrong = request(&sender, 1, IBV_WR_SEND, 8);

	wrong.sges[0].lkey ^= 0x5500;
	post(&sender, wrong);
	expect_completions(&sender, "1 LOC_PROT_ERR");
	expect_state(&sender, "SQE");
	expect_trace("lkey");
	EXPECT_CALL(modify(&sender, resume), "0");
}

static void rdma_on_datagrams(int variant UNUSED)
{
	connect_globally();
	expect_error("posting", "EINVAL",
		     try_post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 8)));
	expect_trace("opcode|UD");
}

static void multicast(int variant UNUSED)
{
	/* Every host is in this group, so the IP stack below Soft-RoCE lets it through. */
	const union ibv_gid on_roce = { .raw = { [10] = 0xff, 0xff, 224, 0, 0, 1 } };
	const union ibv_gid on_infiniband = { .raw = { 0xff, 0x12, 0x40, 0x1b, 0xff,
						       0xff, [15] = 3 } };
	const union ibv_gid *group = running_on(ROCE) ? &on_roce : &on_infiniband;
	struct end second = { .name = "second receiver" };

	connect_pair(DATAGRAMS, DATAGRAMS);
	open_end(&second, DATAGRAMS);
	bring_up(&second, IBV_QPS_RTR);
	struct ibv_ah_attr address = address_of(&sender);

	address.is_global = 1;
	address.grh.dgid = *group;
	address.dlid = MULTICAST_LID;
	REQUIRE(sender.ah = ibv_create_ah(sender.pd, &address));
	sender.peer.qp_num = MULTICAST_QPN;
	for (int i = 0; i < 3; i++) {
		post_receive(&receiver, 11 + i, 0, 64);
		post_receive(&second, 21 + i, 0, 64);
	}
	EXPECT_CALL(ibv_attach_mcast(receiver.qp, group, MULTICAST_LID), "0");
	EXPECT_CALL(ibv_attach_mcast(receiver.qp, group, MULTICAST_LID), "0");
	EXPECT_CALL(ibv_attach_mcast(second.qp, group, MULTICAST_LID), "0");
	post_send(&sender, 1, 3);
	expect_completions(&sender, "1 SEND");
	expect_completions(&second, "21 RECV len=43 grh");
	expect_completions(&receiver, "11 RECV len=43 grh");
	expect_bytes(&second, GRH_SIZE, "abc.");

	EXPECT_CALL(ibv_destroy_qp(receiver.qp), "EBUSY");
	expect_trace("multicast|group");
	EXPECT_CALL(ibv_detach_mcast(receiver.qp, group, MULTICAST_LID), "0");
	EXPECT_CALL(ibv_detach_mcast(receiver.qp, group, MULTICAST_LID), "EINVAL");
	post_send(&sender, 2, 4);
	expect_completions(&second, "22 RECV len=44 grh");
	expect_completions(&receiver, "none");
	EXPECT_CALL(ibv_destroy_qp(receiver.qp), "0");
}

static void wrong_attachments(int variant UNUSED)
{
	const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 3 } };
	const union ibv_gid unicast = { .raw = { 0xfe, 0x80, [15] = 3 } };

	open_pair(PLAIN, DATAGRAMS);
	EXPECT_CALL(ibv_attach_mcast(sender.qp, &group, MULTICAST_LID), "EINVAL");
	expect_trace("UD");
	EXPECT_CALL(ibv_attach_mcast(receiver.qp, &unicast, MULTICAST_LID), "EINVAL");
	expect_trace("multicast");
}

const struct scenario datagram_scenarios[] = {
	SCENARIO(without_grh, 1, INFINIBAND),
	SCENARIO(with_grh_and_reply, 1, ALL),
	SCENARIO(qkeys, 1, ALL),
	SCENARIO(up_to_the_mtu, 1, ALL),
	SCENARIO(dropped, 2, ALL),
	SCENARIO(no_room_for_grh, 1, ALL),
	SCENARIO(send_queue_error, 1, ALL),
	SCENARIO(rdma_on_datagrams, 1, ALL),
	SCENARIO(multicast, 1, ALL),
	SCENARIO(wrong_attachments, 1, ALL),
	{ 0 },
};
