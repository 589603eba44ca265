// SPDX-License-Identifier: BSD-2-Clause
/* Peers that are killed or stopped, and ports that go down. */
#include <fcntl.h>
#include <rdma/rdma_verbs.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define SHORT_MS 100

/* A server in a process of its own, which stops itself after each step. */
struct peer {
	pid_t process;
	union address address;
};

static _Noreturn void serve(int report)
{
	struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_TCP);
	const union address address = listener_address(listener);
	struct rdma_cm_id *id;

	require(write(report, &address, sizeof(address)) == sizeof(address), "cannot report");
	raise(SIGSTOP);
	assert_ok(rdma_get_request(listener, &id));
	create_qp(id);
	raise(SIGSTOP);
	assert_ok(rdma_accept(id, NULL));
	raise(SIGSTOP);
	assert_ok(rdma_disconnect(id));
	_exit(EXIT_SUCCESS);
}

static void let_peer_go_on(const struct peer *peer)
{
	assert_ok(kill(peer->process, SIGCONT));
}

static void let_peer_take_a_step(const struct peer *peer)
{
	let_peer_go_on(peer);
	await_stop(peer->process);
}

static void kill_peer(const struct peer *peer)
{
	assert_ok(kill(peer->process, SIGKILL));
	require(waitpid(peer->process, NULL, 0) == peer->process, "the peer is not there");
}

/* Call before using the library, or the peer would share this process's contexts. */
static struct peer start_peer(void)
{
	struct peer peer;
	int ends[2];

	assert_ok(pipe(ends));
	peer.process = fork();
	if (peer.process == 0)
		serve(ends[1]);
	assert_ok(close(ends[1]));
	require(read(ends[0], &peer.address, sizeof(peer.address)) == sizeof(peer.address),
		"the peer did not start");
	assert_ok(close(ends[0]));
	await_stop(peer.process);
	return peer;
}

static struct rdma_cm_id *prepare_client(const struct peer *peer)
{
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);

	resolve_route(id, peer->address);
	create_qp(id);
	return id;
}

static void finish_connecting(struct rdma_cm_id *id, const struct peer *peer)
{
	let_peer_take_a_step(peer);
	let_peer_go_on(peer);
	set_deadline(id, 0);
	assert_ok(rdma_connect(id, NULL));
	await_stop(peer->process);
}

static struct rdma_cm_id *connect_until_deadline(const struct peer *peer)
{
	struct rdma_cm_id *id = prepare_client(peer);

	set_deadline(id, SHORT_MS);
	assert_fails(rdma_connect(id, NULL), ETIMEDOUT);
	return id;
}

START_TEST(a_peer_that_is_killed_during_set_up_refuses)
{
	const struct peer peer = start_peer();
	struct rdma_cm_id *id = connect_until_deadline(&peer);

	/* With the request read, or only queued. */
	if (_i)
		let_peer_take_a_step(&peer);
	kill_peer(&peer);
	set_deadline(id, WAIT_LIMIT_MS);
	assert_fails(rdma_connect(id, NULL), ECONNREFUSED);
	assert_holds(id, RDMA_CM_EVENT_REJECTED);
	destroy_id(id);
}
END_TEST

START_TEST(a_connected_peer_that_is_killed_disconnects)
{
	const struct peer peer = start_peer();
	struct rdma_cm_id *id = connect_until_deadline(&peer);
	char buffer[8];
	struct ibv_mr *mr = rdma_reg_msgs(id, buffer, sizeof(buffer));

	finish_connecting(id, &peer);
	assert_ok(rdma_post_recv(id, NULL, buffer, sizeof(buffer), mr));
	kill_peer(&peer);
	expect_event(id, RDMA_CM_EVENT_DISCONNECTED);
	/* rdma_disconnect() must not wait for the event that was just read. */
	assert_ok(rdma_disconnect(id));
	ck_assert_int_eq(take_completion(id->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
	assert_ok(rdma_dereg_mr(mr));
	destroy_id(id);
}
END_TEST

static int await_flushed_receive(void *id)
{
	struct ibv_wc wc;

	return rdma_get_recv_comp(id, &wc) == 1 && wc.status == IBV_WC_WR_FLUSH_ERR ? 0 : -1;
}

/* The peer dies during the wait, or before it. */
START_TEST(a_wait_for_a_completion_ends_when_the_peer_is_killed)
{
	const struct peer peer = start_peer();
	struct rdma_cm_id *id = connect_until_deadline(&peer);
	char buffer[8];
	struct ibv_mr *mr = rdma_reg_msgs(id, buffer, sizeof(buffer));
	struct background job;

	finish_connecting(id, &peer);
	assert_ok(rdma_post_recv(id, NULL, buffer, sizeof(buffer), mr));
	if (_i) {
		kill_peer(&peer);
		await_queued_event(id->channel);
	}
	background_start(&job, await_flushed_receive, id);
	if (!_i) {
		usleep(3 * SHORT_MS * 1000);
		require(!job.returned, "the wait has ended while the peer was alive");
		kill_peer(&peer);
	}
	assert_ok(background_finish(&job));
	expect_event(id, RDMA_CM_EVENT_DISCONNECTED);
	assert_ok(rdma_dereg_mr(mr));
	destroy_id(id);
	await_single_thread();
}
END_TEST

/* By then the program may have given the QP to ibv_destroy_qp(). */
START_TEST(a_qp_is_left_alone_once_the_wait_for_a_completion_has_ended)
{
	const struct peer peer = start_peer();
	struct rdma_cm_id *id = connect_until_deadline(&peer);
	struct ibv_wc wc;

	finish_connecting(id, &peer);
	assert_ok(fcntl(id->recv_cq_channel->fd, F_SETFL, O_NONBLOCK));
	assert_fails(rdma_get_recv_comp(id, &wc), EAGAIN);
	kill_peer(&peer);
	await_queued_event(id->channel);
	usleep(3 * SHORT_MS * 1000);
	if (fabric_has(FABRIC_IB_CM))
		ck_assert_int_eq(query_qp(id->qp).qp_state, IBV_QPS_RTS);
	destroy_id(id);
	await_single_thread();
}
END_TEST

START_TEST(a_stopped_peer_costs_only_the_deadline_and_can_go_on)
{
	const struct peer peer = start_peer();
	struct rdma_cm_id *id = connect_until_deadline(&peer);

	finish_connecting(id, &peer);
	assert_no_event(id->channel);
	/* An iWARP peer's kernel answers by itself. */
	if (fabric_has(FABRIC_IB_CM)) {
		set_deadline(id, SHORT_MS);
		assert_fails(rdma_disconnect(id), ETIMEDOUT);
		set_deadline(id, 0);
	}
	let_peer_go_on(&peer);
	assert_ok(rdma_disconnect(id));
	assert_holds(id, RDMA_CM_EVENT_DISCONNECTED);
	await_clean_exit(peer.process);
	destroy_id(id);
}
END_TEST

static void switch_other_port(bool up)
{
	if (fabric_has(FABRIC_INFINIBAND))
		shell(up ? "fabric port-up 3" : "fabric port-down 3");
	else
		shell(up ? "fabric port-up 2" : "fabric port-down 2");
}

/* An Ethernet host reaches its own addresses without the link, so only InfiniBand shows this. */
static void assert_port_is_useless(const struct pair *pair)
{
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND }, *bad;
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);

	assert_ok(ibv_post_send(pair->client->qp, &send, &bad));
	ck_assert_int_eq(take_completion(pair->client->send_cq).status, IBV_WC_RETRY_EXC_ERR);
	resolve_address(id, listener_address(pair->listener));
	assert_fails(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS), ENETDOWN);
	destroy_id(id);
}

/* With no retries, so that a send fails soon. */
static struct pair connect_on_other_device(void)
{
	struct rdma_conn_param no_retries = { .rnr_retry_count = 7 };
	struct pair pair = { 0 };

	pair.listener = open_listener(RDMA_PS_TCP, fabric_address(OTHER_DEVICE, AF_INET));
	pair.client = open_client(pair.listener);
	create_qp(pair.client);
	pair_request(&pair, &no_retries);
	pair_accept(&pair, NULL);
	return pair;
}

/*
 * The Soft-iWARP of Linux 6.1 moves all its QPs to the error state when its link goes down, which
 * ends their connections. It does not report a QP's state, so a flushed receive has to tell.
 */
static bool port_down_stops_qps(struct rdma_cm_id *witness)
{
	struct ibv_recv_wr receive = { .sg_list = &(struct ibv_sge){ 0 }, .num_sge = 1 }, *bad;
	struct ibv_wc completion;

	if (fabric_has(FABRIC_IWARP))
		assert_ok(ibv_post_recv(witness->qp, &receive, &bad));
	switch_other_port(false);
	if (!ibv_poll_cq(witness->recv_cq, 1, &completion))
		return false;
	ck_assert_int_eq(completion.status, IBV_WC_WR_FLUSH_ERR);
	return true;
}

START_TEST(ids_outlast_a_port_that_goes_down)
{
	struct pair pair = connect_on_other_device();
	struct pair victim = connect_on_other_device();
	const bool is_stopped = port_down_stops_qps(victim.client);

	if (is_stopped) {
		expect_event(pair.client, RDMA_CM_EVENT_DISCONNECTED);
		expect_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
	}
	assert_no_event(pair.client->channel);
	assert_no_event(pair.listener->channel);
	ck_assert_ptr_eq(listed_context(OTHER_DEVICE), pair.client->verbs);
	if (fabric_has(FABRIC_INFINIBAND))
		assert_port_is_useless(&victim);
	assert_library_works();

	switch_other_port(true);
	if (!is_stopped)
		assert_message_passes(pair.client, pair.server);
	assert_connects_through(pair.listener, OTHER_DEVICE);
	pair_close(&pair);
	pair_close(&victim);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_peer_that_is_killed_during_set_up_refuses, 0, 2);
	tcase_add_test(tests, a_connected_peer_that_is_killed_disconnects);
	tcase_add_loop_test(tests, a_wait_for_a_completion_ends_when_the_peer_is_killed, 0, 2);
	tcase_add_test(tests, a_qp_is_left_alone_once_the_wait_for_a_completion_has_ended);
	tcase_add_test(tests, a_stopped_peer_costs_only_the_deadline_and_can_go_on);
	tcase_add_test(tests, ids_outlast_a_port_that_goes_down);
}

const struct test_suite peers_suite = {
	.name = "peers",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
	.fresh_process = true,
};
