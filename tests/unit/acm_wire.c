// SPDX-License-Identifier: BSD-2-Clause
/* The expected bytes are spelled out by offset, so they owe nothing to the library's structs. */
#include <arpa/inet.h>
#include <errno.h>

#include "common/acm_wire.h"
#include "common/macros.h"
#include "unit.h"

#define TRANSACTION 0x0102030405060708
#define NO_DELAY    0x40000000
#define AT(entry)   (16 + 72 * (entry))

struct bytes {
	uint8_t at[592];
	uint16_t size;
};

static struct bytes header(void)
{
	const uint64_t transaction = TRANSACTION;
	struct bytes message = { .at = { 1, 1 }, .size = 16 };

	memcpy(message.at + 6, &message.size, 2);
	memcpy(message.at + 8, &transaction, 8);
	return message;
}

/* Returns the entry's 64 bytes of data. */
static uint8_t *add(struct bytes *message, uint32_t flags, uint16_t type)
{
	uint8_t *entry = message->at + message->size;

	memcpy(entry, &flags, 4);
	memcpy(entry + 4, &type, 2);
	message->size += 72;
	memcpy(message->at + 6, &message->size, 2);
	return entry + 8;
}

static union sockaddr_any address(int family, const char *text)
{
	uint8_t host[16];
	union sockaddr_any addr;

	ck_assert_int_eq(inet_pton(family == AF_INET ? AF_INET : AF_INET6, text, host), 1);
	addr = sockaddr_from_host(family, host);
	sockaddr_set_port(&addr, htobe16(7471));
	return addr;
}

static void assert_encodes(const struct acm_question *question, const struct bytes *expected)
{
	struct acm_message request;

	memset(&request, 0xaa, sizeof(request));
	ck_assert_int_eq(acm_encode(question, TRANSACTION, &request), 0);
	ck_assert_mem_eq(&request, expected->at, expected->size);
}

static int decode(const struct bytes *bytes, struct acm_answer *answer)
{
	struct acm_message reply;

	memcpy(&reply, bytes->at, sizeof(reply));
	return acm_decode(&reply, bytes->size, TRANSACTION, answer);
}

START_TEST(the_source_precedes_the_destination)
{
	const struct acm_question question = { .src = address(AF_INET, "192.0.2.1"),
					       .dst = address(AF_INET, "192.0.2.2") };
	struct bytes expected = header();

	inet_pton(AF_INET, "192.0.2.1", add(&expected, 1, 2));
	inet_pton(AF_INET, "192.0.2.2", add(&expected, 2, 2));
	assert_encodes(&question, &expected);
}
END_TEST

START_TEST(a_wildcard_source_is_left_out_and_haste_is_flagged)
{
	const struct acm_question question = { .src = address(AF_INET6, "::"),
					       .dst = address(AF_INET6, "2001:db8::2"),
					       .cached_only = true };
	struct bytes expected = header();

	inet_pton(AF_INET6, "2001:db8::2", add(&expected, 2 | NO_DELAY, 3));
	assert_encodes(&question, &expected);
}
END_TEST

START_TEST(gids_travel_in_a_path_entry)
{
	struct acm_question question = { .src = address(AF_IB, "fe80::1"),
					 .dst = address(AF_IB, "fe80::2") };
	struct bytes expected = header();
	uint8_t *path = add(&expected, 0, 0x10);

	question.dst.ib.sib_pkey = htobe16(0x8001);
	inet_pton(AF_INET6, "fe80::2", path + 8);
	inet_pton(AF_INET6, "fe80::1", path + 24);
	path[50] = 0x80;
	path[51] = 0x01;
	assert_encodes(&question, &expected);
}
END_TEST

START_TEST(a_hinted_path_is_kept_apart_from_the_named_gid)
{
	struct acm_question question = { .dst = address(AF_IB, "fe80::2"), .has_path = true };
	struct bytes expected = header();
	uint8_t *path = add(&expected, 0, 0x10);

	memset(&question.path, 0x5a, sizeof(question.path));
	memset(path, 0x5a, 64);
	inet_pton(AF_INET6, "fe80::2", path + 8);
	assert_encodes(&question, &expected);
}
END_TEST

START_TEST(a_question_needs_a_destination)
{
	struct acm_question question = { .src = address(AF_INET, "192.0.2.1") };
	struct acm_message request;

	ck_assert_int_eq(acm_encode(&question, 1, &request), -EDESTADDRREQ);
	question.dst = address(AF_INET, "0.0.0.0");
	ck_assert_int_eq(acm_encode(&question, 1, &request), -EDESTADDRREQ);
}
END_TEST

START_TEST(only_whole_entries_up_to_eight_make_a_length)
{
	struct acm_message reply = { .header.version = 1 };

	ck_assert_int_eq(acm_missing(&reply, 0), 16);
	ck_assert_int_eq(acm_missing(&reply, 15), 1);
	for (int length = 0, entries = 0; length <= UINT16_MAX; length++) {
		const bool sound = entries <= 8 && length == AT(entries);

		entries += sound;
		reply.header.length = (uint16_t)length;
		if (acm_missing(&reply, 16) != (sound ? length - 16 : -EPROTO))
			ck_abort_msg("the length %d is misjudged", length);
	}
}
END_TEST

START_TEST(a_reply_yields_its_paths_and_first_source)
{
	const union sockaddr_any source = address(AF_INET, "192.0.2.1");
	struct bytes reply = header();
	struct acm_answer answer;

	reply.at[1] |= _i ? 0x80 : 0;
	inet_pton(AF_INET, "192.0.2.2", add(&reply, 2, 2));
	memset(add(&reply, 0x04, 0x10), 0x11, 64);
	memset(add(&reply, 1, 1), 'x', 64);
	inet_pton(AF_INET, "192.0.2.1", add(&reply, 1, 2));
	inet_pton(AF_INET6, "2001:db8::1", add(&reply, 1, 3));
	memset(add(&reply, 0x2b, 0x10), 0x22, 64);

	ck_assert_int_eq(decode(&reply, &answer), 0);
	ck_assert_uint_eq(answer.path_count, 2);
	ck_assert(answer.paths[0].flags == 0x04 && answer.paths[1].flags == 0x2b);
	ck_assert(!answer.paths[0].reserved && !answer.paths[1].reserved);
	ck_assert_mem_eq(&answer.paths[0].path, reply.at + AT(1) + 8, 64);
	ck_assert_mem_eq(&answer.paths[1].path, reply.at + AT(5) + 8, 64);
	ck_assert(sockaddr_same_host(&answer.src, &source));
}
END_TEST

static const struct {
	int offset;
	uint8_t flip;
	int result;
} damages[] = {
	{ 0, 0x03, -EPROTO },	    /* version */
	{ 1, 0x03, -EPROTO },	    /* opcode */
	{ 2, 0x03, -EHOSTUNREACH }, /* status */
	{ 3, 0xff, 0 },		    /* the daemon's scratch space */
	{ 6, 0x01, -EPROTO },	    /* length */
	{ 8, 0x01, -EPROTO },	    /* both ends of the transaction */
	{ 15, 0x80, -EPROTO },
	{ AT(0) + 4, 0x20, -EHOSTUNREACH }, /* the only path's type */
};

START_TEST(a_damaged_reply_is_told_from_a_refusal)
{
	struct bytes reply = header();
	struct acm_answer answer;

	add(&reply, 0x2b, 0x10);
	reply.at[damages[_i].offset] ^= damages[_i].flip;
	ck_assert_int_eq(decode(&reply, &answer), damages[_i].result);
}
END_TEST

void add_acm_wire_tests(TCase *tests)
{
	tcase_add_test(tests, the_source_precedes_the_destination);
	tcase_add_test(tests, a_wildcard_source_is_left_out_and_haste_is_flagged);
	tcase_add_test(tests, gids_travel_in_a_path_entry);
	tcase_add_test(tests, a_hinted_path_is_kept_apart_from_the_named_gid);
	tcase_add_test(tests, a_question_needs_a_destination);
	tcase_add_test(tests, only_whole_entries_up_to_eight_make_a_length);
	tcase_add_loop_test(tests, a_reply_yields_its_paths_and_first_source, 0, 2);
	tcase_add_loop_test(tests, a_damaged_reply_is_told_from_a_refusal, 0, ARRAY_SIZE(damages));
}
