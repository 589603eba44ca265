// SPDX-License-Identifier: BSD-2-Clause
/* How long a wait polls, on a made-up clock. */
#include "rsocket/core/spin.h"
#include "unit.h"

enum {
	USUAL = 10000,
	WAITS = 10000,
};

/* Waits for something that comes after `length`, and returns the time for which it has polled. */
static int64_t wait_for(struct spin *spin, int64_t *now, int64_t length)
{
	const int64_t until = spin_begin(spin, USUAL, *now);
	const int64_t polled = MIN(length, until - *now);

	spin_spend(spin, USUAL, until, *now + polled);
	*now += length;
	if (polled < length)
		spin_note_wake_up(spin, USUAL, *now);
	return polled;
}

START_TEST(a_busy_connection_polls_through_a_pause)
{
	struct spin spin = { 0 };
	int64_t now = 0;

	for (int i = 0; i < 1000; i++)
		wait_for(&spin, &now, USUAL / 4);
	ck_assert_int_eq(wait_for(&spin, &now, 20 * USUAL), 20 * USUAL);
}
END_TEST

START_TEST(no_steady_pace_polls_much_longer_than_usual)
{
	struct spin spin = { 0 };
	int64_t now = 0, polled = 0;

	for (int i = 0; i < WAITS; i++)
		polled += wait_for(&spin, &now, (int64_t)_i * USUAL);
	ck_assert_int_le(polled, (int64_t)WAITS * (USUAL + USUAL / SPIN_EARNED_SHARE));
}
END_TEST

START_TEST(a_slow_connection_stops_polling_until_it_speeds_up)
{
	struct spin spin = { 0 };
	int64_t now = 0;

	for (int i = 0; i < 2; i++)
		wait_for(&spin, &now, 100 * USUAL);
	ck_assert_int_eq(wait_for(&spin, &now, 100 * USUAL), 0);
	wait_for(&spin, &now, USUAL / 2);
	ck_assert_int_eq(wait_for(&spin, &now, USUAL / 2), USUAL / 2);
}
END_TEST

/* The first poll never comes much later than an answer, even when answers speed up. */
START_TEST(the_first_poll_follows_the_shortest_waits)
{
	static const int64_t lengths[] = { USUAL / 5, USUAL / 50, USUAL / 2 };
	struct spin spin = { 0 };
	int64_t now = 0, pause = 0;

	for (size_t phase = 0; phase < sizeof(lengths) / sizeof(lengths[0]); phase++) {
		for (int i = 0; i < 1000; i++) {
			spin_begin(&spin, USUAL, now);
			pause = spin_first_poll(&spin) - now;
			now += MAX(pause, lengths[phase]);
			spin_note_success(&spin, USUAL, now);
			ck_assert_int_le(pause, i < 20 ? USUAL / 4 : lengths[phase]);
		}
		ck_assert_int_ge(pause, MIN(lengths[phase], USUAL / 4) / 2);
	}
}
END_TEST

void add_rsocket_spin_tests(TCase *tests)
{
	tcase_add_test(tests, a_busy_connection_polls_through_a_pause);
	tcase_add_loop_test(tests, no_steady_pace_polls_much_longer_than_usual, 1, 30);
	tcase_add_test(tests, the_first_poll_follows_the_shortest_waits);
	tcase_add_test(tests, a_slow_connection_stops_polling_until_it_speeds_up);
}
