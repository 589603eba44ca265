/* SPDX-License-Identifier: BSD-2-Clause */
/* Sockets in known states, made with the calls of `net`. Each fails the test if a step does. */
#ifndef TCP_FIXTURE_H
#define TCP_FIXTURE_H

#include "support.h"

/* More than the buffers of a narrow connection hold. */
#define FLOOD_SIZE (384 * 1024)
/* For waits that are meant to run out. */
#define SHORT_MS 30

struct ends {
	int client;
	int server;
};

/* Registers the descriptor to be closed at the end of the run, and returns it. */
int keep(int fd);
/* Closes a kept descriptor now. */
void drop(int fd);
void drop_all(void);
/* Both ends are kept. `server` is the end to read. */
struct ends open_pipe(void);

/* The first device's IPv4 address, with port 0. */
union address device_address(void);
/* An IPv4 address as an IPv6 socket names it. */
union address mapped(union address address);
union address local_address(int fd);
union address peer_address(int fd);
/* Returns `host` with the port to which the socket is bound. */
union address at_port_of(union address host, int fd);

/* These two return what the call does. */
int bind_to(int fd, union address address);
int connect_to(int fd, union address address);
int set_number(int fd, int level, int name, int value);

void set_timeout(int fd, int name, int ms);
void set_nonblocking(int fd, bool nonblocking);

/* The descriptors that these return are kept. */
int open_socket(int family, int type);
int bound_socket(int type, union address address);
int listen_on(union address address);
int client_of(union address address);
int accept_from(int listener);
struct ends connect_through(int listener);
struct ends connect_ends(void);
/* These have small buffers, which FLOOD_SIZE bytes overfill. */
int narrow_socket(void);
int narrow_listener(void);
struct ends connect_narrow_ends(void);

/* Closes with a reset. */
void abort_connection(int fd);
void say(int fd, const char *text);
/* Sends the text, and waits until `to`, which had nothing unread, has all of it. */
void deliver(int from, int to, const char *text);
/* Waits until poll() reports all of these events. */
void await_events(int fd, short events);

/* FLOOD_SIZE bytes in which no stretch repeats. */
const uint8_t *pattern(void);
/* Reads this many bytes, which must be the first of the pattern. */
void receive_pattern(int fd, size_t size);
/* Sends the pattern without blocking until that fails. Returns how much was taken. */
size_t fill_from(int fd, size_t start);
#define fill(fd) fill_from(fd, 0)

/* Calls that block, for background_start(). The argument points to the descriptor. */
int call_recv(void *fd);
int call_flood(void *fd);
int call_accept(void *fd);
/* These three wait for input, and give the events. */
int call_poll(void *fd);
int call_select(void *fd);
int call_epoll(void *set);

/* Waits until the call sleeps, other than for a lock. False if it returns instead. */
bool await_blocked(struct background *job);
void start_blocked(struct background *job, int (*call)(void *fd), int *fd);

/* A kept set with one member, whose descriptor is its data. */
int set_with(int fd, uint32_t events);
int set_control(int set, int operation, int fd, uint32_t events);

/* Whether SHORT_MS have passed. Always true for the kernel, whose tick count can lag. */
bool has_waited_since(int64_t start);

#endif
