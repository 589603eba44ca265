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

#include "support.h"

extern const struct test_suite basics_suite, descriptors_suite, epoll_suite, fallback_suite,
	fork_mode_suite, ordinary_suite, processes_suite, settings_suite, signals_suite,
	transfers_suite, waits_suite;

/* Gives each test strict mode, a trace file and an empty folder for preload_config. */
void use_fresh_settings(TCase *tests);
/* With a limit on connecting that a slow machine does not reach. */
void allow_fallback(void);
void write_config(const char *text);
/* This or another process has written such a line. */
void assert_traced(const char *format, ...) __attribute__((format(printf, 1, 2)));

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
/* By RDMA, over the first device. */
struct link new_link(void);

/* These are made by raw system calls, so the preload knows nothing of them. */
int plain_socket(int type, union address address);
int plain_listener(union address address);
int plain_client(union address address);

void set_option(int fd, int level, int name, int value);
int get_option(int fd, int level, int name);

/* A connected stream's transport, by the kernel's own account of the descriptor. */
bool is_on_rdma(int fd);
bool is_on_tcp(int fd);

void put_text(int fd, const char *text);
void expect_text(int fd, const char *text);
void expect_end(int fd);
void await_input(int fd);
/* Text passes both ways. */
void assert_talk(int one, int other);
void assert_talk_by_rdma(int one, int other);
void assert_talk_by_tcp(int one, int other);

int new_set_with(int fd, uint32_t events);
void watch(int set, int operation, int fd, uint32_t events);
/* The events of the set's one ready member, which must be `fd`; or 0 if the time runs out. */
uint32_t next_events(int set, int fd, int timeout_ms);

/* Each way to wait for POLLIN or POLLOUT on one descriptor. Returns as poll() does. */
typedef int waiter(int fd, short event, int timeout_ms, const sigset_t *mask);

enum {
	WAITERS = 7,
	FIRST_WAITER_WITH_MASK = 3,
};

extern waiter *const waiters[WAITERS];

/* Runs `run` in a child, which then exits. */
pid_t start_child(void (*run)(int fd), int fd);
void await_success(pid_t child);

#endif
