// SPDX-License-Identifier: BSD-2-Clause
/* What a connection costs, from its first id to the end of both. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "measure.h"
#include "pair.h"

enum {
	FEW = 100,
	MANY = 10 * FEW,
	TIMED = 200,
	QUICK_DIVISOR = 10
};

static struct service service;
static struct pair pairs[MANY];

static int scaled(int count)
{
	return quick ? count / QUICK_DIVISOR : count;
}

static long read_number(const char *path)
{
	FILE *file = fopen(path, "re");
	char line[32];

	if (!file || !fgets(line, sizeof(line), file))
		err(EXIT_FAILURE, "%s", path);
	fclose(file);
	return strtol(line, NULL, 10);
}

/* A kprobe sees every call, however and from whichever thread a library makes it. */
static int start_counting(const char *kernel_function)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = (uint32_t)read_number("/sys/bus/event_source/devices/kprobe/type"),
		.kprobe_func = (uintptr_t)kernel_function,
	};
	const int every_process = -1, only_cpu = 0;
	const long fd = syscall(SYS_perf_event_open, &attr, every_process, only_cpu, -1,
				PERF_FLAG_FD_CLOEXEC);

	MUST(fd >= 0 && sysconf(_SC_NPROCESSORS_ONLN) == 1);
	return (int)fd;
}

static double count_of(int counter)
{
	uint64_t count;

	MUST(read(counter, &count, sizeof(count)) == sizeof(count) && count > 0);
	return (double)count;
}

static void calls(void)
{
	const int count = scaled(FEW);
	int commands, transitions;

	service_open(&service, KIND_RC);
	commands = start_counting("ucma_write");
	transitions = start_counting("ib_modify_qp_with_udata");
	service_cycle(&service, count);
	report("commands", count_of(commands) / count, "calls");
	report("modify_qp", count_of(transitions) / count, "calls");
	report("calls", (count_of(commands) + count_of(transitions)) / count, "calls");
}

static void instructions(enum kind kind)
{
	const int count = scaled(TIMED);
	uint64_t start;

	settle();
	service_open(&service, kind);
	start = now();
	service_cycle(&service, count);
	report("cost", (double)(now() - start) / count, "instructions");
}

static void rc(void)
{
	instructions(KIND_RC);
}

static void ud(void)
{
	instructions(KIND_UD);
}

static void no_qp(void)
{
	instructions(KIND_NO_QP);
}

static void cycle(int count)
{
	service_cycle(&service, count);
}

static void no_qp_counted(void)
{
	service_open(&service, KIND_NO_QP);
	counted(cycle, scaled(TIMED));
}

/* The cost of each connection, when @together exist at once. */
static double cost_among(int together)
{
	const uint64_t start = now();

	for (int i = 0; i < together; i++)
		pair_open(&service, &pairs[i]);
	for (int i = 0; i < together; i++)
		pair_close(&service, &pairs[i]);
	return (double)(now() - start) / together;
}

static void scale(void)
{
	settle();
	service_open(&service, KIND_RC);
	report("few", cost_among(scaled(FEW)), "instructions");
	report("many", cost_among(scaled(MANY)), "instructions");
}

/* Every route is asked for before the first answer is read. */
static void in_a_burst(int count)
{
	for (int i = 0; i < count; i++)
		pair_resolve_address(&service, &pairs[i]);
	for (int i = 0; i < count; i++)
		pair_request_route(&pairs[i]);
	for (int i = 0; i < count; i++)
		service_await_route(&service);
	for (int i = 0; i < count; i++) {
		pair_connect(&service, &pairs[i]);
		pair_close(&service, &pairs[i]);
	}
}

static void report_queries(const char *name, void (*make_connections)(int count))
{
	static const char counter[] = "/sys/devices/memib/counters/path_queries";
	long before;

	service_move(&service);
	before = read_number(counter);
	make_connections(scaled(MANY));
	report(name, (double)(read_number(counter) - before), "queries");
}

static void path_queries(void)
{
	service_open(&service, KIND_RC);
	report_queries("serial", cycle);
	report_queries("burst", in_a_burst);
}

int main(int argc, char **argv)
{
	static const struct measure measures[] = {
		{ "calls", calls },
		{ "rc", rc },
		{ "ud", ud },
		{ "no-qp", no_qp },
		{ "no-qp-counted", no_qp_counted },
		{ "scale", scale },
		{ "path-queries", path_queries },
		{ 0 },
	};

	return measure_main(argc, argv, measures);
}
