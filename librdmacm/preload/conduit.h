/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A socket that may be carried by RDMA. The program's descriptor is a real kernel socket, which
 * keeps its flags, its options and its address, and is ready to take over. The rsocket is hidden
 * behind it, and is made only when the socket connects or listens.
 */
#ifndef PRELOAD_CONDUIT_H
#define PRELOAD_CONDUIT_H

#include <sys/epoll.h>
#include <sys/socket.h>

#include "preload/object.h"
#include "util/lock.h"

enum conduit_state {
	FRESH,
	TRYING, /* RDMA is connecting, and TCP will if that fails */
	ON_RDMA,
	ON_KERNEL,
	LISTENING,
	/* Fork mode: TCP listens and connects, and the first use moves the connection. */
	FORK_LISTENING,
	FORK_CLIENT,
	FORK_SERVER,
};

struct recorded_option {
	struct recorded_option *next;
	int level;
	int name;
	socklen_t size;
	unsigned char value[];
};

/* Where one epoll_ctl() of the program's has put the socket. See member.h. */
struct member {
	struct member *next;
	int epoll_fd;
	int fd;
	struct epoll_event event;
	bool in_kernel;
	int mirror;   /* or -1 */
	int mirrored; /* the descriptor that is in it */
};

struct conduit {
	struct object object;
	int family;
	int type;
	/* Both change only under the lock. Once it is ON_RDMA or ON_KERNEL, calls need none. */
	_Atomic enum conduit_state state;
	atomic_int rsocket; /* or -1 */

	struct lock lock;
	struct recorded_option *options;
	struct member *members;
	atomic_int error; /* of a TCP connect that the program has not heard of */

	struct sockaddr_storage destination;
	socklen_t destination_size;
	atomic_bool bound; /* by the program: a failed TCP connect leaves a port showing too */
	bool dialling;	   /* a thread is in rconnect(), and will act on its result */

	/* See listener.h. */
	int backlog;
	bool hears_tcp;
	bool in_use;
	bool suspended;		 /* for a change of user */
	unsigned int generation; /* of the process that made the rsocket */
	struct handover *handover;
};

extern const struct object_type conduit_type;

/* With one reference. NULL if memory has run out. */
struct conduit *conduit_create(int family, int type, enum conduit_state state);

static inline struct conduit *conduit_get(int fd)
{
	return (struct conduit *)(void *)object_get(fd, &conduit_type);
}

static inline void conduit_put(void *conduit)
{
	object_put(conduit);
}

/* One that has several descriptors is visited for each. */
void for_each_conduit(void (*visit)(struct conduit *conduit, int fd));

/* Whether this process, or an ancestor, has made an rsocket for one. */
bool conduits_have_used_rdma(void);

/* Whether the descriptor is one that a conduit keeps for itself. It looks through them all. */
bool conduit_hides(int fd);

/* Says in the trace which transport the socket has. */
void conduit_trace(int fd, const char *transport, const char *reason, int ret);

/* The rest need the lock. */

/* Keeps an option for the rsockets that are yet to be made. */
int conduit_record(struct conduit *conduit, int level, int name, const void *value, socklen_t size);

/* An rsocket with the recorded options, or a negative errno. It blocks. */
int conduit_open_rsocket(const struct conduit *conduit);

/* Gives it the kernel socket's address if there is one, or a negative errno. */
int conduit_copy_address(int fd, int rsocket);
void conduit_copy_flags(int fd, int rsocket);

/* These two also move it in the epoll sets. */
void conduit_enter(struct conduit *conduit, enum conduit_state state);
void conduit_use_rdma(struct conduit *conduit, int fd, const char *reason);

#endif
