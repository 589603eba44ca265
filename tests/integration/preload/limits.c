// SPDX-License-Identifier: BSD-2-Clause
/* Few descriptors, little locked memory and full buffers stop nothing that works over TCP. */
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "sockets.h"
#include "suites.h"

enum {
	MANY = 50
};

static void set_limit(int resource, rlim_t value)
{
	assert_ok(setrlimit(resource, &(struct rlimit){ value, value }));
}

/* Root is exempt from the limit. */
static void limit_locked_memory(rlim_t bytes)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	set_limit(RLIMIT_MEMLOCK, bytes);
	assert_ok((int)syscall(SYS_capget, &header, sets));
	sets[0].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	assert_ok((int)syscall(SYS_capset, &header, sets));
}

/* Each connection is busy while the next ones are made. */
static void assert_many_connections_work(void)
{
	const int listener = new_listener(first_address());
	struct link links[MANY];

	for (int count = 1; count <= MANY; count++) {
		links[count - 1] = join(new_socket(AF_INET, SOCK_STREAM), listener);
		for (int i = count > 10 ? count - 10 : 0; i < count; i++)
			assert_talk(links[i].client, links[i].server);
		usleep(2000);
	}
	for (int i = 0; i < MANY; i++) {
		put_pattern(links[i].client, 0, 30000);
		assert_ok(close(links[i].client));
		expect_pattern(links[i].server, 0, 30000);
		expect_end(links[i].server);
	}
}

START_TEST(fifty_connections_fit_into_128_descriptors)
{
	set_limit(RLIMIT_NOFILE, 128);
	assert_many_connections_work();
}
END_TEST

START_TEST(fifty_connections_fit_into_8_mib_of_locked_memory)
{
	limit_locked_memory(8 * MIB);
	assert_many_connections_work();
}
END_TEST

static void assert_stays_on_tcp(struct link link)
{
	for (int round = 0; round < 100; round++) {
		const int64_t before = tcp_bytes(link.client);

		assert_talk(link.client, link.server);
		ck_assert_int_gt(tcp_bytes(link.client), before);
		usleep(2000);
	}
}

START_TEST(without_locked_memory_a_connection_stays_on_tcp)
{
	struct link link;

	limit_locked_memory(0);
	link = link_at(first_address());
	assert_stays_on_tcp(link);
	assert_traced("uses TCP: ");
	assert_stays_on_tcp(link);
}
END_TEST

/* Returns the last one that it has opened. */
static int use_up_descriptors(void)
{
	int last = -1;

	for (int fd; (fd = open("/dev/null", O_RDONLY)) >= 0;)
		last = fd;
	require(errno == EMFILE && last >= 0, "open: %m");
	return last;
}

START_TEST(accept_needs_one_descriptor_and_the_connection_stays_on_tcp)
{
	struct link link;

	/* The trace file could not be opened. */
	unsetenv("RDMACM_LOG");
	set_limit(RLIMIT_NOFILE, 256);
	link.listener = new_listener(first_address());
	link.client = new_client(name_of(link.listener));
	assert_ok(close(use_up_descriptors()));
	link.server = accept_next(link.listener);
	assert_stays_on_tcp(link);
}
END_TEST

START_TEST(a_return_needs_no_free_descriptor)
{
	struct link link;

	set_limit(RLIMIT_NOFILE, 1024);
	link = new_link();
	use_up_descriptors();
	put_pattern(link.client, 0, 30000);
	assert_ok(close(link.client));
	expect_pattern(link.server, 0, 30000);
	expect_end(link.server);
}
END_TEST

static void write_before_reading(int fd, int control)
{
	(void)control;
	put_pattern(fd, 0, MIB);
	expect_pattern(fd, 0, MIB);
}

START_TEST(both_ends_write_a_mebibyte_before_they_read)
{
	const struct peer peer = start_peer(write_before_reading);

	write_before_reading(peer.fd, peer.control);
	expect_end(peer.fd);
	await_success(peer.pid);
}
END_TEST

START_TEST(one_thread_writes_a_mebibyte_each_way_before_it_reads)
{
	const struct link link = new_link();

	put_pattern(link.client, 0, MIB);
	put_pattern(link.server, 1, MIB);
	expect_pattern(link.server, 0, MIB);
	expect_pattern(link.client, 1, MIB);
}
END_TEST

START_TEST(small_writes_to_a_busy_peer_are_taken)
{
	const struct link link = new_link();

	for (size_t done = 0; done < 30000; done += 10)
		require(send(link.client, pattern_at(done), 10, MSG_DONTWAIT) == 10, "at %zu: %m",
			done);
	expect_pattern(link.server, 0, 30000);
}
END_TEST

static void read_answer_later(int fd, int control)
{
	expect_text(control, ".");
	expect_text(fd, "ping");
	put_text(fd, "pong");
}

START_TEST(running_out_of_descriptors_does_not_reset_a_stopped_peer)
{
	const struct peer peer = start_peer(read_answer_later);
	int last;

	signal_child(peer.pid, SIGSTOP);
	put_text(peer.fd, "ping");
	set_limit(RLIMIT_NOFILE, 256);
	last = use_up_descriptors();
	close(socket(AF_UNIX, SOCK_STREAM, 0));
	assert_ok(close(last));
	assert_ok(kill(peer.pid, SIGCONT));
	put_text(peer.control, ".");
	expect_text(peer.fd, "pong");
	await_success(peer.pid);
}
END_TEST

#define ALLOW(call)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* Check's assertions make system calls, so only the exit status tells the outcome. */
static void work_in_sandbox(int fd)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(write),
		ALLOW(close),
		ALLOW(socket),
		ALLOW(epoll_create1),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
	};

	assert_ok(prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL));
	assert_ok(prctl(PR_SET_SECCOMP, (unsigned long)SECCOMP_MODE_FILTER,
			&(struct sock_fprog){ ARRAY_SIZE(rules), rules }));
	_exit(write(fd, "x", 1) != 1 || close(fd) || close(socket(AF_INET, SOCK_STREAM, 0)) ||
	      close(epoll_create1(0)));
}

START_TEST(a_sandboxed_worker_needs_only_the_system_calls_of_tcp)
{
	const struct link link = new_link();

	await_success(start_child(work_in_sandbox, link.client));
	expect_text(link.server, "x");
}
END_TEST

static void add_tests(TCase *tests)
{
	use_moved_connections(tests);
	tcase_add_test(tests, fifty_connections_fit_into_128_descriptors);
	tcase_add_test(tests, fifty_connections_fit_into_8_mib_of_locked_memory);
	tcase_add_test(tests, without_locked_memory_a_connection_stays_on_tcp);
	tcase_add_test(tests, accept_needs_one_descriptor_and_the_connection_stays_on_tcp);
	tcase_add_test(tests, running_out_of_descriptors_does_not_reset_a_stopped_peer);
	tcase_add_test(tests, a_sandboxed_worker_needs_only_the_system_calls_of_tcp);
	tcase_add_test(tests, a_return_needs_no_free_descriptor);
	tcase_add_test(tests, both_ends_write_a_mebibyte_before_they_read);
	tcase_add_test(tests, one_thread_writes_a_mebibyte_each_way_before_it_reads);
	tcase_add_test(tests, small_writes_to_a_busy_peer_are_taken);
}

const struct test_suite limits_suite = { "limits", FABRIC_DEVICES, add_tests, true };
