// SPDX-License-Identifier: BSD-2-Clause
/* XRC, which no device of the guest has. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "peer.h"
#include "scenario.h"

enum {
	SEVERAL_PACKETS = 100000
};

#define LARGE SHAPE(.memory_size = SEVERAL_PACKETS)

struct srq_info {
	uint32_t number;
	struct qp_info memory;
};

static struct ibv_xrcd *domain;

static struct ibv_xrcd *open_domain(const struct end *end, int fd)
{
	struct ibv_xrcd_init_attr attr = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd,
					   O_CREAT };
	struct ibv_xrcd *opened = ibv_open_xrcd(end->context, &attr);

	REQUIRE(opened);
	return opened;
}

static struct srq_info add_srq(struct end *end, struct ibv_xrcd *xrcd)
{
	struct ibv_srq_init_attr_ex attr = { .attr = { .max_wr = MAX_DEPTH, .max_sge = 1 },
					     .comp_mask = IBV_SRQ_INIT_ATTR_TM - 1,
					     .srq_type = IBV_SRQT_XRC,
					     .pd = end->pd,
					     .xrcd = xrcd,
					     .cq = end->cq };
	struct srq_info info = { .memory = qp_info_of(end) };

	REQUIRE(end->srq = ibv_create_srq_ex(end->context, &attr));
	REQUIRE(ibv_get_srq_num(end->srq, &info.number) == 0);
	return info;
}

static void connect_xrc(int file)
{
	struct ibv_qp_init_attr_ex receiving = { .qp_type = IBV_QPT_XRC_RECV,
						 .comp_mask = IBV_QP_INIT_ATTR_XRCD };
	struct ibv_qp_init_attr sending;

	open_pair(LARGE, LARGE);
	receiving.xrcd = domain = open_domain(&receiver, file);
	sending = qp_attributes(&sender);
	sending.qp_type = IBV_QPT_XRC_SEND;
	REQUIRE(sender.qp = ibv_create_qp(sender.pd, &sending));
	REQUIRE(receiver.qp = ibv_create_qp_ex(receiver.context, &receiving));
	sender.peer = qp_info_of(&receiver);
	receiver.peer = qp_info_of(&sender);
	bring_up(&sender, IBV_QPS_RTS);
	bring_up(&receiver, IBV_QPS_RTR);
}

static void post_to(struct srq_info srq, uint64_t id, enum ibv_wr_opcode opcode, uint32_t length)
{
	struct request to_srq;

	sender.peer.address = srq.memory.address;
	sender.peer.rkey = srq.memory.rkey;
	to_srq = request(&sender, id, opcode, length);
	to_srq.wr.qp_type.xrc.remote_srqn = srq.number;
	post(&sender, to_srq);
}

static void xrc_operations(int variant UNUSED)
{
	struct srq_info srq;

	connect_xrc(-1);
	srq = add_srq(&receiver, domain);
	post_to(srq, 1, IBV_WR_SEND, 3);
	expect_completions(&sender, "none");
	post_receive(&receiver, 11, 100, 8);
	post_to(srq, 2, IBV_WR_RDMA_WRITE, 2);
	post_to(srq, 3, IBV_WR_RDMA_READ, 4);
	expect_completions(&sender, "1 SEND, 2 RDMA_WRITE, 3 RDMA_READ len=4");
	expect_completions(&receiver, "11 RECV len=3");
	expect_bytes(&receiver, 100, "abc.");
	expect_bytes(&sender, 0, "ab..e");
	EXPECT_CALL(try_receive(&sender, 4, NULL, 0), "EINVAL");
	EXPECT_CALL(try_post(&receiver, request(&receiver, 12, IBV_WR_SEND, 0)), "EINVAL");
}

static void xrc_wrong_srq(int is_destroyed)
{
	struct srq_info srq;

	connect_xrc(-1);
	srq = add_srq(&receiver, is_destroyed ? domain : open_domain(&receiver, -1));
	if (is_destroyed)
		EXPECT_CALL(ibv_destroy_srq(receiver.srq), "0");
	post_to(srq, 1, IBV_WR_SEND, 3);
	expect_completions(&sender, "1 REM_INV_REQ_ERR");
	expect_trace(is_destroyed ? "no XRC SRQ has" : "different XRC domains");
	expect_state(&receiver, "ERR");
}

static struct ibv_qp *open_qp(struct ibv_xrcd *xrcd, uint32_t number)
{
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = number,
		.xrcd = xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	return ibv_open_qp(xrcd->context, &attr);
}

static void xrc_opened_qp(int variant UNUSED)
{
	struct ibv_qp *opened;
	struct srq_info srq;
	uint32_t number;

	connect_xrc(-1);
	srq = add_srq(&receiver, domain);
	number = receiver.qp->qp_num;
	EXPECT_NEW(open_qp(open_domain(&receiver, -1), number), "EINVAL");
	REQUIRE(opened = open_qp(domain, number));
	EXPECT_CALL(ibv_destroy_qp(receiver.qp), "0");
	receiver.qp = opened;
	expect_state(&receiver, "RTR");
	post_to(srq, 1, IBV_WR_RDMA_WRITE, 2);
	expect_completions(&sender, "1 RDMA_WRITE");
	EXPECT_CALL(ibv_destroy_qp(opened), "0");
	EXPECT_NEW(open_qp(domain, number), "EINVAL");
	EXPECT_CALL(ibv_close_xrcd(domain), "EBUSY");
	EXPECT_CALL(ibv_destroy_srq(receiver.srq), "0");
	EXPECT_CALL(ibv_close_xrcd(domain), "0");
}

static void serve_an_srq(int file, int line)
{
	const uint32_t target = sender.peer.qp_num;
	struct srq_info srq;
	struct ibv_wc wc;

	REQUIRE(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
	receiver.srq = NULL;
	open_end(&receiver, LARGE);
	domain = open_domain(&receiver, file);
	REQUIRE(open_qp(domain, target));
	srq = add_srq(&receiver, domain);
	post_receive(&receiver, 11, 0, SEVERAL_PACKETS);
	REQUIRE(write(line, &srq, sizeof(srq)) == sizeof(srq));
	while (!ibv_poll_cq(receiver.cq, 1, &wc))
		sleep_ms(1);
	REQUIRE(!wc.status && wc.byte_len == SEVERAL_PACKETS && wc.qp_num == target);
	REQUIRE(memcmp(receiver.bytes, sender.bytes, SEVERAL_PACKETS) == 0);
	REQUIRE(write(line, "", 1) == 1);
	sleep_for_good();
}

static void xrc_srq_of_another_process(int shares_domain)
{
	FILE *file = tmpfile();
	struct srq_info near, far;
	int line[2];
	pid_t peer;
	char done;

	REQUIRE(file && pipe(line) == 0);
	connect_xrc(fileno(file));
	near = add_srq(&receiver, domain);
	REQUIRE((peer = fork()) >= 0);
	if (!peer)
		serve_an_srq(shares_domain ? fileno(file) : -1, line[1]);
	close(line[1]);
	REQUIRE(read(line[0], &far, sizeof(far)) == sizeof(far));
	post_to(near, 1, IBV_WR_RDMA_WRITE, 1);
	post_to(far, 2, IBV_WR_SEND, SEVERAL_PACKETS);
	post_to(near, 3, IBV_WR_RDMA_WRITE, 2);
	if (shares_domain) {
		expect_completions(&sender, "1 RDMA_WRITE, 2 SEND, 3 RDMA_WRITE");
		EXPECT_TRUE(read(line[0], &done, 1) == 1);
		far.memory.address += 3;
		post_to(far, 4, IBV_WR_RDMA_READ, 2);
		expect_completions(&sender, "4 RDMA_READ len=2");
		expect_bytes(&sender, 0, "dec");
	} else {
		expect_completions(&sender, "1 RDMA_WRITE, 2 REM_INV_REQ_ERR, 3 WR_FLUSH_ERR");
		expect_trace("different XRC domains");
	}
	kill_peer(peer);
}

const struct scenario xrc_scenarios[] = {
	SCENARIO(xrc_operations, 1, SIMULATOR),
	SCENARIO(xrc_wrong_srq, 2, SIMULATOR),
	SCENARIO(xrc_opened_qp, 1, SIMULATOR),
	SCENARIO(xrc_srq_of_another_process, 2, SIMULATOR),
	{ 0 },
};
