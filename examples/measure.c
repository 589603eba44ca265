// SPDX-License-Identifier: BSD-2-Clause
#include "measure.h"

#include <stdio.h>
#include <time.h>

struct amount {
	char text[32];
};

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

uint32_t next_size(uint32_t size)
{
	if (size == FIRST_SIZE)
		return 2 * size;
	return size & (size - 1) ? size / 3 * 4 : size / 2 * 3;
}

struct trial standard_trial(uint32_t size, bool latency)
{
	const uint32_t messages = size < 1024	       ? 100000
				  : size < 64 * 1024   ? 10000
				  : size < 1024 * 1024 ? 1000
						       : 100;

	if (latency)
		return (struct trial){ "lat", size, 1, messages };
	return (struct trial){ "bw", size, messages, 1 };
}

static struct amount amount(double value, double thousand)
{
	static const char *const units[] = { "", "k", "m", "g", "t" };
	struct amount amount;
	size_t unit = 0;

	for (; value >= thousand && unit + 1 < sizeof(units) / sizeof(*units); unit++)
		value /= thousand;
	snprintf(amount.text, sizeof(amount.text), "%.*g%s", value < 100 ? 3 : 4, value,
		 units[unit]);
	return amount;
}

void print_heading(void)
{
	printf("%-10s%-8s%-8s%-8s%-8s%9s%10s%13s\n", "name", "bytes", "xfers", "iters", "total",
	       "time", "Gb/sec", "usec/xfer");
}

void print_result(const struct trial *trial, uint64_t messages, double seconds)
{
	const struct amount size = amount(trial->size, 1024);
	const double bytes = (double)messages * trial->size;
	char name[sizeof(size.text) + sizeof("_lat")] = "custom";

	if (trial->kind)
		snprintf(name, sizeof(name), "%s_%s", size.text, trial->kind);
	printf("%-10s%-8s%-8s%-8s%-8s%8.2fs%10.2f%13.2f\n", name, size.text,
	       amount(trial->count, 1000).text, amount(trial->rounds, 1000).text,
	       amount(bytes, 1024).text, seconds, bytes * 8 / 1e9 / seconds,
	       seconds * 1e6 / (double)messages);
}
