// SPDX-License-Identifier: BSD-2-Clause
#include "observe.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>

#include "net.h"

enum {
	MAX_OBSERVATIONS = 512,
	TEXT_SIZE = 96,
};

struct observation {
	int line;
	char text[TEXT_SIZE];
};

static struct observation of_kernel[MAX_OBSERVATIONS];
static size_t kernel_count;
static size_t count;
static int mismatches;
static const struct difference *expected;

void observations_start(void)
{
	count = 0;
	mismatches = 0;
	expected = NULL;
}

void observations_finish(void)
{
	if (!net->rdma)
		kernel_count = count;
	require(count && !expected, "an observation is missing");
	require(count == kernel_count, "%zu observations, but %zu on the kernel", count,
		kernel_count);
	require(!mismatches, "%d observations differ; see above", mismatches);
}

void expect_difference(enum difference_name name)
{
	expected = &differences[name];
}

static void compare(struct place place, const char *what, const char *kernel, const char *ours)
{
	if (expected ? !strcmp(kernel, expected->kernel) && !strcmp(ours, expected->rsockets)
		     : !strcmp(kernel, ours))
		return;
	mismatches++;
	fprintf(stderr, "%s:%d: %s: \"%s\" on the kernel, \"%s\" on rsockets%s\n", place.file,
		place.line, what, kernel, ours, expected ? ", which is not as listed" : "");
}

void observe(struct place place, const char *what, const char *format, ...)
{
	struct observation seen = { .line = place.line };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(seen.text, sizeof(seen.text), format, arguments);
	va_end(arguments);

	require(count < MAX_OBSERVATIONS, "too many observations");
	if (!net->rdma)
		of_kernel[count] = seen;
	else if (count < kernel_count && of_kernel[count].line == seen.line)
		compare(place, what, of_kernel[count].text, seen.text);
	else
		fail_at(place, "the kernel's run took another course");
	count++;
	expected = NULL;
}

static const char *error_name(int error)
{
	return error ? strerrorname_np(error) : "0";
}

long see_at(struct place place, const char *what, long result)
{
	if (result == -1)
		observe(place, what, "%s", error_name(errno));
	else
		observe(place, what, "%ld", result);
	return result;
}

void see_true_at(struct place place, const char *what, bool holds)
{
	if (!holds)
		fail_at(place, "false on %s: %s", net->rdma ? "rsockets" : "the kernel", what);
	observe(place, what, "true");
}

void see_events_at(struct place place, const char *what, uint32_t mask)
{
	static const char *const names[] = { "IN",   "PRI",    "OUT",	 "ERR",	   "HUP",
					     "NVAL", "RDNORM", "RDBAND", "WRNORM", "WRBAND",
					     "MSG",  "0x800",  "0x1000", "RDHUP" };
	char text[TEXT_SIZE] = "";
	char *end = text;

	require(mask >> ARRAY_SIZE(names) == 0, "unknown events in %#x", mask);
	for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++)
		if (mask >> bit & 1)
			end = stpcpy(stpcpy(end, end == text ? "" : " "), names[bit]);
	observe(place, what, "%s", text);
}

uint32_t state_of(int fd)
{
	struct pollfd request = { fd,
				  POLLIN | POLLPRI | POLLOUT | POLLRDNORM | POLLRDBAND |
					  POLLWRNORM | POLLWRBAND | POLLRDHUP,
				  0 };
	const int ready = net->poll(&request, 1, 0);

	require(ready == !!request.revents, "poll gives %d with %#x", ready, request.revents);
	return (uint16_t)request.revents;
}

void see_error_at(struct place place, int fd)
{
	socklen_t size = sizeof(int);
	int error = -1;

	assert_ok(net->getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size));
	observe(place, "SO_ERROR", "%s", error_name(error));
}

void see_option_at(struct place place, const char *what, int fd, int level, int name)
{
	int words[4] = { 0 };
	socklen_t size = sizeof(words);

	if (net->getsockopt(fd, level, name, words, &size))
		see_at(place, what, -1);
	else if (size == sizeof(int))
		observe(place, what, "%d", words[0]);
	else
		observe(place, what, "%u bytes: %d %d %d %d", size, words[0], words[1], words[2],
			words[3]);
}

void see_recv_at(struct place place, int fd, size_t size, int flags)
{
	char text[64] = "";
	ssize_t result;

	require(size < sizeof(text), "%zu bytes are too many", size);
	result = net->recv(fd, text, size, flags);
	if (result < 0 || !text[0])
		see_at(place, "recv", result);
	else
		observe(place, "recv", "%zd %s", result, text);
}

void see_address_at(struct place place, const char *what, const union address *address,
		    socklen_t size)
{
	const int family = address->sa.sa_family;
	char host[INET6_ADDRSTRLEN];

	if (family == AF_INET)
		inet_ntop(family, &address->sin.sin_addr, host, sizeof(host));
	else if (family == AF_INET6)
		inet_ntop(family, &address->sin6.sin6_addr, host, sizeof(host));
	else
		snprintf(host, sizeof(host), "family %d", family);
	observe(place, what, "%u bytes, %s, %s", size, host,
		address->sin.sin_port ? "a port" : "no port");
}

void see_name_at(struct place place, const char *what, int fd, bool peer)
{
	union address address = { .storage = { 0 } };
	socklen_t size = sizeof(address);

	if ((peer ? net->getpeername : net->getsockname)(fd, &address.sa, &size))
		see_at(place, what, -1);
	else
		see_address_at(place, what, &address, size);
}
