// SPDX-License-Identifier: BSD-2-Clause
#include "pingpong.h"

#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/wait.h>

#define DEFAULT_PORT	7471
#define MAX_SIZE	(1U << 30)
#define MAX_KEEPALIVE_S 32767
#define LATENCY_INLINE	64
#define LAST_SIZE	(6 * 1024 * 1024)

enum series {
	CUSTOM,
	LATENCY,
	BANDWIDTH
};

struct session {
	const struct pingpong_ops *ops;
	struct address_spec spec;
	struct sock settings, listener;
	bool custom, all_sizes, forks, has_inline;
	uint32_t inline_size, keepalive_s;
	struct pingpong test;
};

void pingpong_fill(struct pingpong *test, uint32_t size)
{
	for (uint32_t i = 0; test->verifies && i < size; i++)
		test->send_buffer[i] = test->next_out++;
}

int pingpong_check(struct pingpong *test, uint32_t size)
{
	for (uint32_t i = 0; test->verifies && i < size; i++, test->next_in++) {
		if (test->receive_buffer[i] != test->next_in)
			return fail("byte %u of a message is 0x%02x instead of 0x%02x", i,
				    test->receive_buffer[i], test->next_in);
	}
	return 0;
}

static int run_trial(struct pingpong *test, const struct pingpong_ops *ops)
{
	const uint64_t turns = 2 * (uint64_t)test->trial.rounds;
	double start;

	if (ops->begin(test))
		return -1;
	start = now();
	for (uint64_t turn = 0; turn < turns; turn++) {
		const bool is_mine = (turn % 2 == 0) == test->is_client;

		if (is_mine ? ops->send(test, turn) : ops->receive(test, turn))
			return -1;
	}
	print_result(&test->trial, turns * test->trial.count, now() - start);
	return ops->end ? ops->end(test) : 0;
}

static bool is_in_short_series(uint32_t size)
{
	return size == FIRST_SIZE || size == 4096 || size == 64 * 1024 || size == 1024 * 1024;
}

static int run_trials(struct session *session, enum series series)
{
	if (series == CUSTOM)
		return run_trial(&session->test, session->ops);
	for (uint32_t size = FIRST_SIZE; size <= LAST_SIZE; size = next_size(size)) {
		if (!session->all_sizes && !is_in_short_series(size))
			continue;
		session->test.trial = standard_trial(size, series == LATENCY);
		if (run_trial(&session->test, session->ops))
			return -1;
	}
	return 0;
}

/* Runs the trials as a forking server would. The child hands back its counts of verified bytes. */
static int run_trials_in_child(struct session *session, enum series series)
{
	struct pingpong *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status = EXIT_FAILURE;
	pid_t child;

	if (shared == MAP_FAILED)
		return fail_call("mmap", errno);
	child = fork();
	if (!child) {
		status = run_trials(session, series) ? EXIT_FAILURE : EXIT_SUCCESS;
		*shared = session->test;
		_exit(status);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		fail_call("fork", errno);
	else if (!status)
		session->test = *shared;
	munmap(shared, sizeof(*shared));
	return status ? -1 : 0;
}

/* An accepted socket inherits these options from its listener. */
static int open_socket(const struct session *session, struct sock *sock, enum series series)
{
	const uint32_t usual_inline = series == LATENCY ? LATENCY_INLINE : 0;

	*sock = session->settings;
	if (sock_open(sock, &session->spec, SOCK_STREAM) ||
	    sock_set(sock, IPPROTO_TCP, TCP_NODELAY, 1))
		return -1;
	if (session->keepalive_s &&
	    (sock_set(sock, SOL_SOCKET, SO_KEEPALIVE, 1) ||
	     sock_set(sock, IPPROTO_TCP, TCP_KEEPIDLE, session->keepalive_s)))
		return -1;
	if (sock->kernel)
		return 0;
	if ((session->has_inline || series != CUSTOM) &&
	    sock_set(sock, SOL_RDMA, RDMA_INLINE,
		     session->has_inline ? session->inline_size : usual_inline))
		return -1;
	return sock_set(sock, SOL_RDMA, RDMA_IOMAPSIZE, session->ops->mapped_buffers);
}

/* Each series has a connection of its own. */
static int run_series(struct session *session, enum series series)
{
	struct sock *sock = &session->test.sock;
	int result;

	if (session->test.is_client)
		result = open_socket(session, sock, series) || sock_connect(sock);
	else
		result = sock_accept(&session->listener, sock);
	if (!result && series != BANDWIDTH)
		print_heading();
	if (!result && session->forks && !session->test.is_client)
		result = run_trials_in_child(session, series);
	else if (!result)
		result = run_trials(session, series);
	/* Debian's polling client fails on a hang-up, even if it still has data to read. */
	if (!result && !session->test.is_client && sock_poll(sock, POLLRDHUP, -1) < 0)
		result = -1;
	sock_close(sock);
	return result;
}

static int run_session(struct session *session)
{
	const enum series first = session->custom ? CUSTOM : LATENCY;

	if (!session->test.is_client) {
		if (open_socket(session, &session->listener, first) ||
		    sock_listen(&session->listener))
			return -1;
		printf("listening on port %u\n", session->spec.port);
	}
	return run_series(session, first) || (first == LATENCY && run_series(session, BANDWIDTH));
}

static void read_option(struct session *session, int option)
{
	struct trial *trial = &session->test.trial;

	if (option == 'S' && !strcasecmp(optarg, "all")) {
		session->all_sizes = true;
		return;
	}
	session->custom |= option == 'I' || option == 'C' || option == 'S';
	switch (option) {
	case 's':
		session->spec.remote = optarg;
		break;
	case 'b':
		session->spec.local = optarg;
		break;
	case 'f':
		session->spec.format = format_argument();
		break;
	case 'p':
		session->spec.port = port_argument();
		break;
	case 'B':
		session->settings.buffer_size = number_argument(1, SOCK_MAX_BUFFER);
		break;
	case 'i':
		session->has_inline = true;
		session->inline_size = number_argument(0, UINT16_MAX);
		break;
	case 'k':
		session->keepalive_s = number_argument(0, MAX_KEEPALIVE_S);
		break;
	case 'I':
		trial->rounds = number_argument(1, INT32_MAX);
		break;
	case 'C':
		trial->count = number_argument(1, INT32_MAX);
		break;
	case 'S':
		trial->size = number_argument(1, MAX_SIZE);
		break;
	default:
		option = sock_test_option(&session->settings, session->ops->test_letters);
		session->forks |= option == 'f';
		session->test.verifies |= option == 'v';
	}
}

int pingpong_main(int argc, char **argv, const struct pingpong_ops *ops)
{
	struct session session = {
		.ops = ops,
		.spec = { .port = DEFAULT_PORT, .port_space = RDMA_PS_TCP, .qp_type = IBV_QPT_RC },
		.settings.buffer_size = SOCK_BUFFER_SIZE,
		.listener.fd = -1,
		.test.trial = { .size = 1000, .count = 1000, .rounds = 1 },
	};
	struct pingpong *test = &session.test;
	int option, result;
	size_t room;

	while ((option = next_option(argc, argv, ops->letters, ops->help)) != -1)
		read_option(&session, option);
	if (session.settings.kernel && session.spec.format == FORMAT_GID)
		usage_error("TCP has no GIDs");
	test->is_client = session.spec.remote;

	room = session.custom ? MAX(test->trial.size, GREETING_SIZE) : LAST_SIZE;
	test->send_buffer = calloc(1, room);
	test->receive_buffer = calloc(1, room);
	result = test->send_buffer && test->receive_buffer ? run_session(&session)
							   : fail_call("calloc", ENOMEM);
	sock_close(&session.listener);
	free(test->send_buffer);
	free(test->receive_buffer);
	return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
