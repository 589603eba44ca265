// SPDX-License-Identifier: BSD-2-Clause
/*
 * Latency and bandwidth of riowrite(): each side writes straight into the other's inbox. Nothing
 * announces a write, so the last byte of a side's last message holds the number of its turn.
 */
#include <sched.h>
#include <string.h>

#include "pingpong.h"

/* The number of the turn before the first. */
#define NO_TURN 0xff
/* How often a waiting side looks at its inbox before it checks on the peer. */
#define LOOKS_PER_CHECK 1000

static const char help[] =
	"Usage: riostream [OPTION]...            (server)\n"
	"       riostream -s SERVER [OPTION]...  (client)\n"
	"Measure the latency and bandwidth of direct writes to an rsocket's peer.\n" PINGPONG_HELP
		PINGPONG_TEST_HELP;

/* The greeting that follows riomap() tells the peer that it may write. */
static int map_inbox(struct pingpong *game)
{
	const struct sock *sock = &game->sock;
	uint8_t greeting[GREETING_SIZE], answer[GREETING_SIZE];

	game->inbox[game->trial.size - 1] = NO_TURN;
	if (riomap(sock->fd, game->inbox, game->trial.size, PROT_WRITE, 0, 0) == -1)
		return fail_call("riomap", errno);
	/* Debian's program reads it into its inbox, where it must not pass for a turn. */
	memset(greeting, NO_TURN, sizeof(greeting));
	if (game->is_client)
		return sock_send(sock, greeting, sizeof(greeting)) ||
		       sock_receive(sock, answer, sizeof(answer));
	return sock_receive(sock, answer, sizeof(answer)) ||
	       sock_send(sock, greeting, sizeof(greeting));
}

static int unmap_inbox(struct pingpong *game)
{
	if (riounmap(game->sock.fd, game->inbox, game->trial.size))
		return fail_call("riounmap", errno);
	return 0;
}

static int write_message(const struct pingpong *game)
{
	const struct sock *sock = &game->sock;

	for (uint32_t done = 0; done < game->trial.size;) {
		size_t count;

		if (sock_prepare(sock, POLLOUT))
			return -1;
		count = riowrite(sock->fd, game->outbox + done, game->trial.size - done, done, 0);
		if (!count)
			return fail("the peer has mapped only %u bytes", done);
		if (count != (size_t)-1)
			done += count;
		else if (sock_recover(sock, "iowrite"))
			return -1;
	}
	return 0;
}

static int write_row(struct pingpong *game, uint64_t turn)
{
	const uint32_t last = game->trial.size - 1;

	game->outbox[last] = (uint8_t)(turn - 1);
	for (uint32_t i = 1; i < game->trial.count; i++) {
		if (write_message(game))
			return -1;
	}
	pingpong_fill(game, last);
	game->outbox[last] = (uint8_t)turn;
	return write_message(game);
}

static bool has_come(const struct pingpong *game, uint64_t turn)
{
	return __atomic_load_n(&game->inbox[game->trial.size - 1], __ATOMIC_ACQUIRE) ==
	       (uint8_t)turn;
}

static int await_row(struct pingpong *game, uint64_t turn)
{
	for (unsigned int looks = 1; !has_come(game, turn); looks++) {
		int events;

		if (looks % LOOKS_PER_CHECK)
			continue;
		events = sock_poll(&game->sock, POLLRDHUP, 0);
		if (events < 0)
			return -1;
		if (events && !has_come(game, turn))
			return fail("the peer disconnected");
		sched_yield();
	}
	return pingpong_check(game, game->trial.size - 1);
}

int main(int argc, char **argv)
{
	static const struct pingpong_style style = {
		.help = help,
		.letters = "s:b:f:B:i:I:C:S:p:T:",
		.test_letters = "abnv",
		.mapped_buffers = 1,
		.begin = map_inbox,
		.end = unmap_inbox,
		.send = write_row,
		.receive = await_row,
	};

	return pingpong_main(argc, argv, &style);
}
