/* SPDX-License-Identifier: BSD-2-Clause */
/* What the test tells an endpoint, the process that holds one end of the connection, to do. */
#ifndef DIFFERENTIAL_COMMAND_H
#define DIFFERENTIAL_COMMAND_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* Every endpoint inherits these two Unix sockets. */
enum {
	/* Commands and replies. */
	CONTROL_FD = 100,
	/* One socket pair for all endpoints, for SCM_RIGHTS: this and the next number. */
	PASSING_FD = 101,
};

enum operation {
	/* The reply's value is the port. */
	OP_LISTEN,
	/* The variant says whether to bind first. */
	OP_CONNECT,
	OP_ACCEPT,
	/* These move `size` bytes of the pattern from `offset`. The value is how many were right.
	 */
	OP_SEND,
	OP_RECEIVE,
	/* Sends up to `size` bytes, until EAGAIN. */
	OP_FILL,
	/* One recv() or send() of a byte, with the flags in `variant`. */
	OP_RECEIVE_ONCE,
	OP_SEND_ONCE,
	/* Waits until FIONREAD gives `size` or more. */
	OP_COUNT_UNREAD,
	OP_AT_MARK,
	/* Waits for the poll events in `size`; if there are none, only looks. */
	OP_WAIT,
	/* The variant is one of the epoll sets, and `size` an EPOLL_CTL_* operation. */
	OP_CONTROL_SET,
	OP_SET_NONBLOCKING,
	OP_COPY,
	OP_FORCE_RETURN,
	OP_FORK,
	OP_EXEC,
	/* Sends the socket by SCM_RIGHTS, and exits. */
	OP_PASS,
	OP_TAKE,
	OP_SHUTDOWN,
	OP_END,
};

/* From FIRST_FINAL_* on, a call keeps the connection on TCP for good. */
enum send_call {
	SEND_WRITE,
	SEND_WRITEV,
	SEND_SEND,
	SEND_DONTWAIT,
	SEND_SENDMSG,
	SEND_SENDMMSG,
	SEND_SENDFILE,
	FIRST_FINAL_SEND,
	SEND_SPLICE = FIRST_FINAL_SEND,
	SEND_FWRITE,
	SEND_DPRINTF,
	SEND_STDOUT,
	SEND_SYSCALL,
	SEND_CALLS,
};

enum receive_call {
	RECEIVE_READ,
	RECEIVE_READV,
	RECEIVE_RECV,
	RECEIVE_WAITALL,
	RECEIVE_DONTWAIT,
	RECEIVE_PEEK,
	RECEIVE_RECVMSG,
	RECEIVE_RECVMMSG,
	FIRST_FINAL_RECEIVE,
	RECEIVE_SPLICE = FIRST_FINAL_RECEIVE,
	RECEIVE_FREAD,
	RECEIVE_SYSCALL,
	RECEIVE_CALLS,
};

enum wait_call {
	WAIT_LEVEL,
	WAIT_EDGE,
	WAIT_ONE_SHOT,
	EPOLL_SETS,
	WAIT_POLL = EPOLL_SETS,
	WAIT_SELECT,
	WAIT_CALLS,
};

enum copy_call {
	COPY_DUP,
	COPY_FCNTL,
	COPY_EPOLL_SETS,
	COPY_CALLS,
};

enum return_call {
	RETURN_CLOSE_COPY,
	RETURN_GET_LINGER,
	RETURN_SETUID,
	FIRST_FINAL_RETURN,
	/* Closes the number that the epoll sets know. */
	RETURN_CLOSE_ORIGINAL = FIRST_FINAL_RETURN,
	RETURN_CALLS,
};

enum fork_kind {
	FORK_CHILD_EXITS,
	FIRST_USE_BY_CHILD,
	/* The child carries out `size` commands while the parent waits. */
	FORK_CHILD_BORROWS = FIRST_USE_BY_CHILD,
	FORK_PARENT_CLOSES,
	FORK_PARENT_EXITS,
	FORK_PARENT_EXITS_AT_ONCE,
	FORK_KINDS,
};

enum exec_kind {
	EXEC_IN_PLACE,
	EXEC_AFTER_FORK,
	EXEC_SPAWN,
	EXEC_KINDS,
};

enum end_kind {
	END_CLOSE,
	END_EXIT,
	END_EXIT_AT_ONCE,
	CLEAN_ENDS,
	END_ABORT = CLEAN_ENDS,
};

struct command {
	enum operation operation;
	int variant;
	size_t size;
	size_t offset;
	struct sockaddr_storage address;
};

struct reply {
	/* A negative errno on failure. */
	int64_t value;
	/* As tcp_bytes(), after the command. */
	int64_t tcp_bytes;
};

#endif
