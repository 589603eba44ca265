// SPDX-License-Identifier: BSD-2-Clause
/* rdma_resolve_addrinfo() on the real kernel, with a resolver that is as slow as a test wants. */
#include <netdb.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "interposer.h"
#include "suites.h"

/* Stands for the first device's address. No resolver is asked about either name. */
#define SLOW_NAME    "slow.invalid"
#define UNKNOWN_NAME "unknown.invalid"
#define PORT	     7471
#define PORT_TEXT    "7471"

static sem_t asked;
static sem_t may_answer;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int getaddrinfo(const char *node, const char *service, const struct addrinfo *hints,
		struct addrinfo **result)
{
	__typeof__(getaddrinfo) *real = next_symbol("getaddrinfo");

	if (node && strcmp(node, UNKNOWN_NAME) == 0)
		return EAI_NONAME;
	if (node && strcmp(node, SLOW_NAME) == 0) {
		sem_post(&asked);
		sem_wait(&may_answer);
		node = fabric_address_text(FIRST_DEVICE, AF_INET);
	}
	return real(node, service, hints, result);
}

static void set_up(void)
{
	sem_init(&asked, 0, 0);
	sem_init(&may_answer, 0, 0);
}

static void start_slow_lookup(struct rdma_cm_id *id)
{
	assert_ok(rdma_resolve_addrinfo(id, SLOW_NAME, PORT_TEXT, NULL));
	sem_wait(&asked);
}

static void collect(struct rdma_cm_id *id)
{
	const union address own = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_addrinfo *list;

	assert_ok(rdma_query_addrinfo(id, &list));
	ck_assert(same_host(list->ai_dst_addr, &own.sa));
	ck_assert_int_eq(address_port(list->ai_dst_addr), PORT);
	rdma_freeaddrinfo(list);
	assert_fails(rdma_query_addrinfo(id, &list), ENOENT);
}

START_TEST(a_slow_lookup_holds_up_neither_its_caller_nor_other_lookups)
{
	const struct rdma_addrinfo hints = { .ai_flags = RAI_DNS };
	struct rdma_cm_id *slow = open_id(RDMA_PS_TCP);
	struct rdma_cm_id *quick = create_id(slow->channel, RDMA_PS_TCP);
	struct rdma_addrinfo *list;

	start_slow_lookup(slow);
	assert_no_event(slow->channel);
	assert_fails(rdma_query_addrinfo(slow, &list), ENOENT);
	assert_fails(rdma_resolve_addrinfo(slow, SLOW_NAME, NULL, NULL), EBUSY);

	assert_ok(rdma_resolve_addrinfo(quick, fabric_address_text(FIRST_DEVICE, AF_INET),
					PORT_TEXT, &hints));
	expect_event(quick, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	sem_post(&may_answer);
	expect_event(slow, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	assert_fails(rdma_resolve_addrinfo(slow, SLOW_NAME, NULL, NULL), EBUSY);
	collect(slow);
	ck_assert_ptr_null(slow->verbs);

	/* Destroying the id frees its addrinfo list. */
	destroy_id(quick);
	close_id(slow);
}
END_TEST

static void limit_descriptors(rlim_t count)
{
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = count;
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
}

START_TEST(many_slow_lookups_do_not_hold_up_a_quick_one)
{
	struct rdma_cm_id *quick = open_id(RDMA_PS_TCP);
	struct rdma_cm_id *slow[20];

	limit_descriptors(1024);
	for (size_t i = 0; i < ARRAY_SIZE(slow); i++) {
		slow[i] = create_id(quick->channel, RDMA_PS_TCP);
		start_slow_lookup(slow[i]);
	}
	assert_ok(rdma_resolve_addrinfo(quick, UNKNOWN_NAME, NULL, NULL));
	expect_status(quick, RDMA_CM_EVENT_ADDRINFO_ERROR, -ENOENT);
	for (size_t i = 0; i < ARRAY_SIZE(slow); i++) {
		destroy_id(slow[i]);
		sem_post(&may_answer);
	}
	close_id(quick);
	await_single_thread();
}
END_TEST

START_TEST(a_pending_lookup_does_not_keep_the_process_alive)
{
	const pid_t child = fork();

	if (!child) {
		start_slow_lookup(open_id(RDMA_PS_TCP));
		pthread_exit(NULL);
	}
	await_clean_exit(child);
}
END_TEST

START_TEST(lookups_beyond_the_threads_wait_their_turn_with_copies_of_their_arguments)
{
	struct rdma_event_channel *channel = open_channel();
	struct rdma_cm_id *ids[18];

	limit_descriptors(16 * 8);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		char node[] = SLOW_NAME;
		char service[] = PORT_TEXT;
		struct rdma_addrinfo hints = { .ai_flags = RAI_NOROUTE };

		ids[i] = create_id(channel, RDMA_PS_TCP);
		assert_ok(rdma_resolve_addrinfo(ids[i], node, service, &hints));
		explicit_bzero(node, sizeof(node));
		explicit_bzero(service, sizeof(service));
		memset(&hints, 0xff, sizeof(hints));
	}
	ck_assert_int_eq(count_threads(), 1 + 16);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		struct rdma_cm_event *event;
		struct rdma_cm_id *id;

		sem_post(&may_answer);
		event = take_event(channel, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
		id = event->id;
		assert_ok(rdma_ack_cm_event(event));
		collect(id);
		destroy_id(id);
	}
	rdma_destroy_event_channel(channel);
	limit_descriptors(1024);
}
END_TEST

START_TEST(an_unknown_name_is_an_event_or_for_a_synchronous_id_an_errno)
{
	struct rdma_event_channel *channel = open_channel();
	struct rdma_cm_id *id = create_id(channel, RDMA_PS_TCP);

	assert_ok(rdma_resolve_addrinfo(id, UNKNOWN_NAME, NULL, NULL));
	expect_status(id, RDMA_CM_EVENT_ADDRINFO_ERROR, -ENOENT);
	assert_ok(rdma_migrate_id(id, NULL));
	assert_fails(rdma_resolve_addrinfo(id, UNKNOWN_NAME, NULL, NULL), ENOENT);

	sem_post(&may_answer);
	assert_ok(rdma_resolve_addrinfo(id, SLOW_NAME, PORT_TEXT, NULL));
	ck_assert_int_eq(id->event->event, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	collect(id);
	destroy_id(id);
	rdma_destroy_event_channel(channel);
}
END_TEST

START_TEST(a_destroy_does_not_wait_for_a_lookup)
{
	struct rdma_event_channel *channel = open_channel();
	struct rdma_cm_id *id = create_id(channel, RDMA_PS_TCP);

	start_slow_lookup(id);
	destroy_id(id);
	sem_post(&may_answer);
	await_single_thread();
	assert_no_event(channel);
	rdma_destroy_event_channel(channel);
}
END_TEST

static int look_up_slowly(void *id)
{
	return rdma_resolve_addrinfo(id, SLOW_NAME, PORT_TEXT, NULL);
}

START_TEST(a_destroy_cancels_a_synchronous_lookup)
{
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);
	struct background caller;

	background_start(&caller, look_up_slowly, id);
	sem_wait(&asked);
	destroy_id(id);
	sem_post(&may_answer);
	assert_fails(background_finish(&caller), ECANCELED);
}
END_TEST

START_TEST(the_event_follows_an_id_that_migrates)
{
	struct rdma_event_channel *old = open_channel();
	struct rdma_cm_id *id = create_id(old, RDMA_PS_TCP);

	start_slow_lookup(id);
	assert_ok(rdma_migrate_id(id, open_channel()));
	rdma_destroy_event_channel(old);
	sem_post(&may_answer);
	expect_event(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	collect(id);
	close_id(id);
}
END_TEST

/* Returns once the deadline's event is queued. The overdue lookup is for another port. */
static struct rdma_cm_id *open_overdue(bool by_variable)
{
	struct rdma_cm_id *id;

	if (by_variable)
		setenv("RDMACM_TIMEOUT_MS", "40", 1);
	id = open_id(RDMA_PS_TCP);
	if (!by_variable)
		assert_ok(set_int_option(id, RDMA_OPTION_ID_TIMEOUT, 40));
	assert_ok(rdma_resolve_addrinfo(id, SLOW_NAME, "1", NULL));
	await_queued_event(id->channel);
	unsetenv("RDMACM_TIMEOUT_MS");
	assert_ok(set_int_option(id, RDMA_OPTION_ID_TIMEOUT, WAIT_LIMIT_MS));
	return id;
}

START_TEST(an_answer_after_the_deadline_is_dropped_even_if_the_event_is_unread)
{
	struct rdma_cm_id *id = open_overdue(_i);
	struct rdma_addrinfo *list;

	sem_post(&may_answer);
	await_no_thread_named("rdmacm-lookup");
	expect_status(id, RDMA_CM_EVENT_ADDRINFO_ERROR, -ETIMEDOUT);
	await_single_thread();
	assert_no_event(id->channel);
	assert_fails(rdma_query_addrinfo(id, &list), ENOENT);
	close_id(id);
}
END_TEST

START_TEST(a_lookup_in_time_follows_an_overdue_one_and_ends_its_deadline)
{
	struct rdma_cm_id *id = open_overdue(false);

	expect_status(id, RDMA_CM_EVENT_ADDRINFO_ERROR, -ETIMEDOUT);
	assert_ok(rdma_resolve_addrinfo(id, SLOW_NAME, PORT_TEXT, NULL));
	sem_post(&may_answer);
	sem_post(&may_answer);
	await_single_thread();
	expect_event(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	collect(id);
	assert_no_event(id->channel);
	close_id(id);
}
END_TEST

static int posting_command(void)
{
	return kernel_has_service_commands() ? UCMA_CMD_WRITE_CM_EVENT : UCMA_CMD_CREATE_ID;
}

static void refuse_for_want_of_memory(struct command *command)
{
	if (count_calls(posting_command()) < 12)
		command->result = -ENOMEM;
}

START_TEST(the_event_outlasts_exhaustion)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	inject_before(posting_command(), refuse_for_want_of_memory);
	start_slow_lookup(id);
	sem_post(&may_answer);
	expect_event(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	collect(id);
	close_id(id);
}
END_TEST

START_TEST(wrong_arguments_are_refused)
{
	const struct rdma_addrinfo sa = { .ai_flags = RAI_SA };
	const struct rdma_addrinfo both = { .ai_flags = RAI_SA | RAI_DNS };
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct rdma_addrinfo *list;

	assert_fails(rdma_resolve_addrinfo(NULL, SLOW_NAME, NULL, NULL), EINVAL);
	assert_fails(rdma_resolve_addrinfo(id, NULL, NULL, NULL), EINVAL);
	assert_fails(rdma_resolve_addrinfo(id, NULL, NULL, &sa), EINVAL);
	assert_fails(rdma_getaddrinfo(NULL, NULL, &sa, &list), EINVAL);
	assert_fails(rdma_query_addrinfo(NULL, &list), EINVAL);
	assert_fails(rdma_query_addrinfo(id, NULL), EINVAL);

	assert_fails(rdma_resolve_addrinfo(id, NULL, "1", &both), EOPNOTSUPP);
	assert_fails(rdma_resolve_addrinfo(id, "node", "1", &sa), EOPNOTSUPP);
	assert_fails(rdma_getaddrinfo("node", "1", &sa, &list), EOPNOTSUPP);
	assert_no_event(id->channel);
	close_id(id);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_injection_fixture(tests);
	tcase_add_checked_fixture(tests, set_up, await_single_thread);
	tcase_add_test(tests, many_slow_lookups_do_not_hold_up_a_quick_one);
	if (!is_instrumented())
		tcase_add_test(tests, a_pending_lookup_does_not_keep_the_process_alive);
	tcase_add_test(tests, a_slow_lookup_holds_up_neither_its_caller_nor_other_lookups);
	tcase_add_test(tests,
		       lookups_beyond_the_threads_wait_their_turn_with_copies_of_their_arguments);
	tcase_add_test(tests, an_unknown_name_is_an_event_or_for_a_synchronous_id_an_errno);
	tcase_add_test(tests, a_destroy_does_not_wait_for_a_lookup);
	tcase_add_test(tests, a_destroy_cancels_a_synchronous_lookup);
	tcase_add_test(tests, the_event_follows_an_id_that_migrates);
	tcase_add_loop_test(
		tests, an_answer_after_the_deadline_is_dropped_even_if_the_event_is_unread, 0, 2);
	tcase_add_test(tests, a_lookup_in_time_follows_an_overdue_one_and_ends_its_deadline);
	tcase_add_test(tests, the_event_outlasts_exhaustion);
	tcase_add_test(tests, wrong_arguments_are_refused);
}

const struct test_suite names_suite = { "names", FABRIC_DEVICES, add_tests, false };
