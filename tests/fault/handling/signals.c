// SPDX-License-Identifier: BSD-2-Clause
/* Signals during the library's waits. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "stall.h"

#define CONNECTIONS 6

static bool has_pending_signal(const struct background *job)
{
	char path[64];
	char status[4096];

	snprintf(path, sizeof(path), "/proc/self/task/%d/status", job->task);
	return read_text_file(path, status, sizeof(status)) &&
	       !strstr(status, "SigPnd:\t0000000000000000");
}

/* The call takes a signal, and goes back to sleep. */
static void assert_sleeps_through_signal(struct background *job, long system_call)
{
	assert_ok(pthread_kill(job->thread, SIGALRM));
	while (has_pending_signal(job))
		usleep(1000);
	background_await_sleep(job, system_call);
}

/* A signal that comes during the call's kernel command, and so before its wait, ends nothing. */
static void assert_interrupted(struct background *job)
{
	for (int waited_ms = 0; !job->returned && waited_ms < WAIT_LIMIT_MS; waited_ms += 5) {
		pthread_kill(job->thread, SIGALRM);
		usleep(5000);
	}
	assert_fails(background_finish(job), EINTR);
}

START_TEST(an_interrupted_call_gives_eintr_and_is_resumed)
{
	struct stall stall;

	catch_alarms(0);
	stall_prepare(&stall, _i, FIRST_DEVICE);
	for (int i = 0; i < 2; i++) {
		stall_start(&stall, SYS_write);
		assert_interrupted(&stall.job);
		ck_assert_ptr_null(stall.id->event);
	}
	stall_start(&stall, SYS_write);
	stall_complete(&stall);
	stall_close(&stall);
}
END_TEST

START_TEST(with_sa_restart_only_a_wait_with_a_deadline_is_interrupted)
{
	struct stall stall;

	catch_alarms(SA_RESTART);
	stall_prepare(&stall, STALL_CONNECT, FIRST_DEVICE);
	set_deadline(stall.id, DISTANT_MS);
	stall_start(&stall, SYS_poll);
	assert_interrupted(&stall.job);

	set_deadline(stall.id, 0);
	stall_start(&stall, SYS_write);
	assert_sleeps_through_signal(&stall.job, SYS_write);
	stall_complete(&stall);
	stall_close(&stall);
}
END_TEST

START_TEST(each_thread_that_waits_on_a_listener_can_be_interrupted)
{
	struct background second;
	struct stall stall;

	catch_alarms(0);
	stall_prepare(&stall, STALL_GET_REQUEST, FIRST_DEVICE);
	stall_start(&stall, SYS_write);
	background_start(&second, get_and_destroy_request, stall.id);
	background_await_sleep(&second, SYS_futex);
	assert_interrupted(&second);
	stall_complete(&stall);
	stall_close(&stall);
}
END_TEST

START_TEST(a_signal_does_not_end_the_wait_for_an_acknowledgement)
{
	struct rdma_event_channel *channel = open_channel();
	struct rdma_cm_event *event;
	struct background job;

	catch_alarms(0);
	start_resolving(create_id(channel, RDMA_PS_TCP));
	event = take_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	background_start(&job, destroy_given_id, event->id);
	background_await_sleep(&job, SYS_futex);
	assert_sleeps_through_signal(&job, SYS_futex);
	assert_ok(rdma_ack_cm_event(event));
	assert_ok(background_finish(&job));
	rdma_destroy_event_channel(channel);
}
END_TEST

static int serve_amid_signals(void *listener)
{
	timer_t timer = start_alarms();

	for (int i = 0; i < CONNECTIONS; i++) {
		struct rdma_cm_id *id;

		assert_ok(despite(EINTR, rdma_get_request(listener, &id)));
		create_qp(id);
		assert_ok(despite(EINTR, rdma_accept(id, NULL)));
		assert_holds(id, RDMA_CM_EVENT_ESTABLISHED);
		/* The client hangs up first. */
		while (!is_readable(id->channel->fd, 1000))
			continue;
		assert_ok(despite(EINTR, rdma_disconnect(id)));
		assert_holds(id, RDMA_CM_EVENT_DISCONNECTED);
		destroy_id(id);
	}
	return timer_delete(timer);
}

static struct rdma_cm_id *prepare_step_by_step(struct rdma_cm_id *listener)
{
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);
	struct sockaddr *address = rdma_get_local_addr(listener);

	assert_ok(despite(EINTR, rdma_resolve_addr(id, NULL, address, RESOLVE_TIMEOUT_MS)));
	assert_holds(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(despite(EINTR, rdma_resolve_route(id, RESOLVE_TIMEOUT_MS)));
	assert_holds(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	create_qp(id);
	return id;
}

/* Neither call may fail with EINTR. */
static struct rdma_cm_id *prepare_endpoint(struct rdma_cm_id *listener)
{
	const struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;
	char port[8];

	snprintf(port, sizeof(port), "%u", ntohs(rdma_get_src_port(listener)));
	assert_ok(
		rdma_getaddrinfo(fabric_address_text(FIRST_DEVICE, AF_INET), port, &hints, &info));
	assert_ok(rdma_create_ep(&id, info, NULL, &attributes));
	rdma_freeaddrinfo(info);
	return id;
}

START_TEST(whole_connections_succeed_under_a_millisecond_timer)
{
	struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_TCP);
	struct background server;
	timer_t timer;

	catch_alarms(_i ? SA_RESTART : 0);
	background_start(&server, serve_amid_signals, listener);
	timer = start_alarms();
	for (int i = 0; i < CONNECTIONS; i++) {
		struct rdma_cm_id *id =
			i % 2 ? prepare_endpoint(listener) : prepare_step_by_step(listener);

		assert_ok(despite(EINTR, rdma_connect(id, NULL)));
		assert_holds(id, RDMA_CM_EVENT_ESTABLISHED);
		assert_ok(despite(EINTR, rdma_disconnect(id)));
		assert_holds(id, RDMA_CM_EVENT_DISCONNECTED);
		rdma_destroy_ep(id);
	}
	assert_ok(timer_delete(timer));
	assert_ok(background_finish(&server));
	destroy_id(listener);
}
END_TEST

/*
 * No peer can hold a join up, and its event comes too soon to aim a signal at. EAGAIN cuts a wait
 * short in the same way, and a real-time thread gets there before the kernel's worker has run.
 */
static struct rdma_cm_id *cut_join_short(union address *group)
{
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_UDP);
	union address address = fabric_address(FIRST_DEVICE, AF_INET);

	assert_ok(rdma_bind_addr(id, &address.sa));
	set_nonblocking(id->channel);
	assert_ok(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (int tries = 0; !rdma_join_multicast(id, &group->sa, NULL); tries++) {
		require(tries < 1000, "the join never had to wait");
		assert_ok(rdma_leave_multicast(id, &group->sa));
	}
	require(errno == EAGAIN, "rdma_join_multicast: %s", strerror(errno));
	assert_ok(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 }));
	assert_ok(fcntl(id->channel->fd, F_SETFL, 0));
	set_deadline(id, WAIT_LIMIT_MS);
	return id;
}

START_TEST(a_join_is_resumed_unless_the_group_was_left)
{
	union address group = group_address();
	struct rdma_cm_id *id = cut_join_short(&group);

	if (_i)
		assert_ok(rdma_leave_multicast(id, &group.sa));
	assert_ok(rdma_join_multicast(id, &group.sa, NULL));
	assert_holds(id, RDMA_CM_EVENT_MULTICAST_JOIN);
	assert_ok(rdma_leave_multicast(id, &group.sa));
	assert_fails(rdma_leave_multicast(id, &group.sa), EADDRNOTAVAIL);
	destroy_id(id);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_descriptor_check(tests);
	add_for_each_stall(tests, an_interrupted_call_gives_eintr_and_is_resumed);
	tcase_add_test(tests, with_sa_restart_only_a_wait_with_a_deadline_is_interrupted);
	tcase_add_test(tests, each_thread_that_waits_on_a_listener_can_be_interrupted);
	tcase_add_test(tests, a_signal_does_not_end_the_wait_for_an_acknowledgement);
	tcase_add_loop_test(tests, whole_connections_succeed_under_a_millisecond_timer, 0, 2);
	/* The simulator has answered a join by the time that the command returns. */
	if (fabric_has(FABRIC_IB_CM) && !on_simulator())
		tcase_add_loop_test(tests, a_join_is_resumed_unless_the_group_was_left, 0, 2);
}

const struct test_suite signals_suite = {
	.name = "signals",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
