/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The daemon's listening sockets. Abstract names belong to a network namespace, so each namespace
 * on the fabric has a set of them. The set through which a client connects tells its host.
 */
#ifndef SIM_DAEMON_LISTENERS_H
#define SIM_DAEMON_LISTENERS_H

#include "sim/daemon/daemon.h"
#include "sim/daemon/loop.h"

struct listener_set {
	struct listener {
		struct source source;
		struct listener_set *set;
	} listeners[SIM_SERVICES];
	enum sim_origin origin;
	unsigned int host;
	unsigned int references;
};

/* Returns an empty set with one reference, or NULL. */
struct listener_set *listeners_new(enum sim_origin origin, unsigned int host);

/* The last reference closes the sockets. `set` may be NULL. */
void listeners_put(struct listener_set *set);

/* Closes the sockets, which frees their names. */
void listeners_close(struct listener_set *set);

/* Takes ownership of `fd`, unless it fails. */
int listeners_add(struct listener_set *set, enum sim_service service, int fd);

/* Listens for each service that the set lacks, in the daemon's current namespace. */
int listeners_complete(struct listener_set *set, const char *fabric);

/* Answers SIM_CALL_ADD_LISTENER. `*added` is the set that this session fills, or NULL at first. */
int listeners_answer_add(struct listener_set **added, struct call *call);

/* Listens on a named fabric's socket file. -EADDRINUSE if another daemon does. */
int listeners_open_file(const char *name);
void listeners_remove_file(void);

/* Each service's own file defines one of these. It takes ownership of `fd`, unless it fails. */
int daemon_add_client(int fd, struct listener_set *set, pid_t pid);
int acm_add_client(int fd, struct listener_set *set, pid_t pid);
int netlink_add_client(int fd, struct listener_set *set, pid_t pid);

#endif
