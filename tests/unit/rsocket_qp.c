// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <sys/param.h>

#include "common/macros.h"
#include "fake_qp.h"
#include "unit.h"

enum {
	MAX_WRITE = 65536,
	PATTERN_STARTS = 1000,
	GROWN_RING = 16 * MAX_WRITE,
};

static const struct sizes shapes[] = {
	{ .send_queue = 96, .receive_queue = 384, .send_buffer = 131072, .inline_data = 64 },
	{ .send_queue = 16, .receive_queue = 16, .send_buffer = 4096, .inline_data = 0 },
	{ .send_queue = 17, .receive_queue = 17, .send_buffer = 5001, .inline_data = 16 },
	{ .send_queue = 400, .receive_queue = 16, .send_buffer = 4096, .inline_data = 1024 },
	{ .send_queue = 96, .receive_queue = 384, .send_buffer = GROWN_RING, .inline_data = 64 },
};

/* Each test runs on each shape, as InfiniBand and as iWARP. */
#define VARIANTS (2 * ARRAY_SIZE(shapes))

static struct stream_qp *const tested = &fake.qp;
static struct flow flow;
static uint8_t pattern[MAX_WRITE + PATTERN_STARTS];

static void open_variant(int variant)
{
	const struct hello own = { .credits = UINT16_MAX, .buffer.length = 1 << 29 };

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = pattern_at(i);
	fake_qp_open(shapes[variant / 2], variant % 2);
	flow_start(&flow, &own, &own, (struct flow_memory){ 0 }, NULL);
}

/* Returns how much there was room for. */
static uint32_t write_some(uint32_t wanted, bool announced)
{
	const struct remote_sge to = { 0x123456789, 7, MIN(wanted, stream_qp_write_room(tested)) };
	const struct iovec iov = { pattern + random_below(PATTERN_STARTS), to.length };
	const uint32_t requests = fake.requests;
	const uint32_t messages = fake.messages;
	struct cursor cursor;

	if (!to.length)
		return 0;
	require(to.length <= MAX_WRITE && !cursor_start(&cursor, &iov, 1, false));
	require(!stream_qp_grow_send_ring(tested, to.length));
	stream_qp_write(tested, &cursor, to, announced ? 0 : POST_SILENT);
	require(!cursor.left && !memcmp(&fake.to, &to, sizeof(to)));
	require(!memcmp(fake.bytes, iov.iov_base, to.length));
	require(fake.requests - requests == 1U + (announced && tested->iwarp));
	require(fake.messages - messages == announced && (!announced || fake.word == to.length));
	return to.length;
}

static void notify(uint32_t size)
{
	struct control_message message = { .size = size, .addr = 0x987654321, .key = 9 };
	const uint32_t requests = fake.requests;

	message.word = 0x80000000 + random_below(1 << 29);
	memcpy(&message.payload, pattern + random_below(PATTERN_STARTS), size);
	stream_qp_send_control(tested, &message, 0);
	require(fake.requests - requests == 1U + (size && tested->iwarp));
	require(fake.word == message.word);
	require(!size || (fake.to.addr == message.addr && fake.to.key == message.key &&
			  fake.to.length == size && !memcmp(fake.bytes, &message.payload, size)));
}

static void drain(void)
{
	fake_qp_execute(UINT32_MAX);
	stream_qp_poll(tested, &flow);
}

static void take_random_step(uint32_t longest, uint32_t slowness)
{
	static const uint32_t control_sizes[] = { 0, 16, 24 };
	const uint32_t choice = random_below(10);

	if (choice < 6) {
		const bool announced = random_below(8);

		write_some(1 + random_below(longest), announced);
	} else if (choice < 8 && stream_qp_has_control_room(tested)) {
		notify(control_sizes[random_below(3)]);
	} else if (!random_below(50)) {
		stream_qp_probe(tested);
		require(fake.signals);
	}
	if (!random_below(slowness)) {
		fake_qp_execute(random_below(2 * tested->sizes.send_queue));
		stream_qp_poll(tested, &flow);
	}
}

START_TEST(nothing_overruns_and_a_full_qp_always_wakes)
{
	/* The counts wrap early on. */
	const struct qp_mark start = { UINT32_MAX - 1000, UINT32_MAX - 100000 };
	uint32_t times_full = 0;

	open_variant(_i);
	tested->posted = tested->signalled = tested->completed = start;
	for (int phase = 0; phase < 60; phase++) {
		const uint32_t longest = 1U << random_below(17);
		const uint32_t slowness = 1U << random_below(10);

		for (int step = 0; step < 500; step++) {
			take_random_step(longest, slowness);
			times_full += !stream_qp_write_room(tested);
			require(stream_qp_write_room(tested) || fake.signals);
		}
	}
	ck_assert_uint_gt(times_full, 100);
	ck_assert_uint_eq(tested->posted.requests, start.requests + fake.requests);
	ck_assert_int_eq(tested->failure, IBV_WC_SUCCESS);
}
END_TEST

START_TEST(data_leaves_room_for_six_control_messages)
{
	open_variant(_i);
	while (write_some(1, true))
		;
	for (int i = 0; i < 6; i++) {
		ck_assert(stream_qp_has_control_room(tested));
		notify(16);
	}
	drain();
	ck_assert_uint_gt(stream_qp_write_room(tested), 0);
}
END_TEST

/* Pieces that fitted the send ring's last bytes once went inline, and so never got past them. */
START_TEST(a_long_send_is_never_cut_into_tiny_pieces)
{
	open_variant(_i);
	for (uint32_t gap = 1; gap < 2200; gap += gap < 70 ? 1 : 97) {
		const uint32_t goal = tested->sizes.send_buffer - gap;

		for (uint32_t done = tested->next_byte; done < goal; drain())
			done += write_some(goal - done, true);
		for (int piece = 0; piece < 4; piece++, drain())
			require(write_some(UINT32_MAX, true) >= 2048);
	}
}
END_TEST

START_TEST(a_grown_send_ring_is_used_only_as_far_as_the_device_lags)
{
	uint32_t total = 0;

	open_variant((int)VARIANTS - 1 - _i);
	for (int write = 0; write < 100; write++, drain()) {
		ck_assert_uint_eq(write_some(MAX_WRITE, true), MAX_WRITE);
		ck_assert_uint_le(tested->next_byte, 2 * MAX_WRITE);
	}
	for (uint32_t size = 1; size; total += size)
		size = write_some(MAX_WRITE, true);
	drain();
	for (uint32_t size = 1; size; total += size)
		size = write_some(MAX_WRITE, true);
	ck_assert_uint_ge(total, GROWN_RING);
}
END_TEST

START_TEST(few_small_sends_are_signalled)
{
	open_variant(_i);
	while (write_some(1, true))
		;
	ck_assert_uint_le(fake.signals, 2);
}
END_TEST

START_TEST(a_long_write_on_iwarp_is_always_signalled)
{
	open_variant(1);
	write_some(4095, true);
	ck_assert_uint_eq(fake.signals, 0);
	write_some(4096, true);
	fake_qp_execute(3);
	stream_qp_poll(tested, &flow);
	ck_assert(tested->completed.requests == 3 && tested->completed.bytes == 4095 + 4096);
}
END_TEST

START_TEST(a_late_read_completion_takes_no_room_back)
{
	struct qp_mark completed;

	open_variant(1);
	while (write_some(1, true))
		;
	drain();
	completed = tested->completed;
	fake_qp_complete((struct ibv_wc){ .wr_id = 1, .opcode = IBV_WC_RDMA_READ });
	stream_qp_poll(tested, &flow);
	ck_assert_uint_eq(tested->completed.requests, completed.requests);
	ck_assert_uint_eq(tested->read_completed.requests, 1);
}
END_TEST

START_TEST(a_send_ring_that_the_device_may_read_is_not_shrunk)
{
	open_variant(_i);
	write_some(100, true);
	drain();
	ck_assert(stream_qp_shrink_send_ring(tested) && tested->large_send_ring.bytes);
	/* A probe fetches the completion for the next check. */
	ck_assert_uint_eq(fake.signals, 1);
}
END_TEST

START_TEST(a_mark_is_confirmed_whatever_follows_it)
{
	struct qp_mark mark;

	open_variant(_i);
	write_some(100, true);
	mark = tested->posted;
	drain();
	ck_assert(!stream_qp_confirm(tested, mark) && !stream_qp_confirm(tested, mark));
	ck_assert_uint_eq(fake.unexecuted, 1);
	notify(0);
	drain();
	ck_assert(stream_qp_confirm(tested, mark) &&
		  !stream_qp_is_confirmed(tested, tested->posted));
}
END_TEST

START_TEST(each_message_arrives_and_its_receive_comes_back)
{
	uint32_t total = 0;

	open_variant(_i);
	ck_assert(!stream_qp_poll(tested, &flow) && !tested->has_received);
	for (int round = 0; round < 100; round++) {
		for (uint32_t left = 1 + random_below(fake.receives); left; left--) {
			const uint32_t size = random_below(1000);

			fake_qp_deliver(size);
			total += size;
		}
		require(stream_qp_poll(tested, &flow) && tested->has_received);
		require(!flow.fault && flow_unread(&flow) == total);
		require(fake.receives > tested->sizes.receive_queue + SPARE_RECEIVES / 2);
	}
}
END_TEST

START_TEST(a_send_that_is_no_message_is_a_fault)
{
	open_variant(_i);
	fake_qp_complete((struct ibv_wc){ .opcode = IBV_WC_RECV, .byte_len = 3 });
	ck_assert(stream_qp_poll(tested, &flow));
	ck_assert_pstr_eq(flow.fault, "it sent something that is not a message");
}
END_TEST

START_TEST(the_first_failure_is_kept_and_ends_sending)
{
	open_variant(_i);
	fake_qp_complete((struct ibv_wc){ .status = IBV_WC_RETRY_EXC_ERR });
	fake_qp_complete((struct ibv_wc){ .status = IBV_WC_WR_FLUSH_ERR, .opcode = IBV_WC_RECV });
	ck_assert(stream_qp_poll(tested, &flow) && !tested->has_received);
	ck_assert_int_eq(tested->failure, IBV_WC_RETRY_EXC_ERR);
	ck_assert(!stream_qp_write_room(tested) && !stream_qp_has_control_room(tested));
}
END_TEST

START_TEST(a_refused_request_is_a_failure)
{
	open_variant(_i);
	fake.refusal = EINVAL;
	stream_qp_probe(tested);
	ck_assert_int_ne(tested->failure, IBV_WC_SUCCESS);
}
END_TEST

void add_rsocket_qp_tests(TCase *tests)
{
	tcase_add_loop_test(tests, nothing_overruns_and_a_full_qp_always_wakes, 0, VARIANTS);
	tcase_add_loop_test(tests, data_leaves_room_for_six_control_messages, 0, VARIANTS);
	tcase_add_loop_test(tests, a_long_send_is_never_cut_into_tiny_pieces, 0, VARIANTS);
	tcase_add_loop_test(tests, a_grown_send_ring_is_used_only_as_far_as_the_device_lags, 0, 2);
	tcase_add_loop_test(tests, few_small_sends_are_signalled, 0, 2);
	tcase_add_loop_test(tests, a_send_ring_that_the_device_may_read_is_not_shrunk, 0, 2);
	tcase_add_test(tests, a_late_read_completion_takes_no_room_back);
	tcase_add_test(tests, a_long_write_on_iwarp_is_always_signalled);
	tcase_add_loop_test(tests, a_mark_is_confirmed_whatever_follows_it, 0, 2);
	tcase_add_loop_test(tests, each_message_arrives_and_its_receive_comes_back, 0, 4);
	tcase_add_loop_test(tests, a_send_that_is_no_message_is_a_fault, 0, 2);
	tcase_add_loop_test(tests, the_first_failure_is_kept_and_ends_sending, 0, 2);
	tcase_add_loop_test(tests, a_refused_request_is_a_failure, 0, 2);
}
