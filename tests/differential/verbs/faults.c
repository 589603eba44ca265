// SPDX-License-Identifier: BSD-2-Clause
/* Ports, devices and processes that stop, on the simulator. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "peer.h"
#include "scenario.h"

enum {
	MORE_THAN_A_RING = 1 << 20
};

static void control(const char *object, const char *change)
{
	const char *simulator = getenv("RDMA_TEST_SIMULATOR");
	pid_t child;

	REQUIRE(simulator && (child = fork()) >= 0);
	if (!child) {
		execl(simulator, simulator, "--control", object, change, getenv("RDMA_TEST_DEVICE"),
		      NULL);
		_exit(EXIT_FAILURE);
	}
	expect_ending(child, "0");
}

static void port_down(int briefly)
{
	connect_pair(briefly ? PLAIN : FEW_RETRIES, PLAIN);
	control("port", "down");
	expect_events(&sender, "PORT_ERR");
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 2));
	expect_completions(&sender, briefly ? "none" : "1 RETRY_EXC_ERR");
	if (!briefly)
		expect_trace("port is down");
	expect_bytes(&receiver, 0, "..");
	control("port", "up");
	expect_events(&sender, "PORT_ACTIVE");
	expect_completions(&sender, briefly ? "1 RDMA_WRITE" : "none");
	expect_bytes(&receiver, 0, briefly ? "ab" : "..");
}

static void device_removed(int variant UNUSED)
{
	connect_pair(PLAIN, PLAIN);
	post_receive(&sender, 1, 0, 8);
	REQUIRE(ibv_req_notify_cq(sender.cq, 0) == 0);
	control("device", "remove");
	expect_events(&sender, "DEVICE_FATAL");
	expect_notifications(&sender, "CQ");
	expect_completions(&sender, "1 WR_FLUSH_ERR");
	control("device", "add");
	EXPECT_NEW(ibv_alloc_pd(sender.context), "EIO");
	expect_trace("removed");
	EXPECT_CALL(ibv_destroy_qp(sender.qp), "0");
	EXPECT_CALL(ibv_close_device(sender.context), "0");
	expect_others_served();
}

enum sequel {
	CONTINUED,
	KILLED,
	PORT_DOWN,
	SEQUELS
};

/* The QP's own retries would end within about 10 ms. */
static pid_t write_to_stopped_peer(void)
{
	const pid_t peer = start_peer(SHAPE(.few_retries = true, .memory_size = MORE_THAN_A_RING),
				      sleep_for_good);

	stop_peer(peer);
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, MORE_THAN_A_RING));
	expect_others_served();
	expect_completions(&sender, "none");
	return peer;
}

static void stopped_for_a_while(int sequel)
{
	const pid_t peer = write_to_stopped_peer();

	if (sequel == PORT_DOWN)
		control("port", "down");
	else
		REQUIRE(kill(peer, sequel == KILLED ? SIGKILL : SIGCONT) == 0);
	expect_completions(&sender, sequel == CONTINUED ? "1 RDMA_WRITE" : "1 RETRY_EXC_ERR");
	if (sequel == PORT_DOWN)
		control("port", "up");
	kill_peer(peer);
}

static void stopped_in_a_debugger(int variant UNUSED)
{
	const pid_t peer = write_to_stopped_peer();

	while (!is_traced("waits, since the peer's process is stopped"))
		sleep_ms(100);
	expect_completions(&sender, "none");
	REQUIRE(kill(peer, SIGCONT) == 0);
	expect_completions(&sender, "1 RDMA_WRITE");
	kill_peer(peer);
}

static void datagrams_to_a_stopped_peer(int variant UNUSED)
{
	const pid_t peer = start_peer(SHAPE(.datagrams = true), sleep_for_good);
	int sent = 0;

	stop_peer(peer);
	for (; sent < MORE_THAN_A_RING / 1024 / 3; sent++) {
		struct ibv_wc wc;

		post_send(&sender, 1, 1024);
		while (ibv_poll_cq(sender.cq, 1, &wc) == 0)
			sleep_ms(1);
		REQUIRE(wc.status == IBV_WC_SUCCESS);
	}
	expect_trace("lost: .*stopped or stuck");
	kill_peer(peer);
}

const struct scenario fault_scenarios[] = {
	SCENARIO(stopped_for_a_while, SEQUELS, SIMULATOR),
	SCENARIO(stopped_in_a_debugger, 1, SIMULATED_IB),
	SCENARIO(datagrams_to_a_stopped_peer, 1, SIMULATOR),
	SCENARIO(port_down, 2, SIMULATOR),
	SCENARIO(device_removed, 1, SIMULATOR),
	{ 0 },
};
