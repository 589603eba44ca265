// SPDX-License-Identifier: BSD-2-Clause
/*
 * What librspreload adds to a program that knows only TCP: to a connection that is too short to
 * move to RDMA, and to a fork beside many that have moved. The baseline runs with no RDMA library
 * at all.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

enum {
	SHORT_CONNECTIONS = 200,
	WARM_UP_CONNECTIONS = 20,
	REQUEST_SIZE = 64,
	OPEN_CONNECTIONS = 1000,
	FORKS = 20,
	/* Of the messages that show which transport a connection has. More than stray ACKs add up
	 * to. */
	PROBE_SIZE = 1024,
	/* How often a connection is probed before it counts as having failed to move. */
	MOST_PROBES = 100,
	PROBE_INTERVAL_US = 10000,
	/* TCP's 60 s, and the slack of its timer. */
	TIME_WAIT_SECONDS = 70,
};

static struct sockaddr_storage address;
static int listener;

static void open_listener(void)
{
	socklen_t size = sizeof(struct sockaddr_in);

	address = guest_address("RDMA_TEST_ADDR", 0);
	MUST((listener = socket(AF_INET, SOCK_STREAM, 0)) >= 0);
	MUST(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 16));
	MUST(!getsockname(listener, (struct sockaddr *)&address, &size));
}

static int open_client(void)
{
	const int fd = socket(AF_INET, SOCK_STREAM, 0);

	MUST(fd >= 0 && !connect(fd, (struct sockaddr *)&address, sizeof(struct sockaddr_in)));
	return fd;
}

static void pass_message(int from, int to)
{
	static const char message[REQUEST_SIZE] = "a request, or its answer";
	char copy[REQUEST_SIZE];

	MUST(write(from, message, REQUEST_SIZE) == REQUEST_SIZE);
	MUST(read(to, copy, REQUEST_SIZE) == REQUEST_SIZE && !memcmp(copy, message, REQUEST_SIZE));
}

static void short_connection(void)
{
	const int client = open_client();
	const int server = accept(listener, NULL, NULL);

	MUST(server >= 0);
	pass_message(client, server);
	pass_message(server, client);
	MUST(!close(client) && !close(server));
}

static void measure_short(void)
{
	const int count = quick ? 10 : SHORT_CONNECTIONS;
	uint64_t start;

	open_listener();
	settle();
	for (int i = 0; i < WARM_UP_CONNECTIONS; i++)
		short_connection();
	start = now();
	for (int i = 0; i < count; i++)
		short_connection();
	report("cost", (double)(now() - start) / count, "instructions");
}

/* All TCP between the guest's own addresses passes through lo, and no RDMA does. */
static uint64_t tcp_bytes(void)
{
	const int file = open("/sys/class/net/lo/statistics/tx_bytes", O_RDONLY | O_CLOEXEC);
	char text[32] = "";

	MUST(file >= 0 && read(file, text, sizeof(text) - 1) > 0 && !close(file));
	return strtoull(text, NULL, 10);
}

/* A probe's first byte tells the server whether the next one comes on the same connection. */
enum probe_order {
	STAY,
	ADVANCE,
};

static void echo_probes(int fd)
{
	char probe[PROBE_SIZE];

	do {
		MUST(recv(fd, probe, PROBE_SIZE, MSG_WAITALL) == PROBE_SIZE);
		MUST(write(fd, probe, PROBE_SIZE) == PROBE_SIZE);
	} while (probe[0] == STAY);
}

/* Holds the other ends, so that the process that forks has one end of each connection. */
static _Noreturn void run_server(int count)
{
	int fds[OPEN_CONNECTIONS];
	char end;

	MUST(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	for (int i = 0; i < count; i++) {
		MUST((fds[i] = accept(listener, NULL, NULL)) >= 0);
		echo_probes(fds[i]);
	}
	/* One pass before the forks, and one after. */
	for (int i = 0; i < 2 * count; i++)
		echo_probes(fds[i % count]);
	/* Exiting takes the connections back to TCP, which the last probe must not see. */
	MUST(read(fds[0], &end, 1) == 0);
	_exit(EXIT_SUCCESS);
}

/* True if RDMA carried the probe in both directions. */
static bool probe_goes_by_rdma(int fd, enum probe_order order)
{
	const uint64_t before = tcp_bytes();
	char probe[PROBE_SIZE], echo[PROBE_SIZE];

	memset(probe, fd, PROBE_SIZE);
	probe[0] = (char)order;
	MUST(write(fd, probe, PROBE_SIZE) == PROBE_SIZE);
	MUST(recv(fd, echo, PROBE_SIZE, MSG_WAITALL) == PROBE_SIZE &&
	     !memcmp(echo, probe, PROBE_SIZE));
	return tcp_bytes() - before < PROBE_SIZE;
}

static void await_move(int fd)
{
	for (int probes = 1; !probe_goes_by_rdma(fd, STAY); probes++) {
		if (probes == MOST_PROBES)
			errx(EXIT_FAILURE, "fd %d has not moved to RDMA", fd);
		usleep(PROBE_INTERVAL_US);
	}
}

static void check_transport(const int *fds, int count, bool is_rdma)
{
	for (int i = 0; i < count; i++) {
		if (probe_goes_by_rdma(fds[i], ADVANCE) != is_rdma)
			errx(EXIT_FAILURE, "fd %d is not on %s", fds[i], is_rdma ? "RDMA" : "TCP");
	}
}

static void reap(pid_t child)
{
	int status;

	MUST(waitpid(child, &status, 0) == child && !status);
}

static double cost_of_fork(void)
{
	const uint64_t start = now();
	const pid_t child = fork();

	MUST(child >= 0);
	if (!child)
		_exit(EXIT_SUCCESS);
	reap(child);
	return (double)(now() - start);
}

static void measure_fork(void)
{
	const int count = quick ? 10 : OPEN_CONNECTIONS;
	const bool is_preloaded = getenv("LD_PRELOAD");
	int fds[OPEN_CONNECTIONS];
	double costs[FORKS];
	pid_t server;

	/* A connection cannot move while a socket of an earlier, plain run has its port number. */
	MUST(!sleep(TIME_WAIT_SECONDS));
	open_listener();
	MUST((server = fork()) >= 0);
	if (!server)
		run_server(count);
	MUST(!close(listener));
	for (int i = 0; i < count; i++) {
		fds[i] = open_client();
		if (is_preloaded)
			await_move(fds[i]);
		probe_goes_by_rdma(fds[i], ADVANCE);
	}
	settle();
	check_transport(fds, count, is_preloaded);
	for (int i = 0; i < FORKS; i++)
		costs[i] = cost_of_fork();
	check_transport(fds, count, is_preloaded);
	MUST(!close(fds[0]));
	reap(server);
	/* A few forks coincide with the timers of the moved connections. */
	report("cost", median(costs, FORKS), "instructions");
}

int main(int argc, char **argv)
{
	static const struct measure measures[] = {
		{ "short", measure_short },
		{ "fork", measure_fork },
		{ 0 },
	};

	return measure_main(argc, argv, measures);
}
