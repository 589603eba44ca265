// SPDX-License-Identifier: BSD-2-Clause
/* Threads, signals and forks around verbs. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <unistd.h>

#include "peer.h"
#include "scenario.h"

static atomic_int outcome = -1;

static void *await_notification(void *unused)
{
	struct ibv_cq *cq;
	void *context;

	outcome = ibv_get_cq_event(receiver.channel, &cq, &context) ? errno : 0;
	return unused;
}

static pthread_t start_waiter(void)
{
	pthread_t thread;

	connect_pair(PLAIN, PLAIN);
	post_receive(&receiver, 11, 0, 8);
	REQUIRE(ibv_req_notify_cq(receiver.cq, 0) == 0);
	REQUIRE(pthread_create(&thread, NULL, await_notification, NULL) == 0);
	sleep_ms(10);
	return thread;
}

static void ignore(int number UNUSED)
{
}

static void signalled_waiter(int restarts)
{
	const struct sigaction action = { .sa_handler = ignore,
					  .sa_flags = restarts ? SA_RESTART : 0 };
	const pthread_t thread = start_waiter();

	REQUIRE(sigaction(SIGUSR1, &action, NULL) == 0);
	for (int i = 0; outcome < 0 && (i < 5 || !restarts); i++) {
		pthread_kill(thread, SIGUSR1);
		sleep_ms(2);
	}
	post_send(&sender, 1, 1);
	REQUIRE(pthread_join(thread, NULL) == 0);
	expect_error("waiting", restarts ? "0" : "EINTR", outcome);
	expect_notifications(&receiver, restarts ? "none" : "CQ");
}

static void cancelled_waiter(int variant UNUSED)
{
	const pthread_t thread = start_waiter();
	void *result;

	REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
	EXPECT_TRUE(result == PTHREAD_CANCELED);
	post_send(&sender, 1, 1);
	expect_notifications(&receiver, "CQ");
}

static void flushed_waiter(int variant UNUSED)
{
	const pthread_t thread = start_waiter();

	REQUIRE(modify(&receiver, transition_to(&receiver, IBV_QPS_ERR)) == 0);
	REQUIRE(pthread_join(thread, NULL) == 0);
	expect_error("waiting", "0", outcome);
}

/* The thread goes on waiting while the process has no QP at all. */
static void waiter_outlives_qps(int variant UNUSED)
{
	const pthread_t thread = start_waiter();

	REQUIRE(ibv_destroy_qp(sender.qp) == 0 && ibv_destroy_qp(receiver.qp) == 0);
	struct ibv_qp_init_attr attributes = qp_attributes(&receiver);

	REQUIRE(receiver.qp = ibv_create_qp(receiver.pd, &attributes));
	receiver.peer = qp_info_of(&receiver);
	bring_up(&receiver, IBV_QPS_RTS);
	EXPECT_TRUE(outcome == -1);
	post(&receiver, request(&receiver, 12, IBV_WR_RDMA_WRITE, 0));
	REQUIRE(pthread_join(thread, NULL) == 0);
	expect_error("waiting", "0", outcome);
}

static int count_entries(const char *path)
{
	DIR *directory = opendir(path);
	int count = 0;

	REQUIRE(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static void nothing_left(int variant UNUSED)
{
	int descriptors;

	/* This opens the session with the fabric, which stays. */
	fixture_prepare();
	descriptors = count_entries("/proc/self/fd");
	connect_pair(PLAIN, PLAIN);
	post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 1));
	expect_completions(&sender, "1 RDMA_WRITE");
	for (struct end *end = &sender; end; end = end == &sender ? &receiver : NULL)
		REQUIRE(!ibv_destroy_qp(end->qp) && !ibv_destroy_cq(end->cq) &&
			!ibv_destroy_comp_channel(end->channel) && !ibv_close_device(end->context));
	EXPECT_TRUE(count_entries("/proc/self/fd") == descriptors);
}

static atomic_int writes;

static void *keep_writing(void *unused)
{
	struct ibv_wc wc;

	while (outcome < 0) {
		post(&receiver, request(&receiver, 12, IBV_WR_RDMA_WRITE, 4096));
		while (ibv_poll_cq(receiver.cq, 1, &wc) == 0)
			;
		REQUIRE(wc.status == IBV_WC_SUCCESS);
		writes++;
	}
	return unused;
}

/* Each child uses verbs of its own, whatever the other thread was doing. */
static void forks_amid_traffic(int variant UNUSED)
{
	pthread_t thread;

	open_end(&receiver, PLAIN);
	receiver.peer = qp_info_of(&receiver);
	bring_up(&receiver, IBV_QPS_RTS);
	REQUIRE(pthread_create(&thread, NULL, keep_writing, NULL) == 0);
	/*
	 * After the first write no thread allocates. A fork before that could leave ASan's
	 * allocator locked in the child.
	 */
	while (!writes)
		sleep_ms(1);
	for (int i = 0; i < 5; i++)
		expect_others_served();
	outcome = 0;
	REQUIRE(pthread_join(thread, NULL) == 0);
	expect_state(&receiver, "RTS");
}

static void inherited_qp(int variant UNUSED)
{
	pid_t child;

	connect_pair(PLAIN, PLAIN);
	post_receive(&receiver, 11, 0, 8);
	REQUIRE((child = fork()) >= 0);
	if (!child)
		_exit(try_post(&sender, request(&sender, 1, IBV_WR_SEND, 1)) != EINVAL ||
		      ibv_destroy_qp(sender.qp) || ibv_destroy_qp(receiver.qp));
	expect_ending(child, "0");
	expect_trace("parent");
	post_send(&sender, 2, 2);
	expect_completions(&receiver, "11 RECV len=2");
}

static enum {
	POLL,
	PPOLL,
	SELECT,
	PSELECT,
	EPOLL,
	EPOLL_PWAIT,
	WAITS
} wait_call;

/* Returns how many descriptors are ready. A process may wait for only one channel. */
static int await_channel(int fd, int timeout_ms)
{
	const struct timespec time = { timeout_ms / 1000, timeout_ms % 1000 * 1000000L };
	struct timeval left = { time.tv_sec, time.tv_nsec / 1000 };
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	struct pollfd request = { fd, POLLIN, 0 };
	static int set = -1;
	fd_set reads;
	int ready;

	FD_ZERO(&reads);
	FD_SET(fd, &reads);
	switch (wait_call) {
	case POLL:
	case PPOLL:
		ready = wait_call == POLL ? poll(&request, 1, timeout_ms)
					  : ppoll(&request, 1, timeout_ms < 0 ? NULL : &time, NULL);
		REQUIRE(ready < 0 || request.revents == (ready ? POLLIN : 0));
		return ready;
	case SELECT:
		ready = select(fd + 1, &reads, NULL, NULL, timeout_ms < 0 ? NULL : &left);
		REQUIRE(ready || (!left.tv_sec && !left.tv_usec && !FD_ISSET(fd, &reads)));
		return ready;
	case PSELECT:
		return pselect(fd + 1, &reads, NULL, NULL, timeout_ms < 0 ? NULL : &time, NULL);
	default:
		if (set < 0)
			REQUIRE((set = epoll_create1(0)) >= 0 &&
				!epoll_ctl(set, EPOLL_CTL_ADD, fd, &event));
		return wait_call == EPOLL ? epoll_wait(set, &event, 1, timeout_ms)
					  : epoll_pwait(set, &event, 1, timeout_ms, NULL);
	}
}

static void *await_readable(void *unused)
{
	outcome = await_channel(receiver.channel->fd, -1) < 0 ? errno : 0;
	return unused;
}

/* A signal ends each of these calls despite SA_RESTART, and cancellation leaves traffic working. */
static void sleeper_interrupted(int variant)
{
	const struct sigaction action = { .sa_handler = ignore, .sa_flags = SA_RESTART };
	pthread_t thread;

	wait_call = variant;
	connect_pair(PLAIN, PLAIN);
	post_receive(&receiver, 11, 0, 8);
	REQUIRE(ibv_req_notify_cq(receiver.cq, 0) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
	REQUIRE(pthread_create(&thread, NULL, await_readable, NULL) == 0);
	for (; outcome < 0; sleep_ms(2))
		pthread_kill(thread, SIGUSR1);
	REQUIRE(pthread_join(thread, NULL) == 0);
	expect_error("waiting", "EINTR", outcome);
	REQUIRE(pthread_create(&thread, NULL, await_readable, NULL) == 0);
	sleep_ms(5);
	REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
	post_send(&sender, 1, 1);
	expect_notifications(&receiver, "CQ");
}

static void echo_from_poll(void)
{
	for (;;) {
		struct ibv_cq *cq;
		struct ibv_wc wc;
		void *context;

		REQUIRE(await_channel(receiver.channel->fd, -1) == 1);
		REQUIRE(fcntl(receiver.channel->fd, F_SETFL, O_NONBLOCK) == 0);
		REQUIRE(ibv_get_cq_event(receiver.channel, &cq, &context) == 0);
		ibv_ack_cq_events(cq, 1);
		REQUIRE(ibv_req_notify_cq(cq, 0) == 0);
		while (ibv_poll_cq(cq, 1, &wc) > 0) {
			if (wc.opcode != IBV_WC_RECV)
				continue;
			post_receive(&receiver, 11, 100, 8);
			post_send(&receiver, 12, 1);
		}
	}
}

/*
 * A write wakes nobody in poll(), and a message always does. The rounds outnumber the wake-ups that
 * a socket can hold.
 */
static void sleeper_in_poll(int variant)
{
	int64_t start;
	pid_t peer;

	wait_call = variant;
	peer = start_peer(PLAIN, echo_from_poll);
	for (int round = 0; round < (running_on(SIMULATOR) ? 2000 : 3); round++) {
		struct ibv_wc wc;

		post_receive(&sender, 3, 100, 8);
		post(&sender, request(&sender, 1, IBV_WR_RDMA_WRITE, 1));
		post_send(&sender, 2, 1);
		for (int taken = 0; taken < 3;)
			if (ibv_poll_cq(sender.cq, 1, &wc) > 0)
				REQUIRE(++taken && !wc.status);
	}
	REQUIRE(ibv_req_notify_cq(sender.cq, 1) == 0);
	post(&sender, request(&sender, 4, IBV_WR_RDMA_READ, 1));
	start = now_ms();
	EXPECT_TRUE(await_channel(sender.channel->fd, 50) == 0 && now_ms() - start >= 49);
	expect_completions(&sender, "4 RDMA_READ len=1");
	kill_peer(peer);
}

const struct scenario waiting_scenarios[] = {
	SCENARIO(sleeper_in_poll, WAITS, ALL), SCENARIO(sleeper_interrupted, WAITS, SIMULATOR),
	SCENARIO(signalled_waiter, 2, ALL),    SCENARIO(cancelled_waiter, 1, ALL),
	SCENARIO(flushed_waiter, 1, ALL),      SCENARIO(waiter_outlives_qps, 1, ALL),
	SCENARIO(nothing_left, 1, ALL),	       SCENARIO(forks_amid_traffic, 1, SIMULATOR),
	SCENARIO(inherited_qp, 1, SIMULATOR),  { 0 },
};
