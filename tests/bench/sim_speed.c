// SPDX-License-Identifier: BSD-2-Clause
/*
 * usage: rdma-sim -- sim-speed [--quick]
 * Compares messages on an RC QP with a Unix stream socket, between the same two processes. The two
 * take turns, and each figure is the median of the rounds. --quick only shows that it works.
 */
#include <err.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : err(EXIT_FAILURE, "%s", #condition))

enum {
	SMALL = 64,
	LARGE = 65536,
	ROUNDS = 7,
	ROUND_TRIPS = 10000,
	LARGE_MESSAGES = 10000,
	QUICK_DIVISOR = 100,
	SEND_DEPTH = 32,
	SIGNAL_EVERY = SEND_DEPTH / 2,
	RECEIVE_DEPTH = 256,
	/* As the simulator does, in case both processes share a CPU. */
	SPINS_BEFORE_YIELDING = 4,
};

enum mode {
	POLLING,
	SLEEPING,
	IN_POLL,
	MODES
};

struct transport {
	void (*send)(size_t size);
	void (*receive)(size_t size);
};

static enum mode mode;
static bool is_client;
static char outgoing[LARGE], incoming[LARGE];
static int line;

static struct rdma_cm_id *id;
static struct ibv_comp_channel *channel;
static struct ibv_cq *cq;
static struct ibv_mr *outgoing_mr, *incoming_mr;
static uint64_t sends_posted, sends_done, arrivals;
static bool is_armed;

static void await(int fd, short events)
{
	MUST(poll(&(struct pollfd){ fd, events, 0 }, 1, -1) == 1);
}

static void socket_transfer(char *bytes, size_t size, bool is_sending)
{
	const int flags = mode == SLEEPING ? 0 : MSG_DONTWAIT;

	for (int spins = 0; size;) {
		const ssize_t done = is_sending ? send(line, bytes, size, flags)
						: recv(line, bytes, size, flags);

		if (done > 0) {
			bytes += done;
			size -= (size_t)done;
			continue;
		}
		MUST(done < 0 && errno == EAGAIN);
		if (mode == IN_POLL)
			await(line, is_sending ? POLLOUT : POLLIN);
		else if (++spins >= SPINS_BEFORE_YIELDING)
			sched_yield();
	}
}

static void socket_send(size_t size)
{
	socket_transfer(outgoing, size, true);
}

static void socket_receive(size_t size)
{
	socket_transfer(incoming, size, false);
}

static void post_receive(void)
{
	MUST(!rdma_post_recv(id, NULL, incoming, LARGE, incoming_mr));
}

static void await_completions(void)
{
	struct ibv_cq *ready;
	void *context;

	if (!is_armed) {
		MUST(!ibv_req_notify_cq(cq, 0));
		is_armed = true;
		return;
	}
	if (mode == IN_POLL)
		await(channel->fd, POLLIN);
	MUST(!ibv_get_cq_event(channel, &ready, &context));
	ibv_ack_cq_events(ready, 1);
	is_armed = false;
}

static void take_completion(void)
{
	struct ibv_wc wc;

	if (ibv_poll_cq(cq, 1, &wc) != 1) {
		if (mode != POLLING)
			await_completions();
	} else if (wc.status) {
		errx(EXIT_FAILURE, "a request has failed with status %d", wc.status);
	} else if (wc.opcode == IBV_WC_RECV) {
		arrivals++;
		post_receive();
	} else {
		sends_done += SIGNAL_EVERY;
	}
}

static void verbs_send(size_t size)
{
	while (sends_posted - sends_done == SEND_DEPTH)
		take_completion();
	sends_posted++;
	MUST(!rdma_post_send(id, NULL, outgoing, size, outgoing_mr,
			     sends_posted % SIGNAL_EVERY ? 0 : IBV_SEND_SIGNALED));
}

static void verbs_receive(size_t size)
{
	(void)size;
	while (!arrivals)
		take_completion();
	arrivals--;
}

static void make_qp(void)
{
	struct ibv_qp_init_attr attr = { .cap = { SEND_DEPTH, RECEIVE_DEPTH, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC };

	MUST(channel = ibv_create_comp_channel(id->verbs));
	MUST(cq = ibv_create_cq(id->verbs, SEND_DEPTH + RECEIVE_DEPTH, NULL, channel, 0));
	attr.send_cq = cq;
	attr.recv_cq = cq;
	MUST(!rdma_create_qp(id, NULL, &attr));
	MUST(outgoing_mr = rdma_reg_msgs(id, outgoing, LARGE));
	MUST(incoming_mr = rdma_reg_msgs(id, incoming, LARGE));
	for (int i = 0; i < RECEIVE_DEPTH; i++)
		post_receive();
}

static void connect_qps(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	struct rdma_conn_param param = { .retry_count = 7, .rnr_retry_count = 7 };

	MUST(!rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	if (is_client) {
		MUST(read(line, &address.sin_port, sizeof(address.sin_port)) > 0);
		MUST(!rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, 2000));
		MUST(!rdma_resolve_route(id, 2000));
	} else {
		MUST(!rdma_bind_addr(id, (struct sockaddr *)&address) && !rdma_listen(id, 1));
		address.sin_port = rdma_get_src_port(id);
		MUST(write(line, &address.sin_port, sizeof(address.sin_port)) > 0);
		MUST(!rdma_get_request(id, &id));
	}
	make_qp();
	MUST(!(is_client ? rdma_connect : rdma_accept)(id, &param));
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The client sends `count` messages, and the server answers the last. */
static void exchange(const struct transport *transport, int count, size_t size)
{
	for (int i = 0; i < count; i++)
		(is_client ? transport->send : transport->receive)(size);
	(is_client ? transport->receive : transport->send)(SMALL);
}

/* Half a round trip, in microseconds. */
static double latency(const struct transport *transport, int divisor)
{
	const int count = ROUND_TRIPS / divisor;
	const double start = seconds();

	for (int i = 0; i < count; i++)
		exchange(transport, 1, SMALL);
	return (seconds() - start) / count / 2 * 1e6;
}

/* In GB/s. */
static double bandwidth(const struct transport *transport, int divisor)
{
	const int count = LARGE_MESSAGES / divisor;
	const double start = seconds();

	exchange(transport, count, LARGE);
	return (double)count * LARGE / (seconds() - start) / 1e9;
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void compare(const char *what, double (*measure)(const struct transport *, int), int divisor)
{
	static const struct transport transports[] = { { verbs_send, verbs_receive },
						       { socket_send, socket_receive } };
	static const char *const modes[] = { "polling", "sleeping", "in poll()" };
	double figures[2][ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < 2; i++) {
			exchange(&transports[i], 1, SMALL);
			figures[i][round] = measure(&transports[i], divisor);
		}
	}
	if (!is_client)
		return;
	for (int i = 0; i < 2; i++)
		qsort(figures[i], ROUNDS, sizeof(double), ascending);
	printf("%-24s %-10s %9.2f %12.2f %6.2f\n", what, modes[mode], figures[0][ROUNDS / 2],
	       figures[1][ROUNDS / 2], figures[0][ROUNDS / 2] / figures[1][ROUNDS / 2]);
}

int main(int argc, char **argv)
{
	const int divisor = argc > 1 ? QUICK_DIVISOR : 1;
	int lines[2];
	pid_t server;
	int status;

	if (argc > 2 || (argc == 2 && strcmp(argv[1], "--quick") != 0) ||
	    !getenv("RDMA_SIM_FABRIC"))
		errx(2, "usage: rdma-sim -- sim-speed [--quick]");
	MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, lines));
	MUST((server = fork()) >= 0);
	is_client = server;
	MUST(is_client || !prctl(PR_SET_PDEATHSIG, SIGKILL));
	line = lines[is_client];
	close(lines[!is_client]);
	memset(outgoing, 'x', sizeof(outgoing));
	connect_qps();

	if (is_client)
		printf("%-24s %-10s %9s %12s %6s\n", "", "waiting", "simulator", "Unix socket",
		       "ratio");
	for (mode = 0; mode < MODES; mode++)
		compare("latency, 64 B (us)", latency, divisor);
	for (mode = 0; mode < MODES; mode++)
		compare("bandwidth, 64 KiB (GB/s)", bandwidth, divisor);
	MUST(!is_client || (waitpid(server, &status, 0) == server && !status));
	return EXIT_SUCCESS;
}
