// SPDX-License-Identifier: BSD-2-Clause
#include "attempt.h"

#include <endian.h>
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

#include "../cli.h"

/* Memory that the parent and the child share. */
static struct shared {
	struct attempt attempt;
	bool ended;
	alignas(max_align_t) char state[];
} * shared;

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

/* @exit_pipe is a pipe that only the child has open. False if the time ran out. */
static bool await_child(pid_t child, int exit_pipe, int timeout_ms)
{
	struct pollfd end = { .fd = exit_pipe, .events = POLLIN };

	if (poll(&end, 1, timeout_ms) > 0) {
		waitpid(child, NULL, 0);
		return true;
	}
	/* No wait follows, since a process that is stuck in a driver cannot die. */
	kill(child, SIGKILL);
	return false;
}

struct attempt attempt_run(void (*job)(void *state), void *state, size_t size, int timeout_ms)
{
	struct attempt attempt;
	int exit_pipe[2];
	bool in_time;
	pid_t child;

	shared = mmap(NULL, sizeof(*shared) + size, PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED || pipe2(exit_pipe, O_CLOEXEC))
		err(EXIT_FAILURE, "cannot prepare a check");
	shared->attempt.step = "start";
	memcpy(shared->state, state, size);

	child = fork();
	if (child < 0)
		err(EXIT_FAILURE, "cannot start a check");
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		/* Whoever reads the report should not have to wait for a stuck child. */
		dup2(STDERR_FILENO, STDOUT_FILENO);
		job(shared->state);
		end_job();
	}
	close(exit_pipe[1]);
	in_time = await_child(child, exit_pipe[0], timeout_ms);
	close(exit_pipe[0]);

	attempt = shared->attempt;
	if (!shared->ended)
		set_cause(&attempt, in_time ? ECHILD : ETIME,
			  in_time ? "the process that tried it died" : "the time ran out");
	memcpy(state, shared->state, size);
	munmap(shared, sizeof(*shared) + size);
	return attempt;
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

union address gid_address(const struct in6_addr *gid)
{
	union address address = { .ib.sib_family = AF_IB };

	address.ib.sib_pkey = htobe16(UINT16_MAX);
	address.ib.sib_sid = htobe64(RDMA_IB_IP_PS_TCP);
	address.ib.sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK);
	memcpy(&address.ib.sib_addr, gid, sizeof(*gid));
	return address;
}
