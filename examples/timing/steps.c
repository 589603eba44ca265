// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "../measure.h"
#include "group.h"

static const char *const names[STEP_COUNT] = {
	[STEP_FULL_CONNECT] = "full connect",
	[STEP_CREATE_ID] = "create id",
	[STEP_CREATE_SOCKET] = "create socket",
	[STEP_BIND] = "bind addr",
	[STEP_RESOLVE_ADDR] = "resolve addr",
	[STEP_RESOLVE_ROUTE] = "resolve route",
	[STEP_CREATE_QP] = "create qp",
	[STEP_INIT_ATTR] = "init qp attr",
	[STEP_INIT] = "init qp",
	[STEP_RTR_ATTR] = "rtr qp attr",
	[STEP_RTR] = "rtr qp",
	[STEP_RTS_ATTR] = "rts qp attr",
	[STEP_RTS] = "rts qp",
	[STEP_CONNECT] = "cm connect",
	[STEP_TCP_CONNECT] = "tcp connect",
	[STEP_ESTABLISH] = "establish",
	[STEP_DISCONNECT] = "disconnect",
	[STEP_DESTROY_ID] = "destroy id",
	[STEP_DESTROY_QP] = "destroy qp",
	[STEP_CLOSE] = "close",
};

/* The main thread is woken each time that this many steps have ended. */
#define PROGRESS_STEPS 256

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static struct connection *queue, **queue_end = &queue;

static struct connection *connections;
static _Atomic uint32_t connection_count, ended[STEP_COUNT];
static int progress_fd;

static void *work_for_ever(void *unused)
{
	for (;;) {
		void (*work)(struct connection *);
		struct connection *connection;

		pthread_mutex_lock(&queue_lock);
		while (!queue)
			pthread_cond_wait(&queue_filled, &queue_lock);
		connection = queue;
		work = connection->work;
		connection->work = NULL;
		queue = connection->next;
		if (!queue)
			queue_end = &queue;
		pthread_mutex_unlock(&queue_lock);
		work(connection);
	}
	return unused;
}

void start_workers(uint32_t count)
{
	progress_fd = eventfd(0, EFD_CLOEXEC);
	if (progress_fd < 0)
		give_up("eventfd", errno);
	while (count--) {
		pthread_t thread;
		const int error = pthread_create(&thread, NULL, work_for_ever, NULL);

		if (error)
			give_up("pthread_create", error);
	}
}

void hand_over(struct connection *connection, void (*work)(struct connection *))
{
	pthread_mutex_lock(&queue_lock);
	if (connection->work)
		give_up("an event came out of turn", EPROTO);
	connection->work = work;
	connection->next = NULL;
	*queue_end = connection;
	queue_end = &connection->next;
	pthread_cond_signal(&queue_filled);
	pthread_mutex_unlock(&queue_lock);
}

struct connection *start_round(uint32_t count)
{
	free(connections);
	connections = calloc(count, sizeof(*connections));
	if (!connections)
		give_up("calloc", errno);
	connection_count = count;
	for (size_t step = 0; step < STEP_COUNT; step++)
		ended[step] = 0;
	return connections;
}

void begin_step(struct connection *connection, enum step step)
{
	connection->start[step] = now();
}

void end_step(struct connection *connection, enum step step)
{
	uint32_t count;

	connection->end[step] = now();
	count = ++ended[step];
	if (count == connection_count || count % PROGRESS_STEPS == 0)
		eventfd_write(progress_fd, 1);
}

void await_step(enum step step)
{
	eventfd_t ignored;

	while (ended[step] < connection_count) {
		await_progress(progress_fd);
		eventfd_read(progress_fd, &ignored);
	}
}

void run_step(enum step step, void (*work)(struct connection *))
{
	for (uint32_t i = 0; i < connection_count; i++)
		hand_over(&connections[i], work);
	await_step(step);
}

static void print_step(enum step step)
{
	double first = connections->start[step], last = 0, sum = 0, longest = 0;
	double shortest = connections->end[step] - first;

	for (uint32_t i = 0; i < connection_count; i++) {
		const double start = connections[i].start[step], end = connections[i].end[step];

		first = MIN(first, start);
		last = MAX(last, end);
		sum += end - start;
		longest = MAX(longest, end - start);
		shortest = MIN(shortest, end - start);
	}
	printf("%-14s %10.0f %10.0f %10.0f %10.0f %10.0f %10.0f\n", names[step],
	       (last - first) * 1e6 / connection_count, (last - first) * 1e6,
	       sum * 1e6 / connection_count, sum * 1e6, longest * 1e6, shortest * 1e6);
}

void print_times(void)
{
	printf("%-14s %10s %10s %10s %10s %10s %10s\n", "step", "avg/conn", "total(us)", "us/conn",
	       "sum(us)", "max(us)", "min(us)");
	for (enum step step = 0; step < STEP_COUNT; step++) {
		if (ended[step] == connection_count)
			print_step(step);
	}
}
