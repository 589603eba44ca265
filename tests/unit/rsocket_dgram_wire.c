// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>

#include "rsocket/proto/dgram_wire.h"
#include "unit.h"

#define V4_HOST 192, 0, 2, 9
#define V6_HOST 0x20, 0x01, 0x0d, 0xb8, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16
#define TAG	0x55, 0x55, 0x55, 0x55

/* Each header is followed by zeros, as its payload. */
static const struct sample {
	int family;
	uint8_t host[16];
	const char *text;
	int max_payload;
	int udp_length;
	int ud_length;
	uint8_t udp[2100];
	uint8_t ud[2100];
} samples[] = {
	{ .family = AF_INET,
	  .host = { V4_HOST },
	  .text = "192.0.2.9:7174",
	  .max_payload = 2040,
	  .udp_length = 16,
	  .ud_length = 8,
	  .udp = { TAG, 4, 7, 16, 0, 0, 0x12, 0x34, 0x56, V4_HOST },
	  .ud = { 4, 8, 0x1c, 0x06, V4_HOST } },
	{ .family = AF_INET6,
	  .host = { V6_HOST },
	  .text = "[2001:db8:506:708:90a:b0c:d0e:f10]:7174",
	  .max_payload = 2024,
	  .udp_length = 28,
	  .ud_length = 24,
	  .udp = { TAG, 6, 7, 28, 0, 0, 0x12, 0x34, 0x56, V6_HOST },
	  .ud = { 6, 24, 0x1c, 0x06, 0, 0, 0, 0, V6_HOST } },
};

static enum udp_operation operation;
static uint32_t qp_num;
static union sockaddr_any sender;

static int parse_udp(const struct sample *sample, size_t size)
{
	return udp_header_parse(sample->udp, size, sample->family, &operation, &qp_num);
}

START_TEST(the_headers_have_these_bytes)
{
	const struct sample *sample = &samples[_i];
	union sockaddr_any src = sockaddr_from_host(sample->family, sample->host);
	struct udp_header udp;
	struct ud_header ud;

	sockaddr_set_port(&src, htobe16(7174));
	udp = udp_header_build(&src, UDP_ANSWER, 0x123456);
	ud = ud_header_build(&src);
	ck_assert_mem_eq(&udp, sample->udp, sample->udp_length);
	ck_assert_mem_eq(&ud, sample->ud, sample->ud_length);
	ck_assert_uint_eq(udp_header_build(&src, UDP_DATA, 1).operation, 0);
}
END_TEST

START_TEST(only_what_matters_is_read)
{
	struct sample sample = samples[_i];

	/* The reserved byte, the QP number's top byte, and the address that upstream garbles. */
	memset(sample.udp + 7, 0xff, 2);
	memset(sample.udp + 12, 0xff, 16);
	ck_assert_int_eq(parse_udp(&sample, 100), sample.udp_length);
	ck_assert_int_eq(operation, UDP_ANSWER);
	ck_assert_uint_eq(qp_num, 0x123456);

	ck_assert_int_eq(ud_header_parse(sample.ud, 100, &sender), sample.ud_length);
	ck_assert_int_eq(strcmp(sockaddr_format(&sender.sa).text, sample.text), 0);
}
END_TEST

START_TEST(a_packet_holds_its_header_and_at_most_the_largest_payload)
{
	const struct sample *sample = &samples[_i];

	ck_assert_uint_eq(dgram_max_payload(sample->family), sample->max_payload);
	for (int size = 0; size < (int)sizeof(sample->udp); size++) {
		const int udp = size - sample->udp_length;
		const int ud = size - sample->ud_length;

		require(parse_udp(sample, size) ==
			(udp >= 0 && udp <= sample->max_payload ? sample->udp_length : -EPROTO));
		require(ud_header_parse(sample->ud, size, &sender) ==
			(ud >= 0 && ud <= sample->max_payload ? sample->ud_length : -EPROTO));
	}
}
END_TEST

START_TEST(a_wrong_tag_version_operation_or_length_is_refused)
{
	struct sample sample = samples[_i];

	sample.family = samples[!_i].family;
	ck_assert_int_eq(parse_udp(&sample, 100), -EPROTO);
	for (size_t byte = 0; byte < 7; byte++)
		for (int bit = 0; bit < 8; bit++) {
			sample = samples[_i];
			sample.udp[byte] ^= 1 << bit;
			sample.ud[byte % 2] ^= 1 << bit;
			require(parse_udp(&sample, 100) == -EPROTO);
			require(ud_header_parse(sample.ud, 100, &sender) == -EPROTO);
		}
}
END_TEST

void add_rsocket_dgram_wire_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_headers_have_these_bytes, 0, 2);
	tcase_add_loop_test(tests, only_what_matters_is_read, 0, 2);
	tcase_add_loop_test(tests, a_packet_holds_its_header_and_at_most_the_largest_payload, 0, 2);
	tcase_add_loop_test(tests, a_wrong_tag_version_operation_or_length_is_refused, 0, 2);
}
