// SPDX-License-Identifier: BSD-2-Clause
/* Each allocation, kernel command, verb and descriptor of a connection fails in turn. */
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "allocator.h"
#include "common.h"
#include "injection.h"
#include "kernel_objects.h"

/*
 * Returns the error that ended the attempt, or 0. A listener that cannot take a request rejects it.
 */
static int try_connection(int fds[4])
{
	static char bytes[1000];
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct epoll_event event = { .events = EPOLLIN };
	socklen_t size = sizeof(address.sin);

	if ((fds[0] = rsocket(AF_INET, SOCK_STREAM, 0)) < 0 || rbind(fds[0], &address.sa, size) ||
	    rlisten(fds[0], 1) || rgetsockname(fds[0], &address.sa, &size) ||
	    (fds[1] = rsocket(AF_INET, SOCK_STREAM, 0)) < 0 ||
	    rconnect(fds[1], &address.sa, size) || (fds[2] = raccept(fds[0], NULL, NULL)) < 0 ||
	    (fds[3] = repoll_create(0)) < 0 || repoll_ctl(fds[3], EPOLL_CTL_ADD, fds[2], &event) ||
	    rsend(fds[1], bytes, sizeof(bytes), 0) < 0 || repoll_wait(fds[3], &event, 1, -1) < 0 ||
	    rrecv(fds[2], bytes, sizeof(bytes), MSG_WAITALL) < 0)
		return errno;
	return 0;
}

static void close_all(const int fds[4])
{
	for (int i = 3; i >= 0; i--)
		if (fds[i] >= 0)
			assert_ok(rclose(fds[i]));
	await_single_thread();
}

static void plan_command(long nth)
{
	inject_reset();
	if (nth)
		inject_failure(ANY_COMMAND, nth, ENOMEM);
}

static void plan_verb(long nth)
{
	inject_reset();
	if (nth)
		inject_failure(ANY_VERB, nth, ENOMEM);
}

static int lowest_free_fd;

static void plan_descriptor(long nth)
{
	struct rlimit limit;

	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = nth ? (rlim_t)(lowest_free_fd + nth - 1) : limit.rlim_max;
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
}

static const struct {
	void (*plan)(long nth);
	bool (*is_pending)(void);
	int error;
} resources[] = {
	{ fail_allocation, allocation_failure_is_pending, ENOMEM },
	{ plan_descriptor, NULL, EMFILE },
	{ plan_command, failure_is_pending, ENOMEM },
	{ plan_verb, failure_is_pending, ENOMEM },
};

START_TEST(exhaustion_is_reported_and_leaves_nothing)
{
	int fds[4] = { -1, -1, -1, -1 };
	int failures = 0;
	int descriptors;
	long blocks;
	bool done = false;

	assert_ok(try_connection(fds));
	close_all(fds);
	descriptors = count_descriptors("");
	lowest_free_fd = dup(STDIN_FILENO);
	assert_ok(close(lowest_free_fd));
	blocks = count_heap_blocks();
	for (long nth = 1; !done; nth++) {
		int error;

		memset(fds, -1, sizeof(fds));
		resources[_i].plan(nth);
		error = try_connection(fds);
		done = resources[_i].is_pending ? resources[_i].is_pending() : !error;
		resources[_i].plan(0);
		close_all(fds);
		failures += error != 0;
		require(!error ||
				(!done && (error == resources[_i].error || error == ECONNREFUSED)),
			"failure %ld gave: %s", nth, strerror(error));
		require(count_descriptors("") == descriptors, "failure %ld leaks descriptors", nth);
		require(count_heap_blocks() == blocks, "failure %ld leaks %ld blocks", nth,
			count_heap_blocks() - blocks);
	}
	ck_assert_int_ge(failures, 8);
}
END_TEST

static atomic_bool is_short;

static void begin_exhaustion(struct command *command)
{
	(void)command;
	is_short = true;
}

static struct ibv_comp_channel *create_channel_unless_short(struct ibv_context *context)
{
	errno = EMFILE;
	return is_short ? NULL : real_verbs.create_comp_channel(context);
}

/* The exhaustion begins once the client has its own resources. */
static int connect_into_exhaustion(int listener)
{
	const union address address = local_address(listener);
	const int client = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

	injected_verbs.create_comp_channel = create_channel_unless_short;
	inject_before(UCMA_CMD_CONNECT, begin_exhaustion);
	assert_fails(rconnect(client, &address.sa, sizeof(address.sin)), EINPROGRESS);
	ck_assert_int_eq(await_events(listener, POLLIN), POLLIN);
	assert_fails(raccept(listener, NULL, NULL), EMFILE);
	assert_ok(rfcntl(client, F_SETFL, 0));
	return client;
}

START_TEST(a_request_outlasts_brief_exhaustion)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	struct ends ends = { .client = connect_into_exhaustion(listener) };

	is_short = false;
	ends.server = raccept(listener, NULL, NULL);
	assert_ends_work(ends);
	close_ends(ends);
	assert_ok(rclose(listener));
}
END_TEST

START_TEST(a_request_is_refused_if_the_exhaustion_lasts)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int client = connect_into_exhaustion(listener);

	await_events(client, POLLOUT);
	ck_assert_int_eq(get_number(client, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	assert_fails(raccept(listener, NULL, NULL), EMFILE);
	inject_reset();
	assert_ok(rclose(client));
	close_ends(connect_ends(open_socket(AF_INET, SOCK_STREAM), listener));
	assert_ok(rclose(listener));
}
END_TEST

START_TEST(an_accept_with_no_free_descriptor_leaves_the_connection_queued)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	struct ends ends = { .client = connect_to(local_address(listener)) };

	await_events(listener, POLLIN);
	plan_descriptor(1);
	assert_fails(raccept(listener, NULL, NULL), EMFILE);
	plan_descriptor(0);
	ends.server = raccept(listener, NULL, NULL);
	assert_ends_work(ends);
	close_ends(ends);
	assert_ok(rclose(listener));
}
END_TEST

START_TEST(a_failed_listen_leaves_the_socket_unbound)
{
	const int fd = open_socket(AF_INET6, SOCK_STREAM);
	bool has_failed = true;

	set_number(fd, SOL_SOCKET, SO_REUSEPORT, _i);
	for (long nth = 1; has_failed; nth++) {
		union address address;

		plan_command(nth);
		has_failed = rlisten(fd, 1);
		plan_command(0);
		address = local_address(fd);
		ck_assert_int_eq(address_port(&address.sa) == 0, has_failed);
		ck_assert_int_eq(count_kernel_ids() == 0, has_failed);
	}
	assert_ok(rclose(fd));
}
END_TEST

/* With no descriptor there is no QP, and with no memory no thread. */
START_TEST(bound_datagram_sockets_work_through_exhaustion)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	const int receiver = open_socket(AF_INET, SOCK_DGRAM);
	const int sender = open_socket(AF_INET, SOCK_DGRAM);
	struct timeval limit = { .tv_usec = 1000 };

	assert_ok(rbind(sender, &address.sa, sizeof(address.sin)));
	assert_ok(rbind(receiver, &address.sa, sizeof(address.sin)));
	assert_ok(rsetsockopt(receiver, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
	address = local_address(receiver);
	for (long nth = 1; nth < 4; nth++) {
		resources[_i].plan(nth);
		assert_fails(rrecv(receiver, &(char){ 0 }, 1, 0), EAGAIN);
		resources[_i].plan(nth);
		require(rsendto(sender, "x", 1, 0, &address.sa, sizeof(address.sin)) == 1,
			"rsendto: %s", strerror(errno));
		resources[_i].plan(0);
		await_events(receiver, POLLIN);
		ck_assert_int_eq(rrecv(receiver, &(char){ 0 }, 1, 0), 1);
	}
	assert_ok(rclose(sender));
	assert_ok(rclose(receiver));
}
END_TEST

START_TEST(a_wildcard_socket_that_failed_on_ipv4_can_still_use_ipv6)
{
	const union address wildcard = wildcard_address(AF_INET6);
	const union address mapped = parse_address("::ffff:127.0.0.1", 1);
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET6));
	const int client = open_socket(AF_INET6, SOCK_STREAM);

	assert_ok(rbind(client, &wildcard.sa, sizeof(wildcard.sin6)));
	inject_failure(UCMA_CMD_RESOLVE_ADDR, 1, ENOMEM);
	assert_fails(rconnect(client, &mapped.sa, sizeof(mapped.sin6)), ENOMEM);
	close_ends(connect_ends(client, listener));
	assert_ok(rclose(listener));
}
END_TEST

static void add_tests(TCase *tests)
{
	/* Unlike a device, the simulator needs the program's memory and descriptors for traffic. */
	const int simulators_too = on_simulator() ? 2 : 0;

	tcase_add_loop_test(tests, exhaustion_is_reported_and_leaves_nothing, simulators_too,
			    ARRAY_SIZE(resources));
	tcase_add_test(tests, a_wildcard_socket_that_failed_on_ipv4_can_still_use_ipv6);
	tcase_add_test(tests, a_request_outlasts_brief_exhaustion);
	tcase_add_test(tests, a_request_is_refused_if_the_exhaustion_lasts);
	tcase_add_test(tests, an_accept_with_no_free_descriptor_leaves_the_connection_queued);
	tcase_add_loop_test(tests, a_failed_listen_leaves_the_socket_unbound, 0, 2);
	tcase_add_loop_test(tests, bound_datagram_sockets_work_through_exhaustion, simulators_too,
			    ARRAY_SIZE(resources));
}

/* The library's code is the same on each fabric, and this one is the quickest. */
const struct test_suite exhaustion_suite = { "exhaustion", FABRIC_INFINIBAND, add_tests, true };
