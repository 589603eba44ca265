// SPDX-License-Identifier: BSD-2-Clause
#include "attempt.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"
#include "measure.h"

#define REAP_PAUSE_US 2000

/* Memory that the parent and the child share. */
struct job_memory {
	struct attempt attempt;
	bool ended;
	volatile sig_atomic_t fatal_signal;
	alignas(max_align_t) char state[];
};

/* In a child, the memory of its own job. */
static struct job_memory *shared;

static void set_cause(struct attempt *attempt, int error, const char *cause)
{
	attempt->error = error;
	snprintf(attempt->cause, sizeof(attempt->cause), "%s", cause);
}

static _Noreturn void end_job(void)
{
	shared->ended = true;
	_exit(EXIT_SUCCESS);
}

/* The parent cannot wait for the exit status: a process that is stuck in a driver has none yet. */
static void note_signal(int number)
{
	shared->fatal_signal = number;
	raise(number);
}

static void prepare_child(pid_t parent)
{
	static const int crashes[] = { SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV };
	const struct sigaction action = { .sa_handler = note_signal, .sa_flags = SA_RESETHAND };

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	/* Whoever reads the report should not have to wait for a stuck child. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	for (size_t i = 0; i < sizeof(crashes) / sizeof(*crashes); i++)
		sigaction(crashes[i], &action, NULL);
}

struct job attempt_start(void (*job)(void *state), const void *state, size_t size)
{
	struct job_memory *memory = mmap(NULL, sizeof(*memory) + size, PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const pid_t parent = getpid();
	int exit_pipe[2];
	pid_t child;

	if (memory == MAP_FAILED || pipe2(exit_pipe, O_CLOEXEC))
		err(EXIT_FAILURE, "cannot prepare a check");
	memory->attempt.step = "start";
	memcpy(memory->state, state, size);

	child = fork();
	if (child < 0)
		err(EXIT_FAILURE, "cannot start a check");
	if (!child) {
		shared = memory;
		prepare_child(parent);
		job(memory->state);
		end_job();
	}
	close(exit_pipe[1]);
	return (struct job){ child, exit_pipe[0], memory, size };
}

struct attempt attempt_finish(struct job *job, void *state, int timeout_ms)
{
	struct pollfd end = { .fd = job->end_fd, .events = POLLIN };
	const bool in_time = poll(&end, 1, timeout_ms) > 0;
	const struct job_memory *memory = job->memory;
	struct attempt attempt;

	if (!in_time)
		kill(job->process, SIGKILL);
	close(job->end_fd);

	attempt = memory->attempt;
	if (memory->fatal_signal) {
		attempt.error = ECHILD;
		snprintf(attempt.cause, sizeof(attempt.cause),
			 "the process that tried it died (%s)", strsignal(memory->fatal_signal));
	} else if (!memory->ended) {
		set_cause(&attempt, in_time ? ECHILD : ETIME,
			  in_time ? "the process that tried it died" : "the time ran out");
	}
	memcpy(state, memory->state, job->size);
	munmap(job->memory, sizeof(*memory) + job->size);
	return attempt;
}

struct attempt attempt_run(void (*job)(void *state), void *state, size_t size, int timeout_ms)
{
	struct job started = attempt_start(job, state, size);

	return attempt_finish(&started, state, timeout_ms);
}

void attempt_reap(int timeout_ms)
{
	const double deadline = now() + timeout_ms / 1e3;
	pid_t ended;

	while ((ended = waitpid(-1, NULL, WNOHANG)) > 0 || (!ended && now() < deadline)) {
		if (!ended)
			usleep(REAP_PAUSE_US);
	}
}

void attempt_step(const char *step)
{
	shared->attempt.step = step;
}

void attempt_fail(int error, const char *cause)
{
	set_cause(&shared->attempt, error, cause);
	end_job();
}

void attempt_fail_with_errno(void)
{
	/* Some providers leave no proper code. */
	const int error = errno > 0 ? errno : EIO;

	attempt_fail(error, error_text(error));
}

void attempt_for_each_port(void (*visit)(void *state, struct ibv_context *verbs, uint8_t number),
			   void *state)
{
	struct ibv_context **devices = rdma_get_devices(NULL);

	attempt_check(!devices);
	for (; *devices; devices++) {
		struct ibv_device_attr attr;

		/* The library gives such a device's ports no index either. */
		if (ibv_query_device(*devices, &attr))
			continue;
		for (unsigned int number = 1; number <= attr.phys_port_cnt; number++)
			visit(state, *devices, (uint8_t)number);
	}
}

struct rdma_cm_id *attempt_open_id(void)
{
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;

	attempt_step("create an id");
	channel = rdma_create_event_channel();
	attempt_check(!channel);
	attempt_check(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	return id;
}

struct rdma_cm_id *attempt_expect(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	attempt_check(rdma_get_cm_event(id->channel, &event));
	if (event->event != type)
		attempt_fail(event->status < 0 ? -event->status : EPROTO,
			     rdma_event_status_str(event->event, event->status));
	id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

void attempt_resolve_address(struct rdma_cm_id *id, union address *destination, int timeout_ms)
{
	attempt_step("resolve the address");
	attempt_check(rdma_resolve_addr(id, NULL, &destination->any, timeout_ms));
	attempt_expect(id, RDMA_CM_EVENT_ADDR_RESOLVED);
}

void attempt_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	attempt_step("resolve the route");
	attempt_check(rdma_resolve_route(id, timeout_ms));
	attempt_expect(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
}
