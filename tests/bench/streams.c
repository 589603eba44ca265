// SPDX-License-Identifier: BSD-2-Clause
/*
 * Stream rsockets with the default settings, between two processes: the memory of idle ends, the
 * latency of small messages, and the bandwidth of large ones in one direction.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "stream_ends.h"

enum {
	CONNECTIONS = 50,
	/* An end counts as idle after this long without traffic. */
	IDLE_SECONDS = 2,
	ROUND_TRIPS = 1000,
	VOLUME = 8 * MIB,
};

/* Half the median round trip, which the host's interruptions hardly move. */
static void measure_latency(void)
{
	const uint32_t count = quick ? 20 : ROUND_TRIPS;
	double times[ROUND_TRIPS];
	int fd;

	start_server();
	fd = open_end();
	for (uint32_t i = 0; i < count; i++) {
		const uint64_t start = now();

		exchange(fd, SMALL, i);
		times[i] = (double)(now() - start);
	}
	check_last_message(SMALL, count - 1);
	stop_server();
	report("latency", median(times, count) / 2 / 1000, "us");
}

/* Ends once the server has said that it has everything. */
static void pour(int fd, size_t size, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		(server ? send_message : receive_message)(fd, size, i);
	confirm_arrival(fd);
}

static void measure_bandwidth(size_t size)
{
	const uint32_t count = quick ? 1 : VOLUME / size;
	uint64_t start, elapsed;
	int fd;

	start_server();
	fd = open_end();
	pour(fd, size, 1 + count / 10); /* to warm up */
	start = now();
	pour(fd, size, count);
	elapsed = now() - start;
	if (!server)
		check_last_message(size, count - 1);
	stop_server();
	report("bandwidth", 1000.0 * count * size / elapsed, "MB/s");
}

static void measure_bandwidth_64k(void)
{
	measure_bandwidth(64 * KIB);
}

static void measure_bandwidth_1m(void)
{
	measure_bandwidth(MIB);
}

/* 0 if the text lacks the label. */
static long number_after(const char *text, const char *label)
{
	const char *place = strstr(text, label);

	return place ? strtol(place + strlen(label), NULL, 10) : 0;
}

/* MemFree leaves out the free pages that each CPU keeps for itself, which can be many. */
static double free_kib(void)
{
	FILE *zones = fopen("/proc/zoneinfo", "re");
	long total = 0;
	char text[256];

	MUST(zones);
	while (fgets(text, sizeof(text), zones))
		total += number_after(text, "pages free ") + number_after(text, " count: ");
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
