// SPDX-License-Identifier: BSD-2-Clause
#include "tasks.h"

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "../measure.h"
#include "protocol.h"
#include "side.h"

/* A side runs first, and then its task waits for the other side's verdict. */
static struct task {
	size_t path;
	unsigned int check;
	bool is_listener, is_running;
	int control;
	struct job job;
	double deadline;
	struct result own;
	struct message incoming;
	size_t received;
} tasks[MAX_TASKS];
static size_t task_count;

int ms_before(double deadline)
{
	const double left = deadline - now();

	return left > 0 ? (int)(left * 1e3) + 1 : 0;
}

int ms_until(const struct run *run, double share)
{
	return ms_before(run->start + run->time_limit * share);
}

size_t count_tasks(void)
{
	return task_count;
}

void start_task(struct run *run, size_t path, unsigned int check, bool is_listener, int control,
		uint64_t seed, int timeout_ms)
{
	const struct side side = {
		.run = run,
		.path = &run->paths[path],
		.check = check,
		.is_listener = is_listener,
		.control = control,
		.seed = seed,
		.timeout_ms = timeout_ms,
	};

	tasks[task_count++] = (struct task){
		.path = path,
		.check = check,
		.is_listener = is_listener,
		.is_running = true,
		.control = control,
		.job = attempt_start(run_side, &side, sizeof(side)),
		.deadline = now() + timeout_ms / 1e3,
	};
}

static void finish_side(const struct run *run, struct task *task)
{
	struct side side;
	const struct attempt attempt = attempt_finish(&task->job, &side, 0);

	if (!attempt.error)
		set_result(&task->own, OUTCOME_PASSED, "%s", side.remark);
	else if (side.ending)
		set_result(&task->own, side.ending, "%s",
			   side.ending == OUTCOME_SKIPPED ? attempt.cause : attempt.step);
	else
		set_result(&task->own, attempt.error == ETIME ? OUTCOME_TIMED_OUT : OUTCOME_FAILED,
			   "cannot %s: %s", attempt.step, attempt.cause);
	send_message(task->control, MESSAGE_VERDICT, task->own.outcome, task->own.text);
	/* Unlike close(), this works although later jobs have inherited the socket. */
	shutdown(task->control, SHUT_WR);
	task->is_running = false;
	task->deadline += run->time_limit * (VERDICTS_SHARED - CHECKS_STOPPED);
}

/* Returns OUTCOME_NONE while the verdict has yet to come. */
static struct result read_verdict(struct task *task, bool is_late)
{
	struct message *message = &task->incoming;
	const int state = receive_part(task->control, message, sizeof(*message), &task->received);
	struct result verdict = { .outcome = OUTCOME_NONE };

	if (state > 0 && be32toh(message->type) == MESSAGE_VERDICT) {
		const uint64_t outcome = be64toh(message->value);

		make_printable(message->text, sizeof(message->text));
		if (outcome > OUTCOME_NONE && outcome <= OUTCOME_ABANDONED)
			set_result(&verdict, (enum outcome)outcome, "%s", message->text);
		else
			set_result(&verdict, OUTCOME_FAILED, "broke the self-test's protocol");
	} else if (state < 0 || is_late) {
		set_result(&verdict, OUTCOME_FAILED, "%s",
			   state < 0 ? "has gone, and left no verdict" : "gave no verdict in time");
	}
	return verdict;
}

static bool is_failure(const struct result *verdict)
{
	return verdict->outcome == OUTCOME_FAILED || verdict->outcome == OUTCOME_TIMED_OUT;
}

/* Where one side ran out of time, what the other was waiting for is often the better clue. */
static void append_account(struct result *result, const char *name, const struct result *verdict,
			   const struct result *opposite)
{
	const size_t used = strlen(result->text);
	const char *verb = "";

	if (verdict->outcome == OUTCOME_ABANDONED && opposite->outcome != OUTCOME_FAILED)
		verb = "was trying to ";
	else if (verdict->outcome == OUTCOME_SKIPPED && !is_failure(opposite))
		verb = "would not take part: ";
	else if (!is_failure(verdict))
		return;
	snprintf(result->text + used, sizeof(result->text) - used, "%s%s %s%.*s", used ? "; " : "",
		 name, verb, TEXT_SIZE, verdict->text);
}

static void judge(struct path *path, const struct task *task, const struct result *other)
{
	const char *own_name = path->has_peer ? "this host" : "the connecting side";
	const char *other_name = path->has_peer ? "the peer" : "the listening side";
	struct result *result = &path->results[task->check];
	const struct result *own = &task->own;
	const bool may_skip =
		check_may_be_skipped(task->check) && !is_failure(own) && !is_failure(other);

	if ((own->outcome == OUTCOME_PASSED && other->outcome == OUTCOME_PASSED) ||
	    (may_skip && own->outcome == OUTCOME_SKIPPED)) {
		*result = *own;
	} else if (may_skip && other->outcome == OUTCOME_SKIPPED) {
		set_result(result, OUTCOME_SKIPPED, "%s%s", path->has_peer ? "on the peer, " : "",
			   other->text);
	} else {
		set_result(result, OUTCOME_FAILED, "%s", "");
		append_account(result, own_name, own, other);
		append_account(result, other_name, other, own);
	}
}

/* Returns false once the task is over. */
static bool advance(struct run *run, struct task *task, bool is_ready)
{
	const bool is_late = now() >= task->deadline;
	struct path *path = &run->paths[task->path];
	struct result other;

	if (!is_ready && !is_late)
		return true;
	if (task->is_running) {
		finish_side(run, task);
		return true;
	}
	other = read_verdict(task, is_late);
	if (!other.outcome)
		return true;
	if (path->has_peer || !task->is_listener)
		judge(path, task, &other);
	close(task->control);
	return false;
}

void advance_tasks(struct run *run, struct pollfd *others, size_t count, int timeout_ms)
{
	struct pollfd fds[MAX_OTHER_FDS + MAX_TASKS];
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		fds[i] = others[i];
	for (size_t i = 0; i < task_count; i++) {
		const struct task *task = &tasks[i];
		const int left = ms_before(task->deadline);

		fds[count + i] = (struct pollfd){
			.fd = task->is_running ? task->job.end_fd : task->control,
			.events = POLLIN,
		};
		timeout_ms = timeout_ms < 0 ? left : MIN(timeout_ms, left);
	}
	if (poll(fds, count + task_count, timeout_ms) < 0)
		err(EXIT_FAILURE, "poll");

	for (size_t i = 0; i < count; i++)
		others[i] = fds[i];
	for (size_t i = 0; i < task_count; i++) {
		if (advance(run, &tasks[i], fds[count + i].revents))
			tasks[kept++] = tasks[i];
	}
	task_count = kept;
}
