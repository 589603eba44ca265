// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/parts.h"

#include "unit.h"

static const struct limits {
	enum rdma_port_space ps;
	enum ibv_qp_type qp_type;
	sa_family_t family;
	bool iwarp;
	size_t connect, accept, reject;
} limits[] = {
	{ RDMA_PS_TCP, IBV_QPT_RC, AF_INET, false, 56, 196, 148 },
	{ RDMA_PS_TCP, IBV_QPT_RC, AF_IB, false, 92, 196, 148 },
	{ RDMA_PS_IB, IBV_QPT_XRC_SEND, AF_INET6, false, 56, 196, 148 },
	{ RDMA_PS_UDP, IBV_QPT_UD, AF_INET6, false, 180, 136, 136 },
	{ RDMA_PS_IB, IBV_QPT_UD, AF_IB, false, 216, 136, 136 },
	{ RDMA_PS_TCP, IBV_QPT_RC, AF_INET, true, 255, 255, 255 },
};

static struct device device = { .max_responder_resources = 16,
				.max_initiator_depth = 8,
				.max_iwarp_private_data = 255 };
static struct id id = { .pub.ps = RDMA_PS_TCP, .device = &device };
static struct ucma_abi_conn_param param;

START_TEST(private_data_fits_up_to_the_limit)
{
	const struct limits *limit = &limits[_i];
	static const uint8_t data[UINT8_MAX];

	id.pub.ps = limit->ps;
	id.pub.qp_type = limit->qp_type;
	id.pub.route.addr.src_addr.sa_family = limit->family;
	device.is_iwarp = limit->iwarp;

	for (size_t size = 0; size <= sizeof(data); size++) {
		const struct rdma_conn_param given = { .private_data = data,
						       .private_data_len = (uint8_t)size };

		ck_assert_int_eq(conn_param_for_connect(&id, &given, &param),
				 size > limit->connect ? -EINVAL : 0);
		ck_assert_int_eq(conn_param_for_accept(&id, &given, &param),
				 size > limit->accept ? -EINVAL : 0);
		ck_assert_int_eq(conn_param_check_reject(&id, size),
				 size > limit->reject ? -EINVAL : 0);
	}
}
END_TEST

START_TEST(the_connect_prefix_goes_first_and_counts)
{
	static uint8_t prefix[200] = "head";
	struct rdma_conn_param given = { .private_data = "tail", .private_data_len = 4 };

	id.conn.prefix = prefix;
	id.conn.prefix_size = 4;
	ck_assert_int_eq(conn_param_for_connect(&id, &given, &param), 0);
	ck_assert_uint_eq(param.private_data_len, 8);
	ck_assert_mem_eq(param.private_data, "headtail", 8);

	/* The sum would wrap to 144 in the command's 8-bit length. */
	device.is_iwarp = true;
	id.conn.prefix_size = sizeof(prefix);
	given = (struct rdma_conn_param){ .private_data = prefix, .private_data_len = 200 };
	ck_assert_int_eq(conn_param_for_connect(&id, &given, &param), -EINVAL);
}
END_TEST

START_TEST(maximal_depths_follow_the_device_and_the_request)
{
	const struct rdma_conn_param most = { .responder_resources = RDMA_MAX_RESP_RES,
					      .initiator_depth = RDMA_MAX_INIT_DEPTH };

	ck_assert_int_eq(conn_param_for_connect(&id, &most, &param), 0);
	ck_assert(param.responder_resources == 16 && param.initiator_depth == 8);

	id.conn.requested_responder_resources = 3;
	id.conn.requested_initiator_depth = 100;
	ck_assert_int_eq(conn_param_for_accept(&id, &most, &param), 0);
	ck_assert(param.responder_resources == 3 && param.initiator_depth == 8);
}
END_TEST

START_TEST(depths_are_checked_only_in_the_tcp_port_space)
{
	const struct rdma_conn_param deep = { .initiator_depth = 9 };

	ck_assert_int_eq(conn_param_for_connect(&id, &deep, &param), -EINVAL);
	id.pub.ps = RDMA_PS_IB;
	ck_assert_int_eq(conn_param_for_connect(&id, &deep, &param), 0);
	ck_assert_uint_eq(param.initiator_depth, 9);
}
END_TEST

void add_conn_param_tests(TCase *tests)
{
	tcase_add_loop_test(tests, private_data_fits_up_to_the_limit, 0, ARRAY_SIZE(limits));
	tcase_add_test(tests, the_connect_prefix_goes_first_and_counts);
	tcase_add_test(tests, maximal_depths_follow_the_device_and_the_request);
	tcase_add_test(tests, depths_are_checked_only_in_the_tcp_port_space);
}
