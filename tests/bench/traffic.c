// SPDX-License-Identifier: BSD-2-Clause
/*
 * Long runs of traffic on one stream, for the simulator, which works at native speed. Each measure
 * gives the time that passed, and the processor time of both processes with all their threads.
 */
#include <time.h>
#include <unistd.h>

#include "stream_ends.h"

enum {
	ROUND_TRIPS = 200 * 1000,
	SMALL_SENDS = 1000 * 1000,
	PIECE = 64 * KIB,
	VOLUME = 1024 * MIB,
	SLOW_MESSAGES = 1000,
	SLOW_PAUSE_US = 1000,
	IDLE_US = 2000 * 1000,
	QUICK_DIVISOR = 100,
};

typedef void traffic_function(int fd, uint32_t count);

static uint64_t processor_time(pid_t process)
{
	struct timespec time;
	clockid_t clock;

	MUST(!clock_getcpuclockid(process, &clock) && !clock_gettime(clock, &time));
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t processor_time_of_both(void)
{
	return processor_time(getpid()) + processor_time(server);
}

/* Returns the nanoseconds for each of `count` steps. */
static double measure_traffic(traffic_function *traffic, uint32_t count)
{
	uint64_t time, processor;
	int fd;

	count /= quick ? QUICK_DIVISOR : 1;
	start_server();
	fd = open_end();
	traffic(fd, 1 + count / 50); /* to warm up */
	processor = processor_time_of_both();
	time = now();
	traffic(fd, count);
	time = now() - time;
	processor = processor_time_of_both() - processor;
	stop_server();
	report("time", (double)time / 1e6, "ms");
	report("processor", (double)processor / 1e6, "ms");
	return (double)time / count;
}

static void round_trips(int fd, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		exchange(fd, SMALL, i);
	check_last_message(SMALL, count - 1);
}

static void send_one_way(int fd, size_t size, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (server)
			send_message(fd, size, i);
		else if (size > PIECE)
			receive_in_pieces(fd, size, PIECE, i);
		else
			receive_message(fd, size, i);
	confirm_arrival(fd);
}

static void small_sends(int fd, uint32_t count)
{
	send_one_way(fd, SMALL, count);
}

static void sends_of_64k(int fd, uint32_t count)
{
	send_one_way(fd, PIECE, count);
}

static void sends_of_1m(int fd, uint32_t count)
{
	send_one_way(fd, MIB, count);
}

static void slow_round_trips(int fd, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (server)
			usleep(SLOW_PAUSE_US);
		exchange(fd, SMALL, i);
	}
}

/* The server waits in rrecv() meanwhile. */
static void idle(int fd, uint32_t microseconds)
{
	if (server)
		usleep(microseconds);
	exchange(fd, SMALL, 0);
}

static void measure_round_trips(void)
{
	measure_traffic(round_trips, ROUND_TRIPS);
}

static void measure_small_sends(void)
{
	measure_traffic(small_sends, SMALL_SENDS);
}

static void measure_sends_of_64k(void)
{
	measure_traffic(sends_of_64k, VOLUME / PIECE);
}

static void measure_sends_of_1m(void)
{
	measure_traffic(sends_of_1m, VOLUME / MIB);
}

static void measure_bandwidth(void)
{
	report("bandwidth", 1000.0 * PIECE / measure_traffic(sends_of_64k, VOLUME / PIECE), "MB/s");
}

static void measure_slow(void)
{
	measure_traffic(slow_round_trips, SLOW_MESSAGES);
}

static void measure_idle(void)
{
	measure_traffic(idle, IDLE_US);
}

int main(int argc, char **argv)
{
	static const struct measure measures[] = {
		{ "round-trips", measure_round_trips },
		{ "small-sends", measure_small_sends },
		{ "sends-of-64k", measure_sends_of_64k },
		{ "sends-of-1m", measure_sends_of_1m },
		{ "bandwidth", measure_bandwidth },
		{ "slow", measure_slow },
		{ "idle", measure_idle },
		{ 0 },
	};

	return measure_main(argc, argv, measures);
}
