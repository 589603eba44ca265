// SPDX-License-Identifier: BSD-2-Clause
#include "fixture.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "transcript.h"

#define FIRST_PSN	0xfffffe /* so that the numbers wrap */
#define RNR_WITHOUT_END 7

struct end sender = { .name = "sender" }, receiver = { .name = "receiver" };

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void sleep_ms(int duration)
{
	nanosleep(&(struct timespec){ duration / 1000, duration % 1000 * 1000000L }, NULL);
}

static struct ibv_context *open_device(void)
{
	const char *name = getenv("RDMA_TEST_DEVICE");
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	REQUIRE(name && list);
	for (struct ibv_device **each = list; *each; each++) {
		if (strcmp(ibv_get_device_name(*each), name) == 0)
			context = ibv_open_device(*each);
	}
	ibv_free_device_list(list);
	REQUIRE(context);
	return context;
}

/* Otherwise every scenario would load the providers anew. */
void fixture_prepare(void)
{
	REQUIRE(ibv_close_device(open_device()) == 0);
}

static void open_memory(struct end *end)
{
	const size_t size = end->shape.memory_size ? end->shape.memory_size : MEMORY_SIZE;

	end->bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	REQUIRE(end->bytes != MAP_FAILED);
	for (size_t i = 0; i < size; i++)
		end->bytes[i] = (char)(end == &sender ? 'a' + i % 26 : '.');
	REQUIRE(end->mr = ibv_reg_mr(end->pd, end->bytes, size, FULL_ACCESS));
}

static enum ibv_qp_type type_of(struct shape shape)
{
	if (shape.datagrams)
		return IBV_QPT_UD;
	return shape.unreliable ? IBV_QPT_UC : IBV_QPT_RC;
}

struct ibv_qp_init_attr qp_attributes(const struct end *end)
{
	return (struct ibv_qp_init_attr){
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.srq = end->srq,
		.cap = { MAX_DEPTH, MAX_DEPTH, MAX_SGES, MAX_SGES, MAX_INLINE },
		.qp_type = type_of(end->shape),
		.sq_sig_all = end->shape.signal_all,
	};
}

static struct ibv_qp *create_qp(const struct end *end, struct ibv_qp_init_attr *attributes)
{
	struct ibv_qp_init_attr_ex extended = {
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = end->shape.datagrams
					  ? IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM
					  : IBV_QP_EX_WITH_TSO - 1,
	};
	struct ibv_qp *qp;

	if (!end->shape.extended)
		return ibv_create_qp(end->pd, attributes);
	memcpy(&extended, attributes, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	qp = ibv_create_qp_ex(end->context, &extended);
	attributes->cap = extended.cap;
	return qp;
}

void open_end(struct end *end, struct shape shape)
{
	struct ibv_srq_init_attr shared = { .attr = { .max_wr = MAX_DEPTH, .max_sge = MAX_SGES } };
	const int cq_size = shape.cq_size ? shape.cq_size : 8 * MAX_DEPTH;
	struct ibv_qp_init_attr attributes;

	end->shape = shape;
	end->context = open_device();
	REQUIRE(end->pd = ibv_alloc_pd(end->context));
	REQUIRE(end->channel = ibv_create_comp_channel(end->context));
	REQUIRE(end->cq = ibv_create_cq(end->context, cq_size, end, end->channel, 0));
	if (shape.shared_receives)
		REQUIRE(end->srq = ibv_create_srq(end->pd, &shared));
	attributes = qp_attributes(end);
	REQUIRE(end->qp = create_qp(end, &attributes));
	end->cap = attributes.cap;
	open_memory(end);
	if (shape.datagrams) {
		struct ibv_ah_attr address = address_of(end);

		REQUIRE(end->ah = ibv_create_ah(end->pd, &address));
	}
}

struct qp_info qp_info_of(const struct end *end)
{
	return (struct qp_info){ end->qp->qp_num, end->mr->rkey, (uintptr_t)end->bytes };
}

struct ibv_port_attr port_of(const struct end *end)
{
	struct ibv_port_attr port;

	REQUIRE(ibv_query_port(end->context, PORT, &port) == 0);
	return port;
}

struct ibv_ah_attr address_of(const struct end *end)
{
	const struct ibv_port_attr port = port_of(end);
	struct ibv_ah_attr address = { .dlid = port.lid, .port_num = PORT, .grh.hop_limit = 1 };
	union ibv_gid *gid = &address.grh.dgid;
	const char *ip = getenv("RDMA_TEST_ADDR");
	union ibv_gid wanted = { .raw = { [10] = 0xff, 0xff } };

	if (port.link_layer != IBV_LINK_LAYER_ETHERNET) {
		REQUIRE(ibv_query_gid(end->context, PORT, 0, gid) == 0);
		return address;
	}
	address.is_global = 1;
	REQUIRE(ip && inet_pton(AF_INET, ip, &wanted.raw[12]) == 1);
	while (ibv_query_gid(end->context, PORT, address.grh.sgid_index, gid) ||
	       memcmp(gid, &wanted, sizeof(wanted)) != 0)
		REQUIRE(++address.grh.sgid_index < 64);
	return address;
}

static int required_attributes(struct shape shape, enum ibv_qp_state state)
{
	const bool datagrams = shape.datagrams;

	switch (state) {
	case IBV_QPS_INIT:
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (datagrams ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	case IBV_QPS_RTR:
		if (datagrams)
			return 0;
		return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		       (shape.unreliable ? 0 : IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	case IBV_QPS_RTS:
		if (datagrams || shape.unreliable)
			return IBV_QP_SQ_PSN;
		return IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
		       IBV_QP_MAX_QP_RD_ATOMIC;
	default:
		return 0;
	}
}

struct transition transition_to(const struct end *end, enum ibv_qp_state state)
{
	const struct ibv_qp_attr attr = {
		.qp_state = state,
		.port_num = PORT,
		.qkey = QKEY,
		.qp_access_flags = REMOTE_ACCESS & ~end->shape.denied_access,
		.ah_attr = address_of(end),
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = end->peer.qp_num,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.max_dest_rd_atomic = 4,
		.max_rd_atomic = 4,
		.min_rnr_timer = 14, /* 1.28 ms */
		.timeout = end->shape.few_retries ? 10 : 18,
		.retry_cnt = end->shape.few_retries ? 1 : 7,
		.rnr_retry = end->shape.few_rnr_retries ? 2 : RNR_WITHOUT_END,
	};

	return (struct transition){ attr, IBV_QP_STATE | required_attributes(end->shape, state) };
}

int modify(struct end *end, struct transition transition)
{
	return ibv_modify_qp(end->qp, &transition.attr, transition.mask);
}

void bring_up(struct end *end, enum ibv_qp_state state)
{
	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= state; next++)
		REQUIRE(modify(end, transition_to(end, next)) == 0);
}

void restart(struct end *end)
{
	struct ibv_wc wc;

	REQUIRE(modify(end, transition_to(end, IBV_QPS_RESET)) == 0);
	while (ibv_poll_cq(end->cq, 1, &wc) > 0)
		;
	bring_up(end, IBV_QPS_RTS);
}

void open_pair(struct shape senders, struct shape receivers)
{
	open_end(&sender, senders);
	open_end(&receiver, receivers);
	sender.peer = qp_info_of(&receiver);
	receiver.peer = qp_info_of(&sender);
}

void connect_pair(struct shape senders, struct shape receivers)
{
	open_pair(senders, receivers);
	bring_up(&sender, IBV_QPS_RTS);
	bring_up(&receiver, IBV_QPS_RTS);
}

struct ibv_mr *register_again(const struct end *end, size_t size, int access)
{
	struct ibv_mr *mr = ibv_reg_mr(end->pd, end->bytes, size, access);

	REQUIRE(mr);
	return mr;
}

struct ibv_sge sge_at(const struct end *end, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)end->bytes + offset, length, end->mr->lkey };
}

struct request request(const struct end *end, uint64_t id, enum ibv_wr_opcode opcode,
		       uint32_t length)
{
	struct ibv_send_wr wr = {
		.wr_id = id,
		.num_sge = length > 0,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(IMMEDIATE),
	};

	if (end->shape.datagrams) {
		wr.wr.ud.ah = end->ah;
		wr.wr.ud.remote_qpn = end->peer.qp_num;
		wr.wr.ud.remote_qkey = QKEY;
	} else if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		wr.wr.atomic.remote_addr = end->peer.address;
		wr.wr.atomic.rkey = end->peer.rkey;
		wr.wr.atomic.compare_add = 1;
	} else {
		wr.wr.rdma.remote_addr = end->peer.address;
		wr.wr.rdma.rkey = end->peer.rkey;
	}
	return (struct request){ wr, { sge_at(end, 0, length) } };
}

int try_post(struct end *end, struct request request)
{
	struct ibv_send_wr *bad = NULL;
	int error;

	request.wr.sg_list = request.sges;
	error = ibv_post_send(end->qp, &request.wr, &bad);
	end->blamed_the_request = bad == &request.wr;
	return error;
}

int try_receive(struct end *end, uint64_t id, struct ibv_sge *sges, int count)
{
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = sges, .num_sge = count }, *bad = NULL;
	const int error = end->srq ? ibv_post_srq_recv(end->srq, &wr, &bad)
				   : ibv_post_recv(end->qp, &wr, &bad);

	end->blamed_the_request = bad == &wr;
	return error;
}

void post(struct end *end, struct request request)
{
	REQUIRE((errno = try_post(end, request)) == 0);
}

void post_send(struct end *end, uint64_t id, uint32_t length)
{
	post(end, request(end, id, IBV_WR_SEND, length));
}

void post_receive(struct end *end, uint64_t id, size_t offset, uint32_t length)
{
	struct ibv_sge sge = sge_at(end, offset, length);

	REQUIRE((errno = try_receive(end, id, &sge, 1)) == 0);
}
