/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Ordinary sockets in known states. Every function fails the test if a step goes wrong. The
 * preload reads its settings at a process's first socket(), so a test may change them until then.
 */
#ifndef PRELOAD_SOCKETS_H
#define PRELOAD_SOCKETS_H

#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <rdma/rsocket.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pattern.h"
#include "support.h"
#include "tcp_bytes.h"

#define MIB ((size_t)1024 * 1024)

/* fixtures.c. Each gives a test a trace file, and an empty directory for preload_config. */

/* The kernel's TCP sockets, which move to RDMA at their first bytes. */
void use_moved_connections(TCase *tests);
/* Rsockets alone, with no TCP connection. */
void use_direct_connections(TCase *tests);
void use_default_settings(TCase *tests);
bool uses_direct_connections(void);
/*
 * With RDMA_TEST_KERNEL_TCP set and no preload, a suite shows that it expects what TCP does. Its
 * claims about RDMA and the trace are then passed over.
 */
bool checks_expectations(void);
void write_config(const char *text);
void set_polling_time(const char *microseconds);
/* Waits then poll for 0.3 s before they sleep. */
void use_long_polling(void);
_Noreturn void fail_with_trace(const char *message);
/* Waits until this or another process has written such a line. */
void assert_traced(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* sockets.c */

struct link {
	int listener;
	int client;
	int server;
};

union address first_address(void);
union address name_of(int fd);
int new_socket(int family, int type);
int new_listener(union address address);
int start_connect(int fd, union address address);
int new_client(union address address);
int accept_next(int listener);
/* Connects `client` to the listener and accepts, by whichever transport. */
struct link join(int client, int listener);
/* A new listener and one connection to it, which has carried nothing. */
struct link link_at(union address address);
/* On RDMA, over the first device. */
struct link new_link(void);

/* These are made by raw system calls, so the preload knows nothing of them. */
int plain_socket(int type, union address address);
int plain_listener(union address address);
int plain_client(union address address);

void set_option(int fd, int level, int name, int value);
int get_option(int fd, int level, int name);

void put_text(int fd, const char *text);
void expect_text(int fd, const char *text);
void expect_end(int fd);
void expect_reset(int fd);
void await_input(int fd);
/* Text passes both ways. */
void assert_talk(int one, int other);

void put_pattern(int fd, size_t offset, size_t size);
void expect_pattern(int fd, size_t offset, size_t size);
/* Stops early at an error, or with errno 0 at the end of the stream. Every byte must be right. */
size_t take_pattern(int fd, size_t offset, size_t most);

int new_set_with(int fd, uint32_t events);
/* A set with the server, whose events have come so quickly that this thread polls for them. */
int new_busy_set(struct link link, uint32_t events);
void watch(int set, int operation, int fd, uint32_t events);
/* The events of the set's one ready member, which must be `fd`; or 0 if the time runs out. */
uint32_t next_events(int set, int fd, int timeout_ms);

/* transport.c: which way the bytes go, by the kernel's own account. */

bool is_direct(int fd);
/* Talks until the connection has moved, unless it is direct. */
void assert_talk_by_rdma(int one, int other);
/* The same, with a peer that echoes a byte. */
void exchange_until_moved(int fd);
/* Talks for longer than a move takes, and all of it goes by TCP. */
void assert_talk_by_tcp(int one, int other);
/* The kernel has carried nothing since tcp_bytes() gave `before`. */
void assert_no_tcp_since(int fd, int64_t before);

/* waiters.c */

/* Each way to wait for POLLIN or POLLOUT on one descriptor. Returns as poll() does. */
typedef int waiter(int fd, short event, int timeout_ms, const sigset_t *mask);

enum {
	WAITERS = 7,
	FIRST_WAITER_WITH_MASK = 3,
};

extern waiter *const waiters[WAITERS];

/* children.c */

/* Runs `run` in a child, which then exits. */
pid_t start_child(void (*run)(int fd), int fd);
void await_success(pid_t child);
/* Sends the signal, and waits until the child has died or stopped. */
void signal_child(pid_t child, int number);

/* Another process, which holds the client's end of a connection. */
struct peer {
	pid_t pid;
	/* The server's end. */
	int fd;
	/* A Unix socket to the peer, for keeping in step. */
	int control;
};

/* Once the connection is on RDMA, the peer calls `run` and exits. Call it before any socket(). */
struct peer start_peer(void (*run)(int fd, int control));
/* The peer waits here until it is killed. */
void wait_for_ever(int fd, int control);

#endif
