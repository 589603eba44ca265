// SPDX-License-Identifier: BSD-2-Clause
#include "sockets.h"

bool is_direct(int fd)
{
	struct tcp_info info;
	socklen_t size = sizeof(info);

	assert_ok((int)syscall(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &size));
	return info.tcpi_state != TCP_ESTABLISHED && get_option(fd, SOL_RDMA, RDMA_SQSIZE) > 0;
}

static void exchange(int one, int other)
{
	if (other >= 0) {
		assert_talk(one, other);
		return;
	}
	put_text(one, "?");
	expect_text(one, "?");
}

/* `other` is -1 if another process echoes. */
static bool exchange_avoids_tcp(int one, int other)
{
	const int64_t before = tcp_bytes(one);

	exchange(one, other);
	return tcp_bytes(one) == before || checks_expectations();
}

static void await_move(int one, int other)
{
	for (int waited_ms = 0; !exchange_avoids_tcp(one, other); waited_ms += 2) {
		if (waited_ms >= WAIT_LIMIT_MS)
			fail_with_trace("the connection does not move to RDMA");
		usleep(2000);
	}
}

void exchange_until_moved(int fd)
{
	await_move(fd, -1);
}

void assert_talk_by_rdma(int one, int other)
{
	await_move(one, other);
	require(!uses_direct_connections() || (is_direct(one) && is_direct(other)),
		"it is no direct connection");
}

/* Another connection is the clock, so that a slow host cannot make this pass. */
void assert_talk_by_tcp(int one, int other)
{
	const struct link clock = link_at(first_address());
	int rounds_after_move = 0;

	for (int waited_ms = 0; rounds_after_move < 20; waited_ms += 2) {
		const int64_t before = tcp_bytes(one);

		assert_talk(one, other);
		require(tcp_bytes(one) - before >= (int64_t)strlen("questionanswer"),
			"TCP has carried only %lld bytes", (long long)(tcp_bytes(one) - before));
		require(waited_ms < WAIT_LIMIT_MS, "no connection moves to RDMA");
		rounds_after_move += exchange_avoids_tcp(clock.client, clock.server);
		usleep(2000);
	}
}

void assert_no_tcp_since(int fd, int64_t before)
{
	require(tcp_bytes(fd) == before || checks_expectations(), "TCP has carried %lld bytes",
		(long long)(tcp_bytes(fd) - before));
}
