// SPDX-License-Identifier: BSD-2-Clause
/* Creating, querying and destroying objects. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scenario.h"

static struct ibv_device_attr limits_of(const struct end *end)
{
	struct ibv_device_attr limits;

	REQUIRE(ibv_query_device(end->context, &limits) == 0);
	return limits;
}

static void queries(int variant UNUSED)
{
	struct ibv_async_event event;
	struct ibv_port_attr port;
	union ibv_gid gid;
	__be16 pkey;

	open_end(&sender, PLAIN);
	port = port_of(&sender);
	expect("port", "active", "%s", ibv_port_state_str(port.state));
	EXPECT_TRUE(port.link_layer ==
		    (running_on(ROCE) ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND));
	EXPECT_TRUE(sender.context->device->transport_type == IBV_TRANSPORT_IB);
	EXPECT_TRUE(limits_of(&sender).node_guid == ibv_get_device_guid(sender.context->device));
	EXPECT_CALL(ibv_query_pkey(sender.context, PORT, 0, &pkey), "0");
	expect("pkey", "ffff", "%x", be16toh(pkey));
	EXPECT_TRUE(ibv_query_pkey(sender.context, PORT, port.pkey_tbl_len, &pkey) == -1);
	EXPECT_TRUE(ibv_query_gid(sender.context, PORT, port.gid_tbl_len, &gid) == -1);
	EXPECT_CALL(ibv_query_port(sender.context, 0, &port), "EINVAL");
	EXPECT_CALL(ibv_query_port(sender.context, 9, &port), "EINVAL");
	EXPECT_TRUE(fcntl(sender.channel->fd, F_GETFD) == FD_CLOEXEC);
	EXPECT_TRUE(fcntl(sender.context->async_fd, F_GETFD) == FD_CLOEXEC);
	REQUIRE(fcntl(sender.context->async_fd, F_SETFL, O_NONBLOCK) == 0);
	EXPECT_CALL((int)write(sender.context->cmd_fd, "", 0), "EINVAL");
	expect_events(&sender, "none");
	EXPECT_CALL(ibv_get_async_event(sender.context, &event), "EAGAIN");
}

static void busy(int variant UNUSED)
{
	open_end(&sender, SHAPE(.datagrams = true, .shared_receives = true));
	EXPECT_CALL(ibv_destroy_comp_channel(sender.channel), "EBUSY");
	expect_trace("channel");
	EXPECT_CALL(ibv_destroy_cq(sender.cq), "EBUSY");
	expect_trace("CQ");
	EXPECT_CALL(ibv_destroy_srq(sender.srq), "EBUSY");
	expect_trace("SRQ");
	EXPECT_CALL(ibv_dealloc_pd(sender.pd), "EBUSY");
	expect_trace("PD|protection domain");
	EXPECT_CALL(ibv_destroy_qp(sender.qp), "0");
	EXPECT_CALL(ibv_destroy_cq(sender.cq), "0");
	EXPECT_CALL(ibv_destroy_comp_channel(sender.channel), "0");
	EXPECT_CALL(ibv_destroy_srq(sender.srq), "0");
	EXPECT_CALL(ibv_dealloc_pd(sender.pd), "EBUSY");
	EXPECT_CALL(ibv_dereg_mr(sender.mr), "0");
	EXPECT_CALL(ibv_dealloc_pd(sender.pd), "EBUSY");
	EXPECT_CALL(ibv_destroy_ah(sender.ah), "0");
	EXPECT_CALL(ibv_dealloc_pd(sender.pd), "0");
	EXPECT_CALL(ibv_close_device(sender.context), "0");
}

static void wrong_regions(int variant UNUSED)
{
	char *pages = mmap(NULL, 3 * MEMORY_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	open_end(&sender, PLAIN);
	REQUIRE(pages != MAP_FAILED && munmap(pages + MEMORY_SIZE, MEMORY_SIZE) == 0);
	EXPECT_NEW(ibv_reg_mr(sender.pd, pages, MEMORY_SIZE + 1, 0), "EFAULT");
	expect_trace("mapped");
	EXPECT_NEW(ibv_reg_mr(sender.pd, pages, 8, IBV_ACCESS_LOCAL_WRITE), "EFAULT");
	expect_trace("writ");
	EXPECT_NEW(ibv_reg_mr(sender.pd, pages, 8, IBV_ACCESS_REMOTE_READ), "0");
	EXPECT_NEW(ibv_reg_mr(sender.pd, sender.bytes, 8, IBV_ACCESS_REMOTE_WRITE), "EINVAL");
	expect_trace("LOCAL_WRITE|local write");
	EXPECT_NEW(ibv_reg_mr(sender.pd, sender.bytes, 8, IBV_ACCESS_REMOTE_ATOMIC), "EINVAL");
	EXPECT_NEW(ibv_reg_mr(sender.pd, sender.bytes, SIZE_MAX, 0), "EINVAL");
}

static void beyond_the_limits(int variant UNUSED)
{
	open_end(&sender, PLAIN);
	const struct ibv_device_attr limits = limits_of(&sender);
	struct ibv_qp_init_attr deep = qp_attributes(&sender), wide = deep, without_cq = deep;
	struct ibv_srq_init_attr deep_srq = { .attr = { limits.max_srq_wr + 1, 1 } };
	struct ibv_ah_attr no_such_port = address_of(&sender);
	struct ibv_context *context = sender.context;

	EXPECT_NEW(ibv_create_cq(context, 0, NULL, NULL, 0), "EINVAL");
	EXPECT_NEW(ibv_create_cq(context, limits.max_cqe + 1, NULL, NULL, 0), "EINVAL");
	expect_trace("CQ");
	EXPECT_NEW(ibv_create_cq(context, 1, NULL, NULL, context->num_comp_vectors), "EINVAL");
	expect_trace("vector");
	deep.cap.max_send_wr = limits.max_qp_wr + 1;
	EXPECT_NEW(ibv_create_qp(sender.pd, &deep), "EINVAL");
	expect_trace("QP");
	wide.cap.max_recv_sge = limits.max_sge + 1;
	EXPECT_NEW(ibv_create_qp(sender.pd, &wide), "EINVAL");
	without_cq.send_cq = NULL;
	/* libibverbs itself would follow the null pointer. */
	if (running_on(SIMULATOR))
		EXPECT_NEW(ibv_create_qp(sender.pd, &without_cq), "EINVAL");
	EXPECT_NEW(ibv_create_srq(sender.pd, &deep_srq), "EINVAL");
	expect_trace("SRQ");
	no_such_port.port_num = 9;
	EXPECT_NEW(ibv_create_ah(sender.pd, &no_such_port), "EINVAL");
	expect_trace("port");
}

static void unsupported(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	struct ibv_wq_init_attr queue = {
		.max_wr = 1, .max_sge = 1, .pd = sender.pd, .cq = sender.cq
	};
	struct ibv_flow_attr flow = { .size = sizeof(flow), .port = PORT };
	struct ibv_qp_init_attr raw = qp_attributes(&sender);
	struct ibv_context *context = sender.context;

	raw.qp_type = IBV_QPT_RAW_PACKET;
	EXPECT_NEW(ibv_create_qp(sender.pd, &raw), "EOPNOTSUPP");
	EXPECT_NEW(ibv_create_wq(context, &queue), "EOPNOTSUPP");
	EXPECT_NEW(ibv_create_flow(sender.qp, &flow), "EOPNOTSUPP");
	EXPECT_NEW(ibv_create_counters(context, &(struct ibv_counters_init_attr){ 0 }),
		   "EOPNOTSUPP");
	EXPECT_NEW(ibv_reg_dmabuf_mr(sender.pd, 0, 8, 0, -1, 0), "EOPNOTSUPP");
	EXPECT_NEW(ibv_import_pd(context, 0), "EOPNOTSUPP");
	EXPECT_NEW(ibv_import_mr(sender.pd, 0), "EOPNOTSUPP");
	EXPECT_NEW(ibv_import_dm(context, 0), "EOPNOTSUPP");
	EXPECT_CALL(ibv_modify_qp_rate_limit(sender.qp, &(struct ibv_qp_rate_limit_attr){ 0 }),
		    "EOPNOTSUPP");
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 1));
	expect_completions(&sender, "1 RDMA_WRITE");
}

const struct scenario object_scenarios[] = {
	SCENARIO(queries, 1, ALL),	 SCENARIO(busy, 1, ALL),
	SCENARIO(wrong_regions, 1, ALL), SCENARIO(beyond_the_limits, 1, ALL),
	SCENARIO(unsupported, 1, ALL),	 { 0 },
};
