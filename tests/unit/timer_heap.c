// SPDX-License-Identifier: BSD-2-Clause
#include "common/timer_heap.h"

#include "unit.h"

enum {
	TIMERS = 200,
	STEPS = 20000,
};

static struct timer timers[TIMERS];

static const struct timer *find_earliest(void)
{
	const struct timer *best = NULL;

	for (const struct timer *each = timers; each < timers + TIMERS; each++)
		if (timer_is_running(each) &&
		    (!best || each->due < best->due ||
		     (each->due == best->due && each->order < best->order)))
			best = each;
	return best;
}

START_TEST(the_first_timer_is_the_earliest_after_any_change)
{
	struct timer_heap heap = { 0 };

	for (int step = 0; step < STEPS; step++) {
		struct timer *timer = &timers[random_below(TIMERS)];
		const uint32_t choice = random_below(5);

		if (choice < 3)
			timer_heap_add(&heap, timer, random_below(50));
		else
			timer_heap_remove(&heap, choice == 3 && heap.first ? heap.first : timer);
		require(heap.first == find_earliest());
	}
}
END_TEST

START_TEST(timers_with_one_expiry_keep_their_order)
{
	struct timer_heap heap = { 0 };

	for (int i = 0; i < TIMERS; i++)
		timer_heap_add(&heap, &timers[i], 7);
	for (int i = 0; i < TIMERS; i++) {
		ck_assert_ptr_eq(heap.first, &timers[i]);
		timer_heap_remove(&heap, heap.first);
	}
	ck_assert_ptr_null(heap.first);
}
END_TEST

/* Removing a timer melds its children, and every other step takes constant time. */
START_TEST(many_distant_timers_add_little_to_the_cost_of_a_near_one)
{
	static struct timer keepalives[9000];
	struct timer_heap heap = { 0 };
	size_t melds = 0;

	for (size_t i = 0; i < sizeof(keepalives) / sizeof(keepalives[0]); i++)
		timer_heap_add(&heap, &keepalives[i], 2 * STEPS + (int64_t)i);
	for (int i = 0; i < TIMERS; i++)
		timer_heap_add(&heap, &timers[i], i);
	for (int step = 0; step < STEPS; step++) {
		for (const struct timer *child = heap.first->child; child; child = child->sibling)
			melds++;
		timer_heap_add(&heap, heap.first, TIMERS + step);
	}
	ck_assert_uint_lt(melds / STEPS, 14); /* log2(9200) */
}
END_TEST

void add_timer_heap_tests(TCase *tests)
{
	tcase_add_test(tests, the_first_timer_is_the_earliest_after_any_change);
	tcase_add_test(tests, many_distant_timers_add_little_to_the_cost_of_a_near_one);
	tcase_add_test(tests, timers_with_one_expiry_keep_their_order);
}
