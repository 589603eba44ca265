// SPDX-License-Identifier: BSD-2-Clause
#include "common.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define ACM_DIR "/run/guest"

static int descriptors;

static void note_descriptors(void)
{
	descriptors = count_all_descriptors();
}

/* The event loop closes its descriptors a moment after the last deadline has ended. */
static void check_descriptors(void)
{
	for (int waited_ms = 0, left; (left = count_all_descriptors()) != descriptors;
	     waited_ms++) {
		require(waited_ms < WAIT_LIMIT_MS, "%d descriptors are open, not %d", left,
			descriptors);
		usleep(1000);
	}
}

void add_descriptor_check(TCase *tests)
{
	tcase_add_checked_fixture(tests, note_descriptors, check_descriptors);
}

void set_deadline(struct rdma_cm_id *id, int ms)
{
	assert_ok(set_int_option(id, RDMA_OPTION_ID_TIMEOUT, ms));
}

void catch_alarms(int flags)
{
	const struct sigaction action = { .sa_handler = ignore_signal, .sa_flags = flags };

	assert_ok(sigaction(SIGALRM, &action, NULL));
}

timer_t start_alarms(void)
{
	const struct itimerspec often = { .it_interval.tv_nsec = 1000000,
					  .it_value.tv_nsec = 1000000 };
	struct sigevent alarm = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };
	timer_t timer;

	alarm._sigev_un._tid = gettid();
	assert_ok(timer_create(CLOCK_MONOTONIC, &alarm, &timer));
	assert_ok(timer_settime(timer, 0, &often, NULL));
	return timer;
}

struct rdma_cm_id *synchronous_listener_on(enum fabric_device device, enum rdma_port_space ps)
{
	struct rdma_cm_id *listener = open_listener(ps, fabric_address(device, AF_INET));
	struct rdma_event_channel *channel = listener->channel;

	assert_ok(rdma_migrate_id(listener, NULL));
	rdma_destroy_event_channel(channel);
	return listener;
}

void assert_library_works(void)
{
	struct pair pair = pair_connect(AF_INET);

	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}

int destroy_given_id(void *id)
{
	return rdma_destroy_id(id);
}

int get_and_destroy_request(void *listener)
{
	struct rdma_cm_id *child;

	return rdma_get_request(listener, &child) ? -1 : rdma_destroy_id(child);
}

union address group_address(void)
{
	return parse_address("239.1.2.3", 0);
}

int start_silent_acm(void)
{
	const struct sockaddr_un address = { AF_UNIX, ACM_DIR "/ibacm.sock" };
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	unlink(address.sun_path);
	assert_ok(bind(fd, (const struct sockaddr *)&address, sizeof(address)));
	assert_ok(listen(fd, 8));
	assert_ok(setenv("RDMACM_ACM_DIR", ACM_DIR, 1));
	assert_ok(setenv("RDMACM_ACM_TIMEOUT_MS", "600000", 1));
	/* Otherwise the route to an address of this host needs no daemon. */
	assert_ok(setenv("RDMACM_LOOPBACK_PROT", "none", 1));
	return fd;
}

void stop_silent_acm(int socket)
{
	struct rdma_addrinfo *info;

	assert_ok(unlink(ACM_DIR "/ibacm.sock"));
	assert_ok(close(socket));
	/* The library keeps a withdrawn connection until a later lookup finds it closed. */
	assert_ok(rdma_getaddrinfo(fabric_address_text(FIRST_DEVICE, AF_INET), NULL, NULL, &info));
	rdma_freeaddrinfo(info);
	unsetenv("RDMACM_ACM_DIR");
	unsetenv("RDMACM_ACM_TIMEOUT_MS");
	unsetenv("RDMACM_LOOPBACK_PROT");
}
