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

void add_timer_heap_tests(TCase *tests)
{
	tcase_add_test(tests, the_first_timer_is_the_earliest_after_any_change);
	tcase_add_test(tests, timers_with_one_expiry_keep_their_order);
}
