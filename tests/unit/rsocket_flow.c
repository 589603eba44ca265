// SPDX-License-Identifier: BSD-2-Clause
/* The rules of a stream, one at a time. rsocket_pair.c has whole conversations. */
#include "common/macros.h"
#include "rsocket/proto/flow.h"
#include "unit.h"

#define DATA(size)    (size)
#define CREDIT(limit) (0x80000000 + (limit))
#define IOMAP(index)  (0xc0000000 + (index))
#define DISCONNECT    0xe0000000
#define SHUTDOWN      0xe0000002
#define RESET	      (0xe0000000 + WIRE_RESET)

static uint8_t ring[200];
static struct remote_sge slots[WIRE_SLOTS];
static struct wire_iomap table[2];
static struct wire_iomap regions[2];
static struct wire_summary summary;
static struct flow flow;

static void start(void)
{
	const struct hello own = { .credits = 4, .iomaps = 2, .buffer = { 0x1000, 1, 100 } };
	const struct hello peer = {
		.credits = 8, .iomaps = 4, .table = { 0x2000, 2, 3 }, .buffer = { 0x3000, 3, 50 }
	};

	flow_start(&flow, &own, &peer, (struct flow_memory){ ring, &summary, slots, table },
		   regions);
}

/* The last word of each breaks the rule. */
static const struct {
	const char *fault;
	size_t count;
	uint32_t words[5];
} breaches[] = {
	{ "more bytes", 1, { DATA(101) } },
	{ "more bytes", 1, { DATA(0x1fffffff) } },
	{ "more bytes", 2, { DATA(100), DATA(1) } },
	{ "without a credit", 5, { DATA(1), DATA(0), IOMAP(0), DATA(1), DATA(1) } },
	{ "after its end of file", 2, { SHUTDOWN, DATA(1) } },
	{ "after its end of file", 2, { DISCONNECT, IOMAP(0) } },
	{ "took credits back", 2, { CREDIT(8), CREDIT(7) } },
	{ "granted more", 1, { CREDIT(9) } },
	{ "beyond the iomap table", 2, { IOMAP(1), IOMAP(2) } },
	{ "unknown type", 1, { 0x20000001 } },
	{ "unknown type", 1, { 0x60000001 } },
	{ "unknown type", 1, { 0xa0000001 } },
};

START_TEST(a_breach_is_named_and_ends_all_listening)
{
	uint32_t unread = 0;

	for (size_t i = 0; i < breaches[_i].count; i++) {
		ck_assert_pstr_eq(flow.fault, NULL);
		unread = flow_unread(&flow);
		flow_receive(&flow, breaches[_i].words[i]);
	}
	flow_receive(&flow, DATA(1));
	ck_assert_msg(flow.fault && strstr(flow.fault, breaches[_i].fault), "the fault is: %s",
		      flow.fault ? flow.fault : "none");
	ck_assert_uint_eq(flow_unread(&flow), unread);
}
END_TEST

START_TEST(a_message_cannot_span_two_buffers)
{
	flow_make_update(&flow, 0);
	flow_receive(&flow, DATA(60));
	flow_receive(&flow, DATA(41));
	ck_assert_ptr_nonnull(flow.fault);
	ck_assert_uint_eq(flow_unread(&flow), 60);
}
END_TEST

START_TEST(a_buffer_is_used_only_once_its_message_has_come)
{
	slots[1] = (struct remote_sge){ 0x4000, 7, 10 };
	flow_make_data(&flow, 50);
	ck_assert_uint_eq(flow_send_room(&flow), 0);
	flow_receive(&flow, CREDIT(8));
	ck_assert_uint_eq(flow_send_room(&flow), 10);
	ck_assert_uint_eq(flow_make_data(&flow, 10).addr, 0x4000);
}
END_TEST

START_TEST(entries_that_wrap_around_are_not_used)
{
	const struct remote_sge wrapping = { UINT64_MAX - 9, 7, 10 };

	slots[1] = wrapping;
	table[0] = (struct wire_iomap){ 0, wrapping };
	table[1] = (struct wire_iomap){ UINT64_MAX - 9, { 0x4000, 7, 10 } };
	flow_receive(&flow, _i < 2 ? IOMAP(_i) : CREDIT(8));
	flow_make_data(&flow, 50);
	ck_assert(flow.fault && strstr(flow.fault, "wraps around"));
	ck_assert_uint_eq(flow_send_room(&flow), 0);
	ck_assert_uint_eq(regions[0].sge.length + regions[1].sge.length, 0);
}
END_TEST

START_TEST(what_upstream_ignores_is_ignored)
{
	static const uint32_t words[] = { 0x40000005, 0xe0000001, 0xffffffff, CREDIT(0x1fff0008) };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		flow_receive(&flow, words[i]);
	ck_assert(!flow.fault && !flow.finished && !flow.closed && !flow.aborted);
	ck_assert_uint_eq(flow_unread(&flow), 0);
	ck_assert_uint_eq(flow_send_room(&flow), 50);
}
END_TEST

START_TEST(an_abort_is_no_end_of_file)
{
	flow_receive(&flow, SHUTDOWN);
	ck_assert(flow.finished && !flow.closed && !flow_update_is_due(&flow));
	start();
	flow_receive(&flow, DISCONNECT);
	flow_receive(&flow, RESET);
	ck_assert(flow.finished && flow.closed && !flow.aborted);
	start();
	flow_receive(&flow, RESET);
	flow_receive(&flow, DISCONNECT);
	ck_assert(!flow.finished && flow.closed && flow.aborted);
}
END_TEST

START_TEST(the_halves_go_round_all_of_the_peers_slots)
{
	for (uint32_t turn = 1; turn < 8; turn++) {
		struct control_message update;

		ck_assert(flow_update_is_due(&flow));
		update = flow_make_update(&flow, 0);
		ck_assert(!flow_update_is_due(&flow));
		ck_assert_uint_eq(update.word, CREDIT(3 + turn));
		ck_assert_uint_eq(update.addr, 0x2000 + 16 * (turn % 3));
		ck_assert_uint_eq(update.payload.sge.addr, 0x1000 + 100 * (turn % 2));
		ck_assert(update.key == 2 && update.size == 16);
		flow_receive(&flow, DATA(100));
		flow_consume(&flow, 100);
	}
	ck_assert_uint_eq(flow_make_iomap(&flow, 2, table[0]).addr, 0x2000 + 3 * 16 + 2 * 24);
}
END_TEST

START_TEST(a_region_counts_only_as_it_was_announced)
{
	table[1] = (struct wire_iomap){ 500, { 0x4000, 7, 10 } };
	ck_assert_uint_eq(flow_find_region(&flow, 500).length, 0);
	flow_receive(&flow, IOMAP(1));
	table[1].sge.length = 1000;
	ck_assert_uint_eq(flow_find_region(&flow, 499).length, 0);
	ck_assert_uint_eq(flow_find_region(&flow, 500).length, 10);
	ck_assert_uint_eq(flow_find_region(&flow, 509).addr, 0x4009);
	ck_assert_uint_eq(flow_find_region(&flow, 510).length, 0);
	ck_assert_uint_eq(flow_find_region(&flow, 500 + (UINT64_C(1) << 32)).length, 0);
}
END_TEST

START_TEST(spared_credits_stay_unused_and_still_earn_a_grant)
{
	int sent = 0;

	flow_spare_credits(&flow);
	for (; flow_send_room(&flow); sent++)
		flow_make_data(&flow, 1);
	/* Of eight: more than the half after which a peer grants. */
	ck_assert_int_eq(sent, 5);
	flow_receive(&flow, CREDIT(12));
	ck_assert(flow_has_credit(&flow));
}
END_TEST

#define CONTROL(what) (0xe0000000 + (what))

START_TEST(only_an_extended_peer_gets_or_gives_a_window)
{
	flow.peer.is_extended = _i;
	/* The offer of the second half counts against the window. */
	ck_assert_uint_eq(flow_make_update(&flow, 3 * 1024 + 99).word, CREDIT(_i ? 0x20004 : 4));
	ck_assert_uint_eq(flow_make_update(&flow, UINT32_MAX).word, CREDIT(_i ? 0x1fff0004 : 4));
	flow_receive(&flow, CREDIT(0x50008));
	ck_assert_uint_eq(flow_send_window(&flow), _i ? 5 * 1024 + 50 : 0);
}
END_TEST

START_TEST(a_withdrawn_ring_is_in_use_until_it_is_given_up_and_read)
{
	static uint8_t other[20];
	const uint8_t *bytes;

	flow.peer.is_extended = true;
	flow_make_update(&flow, 0);
	flow_withdraw_ring(&flow, (struct flow_ring){ other, { 0x9000, 9, 10 } });
	ck_assert_uint_eq(flow_make_update(&flow, 0).word, CONTROL(0x1001));
	flow_receive(&flow, DATA(30));
	flow_receive(&flow, CONTROL(0x1003));
	ck_assert(flow_is_full(&flow) && flow_uses(&flow, ring, sizeof(ring)));
	flow_consume(&flow, 30);
	ck_assert(!flow_uses(&flow, ring, sizeof(ring)));
	ck_assert_uint_eq(flow_make_update(&flow, 0).payload.sge.addr, 0x9000);
	ck_assert_uint_eq(flow_make_update(&flow, 0).payload.sge.addr, 0x9000 + 10);
	flow_receive(&flow, DATA(10));
	flow_receive(&flow, DATA(4));
	ck_assert(flow_peek(&flow, 10, &bytes) == 4 && bytes == other + 10);
	flow_receive(&flow, CONTROL(0x1003));
	ck_assert(flow.fault && strstr(flow.fault, "did not have"));
}
END_TEST

START_TEST(a_sender_gives_up_its_buffers_but_not_its_window)
{
	flow.peer.is_extended = true;
	flow_make_data(&flow, 20);
	flow_receive(&flow, CONTROL(0x1001));
	ck_assert(!flow_send_room(&flow) && flow_send_window(&flow) == 30);
	ck_assert(flow_update_is_due(&flow));
	ck_assert_uint_eq(flow_make_update(&flow, 0).word, CONTROL(0x1002));
}
END_TEST

START_TEST(a_summary_lies_below_the_slots)
{
	const struct control_message message = flow_make_summary(&flow, 0x102, true);

	ck_assert(message.is_silent && message.addr == 0x2000 - 16 && message.size == 16);
	ck_assert_mem_eq(&message.payload, "\0\0\0\0\0\0\1\2\1\0\0\0\0\0\0", 16);
	ck_assert(flow_peer_has_read_all(&flow) && !flow_peer_is_streaming(&flow));
	flow_make_data(&flow, 20);
	ck_assert(!flow_peer_has_read_all(&flow));
	summary = flow_make_summary(&flow, 20, true).payload.summary;
	ck_assert(flow_peer_has_read_all(&flow) && flow_peer_is_streaming(&flow));
}
END_TEST

void add_rsocket_flow_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, start, NULL);
	tcase_add_loop_test(tests, a_breach_is_named_and_ends_all_listening, 0,
			    ARRAY_SIZE(breaches));
	tcase_add_test(tests, a_message_cannot_span_two_buffers);
	tcase_add_test(tests, a_buffer_is_used_only_once_its_message_has_come);
	tcase_add_loop_test(tests, entries_that_wrap_around_are_not_used, 0, 3);
	tcase_add_test(tests, what_upstream_ignores_is_ignored);
	tcase_add_test(tests, spared_credits_stay_unused_and_still_earn_a_grant);
	tcase_add_test(tests, an_abort_is_no_end_of_file);
	tcase_add_loop_test(tests, only_an_extended_peer_gets_or_gives_a_window, 0, 2);
	tcase_add_test(tests, a_withdrawn_ring_is_in_use_until_it_is_given_up_and_read);
	tcase_add_test(tests, a_sender_gives_up_its_buffers_but_not_its_window);
	tcase_add_test(tests, a_summary_lies_below_the_slots);
	tcase_add_test(tests, the_halves_go_round_all_of_the_peers_slots);
	tcase_add_test(tests, a_region_counts_only_as_it_was_announced);
}
