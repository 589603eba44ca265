// SPDX-License-Identifier: BSD-2-Clause
/*
 * Two ends of a stream send to each other at once. Seeded chance decides how much each sends and
 * reads, and how long a write takes to reach memory and from there to be polled.
 */
#include <sys/param.h>

#include "common/macros.h"
#include "rsocket/stream/qp.h"
#include "stream_end.h"
#include "unit.h"

enum {
	QUEUE = 1024,
	/* In longer rings only the places of the bytes are checked. */
	LONGEST_FILLED_RING = 10000,
	MAX_IDLE_STEPS = 20000,
};

struct plan {
	uint16_t credits;
	uint32_t half;
	uint32_t longest_piece;
	uint64_t total;
};

struct party {
	struct end end;
	struct party *other;
	struct plan plan;
	uint64_t sent;
	uint64_t messages;
	uint32_t mapped;

	/* What the other has sent. Each count follows the one before. */
	struct control_message queue[QUEUE];
	uint32_t posted;
	uint32_t landed;
	uint32_t polled;
	uint64_t written;
	uint64_t read;
};

static struct party parties[2];

static uint32_t ring_size(const struct party *party)
{
	return 2 * party->plan.half;
}

static struct wire_iomap region_for(const struct party *owner, uint32_t index)
{
	return (struct wire_iomap){ (UINT64_C(1) << 40) * index + 0x100,
				    { owner->end.own.buffer.addr - 0x10000 + index, 77, 0x1234 } };
}

static void post(struct party *from, struct control_message message)
{
	struct party *to = from->other;

	require(to->posted - to->polled < QUEUE);
	to->queue[to->posted++ % QUEUE] = message;
}

static bool send_data(struct party *party)
{
	const uint32_t wanted = 1 + random_below(party->plan.longest_piece);
	const uint32_t room = party->end.ops->send_room(&party->end);
	const uint32_t size = MIN(MIN(wanted, room), party->plan.total - party->sent);
	struct remote_sge to;

	if (!size)
		return false;
	to = party->end.ops->make_data(&party->end, size);
	post(party, (struct control_message){
			    .word = size, .size = size, .addr = to.addr, .key = to.key });
	party->sent += size;
	party->messages++;
	return true;
}

static bool send_iomap(struct party *party)
{
	const uint32_t index = party->mapped;

	if (index == END_IOMAPS || party->sent < party->plan.total / END_IOMAPS * index ||
	    !party->end.ops->send_room(&party->end))
		return false;
	post(party, party->end.ops->make_iomap(&party->end, index, region_for(party, index)));
	party->mapped++;
	return true;
}

static bool send_update(struct party *party)
{
	struct control_message update;

	if (!party->end.ops->make_update(&party->end, &update))
		return false;
	post(party, update);
	return true;
}

static void land_data(struct party *party, const struct control_message *write)
{
	const uint64_t offset = write->addr - party->end.own.buffer.addr;

	require(write->key == party->end.own.buffer.key);
	require(offset == party->written % ring_size(party));
	require(offset % party->plan.half + write->size <= party->plan.half);
	require(party->written + write->size - party->read <= ring_size(party));
	for (uint32_t i = 0; ring_size(party) <= LONGEST_FILLED_RING && i < write->size; i++)
		party->end.ring[offset + i] = pattern_at(party->written + i);
	party->written += write->size;
}

/* Both ends run on this host, so what was swapped for a foreign one is swapped back. */
static void land_entry(struct party *party, const struct control_message *write)
{
	struct end *end = &party->end;
	const uint64_t offset = write->addr - end->own.table.addr;
	const uint32_t index = wire_value_of(write->word);

	require(write->key == end->own.table.key);
	if (wire_type_of(write->word) == WIRE_IOMAP) {
		require(write->size == 24 && offset == 32 + 24 * index);
		end->tables.iomaps[index] = wire_iomap_for(&end->peer, write->payload.iomap);
		return;
	}
	require(write->size == 16 && (offset == 0 || offset == 16));
	require(!end->tables.slots[offset / 16].length);
	end->tables.slots[offset / 16] = remote_sge_for(&end->peer, write->payload.sge);
}

static bool land(struct party *party)
{
	const struct control_message *write = &party->queue[party->landed % QUEUE];

	if (party->landed == party->posted)
		return false;
	party->landed++;
	/* Some receives may not have been posted again, and iWARP does not wait for one. */
	require(party->end.ops != &our_end ||
		party->landed - party->polled <= party->plan.credits + SPARE_RECEIVES / 2U);
	if (wire_type_of(write->word) == WIRE_DATA)
		land_data(party, write);
	else if (write->size)
		land_entry(party, write);
	return true;
}

static bool poll_message(struct party *party)
{
	if (party->polled == party->landed)
		return false;
	party->end.ops->receive(&party->end, party->queue[party->polled++ % QUEUE].word);
	return true;
}

static bool read_data(struct party *party)
{
	const uint32_t wanted = 1 + random_below(2 * party->other->plan.longest_piece);
	const uint8_t *bytes;
	const uint32_t together = party->end.ops->peek(&party->end, &bytes);
	const uint32_t size = MIN(wanted, together);

	if (!size)
		return false;
	require(bytes == party->end.ring + party->read % ring_size(party));
	require(bytes + together <= party->end.ring + ring_size(party));
	require(party->read + together <= party->written);
	for (uint32_t i = 0; ring_size(party) <= LONGEST_FILLED_RING && i < size; i++)
		require(bytes[i] == pattern_at(party->read + i));
	party->end.ops->consume(&party->end, size);
	party->read += size;
	return true;
}

static bool (*const actions[])(struct party *party) = { send_data, send_iomap,	 send_update,
							land,	   poll_message, read_data };

static bool is_done(const struct party *party)
{
	return party->read == party->other->plan.total && party->other->mapped == END_IOMAPS &&
	       party->polled == party->posted;
}

/* For a while at a time some actions are rare, so that queues and rings fill and run dry. */
static void converse(void)
{
	bool rare[2 * ARRAY_SIZE(actions)] = { false };
	uint32_t idle = 0;

	while (!is_done(&parties[0]) || !is_done(&parties[1])) {
		const uint32_t choice = random_below(2 * ARRAY_SIZE(actions));

		if (!random_below(200))
			rare[choice] = !random_below(4);
		if (rare[choice] && random_below(30))
			continue;
		idle = actions[choice / 2](&parties[choice % 2]) ? 0 : idle + 1;
		if (idle > MAX_IDLE_STEPS)
			ck_abort_msg("deadlock after %llu and %llu bytes",
				     (unsigned long long)parties[0].read,
				     (unsigned long long)parties[1].read);
	}
}

static void prepare(int side, const struct end_ops *ops, struct plan plan)
{
	struct party *party = &parties[side];
	const uint64_t base = UINT64_C(0x7f00ffffff00) + ((uint64_t)side << 40);

	*party = (struct party){ .other = &parties[!side], .plan = plan, .end.ops = ops };
	party->end.own = (struct hello){ .credits = plan.credits,
					 .iomaps = END_IOMAPS,
					 .table = { base - 0x1000, 0x100 + side, WIRE_SLOTS },
					 .buffer = { base, 0x200 + side, plan.half } };
	party->end.ring = malloc(ring_size(party));
	require(party->end.ring);
}

static void greet(struct party *party, bool swapped)
{
	struct wire_hello hello = wire_hello_build(&party->other->end.own);

	hello.flags ^= swapped;
	require(!wire_hello_parse(&hello, sizeof(hello), &party->end.peer));
	party->end.ops->start(&party->end);
}

static void conclude(struct party *party)
{
	for (uint32_t i = 0; i < END_IOMAPS; i++) {
		const struct wire_iomap expected = region_for(party->other, i);

		require(!memcmp(&party->end.regions[i], &expected, sizeof(expected)));
	}
	free(party->end.ring);
}

/* The first end is ours. Bit 0 of `kind` makes the second upstream's, and bit 1 a foreign host. */
static void join(int kind, struct plan first, struct plan second)
{
	prepare(0, &our_end, first);
	prepare(1, kind & 1 ? &upstream_end : &our_end, second);
	greet(&parties[0], kind & 2);
	greet(&parties[1], kind & 2);
}

static void run(int kind, struct plan first, struct plan second)
{
	join(kind, first, second);
	converse();
	conclude(&parties[0]);
	conclude(&parties[1]);
}

static struct plan random_plan(void)
{
	struct plan plan;

	plan.credits = MIN_QUEUE + random_below(random_below(2) ? 3 : 400);
	plan.half = 1 + random_below(random_below(2) ? 50 : LONGEST_FILLED_RING / 2);
	plan.longest_piece = 1 + random_below(1U << random_below(14));
	plan.total = random_below(MIN(plan.longest_piece, 20) * 500);
	return plan;
}

START_TEST(bytes_arrive_whole_and_in_order)
{
	for (int round = 0; round < 60; round++) {
		const struct plan first = random_plan();

		run(_i, first, random_plan());
	}
}
END_TEST

START_TEST(the_counts_of_messages_wrap)
{
	run(_i, (struct plan){ 17, 2048, 2, 110000 }, (struct plan){ 384, 3001, 2, 110000 });
	ck_assert_uint_gt(parties[0].messages, UINT16_MAX + 1000);
	ck_assert_uint_gt(parties[1].messages, UINT16_MAX + 1000);
}
END_TEST

/* A sender polls its CQ only when it is stuck, and a quick reader sends it many updates. */
START_TEST(a_short_queue_is_not_overrun_by_updates)
{
	struct party *sender = &parties[0];
	struct party *reader = &parties[1];

	join(_i, (struct plan){ 16, 2048, 1, 1000 }, (struct plan){ 384, 2, 1, 0 });
	for (int turn = 0; turn < 3000; turn++) {
		if (!send_data(sender))
			while (poll_message(sender))
				;
		while (land(reader) || poll_message(reader) || read_data(reader) ||
		       send_update(reader) || land(sender) || send_update(sender))
			;
	}
	ck_assert_uint_eq(reader->read, 1000);
}
END_TEST

/* The ring does not divide 4 GiB, so a position that was cut to 32 bits would show. */
START_TEST(positions_pass_4_gib)
{
	const struct plan plan = { 16, 3000001, 4000000, UINT64_C(9) << 30 };

	run(_i, plan, plan);
}
END_TEST

void add_rsocket_pair_tests(TCase *tests)
{
	tcase_add_loop_test(tests, bytes_arrive_whole_and_in_order, 0, 4);
	tcase_add_loop_test(tests, the_counts_of_messages_wrap, 0, 2);
	tcase_add_loop_test(tests, a_short_queue_is_not_overrun_by_updates, 0, 2);
	tcase_add_loop_test(tests, positions_pass_4_gib, 0, 2);
}
