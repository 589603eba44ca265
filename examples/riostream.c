// SPDX-License-Identifier: BSD-2-Clause
/*
 * Latency and bandwidth of riowrite(): each side writes straight into the other's receive buffer.
 * Nothing announces a write, so the last byte of a side's last message holds the number of its
 * turn.
 */
#include <sched.h>
#include <string.h>

#include "pingpong.h"

/* The number of the turn before the first. */
#define NO_TURN 0xff
/* How often a waiting side reads its buffer before it checks whether the peer has gone. */
#define SPINS_PER_CHECK 1000

static const char help[] =
	"Usage: riostream [OPTION]...            (server)\n"
	"       riostream -s SERVER [OPTION]...  (client)\n"
	"Measure the latency and bandwidth of direct writes to an rsocket's peer.\n" PINGPONG_HELP
		PINGPONG_TEST_HELP;

/* The greeting that follows riomap() tells the peer that it may write. */
static int map_receive_buffer(struct pingpong *test)
{
	const struct sock *sock = &test->sock;
	uint8_t greeting[GREETING_SIZE], answer[GREETING_SIZE];

	test->receive_buffer[test->trial.size - 1] = NO_TURN;
	if (riomap(sock->fd, test->receive_buffer, test->trial.size, PROT_WRITE, 0, 0) == -1)
		return fail_call("riomap", errno);
	/*
	 * Debian's riostream receives the greeting in its buffer, where it must not look like a
	 * turn.
	 */
	memset(greeting, NO_TURN, sizeof(greeting));
	if (test->is_client)
		return sock_send(sock, greeting, sizeof(greeting)) ||
		       sock_receive(sock, answer, sizeof(answer));
	return sock_receive(sock, answer, sizeof(answer)) ||
	       sock_send(sock, greeting, sizeof(greeting));
}

static int unmap_receive_buffer(struct pingpong *test)
{
	if (riounmap(test->sock.fd, test->receive_buffer, test->trial.size))
		return fail_call("riounmap", errno);
	return 0;
}

static int write_message(const struct pingpong *test)
{
	const struct sock *sock = &test->sock;

	for (uint32_t done = 0; done < test->trial.size;) {
		size_t count;

		if (sock_prepare(sock, POLLOUT))
			return -1;
		count = riowrite(sock->fd, test->send_buffer + done, test->trial.size - done, done,
				 0);
		if (!count)
			return fail("the peer has mapped only %u bytes", done);
		if (count != (size_t)-1)
			done += count;
		else if (sock_recover(sock, "iowrite"))
			return -1;
	}
	return 0;
}

static int write_burst(struct pingpong *test, uint64_t turn)
{
	const uint32_t last = test->trial.size - 1;

	test->send_buffer[last] = (uint8_t)(turn - 1);
	for (uint32_t i = 1; i < test->trial.count; i++) {
		if (write_message(test))
			return -1;
	}
	pingpong_fill(test, last);
	test->send_buffer[last] = (uint8_t)turn;
	return write_message(test);
}

static bool has_arrived(const struct pingpong *test, uint64_t turn)
{
	return __atomic_load_n(&test->receive_buffer[test->trial.size - 1], __ATOMIC_ACQUIRE) ==
	       (uint8_t)turn;
}

static int await_burst(struct pingpong *test, uint64_t turn)
{
	for (unsigned int spins = 1; !has_arrived(test, turn); spins++) {
		int events;

		if (spins % SPINS_PER_CHECK)
			continue;
		events = sock_poll(&test->sock, POLLRDHUP, 0);
		if (events < 0)
			return -1;
		if (events && !has_arrived(test, turn))
			return fail("the peer disconnected");
		sched_yield();
	}
	return pingpong_check(test, test->trial.size - 1);
}

int main(int argc, char **argv)
{
	static const struct pingpong_ops ops = {
		.help = help,
		.letters = "s:b:f:B:i:I:C:S:p:T:",
		.test_letters = "abnv",
		.mapped_buffers = 1,
		.begin = map_receive_buffer,
		.end = unmap_receive_buffer,
		.send = write_burst,
		.receive = await_burst,
	};

	return pingpong_main(argc, argv, &ops);
}
