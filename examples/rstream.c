// SPDX-License-Identifier: BSD-2-Clause
/* Latency and bandwidth of a stream: the two sides take turns at rsend() and rrecv(). */
#include "pingpong.h"

static const char help[] =
	"Usage: rstream [OPTION]...            (server)\n"
	"       rstream -s SERVER [OPTION]...  (client)\n"
	"Measure the latency and bandwidth of a stream rsocket.\n" PINGPONG_HELP
	"  -k SECONDS  send keepalives this often\n" PINGPONG_TEST_HELP
	"                resolve      look the address and route up with rdma_getaddrinfo()\n"
	"                sockets      use the kernel's TCP instead\n"
	"                fork         the same, and serve in a child process\n";

static int send_message(struct pingpong *test, uint32_t size)
{
	pingpong_fill(test, size);
	return sock_send(&test->sock, test->send_buffer, size);
}

static int receive_message(struct pingpong *test, uint32_t size)
{
	return sock_receive(&test->sock, test->receive_buffer, size) || pingpong_check(test, size);
}

static int greet(struct pingpong *test)
{
	if (test->is_client)
		return send_message(test, GREETING_SIZE) || receive_message(test, GREETING_SIZE);
	return receive_message(test, GREETING_SIZE) || send_message(test, GREETING_SIZE);
}

static int repeat(struct pingpong *test, int (*transfer)(struct pingpong *, uint32_t))
{
	for (uint32_t i = 0; i < test->trial.count; i++) {
		if (transfer(test, test->trial.size))
			return -1;
	}
	return 0;
}

static int send_burst(struct pingpong *test, uint64_t turn)
{
	(void)turn;
	return repeat(test, send_message);
}

static int receive_burst(struct pingpong *test, uint64_t turn)
{
	(void)turn;
	return repeat(test, receive_message);
}

int main(int argc, char **argv)
{
	static const struct pingpong_ops ops = {
		.help = help,
		.letters = "s:b:f:B:i:I:C:S:p:k:T:",
		.test_letters = "abfnrsv",
		.begin = greet,
		.send = send_burst,
		.receive = receive_burst,
	};

	return pingpong_main(argc, argv, &ops);
}
