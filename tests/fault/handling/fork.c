// SPDX-License-Identifier: BSD-2-Clause
/* Processes that fork while they use the library. */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stall.h"

#define FORKS 16

static void in_child(void (*work)(void *argument), void *argument)
{
	const pid_t child = fork();

	if (child == 0) {
		/* A lock that was held at the fork would hang the child. */
		assert_ok(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL));
		alarm(WAIT_LIMIT_MS / 1000);
		work(argument);
		_exit(EXIT_SUCCESS);
	}
	await_clean_exit(child);
}

/* Takes every process-wide lock, and starts a thread of the library. */
static void use_a_bit_of_everything(void *unused)
{
	const struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP };
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);

	(void)unused;
	create_qp(id);
	assert_ok(rdma_resolve_addrinfo(id, fabric_address_text(FIRST_DEVICE, AF_INET), "7471",
					&hints));
	expect_event(id, RDMA_CM_EVENT_ADDRINFO_RESOLVED);
	close_id(id);
	require(listed_context(FIRST_DEVICE), "the device is not listed");
}

static int keep_busy(void *stop)
{
	while (!*(atomic_bool *)stop)
		use_a_bit_of_everything(NULL);
	return 0;
}

/* This thread is nearly always holding the device list's lock. */
static int keep_listing(void *stop)
{
	while (!*(atomic_bool *)stop)
		rdma_free_devices(rdma_get_devices(NULL));
	return 0;
}

START_TEST(a_child_works_whatever_other_threads_were_doing)
{
	atomic_bool stop = false;
	struct background jobs[2];

	background_start(&jobs[0], keep_busy, &stop);
	background_start(&jobs[1], keep_listing, &stop);
	for (int i = 0; i < FORKS; i++)
		in_child(use_a_bit_of_everything, NULL);
	stop = true;
	assert_ok(background_finish(&jobs[0]));
	assert_ok(background_finish(&jobs[1]));
}
END_TEST

static void connect_and_disconnect(void *unused)
{
	struct pair pair = pair_connect(AF_INET);

	(void)unused;
	assert_message_passes(pair.client, pair.server);
	pair_disconnect(&pair);
	pair_close(&pair);
}

START_TEST(a_child_connects_while_its_parent_waits_in_a_call)
{
	struct stall stall;

	stall_prepare(&stall, STALL_CONNECT, FIRST_DEVICE);
	stall_start(&stall, SYS_write);
	in_child(connect_and_disconnect, NULL);
	stall_complete(&stall);
	stall_close(&stall);
}
END_TEST

START_TEST(a_child_sends_after_its_parent_has_listed_or_used_the_device)
{
	if (_i)
		connect_and_disconnect(NULL);
	else
		rdma_free_devices(rdma_get_devices(NULL));
	in_child(connect_and_disconnect, NULL);
	connect_and_disconnect(NULL);
}
END_TEST

static void send_by_work_request_calls(void *unused)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct ibv_qp_init_attr_ex attributes = {
		.cap = qp_attributes(IBV_QPT_RC).cap,
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct ibv_recv_wr receive = { 0 }, *bad;
	struct ibv_qp_ex *qp;

	(void)unused;
	rdma_destroy_qp(pair.client);
	assert_ok(rdma_create_qp_ex(pair.client, &attributes));
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	assert_ok(ibv_post_recv(pair.server->qp, &receive, &bad));
	qp = ibv_qp_to_qp_ex(pair.client->qp);
	ibv_wr_start(qp);
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, 0, NULL);
	assert_ok(ibv_wr_complete(qp));
	ck_assert_int_eq(take_completion(pair.server->recv_cq).status, IBV_WC_SUCCESS);
	pair_close(&pair);
}

START_TEST(a_child_sends_by_the_work_request_calls)
{
	require(listed_context(FIRST_DEVICE), "the device is not listed");
	in_child(send_by_work_request_calls, NULL);
}
END_TEST

START_TEST(an_idle_device_does_not_keep_a_process_alive)
{
	const pid_t child = fork();

	if (!child) {
		rdma_free_devices(rdma_get_devices(NULL));
		pthread_exit(NULL);
	}
	await_clean_exit(child);
}
END_TEST

/* What the clean-up of a careless child would do. */
static void try_to_tear_down(void *argument)
{
	struct pair *pair = argument;
	struct rdma_cm_event *event;

	assert_fails(rdma_get_cm_event(pair->client->channel, &event), EACCES);
	assert_fails(rdma_disconnect(pair->client), EACCES);
	assert_fails(rdma_migrate_id(pair->client, NULL), EACCES);
	rdma_destroy_qp(pair->client);
	assert_fails(rdma_destroy_id(pair->client), EACCES);
	rdma_destroy_ep(pair->server);
	assert_fails(rdma_destroy_id(pair->listener), EACCES);
	rdma_destroy_event_channel(pair->client->channel);
	rdma_destroy_event_channel(pair->listener->channel);
}

START_TEST(a_child_cannot_harm_its_parents_connection)
{
	struct pair pair = pair_connect(AF_INET);

	assert_ok(rdma_write_cm_event(pair.client, RDMA_CM_EVENT_USER, 0, 0));
	in_child(try_to_tear_down, &pair);
	expect_event(pair.client, RDMA_CM_EVENT_USER);
	assert_no_event(pair.client->channel);
	assert_no_event(pair.server->channel);
	assert_message_passes(pair.client, pair.server);
	assert_message_passes(pair.server, pair.client);
	pair_disconnect(&pair);
	pair_close(&pair);
}
END_TEST

/* With the PD that was made before the fork, on the context that was listed then. */
static void connect_as_daemon(struct ibv_pd *pd)
{
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	require(pair.listener->verbs == pd->context, "the daemon has another context");
	assert_ok(rdma_connect(pair.client, NULL));
	pair.server = take_request(pair.listener);
	assert_ok(rdma_create_qp(pair.server, pd, &attributes));
	pair_accept(&pair, NULL);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}

static void list_devices_and_daemonize(void *pipe_ends)
{
	struct ibv_pd *pd = ibv_alloc_pd(listed_context(FIRST_DEVICE));
	const pid_t founder = getpid();

	require(pd, "ibv_alloc_pd: %s", strerror(errno));
	assert_ok(daemon(1, 1));
	while (getppid() == founder)
		usleep(1000);
	connect_as_daemon(pd);
	require(write(((int *)pipe_ends)[1], "", 1) == 1, "cannot report");
}

START_TEST(a_program_lists_the_devices_and_then_daemonizes)
{
	int ends[2];
	char report;

	assert_ok(pipe(ends));
	in_child(list_devices_and_daemonize, ends);
	assert_ok(close(ends[1]));
	require(read(ends[0], &report, 1) == 1, "the daemon failed");
	assert_ok(close(ends[0]));
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_child_works_whatever_other_threads_were_doing);
	tcase_add_test(tests, a_child_connects_while_its_parent_waits_in_a_call);
	tcase_add_loop_test(tests, a_child_sends_after_its_parent_has_listed_or_used_the_device, 0,
			    2);
	if (fabric_has(FABRIC_ROCE) || on_simulator())
		tcase_add_test(tests, a_child_sends_by_the_work_request_calls);
	tcase_add_test(tests, an_idle_device_does_not_keep_a_process_alive);
	tcase_add_test(tests, a_child_cannot_harm_its_parents_connection);
	tcase_add_test(tests, a_program_lists_the_devices_and_then_daemonizes);
}

const struct test_suite fork_suite = {
	.name = "fork",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
	.fresh_process = true,
};
