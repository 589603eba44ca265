// SPDX-License-Identifier: BSD-2-Clause
/*
 * Plays random scripts on the kernel's TCP and then under the preload, and compares the
 * transcripts. Run it with librspreload.so in LD_PRELOAD.
 *
 * RDMA_TEST_STEPS sets the length of the whole. Each connection has its own seed, counted up from
 * RDMA_TEST_SEED, so the seed of a failure starts a run with that connection.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "run.h"

enum {
	DEFAULT_STEPS = 1600,
	STEPS_PER_CONNECTION = 80,
	MOST_LINES = 16 * STEPS_PER_CONNECTION,
};

static unsigned long number_from(const char *variable, unsigned long otherwise)
{
	const char *text = getenv(variable);

	return text ? strtoul(text, NULL, 0) : otherwise;
}

static unsigned long count_connections(void)
{
	return (number_from("RDMA_TEST_STEPS", DEFAULT_STEPS) + STEPS_PER_CONNECTION - 1) /
	       STEPS_PER_CONNECTION;
}

static struct totals play(unsigned long seed, bool preloaded)
{
	static char transcript[MOST_LINES][sizeof(*(struct run){ 0 }.transcript)];
	struct run run = { .preloaded = preloaded, .transcript = transcript, .seed = seed };

	run_open(&run);
	play_script(&run, STEPS_PER_CONNECTION);
	run_close(&run);
	return run.totals;
}

START_TEST(random_scripts_give_the_same_transcripts_as_on_tcp)
{
	static const char *const thresholds[] = { "0", "1", "30000", "200000" };
	const unsigned long first = number_from("RDMA_TEST_SEED", 1);
	const int connections = (int)count_connections();
	struct totals sum = { 0 };

	/* Endpoints outlive their parents, and their statuses count too. */
	assert_ok(prctl(PR_SET_CHILD_SUBREAPER, 1));
	for (unsigned long seed = first; seed < first + (unsigned long)connections; seed++) {
		struct totals totals;

		setenv("RDMACM_PRELOAD_AFTER_BYTES", thresholds[seed % ARRAY_SIZE(thresholds)], 1);
		play(seed, false);
		totals = play(seed, true);
		sum.moves += totals.moves;
		sum.returns += totals.returns;
		sum.returns_with_unread_data += totals.returns_with_unread_data;
	}
	printf("%d connections: %d moves and %d returns, %d of them with unread data\n",
	       connections, sum.moves, sum.returns, sum.returns_with_unread_data);
	/* The scripts have about twice as many; a single one may have few. */
	ck_assert_int_ge(sum.moves, 2 * connections - 4);
	ck_assert_int_ge(sum.returns, 3 * connections / 2 - 4);
	ck_assert_int_ge(sum.returns_with_unread_data, connections - 4);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_set_timeout(tests, 300 + 10.0 * (double)count_connections());
	tcase_add_test(tests, random_scripts_give_the_same_transcripts_as_on_tcp);
}

int main(int argc, char **argv)
{
	static const struct test_suite suite = { "differential", FABRIC_DEVICES, add_tests, true };
	static const struct test_suite *const suites[] = { &suite };

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
