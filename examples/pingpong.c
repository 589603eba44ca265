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
	const struct pingpong_style *style;
	struct place place;
	struct sock settings, listener;
	bool custom, all_sizes, forks, has_inline;
	uint32_t inline_size, keepalive_s;
	struct pingpong game;
};

void pingpong_fill(struct pingpong *game, uint32_t size)
{
	for (uint32_t i = 0; game->verifies && i < size; i++)
		game->outbox[i] = game->next_out++;
}

int pingpong_check(struct pingpong *game, uint32_t size)
{
	for (uint32_t i = 0; game->verifies && i < size; i++, game->next_in++) {
		if (game->inbox[i] != game->next_in)
			return fail("byte %u of a message is 0x%02x instead of 0x%02x", i,
				    game->inbox[i], game->next_in);
	}
	return 0;
}

static int run_trial(struct pingpong *game, const struct pingpong_style *style)
{
	const uint64_t turns = 2 * (uint64_t)game->trial.rounds;
	double start;

	if (style->begin(game))
		return -1;
	start = now();
	for (uint64_t turn = 0; turn < turns; turn++) {
		const bool is_mine = (turn % 2 == 0) == game->is_client;

		if (is_mine ? style->send(game, turn) : style->receive(game, turn))
			return -1;
	}
	print_result(&game->trial, turns * game->trial.count, now() - start);
	return style->end ? style->end(game) : 0;
}

static bool is_in_short_series(uint32_t size)
{
	return size == FIRST_SIZE || size == 4096 || size == 64 * 1024 || size == 1024 * 1024;
}

static int run_trials(struct session *session, enum series series)
{
	if (series == CUSTOM)
		return run_trial(&session->game, session->style);
	for (uint32_t size = FIRST_SIZE; size <= LAST_SIZE; size = next_size(size)) {
		if (!session->all_sizes && !is_in_short_series(size))
			continue;
		session->game.trial = standard_trial(size, series == LATENCY);
		if (run_trial(&session->game, session->style))
			return -1;
	}
	return 0;
}

/* As a forking server would. The child hands back its counts of verified bytes. */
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
		*shared = session->game;
		_exit(status);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		fail_call("fork", errno);
	else if (!status)
		session->game = *shared;
	munmap(shared, sizeof(*shared));
	return status ? -1 : 0;
}

/* An accepted socket inherits all this from its listener. */
static int open_socket(const struct session *session, struct sock *sock, enum series series)
{
	const uint32_t usual_inline = series == LATENCY ? LATENCY_INLINE : 0;

	*sock = session->settings;
	if (sock_open(sock, &session->place, SOCK_STREAM) ||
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
	return sock_set(sock, SOL_RDMA, RDMA_IOMAPSIZE, session->style->mapped_buffers);
}

/* Each series has a connection of its own. */
static int run_series(struct session *session, enum series series)
{
	struct sock *sock = &session->game.sock;
	int result;

	if (session->game.is_client)
		result = open_socket(session, sock, series) || sock_connect(sock);
	else
		result = sock_accept(&session->listener, sock);
	if (!result && series != BANDWIDTH)
		print_heading();
	if (!result && session->forks && !session->game.is_client)
		result = run_trials_in_child(session, series);
	else if (!result)
		result = run_trials(session, series);
	/* Debian's polling client fails on a hang-up, even if it still has data to read. */
	if (!result && !session->game.is_client && sock_poll(sock, POLLRDHUP, -1) < 0)
		result = -1;
	sock_close(sock);
	return result;
}

static int run_session(struct session *session)
{
	const enum series first = session->custom ? CUSTOM : LATENCY;

	if (!session->game.is_client) {
		if (open_socket(session, &session->listener, first) ||
		    sock_listen(&session->listener))
			return -1;
		printf("listening on port %u\n", session->place.port);
	}
	return run_series(session, first) || (first == LATENCY && run_series(session, BANDWIDTH));
}

static void read_option(struct session *session, int option)
{
	struct trial *trial = &session->game.trial;

	if (option == 'S' && !strcasecmp(optarg, "all")) {
		session->all_sizes = true;
		return;
	}
	session->custom |= option == 'I' || option == 'C' || option == 'S';
	switch (option) {
	case 's':
		session->place.remote = optarg;
		break;
	case 'b':
		session->place.local = optarg;
		break;
	case 'f':
		session->place.format = format_argument();
		break;
	case 'p':
		session->place.port = port_argument();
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
		option = sock_test_option(&session->settings, session->style->test_letters);
		session->forks |= option == 'f';
		session->game.verifies |= option == 'v';
	}
}

int pingpong_main(int argc, char **argv, const struct pingpong_style *style)
{
	struct session session = {
		.style = style,
		.place = { .port = DEFAULT_PORT, .port_space = RDMA_PS_TCP, .qp_type = IBV_QPT_RC },
		.settings.buffer_size = SOCK_BUFFER_SIZE,
		.listener.fd = -1,
		.game.trial = { .size = 1000, .count = 1000, .rounds = 1 },
	};
	struct pingpong *game = &session.game;
	int option, result;
	size_t room;

	while ((option = next_option(argc, argv, style->letters, style->help)) != -1)
		read_option(&session, option);
	if (session.settings.kernel && session.place.format == FORMAT_GID)
		usage_error("TCP has no GIDs");
	game->is_client = session.place.remote;

	room = session.custom ? MAX(game->trial.size, GREETING_SIZE) : LAST_SIZE;
	game->outbox = calloc(1, room);
	game->inbox = calloc(1, room);
	result = game->outbox && game->inbox ? run_session(&session) : fail_call("calloc", ENOMEM);
	sock_close(&session.listener);
	free(game->outbox);
	free(game->inbox);
	return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
