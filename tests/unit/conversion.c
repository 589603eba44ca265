// SPDX-License-Identifier: BSD-2-Clause
#include <stdlib.h>

#include "cm/wire/wire.h"
#include "unit.h"

/* libibverbs exports its own conversion without declaring it, which makes a good reference. */
void ibv_copy_qp_attr_from_kern(struct ibv_qp_attr *dst, struct ib_uverbs_qp_attr *src);

START_TEST(a_path_record_is_unpacked_from_its_wire_bytes)
{
	static const uint8_t wire[64] = {
		[8] = 0xfe,  [23] = 0x0d,			  /* destination GID */
		[24] = 0xfe, [39] = 0x05,			  /* source GID */
		[40] = 0x01, 0x02,	  0x03, 0x04,		  /* LIDs */
		[44] = 0x0a, 0xbc,	  0xde, 0x40,		  /* flow label, hop limit */
		[48] = 0x66, 0x83,	  0x80, 0x01, 0xff, 0xf5, /* class, reversible, pkey, SL */
		[54] = 0x44, 0xc7,	  0x12,			  /* MTU, rate, lifetime */
	};
	struct ibv_path_data data = { .flags = 0x2b };
	struct ibv_sa_path_rec path;

	memcpy(&data.path, wire, sizeof(wire));
	path = path_unpack(&data);

	ck_assert_mem_eq(&path.dgid, wire + 8, 16);
	ck_assert_mem_eq(&path.sgid, wire + 24, 16);
	ck_assert_uint_eq(be16toh(path.dlid), 0x0102);
	ck_assert_uint_eq(be16toh(path.slid), 0x0304);
	ck_assert_uint_eq(be32toh(path.flow_label), 0xabcde);
	ck_assert_uint_eq(path.hop_limit, 0x40);
	ck_assert_uint_eq(path.traffic_class, 0x66);
	ck_assert(path.reversible == 1 && path.numb_path == 1 && path.raw_traffic == 0);
	ck_assert_uint_eq(be16toh(path.pkey), 0x8001);
	ck_assert_uint_eq(path.sl, 5);
	ck_assert(path.mtu == 4 && path.rate == 7 && path.packet_life_time == 18);
	ck_assert(path.mtu_selector == 2 && path.rate_selector == 2);
	ck_assert_uint_eq(path.packet_life_time_selector, 2);
	ck_assert_uint_eq(path.preference, 0x2b);
}
END_TEST

START_TEST(qp_attributes_convert_as_libibverbs_does)
{
	unsigned int seed = (unsigned int)_i;
	struct ib_uverbs_qp_attr kernel;
	struct ibv_qp_attr expected;
	struct ibv_qp_attr actual;

	for (size_t i = 0; i < sizeof(kernel); i++)
		((uint8_t *)&kernel)[i] = (uint8_t)rand_r(&seed);
	memset(&expected, 0, sizeof(expected));
	memset(&actual, 0, sizeof(actual));

	ibv_copy_qp_attr_from_kern(&expected, &kernel);
	qp_attr_from_kernel(&actual, &kernel);
	ck_assert_mem_eq(&actual, &expected, sizeof(actual));
}
END_TEST

void add_conversion_tests(TCase *tests)
{
	tcase_add_test(tests, a_path_record_is_unpacked_from_its_wire_bytes);
	tcase_add_loop_test(tests, qp_attributes_convert_as_libibverbs_does, 0, 4);
}
