// SPDX-License-Identifier: BSD-2-Clause
/* An ordinary socket program that holds one end of a connection, and carries out commands. */
#include "endpoint.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "passing.h"
#include "tcp_bytes.h"

static char *program;
static int listener = -1;
/* The number that the epoll sets know, and the copy of it that the other calls use. */
static int original = -1;
static int in_use = -1;
static int sets[EPOLL_SETS];
/* In a child that has borrowed the connection. */
static size_t replies_left;

static void reply(int64_t value)
{
	const struct reply message = { value, tcp_bytes(in_use) };

	if (write(CONTROL_FD, &message, sizeof(message)) < 0 || (replies_left && !--replies_left))
		exit(EXIT_SUCCESS);
}

static int64_t adopt(int fd)
{
	if (fd < 0)
		return -errno;
	original = in_use = fd;
	for (int set = 0; set < EPOLL_SETS; set++)
		sets[set] = epoll_create1(0);
	/* Otherwise many steps would wait for a delayed acknowledgement. */
	return or_errno(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
}

static int64_t start_listening(struct sockaddr_storage address)
{
	socklen_t size = sizeof(address);

	listener = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (struct sockaddr *)&address, &size))
		return -errno;
	return ntohs(((struct sockaddr_in *)&address)->sin_port);
}

static int64_t start_connection(const struct sockaddr_storage *address, bool binds)
{
	const struct sockaddr_storage wildcard = { .ss_family = address->ss_family };
	const int fd = socket(address->ss_family, SOCK_STREAM, 0);

	if (binds && bind(fd, (const struct sockaddr *)&wildcard, sizeof(wildcard)))
		return -errno;
	return adopt(connect(fd, (const struct sockaddr *)address, sizeof(*address)) ? -1 : fd);
}

/* Gives the byte, or 0 at the end of the stream. */
static int64_t receive_once(int flags)
{
	unsigned char byte = 0;

	return recv(in_use, &byte, 1, flags) < 0 ? -errno : byte;
}

static int64_t copy(enum copy_call call)
{
	if (call == COPY_EPOLL_SETS) {
		for (int set = 0; set < EPOLL_SETS; set++) {
			const int old = sets[set];

			sets[set] = dup(old);
			close(old);
		}
		return 0;
	}
	if (in_use != original)
		close(in_use);
	in_use = call == COPY_DUP ? dup(original) : fcntl(original, F_DUPFD, 200);
	return in_use < 0 ? -errno : 0;
}

static int64_t force_return(enum return_call call)
{
	struct linger linger;
	socklen_t size = sizeof(linger);
	int kept;

	switch (call) {
	case RETURN_CLOSE_COPY:
		return or_errno(close(dup(in_use)));
	case RETURN_CLOSE_ORIGINAL:
		kept = dup(original);
		return close(original) || dup2(kept, original) < 0 || close(kept) ? -errno : 0;
	case RETURN_GET_LINGER:
		return getsockopt(in_use, SOL_SOCKET, SO_LINGER, &linger, &size) ? -errno
										 : linger.l_onoff;
	default:
		return or_errno(setuid(getuid()));
	}
}

static int64_t close_connection(void)
{
	const bool failed = (in_use != original && close(in_use)) || close(original);

	original = in_use = -1;
	return failed ? -errno : 0;
}

static void await_child(pid_t child)
{
	int status;

	if (waitpid(child, &status, 0) != child || status)
		exit(EXIT_FAILURE);
}

/* The process that goes on replies, while the other may still be ending. */
static void fork_and_reply(enum fork_kind kind, size_t commands)
{
	const pid_t child = fork();

	if (child < 0) {
		reply(-errno);
	} else if (!child) {
		if (kind == FORK_CHILD_EXITS)
			exit(EXIT_SUCCESS);
		if (kind == FORK_CHILD_BORROWS)
			replies_left = 1 + commands;
		reply(0);
	} else if (kind == FORK_CHILD_EXITS) {
		await_child(child);
		reply(0);
	} else if (kind == FORK_CHILD_BORROWS) {
		await_child(child);
	} else if (kind == FORK_PARENT_CLOSES) {
		close_connection();
		close(CONTROL_FD);
		await_child(child);
		exit(EXIT_SUCCESS);
	} else {
		(kind == FORK_PARENT_EXITS ? exit : _exit)(EXIT_SUCCESS);
	}
}

/* The new program inherits the socket and the sets, and replies. */
static _Noreturn void exec_again(enum exec_kind kind)
{
	char numbers[64];
	char *arguments[] = { program, numbers, NULL };
	pid_t child;

	snprintf(numbers, sizeof(numbers), "%d %d %d %d %d", original, in_use, sets[0], sets[1],
		 sets[2]);
	if (kind == EXEC_SPAWN)
		exit(posix_spawn(&child, program, NULL, NULL, arguments, environ));
	if (kind == EXEC_AFTER_FORK && fork() > 0)
		exit(EXIT_SUCCESS);
	execv(program, arguments);
	exit(EXIT_FAILURE);
}

static void inherit(char *numbers)
{
	original = (int)strtol(numbers, &numbers, 10);
	in_use = (int)strtol(numbers, &numbers, 10);
	for (int set = 0; set < EPOLL_SETS; set++)
		sets[set] = (int)strtol(numbers, &numbers, 10);
	reply(0);
}

static int64_t end(enum end_kind kind)
{
	static const struct linger at_once = { .l_onoff = 1 };

	if (kind == END_ABORT &&
	    setsockopt(in_use, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once)))
		return -errno;
	if (kind == END_ABORT || kind == END_CLOSE)
		return close_connection();
	reply(0);
	(kind == END_EXIT ? exit : _exit)(EXIT_SUCCESS);
	return 0;
}

static int64_t carry_out(const struct command *command)
{
	const int variant = command->variant;

	switch (command->operation) {
	case OP_LISTEN:
		return start_listening(command->address);
	case OP_CONNECT:
		return start_connection(&command->address, variant);
	case OP_ACCEPT:
		return adopt(accept(listener, NULL, NULL));
	case OP_SEND:
		return send_pattern(in_use, variant, command->offset, command->size);
	case OP_RECEIVE:
		return receive_pattern(in_use, variant, command->offset, command->size);
	case OP_FILL:
		return fill_with_pattern(in_use, command->offset, command->size);
	case OP_RECEIVE_ONCE:
		return receive_once(variant);
	case OP_SEND_ONCE:
		return or_errno(send(in_use, "!", 1, variant));
	case OP_COUNT_UNREAD:
		return count_unread(in_use, command->size);
	case OP_AT_MARK:
		return or_errno(sockatmark(in_use));
	case OP_WAIT:
		return wait_for(sets, in_use, variant, (short)command->size);
	case OP_CONTROL_SET:
		return control_set(sets, variant, (int)command->size, original);
	case OP_SET_NONBLOCKING:
		return or_errno(fcntl(in_use, F_SETFL, variant ? O_NONBLOCK : 0));
	case OP_COPY:
		return copy(variant);
	case OP_FORCE_RETURN:
		return force_return(variant);
	case OP_EXEC:
		exec_again(variant);
	case OP_PASS:
		reply(or_errno(pass_descriptor(PASSING_FD, in_use)));
		exit(EXIT_SUCCESS);
	case OP_TAKE:
		return adopt(take_descriptor(PASSING_FD + 1));
	case OP_SHUTDOWN:
		return or_errno(shutdown(in_use, SHUT_WR));
	case OP_END:
		return end(variant);
	default:
		return -ENOSYS;
	}
}

int main(int argc, char **argv)
{
	struct command command;

	program = argv[0];
	signal(SIGPIPE, SIG_IGN);
	if (argc > 1)
		inherit(argv[1]);
	while (read(CONTROL_FD, &command, sizeof(command)) == sizeof(command)) {
		if (command.operation == OP_FORK)
			fork_and_reply(command.variant, command.size);
		else
			reply(carry_out(&command));
	}
	return EXIT_SUCCESS;
}
