// SPDX-License-Identifier: BSD-2-Clause
#include "peer.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

static void swap_cards(struct end *end, int line)
{
	const struct qp_info own = qp_info_of(end);

	REQUIRE(write(line, &own, sizeof(own)) == sizeof(own));
	REQUIRE(read(line, &end->peer, sizeof(end->peer)) == sizeof(end->peer));
}

pid_t start_peer(struct shape senders, void (*work)(void))
{
	int lines[2];
	char ready;
	pid_t peer;

	REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, lines) == 0);
	REQUIRE((peer = fork()) >= 0);
	if (!peer) {
		REQUIRE(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
		open_end(&receiver,
			 SHAPE(.datagrams = senders.datagrams, .memory_size = senders.memory_size));
		swap_cards(&receiver, lines[1]);
		bring_up(&receiver, IBV_QPS_RTS);
		post_receive(&receiver, 11, 100, 8);
		REQUIRE(ibv_req_notify_cq(receiver.cq, 0) == 0);
		REQUIRE(write(lines[1], "", 1) == 1);
		work();
		_exit(0);
	}
	close(lines[1]);
	open_end(&sender, senders);
	swap_cards(&sender, lines[0]);
	bring_up(&sender, IBV_QPS_RTS);
	REQUIRE(read(lines[0], &ready, 1) == 1);
	return peer;
}

void expect_ending(pid_t peer, const char *expected)
{
	int status;

	REQUIRE(waitpid(peer, &status, 0) == peer);
	expect("peer's wait status", expected, "%d", status);
}

void sleep_for_good(void)
{
	for (;;)
		pause();
}

void stop_peer(pid_t peer)
{
	int status;

	REQUIRE(kill(peer, SIGSTOP) == 0 && waitpid(peer, &status, WUNTRACED) == peer);
}

void kill_peer(pid_t peer)
{
	REQUIRE(kill(peer, SIGKILL) == 0);
	expect_ending(peer, "9");
}

void expect_others_served(void)
{
	const struct end before = sender;
	const pid_t peer = start_peer(PLAIN, sleep_for_good);

	post_send(&sender, 1, 4);
	post(&sender, request(&sender, 2, IBV_WR_RDMA_READ, 8));
	expect_completions(&sender, "1 SEND, 2 RDMA_READ len=8");
	kill_peer(peer);
	sender = before;
}
