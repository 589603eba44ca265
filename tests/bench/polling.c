// SPDX-License-Identifier: BSD-2-Clause
/*
 * What waiting costs. A wake-up is one whole round: the waiter names a socket and goes to sleep,
 * another process sends a byte there, and the waiter wakes and receives it. The two share a CPU on
 * which the waiter has priority, so nothing is sent until it sleeps.
 */
#include <dlfcn.h>
#include <netinet/in.h>
#include <rdma/rsocket.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

enum {
	FEW = 10,
	MANY = 1000,
	/* Ten sockets take turns at every size, so that their flow control does the same work. */
	ROUNDS = 2 * FEW,
	WAIT_LIMIT_MS = 60000,
};

/* The ends that the waiter has accepted. The sender has the others, in the same order. */
struct crowd {
	struct pollfd requests[MANY];
	int count;
	int listener;
	int orders; /* a pipe to the sender, for the places of sockets */
	pid_t sender;
	int set;
};

/* Waits for the whole crowd. Returns whether the socket at `place` was the only one ready. */
typedef bool wait_function(struct crowd *crowd, int place);

static __typeof__(repoll_wait) *wait_on_set;

/* Small queues and buffers make a thousand connections quick to set up. A wait uses neither. */
static int open_small_socket(void)
{
	const int fd = rsocket(AF_INET, SOCK_STREAM, 0);
	const int bytes = 8192;
	const int entries = 32;

	MUST(fd >= 0);
	MUST(!rsetsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof(bytes)));
	MUST(!rsetsockopt(fd, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof(bytes)));
	MUST(!rsetsockopt(fd, SOL_RDMA, RDMA_SQSIZE, &entries, sizeof(entries)));
	MUST(!rsetsockopt(fd, SOL_RDMA, RDMA_RQSIZE, &entries, sizeof(entries)));
	return fd;
}

static int open_listener(void)
{
	struct sockaddr_storage address = guest_address("RDMA_TEST_ADDR", 0);
	const int fd = open_small_socket();

	MUST(!rbind(fd, (struct sockaddr *)&address, sizeof(struct sockaddr_in)));
	MUST(!rlisten(fd, 1));
	return fd;
}

/* The first order for a place is to connect, and each later one is to send. */
static _Noreturn void run_sender(int orders)
{
	static int fds[MANY];
	struct sockaddr_in address;
	int count = 0;
	int place;

	MUST(read(orders, &address, sizeof(address)) == sizeof(address));
	while (read(orders, &place, sizeof(place)) == sizeof(place)) {
		if (place < count) {
			MUST(rsend(fds[place], &(char){ (char)place }, 1, 0) == 1);
			continue;
		}
		fds[count++] = open_small_socket();
		MUST(!rconnect(fds[place], (struct sockaddr *)&address, sizeof(address)));
	}
	_exit(EXIT_SUCCESS);
}

static void raise_descriptor_limit(void)
{
	const struct rlimit wanted = { 8192, 8192 };

	if (sysconf(_SC_OPEN_MAX) < (long)wanted.rlim_cur)
		MUST(!setrlimit(RLIMIT_NOFILE, &wanted));
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	MUST(!sched_setaffinity(0, sizeof(cpus), &cpus));
}

static void start_sender(struct crowd *crowd)
{
	struct sockaddr_in address;
	socklen_t size = sizeof(address);
	int orders[2];

	MUST(!pipe(orders));
	crowd->sender = fork();
	MUST(crowd->sender >= 0);
	close(orders[!crowd->sender]);
	if (!crowd->sender)
		run_sender(orders[0]);
	crowd->orders = orders[1];
	crowd->listener = open_listener();
	MUST(!rgetsockname(crowd->listener, (struct sockaddr *)&address, &size));
	MUST(write(crowd->orders, &address, sizeof(address)) == sizeof(address));
}

static void order(const struct crowd *crowd, int place)
{
	MUST(write(crowd->orders, &place, sizeof(place)) == sizeof(place));
}

static void grow(struct crowd *crowd, int count)
{
	begin_many_connections();
	while (crowd->count < count) {
		int fd;

		order(crowd, crowd->count);
		fd = raccept(crowd->listener, NULL, NULL);
		MUST(fd >= 0);
		crowd->requests[crowd->count++] = (struct pollfd){ fd, POLLIN, 0 };
	}
	end_many_connections();
}

static void dismiss(const struct crowd *crowd)
{
	int status;

	close(crowd->orders);
	MUST(waitpid(crowd->sender, &status, 0) == crowd->sender && status == 0);
}

static void set_priority(bool high)
{
	const struct sched_param parameter = { .sched_priority = high };

	MUST(!sched_setscheduler(0, high ? SCHED_FIFO : SCHED_OTHER, &parameter));
}

static long count_sleeps(void)
{
	struct rusage usage;

	MUST(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

static void wake_up(struct crowd *crowd, wait_function *await, int place)
{
	char byte;

	order(crowd, place);
	MUST(await(crowd, place));
	MUST(rrecv(crowd->requests[place].fd, &byte, 1, 0) == 1 && byte == (char)place);
}

/* The kernel now and then lets others run in spite of the priority. Such a round does not count. */
static double time_wake_ups(struct crowd *crowd, wait_function *await)
{
	double costs[ROUNDS];
	size_t counted = 0;

	set_priority(true);
	wake_up(crowd, await, 0);
	for (int round = 0; round < ROUNDS; round++) {
		const long sleeps = count_sleeps();
		const uint64_t start = now();

		wake_up(crowd, await, round % FEW * (crowd->count / FEW));
		costs[counted] = (double)(now() - start);
		counted += count_sleeps() > sleeps;
	}
	set_priority(false);
	MUST(counted > ROUNDS / 2);
	return median(costs, counted);
}

static bool await_by_rpoll(struct crowd *crowd, int place)
{
	return rpoll(crowd->requests, crowd->count, WAIT_LIMIT_MS) == 1 &&
	       crowd->requests[place].revents == POLLIN;
}

static bool await_by_repoll(struct crowd *crowd, int place)
{
	struct epoll_event events[FEW];

	return wait_on_set(crowd->set, events, FEW, WAIT_LIMIT_MS) == 1 &&
	       events[0].events == EPOLLIN && events[0].data.fd == place;
}

static double time_repoll(struct crowd *crowd)
{
	__typeof__(repoll_create) *create = newer_function("repoll_create");
	__typeof__(repoll_ctl) *control = newer_function("repoll_ctl");
	double cost;

	crowd->set = create(0);
	MUST(crowd->set >= 0);
	for (int i = 0; i < crowd->count; i++)
		MUST(!control(crowd->set, EPOLL_CTL_ADD, crowd->requests[i].fd,
			      &(struct epoll_event){ EPOLLIN, { .fd = i } }));
	cost = time_wake_ups(crowd, await_by_repoll);
	/* Upstream closes only an empty set. */
	for (int i = 0; i < crowd->count; i++)
		MUST(!control(crowd->set, EPOLL_CTL_DEL, crowd->requests[i].fd,
			      &(struct epoll_event){ 0 }));
	MUST(!rclose(crowd->set));
	return cost;
}

/* Both calls in one run, because connecting takes most of its time. */
static void measure_wake_ups(void)
{
	static struct crowd crowd;

	wait_on_set = dlsym(RTLD_DEFAULT, "repoll_wait");
	raise_descriptor_limit();
	stay_on_this_cpu();
	start_sender(&crowd);
	grow(&crowd, FEW);
	if (wait_on_set)
		report("repoll-few", time_repoll(&crowd), "instructions");
	grow(&crowd, quick ? 2 * FEW : MANY);
	if (wait_on_set)
		report("repoll-many", time_repoll(&crowd), "instructions");
	report("rpoll-many", time_wake_ups(&crowd, await_by_rpoll), "instructions");
	dismiss(&crowd);
}

static double time_calls(__typeof__(poll) *call, struct pollfd *requests, int count)
{
	const int calls = 1 + 200 / count;
	const uint64_t start = now();

	for (int i = 0; i < calls; i++)
		MUST(call(requests, count, 0) == 1);
	return (double)(now() - start);
}

static double compare_with_poll(struct pollfd *requests, int count)
{
	double ratios[5];
	const size_t turns = sizeof(ratios) / sizeof(ratios[0]);

	for (size_t turn = 0; turn < turns; turn++)
		ratios[turn] =
			time_calls(rpoll, requests, count) / time_calls(poll, requests, count);
	return median(ratios, turns);
}

/*
 * Eventfds are the cheapest for the kernel to poll, and the first is ready, so poll() never
 * prepares to sleep. They lie between rsockets, so their numbers alone do not tell them apart.
 */
static void measure_ordinary(void)
{
	static struct pollfd requests[MANY];

	raise_descriptor_limit();
	for (int i = 0; i < MANY; i++) {
		if (i % (MANY / FEW) == 0)
			open_listener();
		requests[i] = (struct pollfd){ eventfd(i == 0, 0), POLLIN, 0 };
		MUST(requests[i].fd >= 0);
	}
	open_listener();
	report("one", compare_with_poll(requests, 1), "times");
	report("few", compare_with_poll(requests, FEW), "times");
	report("many", compare_with_poll(requests, MANY), "times");
}

int main(int argc, char **argv)
{
	static const struct measure measures[] = {
		{ "wake-ups", measure_wake_ups },
		{ "ordinary", measure_ordinary },
		{ NULL, NULL },
	};

	return measure_main(argc, argv, measures);
}
