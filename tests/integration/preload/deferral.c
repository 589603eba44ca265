// SPDX-License-Identifier: BSD-2-Clause
/* Signals that come while the thread holds one of the library's locks. */

#include "sockets.h"
#include "suites.h"

enum {
	/* More than the library keeps at a time. */
	SIGNALS = 7,
	QUEUED_EACH = 2,
};

static struct link shared;
static atomic_bool raises;
static atomic_int handled, faults;
static int signal_count, next_value;

static bool is_blocked(int number)
{
	sigset_t mask;

	return !sigprocmask(SIG_BLOCK, NULL, &mask) && sigismember(&mask, number);
}

/* The send would deadlock if the handler ran under the socket's lock. */
static void send_from_handler(int number, siginfo_t *info, void *context)
{
	const int error = errno;

	faults +=
		!context || info->si_signo != number || !is_blocked(number) || is_blocked(SIGUSR2);
	faults += signal_count == 1 && info->si_value.sival_int != next_value++;
	faults += write(shared.client, "h", 1) != 1;
	handled++;
	errno = error;
}

/* The kernel stacks a frame for each signal when they are unblocked together. */
static void raise_together(int count)
{
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	for (int value = 0; value < QUEUED_EACH; value++)
		for (int i = 0; i < count; i++)
			pthread_sigqueue(pthread_self(), SIGRTMIN + i,
					 (union sigval){ .sival_int = value });
	sigprocmask(SIG_SETMASK, &before, NULL);
}

static struct ibv_context_ops driver;

static int post_and_raise(struct ibv_qp *qp, struct ibv_send_wr *request,
			  struct ibv_send_wr **refused)
{
	if (gettid() == getpid() && atomic_exchange(&raises, false)) {
		raise_together(signal_count);
		faults += handled;
	}
	return driver.post_send(qp, request, refused);
}

static void open_with_hook(void)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);

	driver = id->verbs->ops;
	id->verbs->ops.post_send = post_and_raise;
	shared = new_link();
}

START_TEST(handlers_run_once_the_call_has_released_its_locks)
{
	const struct sigaction action = { .sa_sigaction = send_from_handler,
					  .sa_flags = SA_SIGINFO | SA_RESTART };
	char bytes[1 + SIGNALS * QUEUED_EACH];

	signal_count = _i ? SIGNALS : 1;
	for (int i = 0; i < SIGNALS; i++)
		assert_ok(sigaction(SIGRTMIN + i, &action, NULL));
	open_with_hook();
	raises = true;
	put_text(shared.client, "p");
	ck_assert_int_eq(handled, signal_count * QUEUED_EACH);
	ck_assert_int_eq(faults, 0);
	ck_assert(!is_blocked(SIGRTMIN) && !is_blocked(SIGUSR2));
	ck_assert_int_eq(recv(shared.server, bytes, 1 + handled, MSG_WAITALL), 1 + handled);
	ck_assert_int_eq(bytes[0], 'p');
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, handlers_run_once_the_call_has_released_its_locks, 0, 2);
}

static void add_direct_tests(TCase *tests)
{
	use_direct_connections(tests);
	add_tests(tests);
}

static void add_moved_tests(TCase *tests)
{
	use_moved_connections(tests);
	add_tests(tests);
}

const struct test_suite direct_deferral_suite = { "direct_deferral", FABRIC_DEVICES,
						  add_direct_tests, true };
const struct test_suite deferral_suite = { "deferral", FABRIC_DEVICES, add_moved_tests, true };
