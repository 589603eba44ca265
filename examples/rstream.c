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

static int send_message(struct pingpong *game, uint32_t size)
{
	pingpong_fill(game, size);
	return sock_send(&game->sock, game->outbox, size);
}

static int receive_message(struct pingpong *game, uint32_t size)
{
	return sock_receive(&game->sock, game->inbox, size) || pingpong_check(game, size);
}

static int greet(struct pingpong *game)
{
	if (game->is_client)
		return send_message(game, GREETING_SIZE) || receive_message(game, GREETING_SIZE);
	return receive_message(game, GREETING_SIZE) || send_message(game, GREETING_SIZE);
}

static int repeat(struct pingpong *game, int (*transfer)(struct pingpong *, uint32_t))
{
	for (uint32_t i = 0; i < game->trial.count; i++) {
		if (transfer(game, game->trial.size))
			return -1;
	}
	return 0;
}

static int send_row(struct pingpong *game, uint64_t turn)
{
	(void)turn;
	return repeat(game, send_message);
}

static int receive_row(struct pingpong *game, uint64_t turn)
{
	(void)turn;
	return repeat(game, receive_message);
}

int main(int argc, char **argv)
{
	static const struct pingpong_style style = {
		.help = help,
		.letters = "s:b:f:B:i:I:C:S:p:k:T:",
		.test_letters = "abfnrsv",
		.begin = greet,
		.send = send_row,
		.receive = receive_row,
	};

	return pingpong_main(argc, argv, &style);
}
