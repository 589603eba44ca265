// SPDX-License-Identifier: BSD-2-Clause
#include "cm/wire/wire.h"
#include "common/macros.h"
#include "unit.h"

#define RATE(gbps) IBV_RATE_##gbps##_GBPS

/* Older releases of libibverbs lack these, and then 600 Gb/s is the fastest rate. */
#define IBV_RATE_800_GBPS  23
#define IBV_RATE_1200_GBPS 24

static const union ibv_gid gid = { .raw = { 0xfe, 0x80, [15] = 7 } };

/* 1, 2, 4, 8 and 12 lanes, as a port reports them. */
static const uint8_t widths[] = { 1, 16, 2, 4, 8 };

/* One row for each bit of a port's speed. */
static const enum ibv_rate rates[][ARRAY_SIZE(widths)] = {
	{ RATE(2_5), RATE(5), RATE(10), RATE(20), RATE(30) },	    /* SDR */
	{ RATE(5), RATE(10), RATE(20), RATE(40), RATE(60) },	    /* DDR */
	{ RATE(10), RATE(20), RATE(40), RATE(80), RATE(120) },	    /* QDR */
	{ RATE(10), RATE(20), RATE(40), RATE(80), RATE(120) },	    /* FDR10 */
	{ RATE(14), RATE(28), RATE(56), RATE(112), RATE(168) },	    /* FDR */
	{ RATE(25), RATE(50), RATE(100), RATE(200), RATE(300) },    /* EDR */
	{ RATE(50), RATE(100), RATE(200), RATE(400), RATE(600) },   /* HDR */
	{ RATE(100), RATE(200), RATE(400), RATE(800), RATE(1200) }, /* NDR */
};

static unsigned int rate_of(uint8_t width, uint8_t speed)
{
	const struct ibv_port_attr port = { .active_width = width, .active_speed = speed };

	return path_to_self(&port, &gid, 0).path.rate & 0x3f;
}

START_TEST(every_width_and_speed_has_its_rate)
{
	for (size_t i = 0; i < ARRAY_SIZE(widths); i++) {
		const bool is_named = ibv_rate_to_mbps(rates[_i][i]) > 0;

		ck_assert_uint_eq(rate_of(widths[i], 1 << _i), is_named ? rates[_i][i] : RATE(600));
	}
}
END_TEST

START_TEST(an_unknown_width_or_speed_sets_no_limit)
{
	ck_assert_uint_eq(rate_of(0, 1), IBV_RATE_MAX);
	ck_assert_uint_eq(rate_of(32, 1), IBV_RATE_MAX);
	ck_assert_uint_eq(rate_of(2, 0), IBV_RATE_MAX);
}
END_TEST

static struct ibv_path_data sample_path(void)
{
	const struct ibv_port_attr port = { .lid = 0x0102,
					    .active_mtu = IBV_MTU_2048,
					    .active_width = 2,
					    .active_speed = 4,
					    .subnet_timeout = 18 };

	return path_to_self(&port, &gid, htobe16(0x8001));
}

START_TEST(a_path_to_self_has_these_bytes)
{
	static const uint8_t wire[64] = {
		[8] = 0xfe,  0x80, [23] = 7,	   /* destination GID */
		[24] = 0xfe, 0x80, [39] = 7,	   /* source GID */
		[40] = 0x01, 0x02, 0x01,     0x02, /* LIDs */
		[49] = 0x80, 0x80, 0x01,	   /* reversible, pkey */
		[54] = 0x84, 0x87, 0x92,	   /* MTU, rate, lifetime */
	};
	const struct ibv_path_data data = sample_path();

	ck_assert_uint_eq(data.flags, 0x2b);
	ck_assert_mem_eq(&data.path, wire, sizeof(wire));
}
END_TEST

START_TEST(a_packed_path_has_these_bytes)
{
	static const uint8_t wire[64] = {
		[8] = 0xfe,  0x80, [23] = 7,		 /* destination GID */
		[24] = 0xfe, 0xc0, [39] = 8,		 /* source GID */
		[40] = 0x01, 0x02, 0x03,     0x04,	 /* LIDs */
		[44] = 0x0a, 0xbc, 0xde,     0x40, 0x60, /* flow label, hop limit, class */
		[49] = 0x81, 0x80, 0x01,     0x00, 0x05, /* reversible and one path, pkey, SL */
		[54] = 0x84, 0x87, 0x92,		 /* MTU, rate, lifetime */
	};
	struct ibv_path_data data = { 0 };
	struct ibv_sa_path_rec record;

	memcpy(&data.path, wire, sizeof(wire));
	record = path_unpack(&data);
	ck_assert_uint_eq(be32toh(record.flow_label), 0xabcde);
	data = path_pack(&record);
	ck_assert_mem_eq(&data.path, wire, sizeof(wire));
	ck_assert_ptr_eq(path_find_installable(&data, 1), &data);
}
END_TEST

START_TEST(the_first_path_with_the_right_flags_is_chosen)
{
	const struct ibv_path_data paths[] = {
		{ .flags = IBV_PATH_FLAG_ALTERNATE | IBV_PATH_FLAG_OUTBOUND },
		{ .flags = IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_INBOUND },
		{ .flags = IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_OUTBOUND },
		{ .flags = 0x2b | IBV_PATH_FLAG_ALTERNATE },
		{ .flags = 0x2b },
		{ .flags = 0x2b },
	};

	ck_assert_ptr_null(path_find_outbound(paths, 2));
	ck_assert_ptr_eq(path_find_outbound(paths, 6), &paths[2]);
	ck_assert_ptr_null(path_find_installable(paths, 4));
	ck_assert_ptr_eq(path_find_installable(paths, 6), &paths[4]);
}
END_TEST

START_TEST(a_path_joins_only_its_own_ends)
{
	/* A limited member of the same partition. */
	const struct rdma_ib_addr ends = { .sgid = gid, .dgid = gid, .pkey = htobe16(0x0001) };
	const struct ibv_path_record sound = sample_path().path;
	struct ibv_path_record bad[] = { sound, sound, sound, sound, sound, sound, sound };

	bad[0].sgid.raw[15]++;
	bad[1].dgid.raw[15]++;
	bad[2].pkey = htobe16(0x8002);
	bad[3].slid = 0;
	bad[4].dlid = 0;
	bad[5].mtu = 0x80;
	bad[6].mtu = 0x88;
	ck_assert(path_joins(&sound, &ends));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		ck_assert_msg(!path_joins(&bad[i], &ends), "path %zu was accepted", i);
}
END_TEST

void add_path_tests(TCase *tests)
{
	tcase_add_loop_test(tests, every_width_and_speed_has_its_rate, 0, ARRAY_SIZE(rates));
	tcase_add_test(tests, an_unknown_width_or_speed_sets_no_limit);
	tcase_add_test(tests, a_path_to_self_has_these_bytes);
	tcase_add_test(tests, a_packed_path_has_these_bytes);
	tcase_add_test(tests, the_first_path_with_the_right_flags_is_chosen);
	tcase_add_test(tests, a_path_joins_only_its_own_ends);
}
