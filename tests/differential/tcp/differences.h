/* SPDX-License-Identifier: BSD-2-Clause */
/* Where rsockets differ from the kernel's sockets. Any other difference fails its scenario. */
#ifndef TCP_DIFFERENCES_H
#define TCP_DIFFERENCES_H

enum difference_name {
	SURVIVES_EXEC,
	OTHER_FCNTL,
	ASYNC_FLAG,
	SIGPIPE_RAISED,
	URGENT_DATA,
	CONTROL_MESSAGES,
	LATE_BUFFER_SIZE,
	PEEK_OFFSET,
	CLOSE_UNDER_A_CALL,

	OTHER_FAMILIES,
	NOT_A_SOCKET,
	SHARED_WILDCARD,
	LISTENER_ON_A_REUSED_PORT,
	LOOPBACK_PEER,
	LOOPBACK_REACH,
	RESET_AFTER_SHUTDOWN,

	LONG_DATAGRAM,
};

/* The two observations. */
struct difference {
	const char *kernel;
	const char *rsockets;
};

extern const struct difference differences[];

#endif
