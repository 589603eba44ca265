// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>

#include "common/macros.h"
#include "rsocket/proto/wire.h"
#include "unit.h"

#define BIG (__BYTE_ORDER == __BIG_ENDIAN)

/* clang-format off */
static const uint8_t hello_bytes[40] = {
	1, 2 | BIG, 0x01, 0x80, 0, 0, 0, 130,
	0x11, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17, 0x18, 0x21, 0x22, 0x23, 0x24, 0, 0, 0, 2,
	0x31, 0x32, 0x33, 0x34, 0x35, 0x36, 0x37, 0x38, 0x41, 0x42, 0x43, 0x44, 0, 1, 0, 0,
};

/* An iomap entry, little-endian and big-endian. Its last 16 bytes are a slot's. */
static const uint8_t entry_bytes[2][24] = {
	{ 8, 7, 6, 5, 4, 3, 2, 1, 16, 15, 14, 13, 12, 11, 10, 9, 20, 19, 18, 17, 24, 23, 22, 21 },
	{ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24 },
};
/* clang-format on */

static const struct hello sample = {
	.credits = 384,
	.iomaps = 512,
	.table = { 0x1112131415161718, 0x21222324, 2 },
	.buffer = { 0x3132333435363738, 0x41424344, 65536 },
};

/* Parses the sample with `count` bytes from `offset` on set to `value`. */
static int parse_altered(size_t offset, size_t count, uint8_t value, struct hello *hello)
{
	uint8_t bytes[sizeof(hello_bytes)];

	memcpy(bytes, hello_bytes, sizeof(bytes));
	memset(bytes + offset, value, count);
	return wire_hello_parse(bytes, sizeof(bytes), hello);
}

START_TEST(a_hello_has_these_bytes)
{
	const struct wire_hello wire = wire_hello_build(&sample);

	ck_assert_mem_eq(&wire, hello_bytes, sizeof(hello_bytes));
}
END_TEST

START_TEST(a_hello_reads_the_same_from_either_byte_order)
{
	struct hello hello;

	ck_assert_int_eq(parse_altered(1, 1, 2 | _i, &hello), 0);
	ck_assert_int_eq(hello.swapped, _i != BIG);
	ck_assert_uint_eq(hello.credits, sample.credits);
	ck_assert_uint_eq(hello.iomaps, sample.iomaps);
	ck_assert_mem_eq(&hello.table, &sample.table, sizeof(sample.table));
	ck_assert_mem_eq(&hello.buffer, &sample.buffer, sizeof(sample.buffer));
}
END_TEST

START_TEST(a_hello_may_be_padded_and_unaligned_but_not_short)
{
	uint8_t padded[1 + 196] = { 0 };
	struct hello hello;

	memcpy(padded + 1, hello_bytes, sizeof(hello_bytes));
	ck_assert_int_eq(wire_hello_parse(padded + 1, 196, &hello), 0);
	ck_assert_int_eq(wire_hello_parse(padded + 1, 39, &hello), -EPROTO);
	ck_assert_int_eq(wire_hello_parse(NULL, 0, &hello), -EPROTO);
}
END_TEST

START_TEST(a_hello_that_makes_no_sense_is_refused)
{
	struct hello hello;

	ck_assert_int_eq(parse_altered(0, 1, 0, &hello), -EOPNOTSUPP);
	ck_assert_int_eq(parse_altered(0, 1, 2, &hello), -EOPNOTSUPP);
	ck_assert_int_eq(parse_altered(2, 2, 0, &hello), -EPROTO);     /* no credits */
	ck_assert_int_eq(parse_altered(8, 7, 0xff, &hello), -EPROTO);  /* the tables wrap */
	ck_assert_int_eq(parse_altered(23, 1, 0, &hello), -EPROTO);    /* no slots */
	ck_assert_int_eq(parse_altered(23, 1, 1, &hello), -EPROTO);    /* too few */
	ck_assert_int_eq(parse_altered(24, 6, 0xff, &hello), -EPROTO); /* the buffer wraps */
	ck_assert_int_eq(parse_altered(36, 4, 0, &hello), -EPROTO);    /* it is empty */
}
END_TEST

START_TEST(unknown_flags_and_reserved_bytes_are_ignored)
{
	struct hello hello;

	ck_assert_int_eq(parse_altered(4, 3, 0xff, &hello), 0);
	/* Without its flag there is no iomap table, whatever its size is said to be. */
	ck_assert_int_eq(parse_altered(1, 1, 0xfc | BIG, &hello), 0);
	ck_assert_uint_eq(hello.iomaps, 0);
	ck_assert(!hello.swapped);
}
END_TEST

static const struct {
	uint32_t wanted;
	uint8_t code;
	uint32_t granted;
} iomap_sizes[] = {
	{ 0, 0, 0 },
	{ 1, 1, 1 },
	{ 128, 128, 128 },
	{ 129, 128, 128 },
	{ 255, 128, 128 },
	{ 256, 129, 256 },
	{ 511, 129, 256 },
	{ 32511, 254, 32256 },
	{ 32512, 255, 32512 },
	{ 32768, 255, 32512 },
	{ UINT32_MAX, 255, 32512 },
};

START_TEST(iomap_sizes_round_down)
{
	for (size_t i = 0; i < ARRAY_SIZE(iomap_sizes); i++) {
		struct hello hello = { .iomaps = iomap_sizes[i].wanted };

		ck_assert_uint_eq(wire_round_iomaps(hello.iomaps), iomap_sizes[i].granted);
		ck_assert_uint_eq(wire_hello_build(&hello).iomaps, iomap_sizes[i].code);
		ck_assert_int_eq(parse_altered(7, 1, iomap_sizes[i].code, &hello), 0);
		ck_assert_uint_eq(hello.iomaps, iomap_sizes[i].granted);
	}
}
END_TEST

START_TEST(messages_are_these_words)
{
	ck_assert_uint_eq(wire_word(WIRE_DATA, 1500), 1500);
	ck_assert_uint_eq(wire_word(WIRE_CREDIT, 384), 0x80000180);
	ck_assert_uint_eq(wire_word(WIRE_IOMAP, 3), 0xc0000003);
	ck_assert_uint_eq(wire_word(WIRE_CONTROL, WIRE_DISCONNECT), 0xe0000000);
	ck_assert_uint_eq(wire_word(WIRE_CONTROL, WIRE_SHUTDOWN), 0xe0000002);
	ck_assert_uint_eq(wire_type_of(0x9fffffff), WIRE_CREDIT);
	ck_assert_uint_eq(wire_value_of(UINT32_MAX), 0x1fffffff);
}
END_TEST

START_TEST(table_entries_are_in_their_owners_byte_order)
{
	const struct wire_iomap entry = { 0x0102030405060708,
					  { 0x090a0b0c0d0e0f10, 0x11121314, 0x15161718 } };
	const struct hello owner = { .swapped = _i != BIG };
	const struct wire_iomap iomap = wire_iomap_for(&owner, entry);
	const struct remote_sge sge = remote_sge_for(&owner, entry.sge);

	ck_assert_mem_eq(&iomap, entry_bytes[_i], 24);
	ck_assert_mem_eq(&sge, entry_bytes[_i] + 8, 16);
}
END_TEST

void add_rsocket_wire_tests(TCase *tests)
{
	tcase_add_test(tests, a_hello_has_these_bytes);
	tcase_add_loop_test(tests, a_hello_reads_the_same_from_either_byte_order, 0, 2);
	tcase_add_test(tests, a_hello_may_be_padded_and_unaligned_but_not_short);
	tcase_add_test(tests, a_hello_that_makes_no_sense_is_refused);
	tcase_add_test(tests, unknown_flags_and_reserved_bytes_are_ignored);
	tcase_add_test(tests, iomap_sizes_round_down);
	tcase_add_test(tests, messages_are_these_words);
	tcase_add_loop_test(tests, table_entries_are_in_their_owners_byte_order, 0, 2);
}
