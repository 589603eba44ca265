// SPDX-License-Identifier: BSD-2-Clause
/*
 * Stream rsockets with the default settings, between two processes: the memory of idle ends, the
 * latency of small messages, and the bandwidth of large ones in one direction.
 */
#include <netinet/in.h>
#include <rdma/rsocket.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

enum {
	KIB = 1024,
	MIB = 1024 * KIB,
	CONNECTIONS = 50,
	/* An end counts as idle after this long without traffic. */
	IDLE_SECONDS = 2,
	ROUND_TRIPS = 1000,
	VOLUME = 8 * MIB,
};

static pid_t server; /* 0 in the server itself */
static int line;     /* an ordinary socket between the two processes */
static int listener;
static struct sockaddr_storage address;
static uint8_t outgoing[MIB], incoming[MIB];

/* Returns once both processes have called it. */
static void meet(void)
{
	char token = 0;

	MUST(write(line, &token, 1) == 1 && read(line, &token, 1) == 1);
}

static void start_server(void)
{
	socklen_t size = sizeof(struct sockaddr_in);
	int pair[2];

	address = guest_address("RDMA_TEST_ADDR", 0);
	for (size_t i = 0; i < MIB; i++)
		incoming[i] = ~(outgoing[i] = i % 251);
	MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair) && (server = fork()) >= 0);
	line = pair[!server];
	close(pair[!!server]);
	if (server) {
		MUST(read(line, &address, size) == size);
		return;
	}
	MUST(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	MUST((listener = rsocket(AF_INET, SOCK_STREAM, 0)) >= 0);
	MUST(!rbind(listener, (struct sockaddr *)&address, size) && !rlisten(listener, 16));
	MUST(!rgetsockname(listener, (struct sockaddr *)&address, &size));
	MUST(write(line, &address, size) == size);
}

/* Only the client returns. */
static void stop_server(void)
{
	int status;

	meet();
	if (!server)
		_exit(EXIT_SUCCESS);
	MUST(waitpid(server, &status, 0) == server && !status);
}

static int open_end(void)
{
	const int fd = server ? rsocket(AF_INET, SOCK_STREAM, 0) : raccept(listener, NULL, NULL);

	MUST(fd >= 0);
	MUST(!server || !rconnect(fd, (struct sockaddr *)&address, sizeof(struct sockaddr_in)));
	return fd;
}

/* Each message has its number at both ends. */
static void stamp(size_t size, uint32_t number)
{
	memcpy(outgoing, &number, sizeof(number));
	memcpy(outgoing + size - sizeof(number), &number, sizeof(number));
}

static void send_message(int fd, size_t size, uint32_t number)
{
	stamp(size, number);
	for (ssize_t done = 0, sent; done < (ssize_t)size; done += sent)
		MUST((sent = rsend(fd, outgoing + done, size - done, 0)) > 0);
}

static void receive_message(int fd, size_t size, uint32_t number)
{
	for (ssize_t done = 0, got; done < (ssize_t)size; done += got)
		MUST((got = rrecv(fd, incoming + done, size - done, 0)) > 0);
	MUST(!memcmp(incoming, &number, sizeof(number)) &&
	     !memcmp(incoming + size - sizeof(number), &number, sizeof(number)));
}

/* Comparing every byte would dilute the times, so it is done for the last message only. */
static void check_last_message(size_t size, uint32_t number)
{
	stamp(size, number);
	MUST(!memcmp(incoming, outgoing, size));
}

static void exchange(int fd, size_t size, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (server)
			send_message(fd, size, i);
		receive_message(fd, size, i);
		if (!server)
			send_message(fd, size, i);
	}
}

/* Ends once the server has said that it has everything. */
static void pour(int fd, size_t size, uint32_t count)
{
	char done = 0;

	for (uint32_t i = 0; i < count; i++)
		(server ? send_message : receive_message)(fd, size, i);
	MUST((server ? rrecv(fd, &done, 1, 0) : rsend(fd, &done, 1, 0)) == 1);
}

/* After a tenth as much to warm up. */
static double time_traffic(void (*traffic)(int, size_t, uint32_t), size_t size, uint32_t count)
{
	double elapsed;
	int fd;

	start_server();
	fd = open_end();
	traffic(fd, size, 1 + count / 10);
	elapsed = -(double)now();
	traffic(fd, size, count);
	elapsed += now();
	if (!server)
		check_last_message(size, count - 1);
	stop_server();
	return elapsed;
}

static void measure_latency(void)
{
	const uint32_t count = quick ? 20 : ROUND_TRIPS;

	report("latency", time_traffic(exchange, 64, count) / count / 2 / 1000, "us");
}

static void measure_bandwidth(size_t size)
{
	const uint32_t count = quick ? 1 : VOLUME / size;

	report("bandwidth", 1000.0 * count * size / time_traffic(pour, size, count), "MB/s");
}

static void measure_bandwidth_64k(void)
{
	measure_bandwidth(64 * KIB);
}

static void measure_bandwidth_1m(void)
{
	measure_bandwidth(MIB);
}

/* MemFree leaves out the free pages that each CPU keeps for itself, which can be many. */
static double free_kib(void)
{
	FILE *zones = fopen("/proc/zoneinfo", "re");
	long total = 0;
	char text[256];
	long pages;

	MUST(zones);
	while (fgets(text, sizeof(text), zones))
		if (sscanf(text, " pages free %ld", &pages) == 1 ||
		    sscanf(text, " count: %ld", &pages) == 1)
			total += pages;
	fclose(zones);
	return (double)total * getpagesize() / KIB;
}

static double free_kib_when_idle(void)
{
	double kib;

	meet();
	sleep(quick ? 0 : IDLE_SECONDS);
	kib = free_kib();
	meet();
	return kib;
}

static void measure_memory(void)
{
	const size_t size = 64 * KIB;
	const int count = quick ? 2 : CONNECTIONS;
	double before, unused, used;
	int fds[CONNECTIONS];

	start_server();
	/* What a process pays once, the benchmark's own buffers included, is left out. */
	exchange(open_end(), size, 1);
	before = free_kib_when_idle();
	if (server)
		begin_many_connections();
	for (int i = 0; i < count; i++)
		fds[i] = open_end();
	unused = before - free_kib_when_idle();
	end_many_connections();
	for (int i = 0; i < count; i++)
		exchange(fds[i], size, 1);
	used = before - free_kib_when_idle();
	stop_server();
	report("unused", unused / count / 2, "KiB");
	report("used", used / count / 2, "KiB");
}

int main(int argc, char **argv)
{
	static const struct measure measures[] = {
		{ "memory", measure_memory },
		{ "latency", measure_latency },
		{ "bandwidth-64k", measure_bandwidth_64k },
		{ "bandwidth-1m", measure_bandwidth_1m },
		{ 0 },
	};

	return measure_main(argc, argv, measures);
}
