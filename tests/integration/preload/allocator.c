// SPDX-License-Identifier: BSD-2-Clause
/* A signal handler uses sockets when it has interrupted the allocator, which holds its lock. */
#include <limits.h>
#include <malloc.h>
#include <pthread.h>

#include "sockets.h"
#include "suites.h"
#include "watched_allocator.h"

enum {
	MANY = 100,
	BLOCKS = 64,
	THREADS = 3,
};

static void (*handlers_work)(void);
static unsigned long calls_in_handler;
static struct link shared;

static void handle(int number)
{
	const unsigned long before = allocator_calls();

	(void)number;
	handlers_work();
	calls_in_handler = allocator_calls() - before;
	handlers_work = NULL;
}

static ssize_t raise_once(void *cookie, const char *text, size_t size)
{
	(void)cookie;
	(void)text;
	if (handlers_work)
		raise(SIGUSR1);
	return (ssize_t)size;
}

/*
 * malloc_stats() writes to stderr while it holds the arena's lock. SA_NODEFER leaves no sign that a
 * handler is running. Check's assertions allocate even when they pass, so `work` uses require().
 */
static void run_inside_allocator(void (*work)(void))
{
	const struct sigaction action = { .sa_handler = handle, .sa_flags = SA_NODEFER };
	FILE *const original = stderr;
	FILE *const raising =
		fopencookie(NULL, "w", (cookie_io_functions_t){ .write = raise_once });

	setbuf(raising, NULL);
	assert_ok(sigaction(SIGUSR1, &action, NULL));
	handlers_work = work;
	stderr = raising;
	malloc_stats();
	stderr = original;
	fclose(raising);
	ck_assert(!handlers_work);
	ck_assert_uint_eq(calls_in_handler, 0);
}

static void pass_byte(int from, int to)
{
	char byte = 0;

	require(send(from, "x", 1, 0) == 1, "send: %m");
	require(recv(to, &byte, 1, 0) == 1 && byte == 'x', "recv: %m");
}

static bool exchange_avoids_tcp(void)
{
	const int64_t before = tcp_bytes(shared.client);

	pass_byte(shared.client, shared.server);
	pass_byte(shared.server, shared.client);
	return tcp_bytes(shared.client) == before;
}

static void wait_on_many(void)
{
	struct pollfd fds[MANY];
	fd_set set;

	FD_ZERO(&set);
	for (int i = 0; i < MANY; i++) {
		fds[i] = (struct pollfd){ i ? dup(STDERR_FILENO) : shared.server, i ? 0 : POLLIN,
					  0 };
		FD_SET(fds[i].fd, &set);
	}
	require(poll(fds, MANY, 5) == 0, "poll: %m");
	require(send(shared.client, "x", 1, 0) == 1, "send: %m");
	require(poll(fds, MANY, WAIT_LIMIT_MS) == 1, "poll: %m");
	require(select(FD_SETSIZE, &set, NULL, NULL, NULL) > 0 && FD_ISSET(shared.server, &set),
		"select: %m");
	require(recv(shared.server, &(char){ 0 }, 1, 0) == 1, "recv: %m");
}

static void transfer_and_wait(void)
{
	for (int i = 0; i < MANY; i++)
		require(exchange_avoids_tcp(), "the connection is on TCP");
	wait_on_many();
}

/* The background thread frees the move's RDMA listener at its next tick, within 250 ms. */
static void await_end_of_setup(void)
{
	unsigned long before;

	do {
		before = allocator_calls();
		let_other_threads_run(400);
	} while (allocator_calls() != before);
}

START_TEST(a_handler_transfers_and_waits)
{
	shared = new_link();
	await_end_of_setup();
	run_inside_allocator(transfer_and_wait);
}
END_TEST

static void talk_by_tcp(void)
{
	for (int i = 0; i < 10 * MANY; i++)
		require(!exchange_avoids_tcp(), "the connection has moved");
}

START_TEST(a_handler_leaves_the_first_move_to_a_later_call)
{
	unsetenv("RDMACM_PRELOAD_AFTER_BYTES");
	shared = link_at(first_address());
	run_inside_allocator(talk_by_tcp);
	assert_talk_by_rdma(shared.client, shared.server);
}
END_TEST

static void close_both(void)
{
	require(!close(shared.client), "close: %m");
	require(!recv(shared.server, &(char){ 0 }, 1, 0), "recv: %m");
	require(!close(shared.server) && !close(shared.listener), "close: %m");
}

START_TEST(a_handler_closes_a_connection)
{
	shared = new_link();
	run_inside_allocator(close_both);
}
END_TEST

static union address address;

static void listen_connect_and_close(void)
{
	socklen_t size = sizeof(address.sin);
	struct epoll_event event = { .events = EPOLLIN };
	const int set = epoll_create1(0);

	shared.listener = socket(AF_INET, SOCK_STREAM, 0);
	shared.client = socket(AF_INET, SOCK_STREAM, 0);
	require(!setsockopt(shared.client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) &&
			!bind(shared.listener, &address.sa, size) && !listen(shared.listener, 1) &&
			!getsockname(shared.listener, &address.sa, &size) &&
			!connect(shared.client, &address.sa, size),
		"cannot connect: %m");
	shared.server = accept(shared.listener, NULL, NULL);
	require(!epoll_ctl(set, EPOLL_CTL_ADD, shared.server, &event), "epoll_ctl: %m");
	for (int waited_ms = 0; !exchange_avoids_tcp(); waited_ms++) {
		require(waited_ms < WAIT_LIMIT_MS, "the connection does not move");
		usleep(1000);
	}
	require(!epoll_wait(set, &event, 1, 0), "epoll_wait: %m");
	transfer_and_wait();
	close_both();
}

/*
 * For a direct connection, the handler loads the providers, opens the device and starts the
 * threads. A move needs the background thread, which another connection starts.
 */
START_TEST(a_handler_makes_a_connection)
{
	if (!uses_direct_connections())
		new_link();
	address = first_address();
	run_inside_allocator(listen_connect_and_close);
}
END_TEST

static void connect_in_vain(void)
{
	const int fd = socket(AF_INET, SOCK_STREAM, 0);

	require(connect(fd, &address.sa, sizeof(address.sin)) && errno == ECONNREFUSED,
		"connect: %m");
	require(!close(fd), "close: %m");
}

START_TEST(a_handler_is_refused)
{
	address = name_of(plain_socket(SOCK_STREAM, first_address()));
	run_inside_allocator(connect_in_vain);
	if (!uses_direct_connections())
		assert_traced("a signal handler does not try RDMA after a refusal");
}
END_TEST

/* The preload's wrappers never see the calls, as when the executable defines malloc(). */
START_TEST(io_needs_no_wrapper_around_the_allocator)
{
	char libraries[3 * PATH_MAX];
	pid_t child;

	snprintf(libraries, sizeof(libraries), "%s:%s", WATCHED_ALLOCATOR, getenv("LD_PRELOAD"));
	setenv("LD_PRELOAD", libraries, 1);
	child = fork();
	if (!child) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		execl("/proc/self/exe", "preload-tests", "allocator_io", NULL);
		_exit(127);
	}
	await_success(child);
}
END_TEST

/* The libraries' threads call this hook. It is the only way to reach the private heap from here. */
__attribute__((weak)) void rspreload_adopt_thread(void);

static void *volatile leftovers[THREADS][BLOCKS];

static void assert_filled(const unsigned char *block, size_t size, unsigned char value)
{
	require(!size || (block[0] == value && !memcmp(block, block + 1, size - 1)),
		"a block has changed");
}

static void *churn(void *argument)
{
	const size_t thread = (uintptr_t)argument;
	unsigned int seed = (unsigned int)thread;
	unsigned char *blocks[BLOCKS] = { NULL };
	size_t sizes[BLOCKS] = { 0 };

	rspreload_adopt_thread();
	for (int step = 0; step < 5000; step++) {
		const size_t i = (size_t)rand_r(&seed) % BLOCKS;
		const size_t size = 1 + (size_t)rand_r(&seed) % (2U << rand_r(&seed) % 17);
		const size_t alignment = 8U << rand_r(&seed) % 11;
		const unsigned char value = (unsigned char)(1 + thread * BLOCKS + i);

		assert_filled(blocks[i], sizes[i], value);
		if (step % 3)
			free(blocks[i]);
		if (step % 3 == 0) {
			blocks[i] = realloc(blocks[i], size);
			assert_filled(blocks[i], size < sizes[i] ? size : sizes[i], value);
		} else if (step % 3 == 1) {
			blocks[i] = calloc(size, 1);
			assert_filled(blocks[i], size, 0);
		} else {
			blocks[i] = memalign(alignment, size);
			require((uintptr_t)blocks[i] % alignment == 0, "a block is not aligned");
		}
		sizes[i] = malloc_usable_size(blocks[i]);
		require(sizes[i] >= size, "a block is too small");
		memset(blocks[i], value, sizes[i]);
	}
	for (size_t i = 0; i < BLOCKS; i++)
		leftovers[thread][i] = blocks[i];
	return NULL;
}

START_TEST(the_private_heap_keeps_blocks_apart)
{
	pthread_t threads[THREADS];
	unsigned long before;

	for (size_t i = 0; i < THREADS; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, (void *)i), 0);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	before = allocator_calls();
	for (size_t i = 0; i < THREADS * BLOCKS; i++)
		free(leftovers[i / BLOCKS][i % BLOCKS]);
	require(allocator_calls() == before, "a private block has reached the program's allocator");
}
END_TEST

static void *grow_and_free(void *text)
{
	const unsigned long before = allocator_calls();
	volatile size_t too_much = SIZE_MAX / 2;

	rspreload_adopt_thread();
	text = realloc(text, MIB);
	require(!strcmp(text, "text"), "realloc() has lost the contents");
	free(text);
	require(!malloc(too_much) && !calloc(too_much, 4) && errno == ENOMEM, "there is no limit");
	require(allocator_calls() == before, "the program's allocator was called");
	return NULL;
}

START_TEST(the_program_frees_its_blocks_that_the_library_has_dropped)
{
	void *volatile own = malloc(1);
	unsigned long before;
	pthread_t thread;

	require(!pthread_create(&thread, NULL, grow_and_free, strdup("text")), "no thread");
	pthread_join(thread, NULL);
	before = allocator_calls();
	free(own);
	require(allocator_calls() == before + 2, "%lu calls", allocator_calls() - before);
}
END_TEST

/* With one arena, the lock that the handler has interrupted stops every thread. */
static void share_one_arena(void)
{
	mallopt(M_ARENA_MAX, 1);
}

static void add_common_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, share_one_arena, NULL);
	tcase_add_test(tests, a_handler_closes_a_connection);
	tcase_add_test(tests, a_handler_makes_a_connection);
	tcase_add_test(tests, a_handler_is_refused);
}

static void add_default_tests(TCase *tests)
{
	use_default_settings(tests);
	add_common_tests(tests);
	/* The guest's InfiniBand provider polls by a system call, for which libibverbs allocates.
	 */
	if (on_simulator() || !fabric_has(FABRIC_INFINIBAND))
		tcase_add_test(tests, io_needs_no_wrapper_around_the_allocator);
	tcase_add_test(tests, the_private_heap_keeps_blocks_apart);
	tcase_add_test(tests, the_program_frees_its_blocks_that_the_library_has_dropped);
}

static void add_io_tests(TCase *tests)
{
	use_moved_connections(tests);
	tcase_add_test(tests, a_handler_leaves_the_first_move_to_a_later_call);
	tcase_add_test(tests, a_handler_transfers_and_waits);
}

static void add_direct_tests(TCase *tests)
{
	use_direct_connections(tests);
	add_common_tests(tests);
	tcase_add_test(tests, a_handler_transfers_and_waits);
}

const struct test_suite allocator_suite = { "allocator", FABRIC_DEVICES, add_default_tests, true };
const struct test_suite allocator_io_suite = { "allocator_io", FABRIC_DEVICES, add_io_tests, true };
const struct test_suite direct_allocator_suite = { "direct_allocator", FABRIC_DEVICES,
						   add_direct_tests, true };
