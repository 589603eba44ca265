// SPDX-License-Identifier: BSD-2-Clause
/*
 * What rsockets leave in the process: threads and descriptors, also after forks and cancellation.
 */
#include <semaphore.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"
#include "kernel_objects.h"

START_TEST(everything_goes_with_the_last_socket)
{
	const int descriptors = count_all_descriptors();
	const int inheritable = count_inheritable_descriptors();
	const int idle = open_socket(AF_INET, SOCK_STREAM);
	const int set = repoll_create(0);
	static char mapped[100];
	struct ends ends;

	ck_assert_int_eq(count_threads(), 1);
	ends = open_ends();
	assert_ok(riomap(ends.client, mapped, sizeof(mapped), PROT_NONE, 0, 0));
	assert_ok(repoll_ctl(set, EPOLL_CTL_ADD, ends.client, &(struct epoll_event){ 0 }));
	assert_ends_work(ends);
	ck_assert_int_eq(count_inheritable_descriptors(), inheritable);
	close_ends(ends);
	assert_ok(rclose(set));
	assert_ok(rclose(idle));
	await_single_thread();
	ck_assert_int_eq(count_descriptors(""), descriptors);
	ck_assert_int_eq(count_kernel_ids(), 0);
}
END_TEST

START_TEST(a_socket_can_be_closed_at_any_point_of_its_connect)
{
	const int descriptors = count_all_descriptors();
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	const union address address = local_address(listener);

	for (int pause_us = 0; pause_us < 30000; pause_us += 2000) {
		const int fd = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

		assert_fails(rconnect(fd, &address.sa, sizeof(address.sin)), EINPROGRESS);
		usleep(pause_us);
		assert_ok(rclose(fd));
	}
	/* Requests are taken in order, so once this one connects the others have been taken. */
	assert_ok(rclose(connect_to(address)));
	assert_ok(rclose(listener));
	await_single_thread();
	ck_assert_int_eq(count_descriptors(""), descriptors);
}
END_TEST

static struct {
	const char *call;
	atomic_bool has_paused;
	sem_t paused;
	sem_t resumed;
	atomic_int destroyed_ids;
} tracing;

static void on_trace(void *context, enum rdma_log_level level, const void *id, const char *message)
{
	(void)context, (void)level, (void)id;
	if (gettid() == getpid())
		return;
	tracing.destroyed_ids += strstr(message, "rdma_destroy_id") && strstr(message, ": ok");
	if (strncmp(message, tracing.call, strlen(tracing.call)) != 0 ||
	    atomic_exchange(&tracing.has_paused, true))
		return;
	sem_post(&tracing.paused);
	sem_wait(&tracing.resumed);
}

/* The first thread other than the main one that makes this call stops after it. */
static void pause_a_thread_after(const char *call)
{
	tracing.call = call;
	sem_init(&tracing.paused, 0, 0);
	sem_init(&tracing.resumed, 0, 0);
	rdma_set_log_callback(RDMA_LOG_INFO, on_trace, NULL);
}

static _Noreturn void connect_and_exit(int address_pipe)
{
	union address address;
	bool is_refused;

	is_refused = read(address_pipe, &address, sizeof(address)) == sizeof(address) &&
		     rconnect(rsocket(AF_INET, SOCK_STREAM, 0), &address.sa, sizeof(address.sin));
	_exit(is_refused ? EXIT_SUCCESS : EXIT_FAILURE);
}

START_TEST(the_last_socket_can_be_closed_while_a_request_is_delivered)
{
	union address address;
	int addresses[2], listener, status;
	pid_t client;

	assert_ok(pipe(addresses));
	client = fork();
	if (!client)
		connect_and_exit(addresses[0]);
	pause_a_thread_after("rdma_ack_cm_event");
	listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	address = local_address(listener);
	ck_assert_int_eq(write(addresses[1], &address, sizeof(address)), sizeof(address));
	assert_ok(sem_wait(&tracing.paused));
	assert_ok(rclose(listener));
	assert_ok(sem_post(&tracing.resumed));
	await_single_thread();
	ck_assert_int_eq(tracing.destroyed_ids, 1);
	ck_assert_int_eq(waitpid(client, &status, 0), client);
	ck_assert_int_eq(status, 0);
}
END_TEST

static int shut_down(void *fd)
{
	return rshutdown(*(int *)fd, SHUT_RDWR);
}

/* The CM thread takes a listener's lock for each request, and other ids wait for that thread. */
START_TEST(a_listener_is_unlocked_while_it_aborts_its_backlog)
{
	int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int waiting = connect_to(local_address(listener));
	struct background job;

	await_events(listener, POLLIN);
	pause_a_thread_after("rdma_disconnect");
	background_start(&job, shut_down, &listener);
	assert_ok(sem_wait(&tracing.paused));
	ck_assert_int_eq(get_number(listener, SOL_SOCKET, SO_ACCEPTCONN), 0);
	assert_ok(sem_post(&tracing.resumed));
	assert_ok(background_finish(&job));
	assert_ok(rclose(waiting));
	assert_ok(rclose(listener));
}
END_TEST

static int receive_byte(void *ends)
{
	return (int)rrecv(((struct ends *)ends)->server, &(char){ 0 }, 1, 0);
}

static int poll_server(void *ends)
{
	return rpoll(&(struct pollfd){ ((struct ends *)ends)->server, POLLIN, 0 }, 1, -1);
}

static void cancel(struct background *job)
{
	void *result;

	assert_ok(pthread_cancel(job->thread));
	assert_ok(pthread_join(job->thread, &result));
	ck_assert(result == PTHREAD_CANCELED);
}

START_TEST(a_cancelled_wait_hands_over_and_leaves_nothing)
{
	const int descriptors = count_all_descriptors();
	struct ends ends = open_ends();
	struct background leader;
	struct background poller;
	struct background followers[2];

	assert_ends_work(ends);
	background_start(&leader, receive_byte, &ends);
	background_await_sleep(&leader, SYS_read);
	background_start(&poller, poll_server, &ends);
	background_await_sleep(&poller, SYS_ppoll);
	for (int i = 0; i < 2; i++) {
		background_start(&followers[i], receive_byte, &ends);
		background_await_sleep(&followers[i], SYS_futex);
	}
	cancel(&followers[0]);
	cancel(&poller);
	cancel(&leader);
	send_pattern(ends.client, 0, 1, 1);
	ck_assert_int_eq(background_finish(&followers[1]), 1);
	close_ends(ends);
	await_single_thread();
	ck_assert_int_eq(count_descriptors(""), descriptors);
}
END_TEST

START_TEST(a_connect_to_no_family_ends_the_calls_of_other_threads)
{
	struct ends ends = open_ends();
	struct background jobs[2];

	assert_ends_work(ends);
	background_start(&jobs[0], receive_byte, &ends);
	background_await_sleep(&jobs[0], SYS_read);
	background_start(&jobs[1], receive_byte, &ends);
	background_await_sleep(&jobs[1], SYS_futex);
	assert_ok(rconnect(ends.server, &(struct sockaddr){ .sa_family = AF_UNSPEC },
			   sizeof(struct sockaddr)));
	/* As after any reset, one call gets the error and the other an end of file. */
	ck_assert_int_eq(background_finish(&jobs[0]) + background_finish(&jobs[1]), -1);
	assert_fails(rrecv(ends.client, &(char){ 0 }, 1, 0), ECONNRESET);
	close_ends(ends);
}
END_TEST

static void live_beside_parent(struct ends parents, const uint8_t *heap)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));

	assert_fails(rsend(parents.client, "x", 1, 0), EACCES);
	require(await_events(parents.server, POLLIN) == POLLERR, "rpoll hides the fault");
	close_ends(parents);
	require(heap[0] == 42, "the heap is not the parent's");
	assert_ends_work(connect_ends(open_socket(AF_INET, SOCK_STREAM), listener));
	_exit(EXIT_SUCCESS);
}

START_TEST(a_child_leaves_the_parents_sockets_alone)
{
	struct ends ends = open_ends();
	uint8_t *heap = malloc(1);
	struct background job;
	pid_t child;

	*heap = 42;
	assert_ends_work(ends);
	background_start(&job, receive_byte, &ends);
	background_await_sleep(&job, SYS_read);
	child = fork();
	if (child == 0)
		live_beside_parent(ends, heap);
	await_clean_exit(child);
	send_pattern(ends.client, 0, 1, 1);
	ck_assert_int_eq(background_finish(&job), 1);
	assert_pattern_passes(ends.server, ends.client, 200000, 5000);
	close_ends(ends);
	free(heap);
}
END_TEST

START_TEST(a_socket_given_to_close_is_cleared_away_later)
{
	const struct ends ends = open_ends();
	int fresh[2];

	assert_ok(close(ends.client));
	/* The listener's number is free too. */
	for (int i = 0; i < 2; i++)
		fresh[i] = open_socket(AF_INET, SOCK_STREAM);
	ck_assert_int_eq(fresh[1], ends.client);
	ck_assert_int_eq(rrecv(ends.server, &(char){ 0 }, 1, 0), 0);
	assert_fails(rrecv(fresh[1], &(char){ 0 }, 1, 0), ENOTCONN);
	assert_ok(rclose(fresh[0]));
	close_ends(ends);
}
END_TEST

static int wait_on_set(void *set)
{
	return repoll_wait(*(int *)set, &(struct epoll_event){ 0 }, 1, -1);
}

START_TEST(a_wait_on_a_closed_set_takes_nothing_from_its_successor)
{
	const struct ends ends = open_ends();
	const int ready = eventfd(1, 0);
	int set = repoll_create(0);
	struct background job;

	assert_ends_work(ends);
	assert_ok(repoll_ctl(set, EPOLL_CTL_ADD, ends.server, &(struct epoll_event){ 0 }));
	background_start(&job, wait_on_set, &set);
	background_await_sleep(&job, SYS_epoll_pwait);
	assert_ok(rclose(set));
	ck_assert_int_eq(dup2(epoll_create1(0), set), set);
	assert_ok(epoll_ctl(set, EPOLL_CTL_ADD, ready, &(struct epoll_event){ .events = EPOLLIN }));
	/*
	 * An event that the set has no interest in makes the thread wait again. The CM thread may
	 * take such an event first, and then nothing wakes this one.
	 */
	for (int tries = 0; tries < 20 && !job.returned; tries++) {
		send_pattern(ends.client, 0, 1, 1);
		usleep(50 * 1000);
	}
	assert_fails(background_finish(&job), EBADF);
	close_ends(ends);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, everything_goes_with_the_last_socket);
	tcase_add_test(tests, a_socket_can_be_closed_at_any_point_of_its_connect);
	tcase_add_test(tests, the_last_socket_can_be_closed_while_a_request_is_delivered);
	tcase_add_test(tests, a_listener_is_unlocked_while_it_aborts_its_backlog);
	tcase_add_test(tests, a_cancelled_wait_hands_over_and_leaves_nothing);
	tcase_add_test(tests, a_connect_to_no_family_ends_the_calls_of_other_threads);
	/* ASan does not survive a fork while other threads run. */
	if (!is_instrumented())
		tcase_add_test(tests, a_child_leaves_the_parents_sockets_alone);
	tcase_add_test(tests, a_socket_given_to_close_is_cleared_away_later);
	tcase_add_test(tests, a_wait_on_a_closed_set_takes_nothing_from_its_successor);
}

const struct test_suite lifetimes_suite = { "lifetimes", FABRIC_DEVICES, add_tests, true };
