// SPDX-License-Identifier: BSD-2-Clause
#include "run.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define LINES_SHOWN 25

static const char *const operation_names[] = {
	[OP_LISTEN] = "listen",
	[OP_CONNECT] = "connect",
	[OP_ACCEPT] = "accept",
	[OP_SEND] = "send",
	[OP_RECEIVE] = "receive",
	[OP_FILL] = "fill",
	[OP_RECEIVE_ONCE] = "receive once",
	[OP_SEND_ONCE] = "send once",
	[OP_COUNT_UNREAD] = "count unread",
	[OP_AT_MARK] = "at mark",
	[OP_WAIT] = "wait",
	[OP_CONTROL_SET] = "control set",
	[OP_SET_NONBLOCKING] = "set nonblocking",
	[OP_COPY] = "copy",
	[OP_FORCE_RETURN] = "force return",
	[OP_FORK] = "fork",
	[OP_EXEC] = "exec",
	[OP_PASS] = "pass",
	[OP_TAKE] = "take",
	[OP_SHUTDOWN] = "shutdown",
	[OP_END] = "end",
};

void fail_run(const struct run *run, const char *format, ...)
{
	char message[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	for (size_t i = run->lines > LINES_SHOWN ? run->lines - LINES_SHOWN : 0; i < run->lines;
	     i++)
		fprintf(stderr, "%4zu %s\n", i, run->transcript[i]);
	fail_at(HERE, "RDMA_TEST_SEED=%lu, %s, line %zu: %s", run->seed,
		run->preloaded ? "preloaded" : "on the kernel's TCP", run->lines, message);
}

static const char *describe(enum side side, struct command command)
{
	static char text[72];

	snprintf(text, sizeof(text), "%s: %s (variant %d), size %zu at %zu",
		 side == CLIENT ? "client" : "server", operation_names[command.operation],
		 command.variant, command.size, command.offset);
	return text;
}

void record(struct run *run, enum side side, struct command command, int64_t value)
{
	char *reference = run->transcript[run->lines];
	char line[sizeof(*run->transcript)];

	snprintf(line, sizeof(line), "%s: %lld", describe(side, command), (long long)value);
	if (!run->preloaded)
		memcpy(reference, line, sizeof(line));
	else if (strcmp(line, reference) != 0)
		fail_run(run, "got \"%s\" instead of \"%s\"", line, reference);
	run->lines++;
}

void start_command(struct run *run, enum side side, struct command command)
{
	if (send(run->control[side], &command, sizeof(command), MSG_NOSIGNAL) < 0)
		fail_run(run, "%s: the endpoint has died", describe(side, command));
}

int64_t finish_command(struct run *run, enum side side, struct command command)
{
	struct reply reply;

	if (!is_readable(run->control[side], WAIT_LIMIT_MS))
		fail_run(run, "%s: it never returns", describe(side, command));
	if (read(run->control[side], &reply, sizeof(reply)) != sizeof(reply))
		fail_run(run, "%s: the endpoint has died", describe(side, command));
	if (run->on_rdma && reply.tcp_bytes > run->tcp_bytes[side]) {
		run->on_rdma = false;
		run->totals.returns++;
		run->totals.returns_with_unread_data += run->has_unread_data;
	}
	run->tcp_bytes[side] = reply.tcp_bytes;
	return reply.value;
}

int64_t ask(struct run *run, enum side side, struct command command)
{
	start_command(run, side, command);
	return finish_command(run, side, command);
}

void start_endpoint(struct run *run, enum side side)
{
	char *arguments[] = { ENDPOINT, NULL };
	char *no_variables[] = { NULL };
	posix_spawn_file_actions_t actions;
	int control[2];
	pid_t child;

	if (run->control[side])
		assert_ok(close(run->control[side]));
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control));
	assert_ok(posix_spawn_file_actions_init(&actions));
	assert_ok(posix_spawn_file_actions_adddup2(&actions, control[1], CONTROL_FD));
	for (int i = 0; i < 2; i++)
		assert_ok(posix_spawn_file_actions_adddup2(&actions, run->passing[i],
							   PASSING_FD + i));
	assert_ok(posix_spawn(&child, arguments[0], &actions, NULL, arguments,
			      run->preloaded ? environ : no_variables));
	assert_ok(posix_spawn_file_actions_destroy(&actions));
	assert_ok(close(control[1]));
	run->control[side] = control[0];
}

void run_open(struct run *run)
{
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, run->passing));
	start_endpoint(run, CLIENT);
	start_endpoint(run, SERVER);
}

void run_close(struct run *run)
{
	int status;
	pid_t child;

	for (int i = 0; i < SIDES; i++) {
		assert_ok(close(run->control[i]));
		assert_ok(close(run->passing[i]));
	}
	for (int waited_ms = 0; (child = waitpid(-1, &status, WNOHANG)) >= 0;) {
		if (child && status)
			fail_run(run, "an endpoint ended with status %#x", status);
		if (!child && waited_ms++ == WAIT_LIMIT_MS)
			fail_run(run, "an endpoint does not exit");
		if (!child)
			usleep(1000);
	}
}
